//! `stoke train` and `stoke resume`: from arguments to a run that is ready to go.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow};
use stoke_ckpt::Checkpoint;
use stoke_dist::World;
use stoke_envs::Registry;
use stoke_metrics::ATARI_100K_GAMES;
use stoke_run::config::Layers;
use stoke_run::{Prompt, RunFolder, Shutdown};

use crate::args::{ResumeArgs, TrainArgs};
use crate::settings::{RunSettings, Settings};
use crate::training::{STATE_FILE, Training};
use crate::{bad_input, console, ranks};

pub(crate) fn train(args: &TrainArgs, world: &World) -> Result<ExitCode> {
    let env = args.env.clone().map_or_else(ask_for_env, Ok).map_err(bad_input)?;
    let mut settings = Settings::from_args(args, &env).map_err(bad_input)?;
    settings.run.ranks = world.size();
    let mut path = args.out.clone().unwrap_or_else(|| free_folder(&settings.run));
    if args.env.is_none() && args.out.is_none() {
        let proposed = path.file_name().unwrap_or_default().to_string_lossy();
        path = path.with_file_name(Prompt::terminal()?.run_name(&proposed).map_err(bad_input)?);
    }
    let mut training = Training::new(settings.clone(), world).map_err(bad_input)?;
    training.load_initial_weights().map_err(bad_input)?;
    // Until there is something to save, a signal simply ends the process.
    let shutdown = Shutdown::on_signals()?;
    let folder = RunFolder::create(path, &settings.to_yaml()?).map_err(bad_input)?;
    ranks::start(world, &settings, None)?;
    training.run(&folder, &shutdown)
}

pub(crate) fn resume(args: &ResumeArgs, world: &World) -> Result<ExitCode> {
    let shutdown = Shutdown::on_signals()?;
    let folder = RunFolder::open(&args.folder).map_err(bad_input)?;
    let mut layers = Layers::new();
    layers.file(folder.config_path()).map_err(bad_input)?;
    let recorded = Settings::resolve(&layers).map_err(bad_input)?;
    args.overrides.lay_over(&mut layers).map_err(bad_input)?;
    let settings = Settings::resolve(&layers).map_err(bad_input)?;
    if settings.agent.steps() <= recorded.agent.steps()
        && let Err(over) = folder.ensure_not_over()
    {
        console::note(format_args!(
            "{over}\nTo train for longer, pass --steps with more than {}.",
            recorded.agent.steps()
        ));
        return ranks::dismiss(world).map(|()| ExitCode::SUCCESS);
    }
    let (then, now) = (settings.run.ranks, world.size());
    if then != now {
        return Err(bad_input(anyhow!(
            "the run has `ranks: {then}`, and can go on only with as many, not with {now}"
        )));
    }

    let mut training = Training::new(settings.clone(), world).map_err(bad_input)?;
    let checkpoint = Checkpoint::open_if_present(folder.path().join(STATE_FILE))?;
    match &checkpoint {
        Some(checkpoint) => training.restore(checkpoint).context("cannot resume")?,
        None => training.load_initial_weights().map_err(bad_input)?,
    }
    folder.unmark_over()?;
    // Only if it changes, so that a user's comments in it last.
    if settings.to_yaml()? != recorded.to_yaml()? {
        folder.set_config(&settings.to_yaml()?)?;
    }
    ranks::start(world, &settings, checkpoint.as_ref())?;
    drop(checkpoint);
    training.run(&folder, &shutdown)
}

fn ask_for_env() -> Result<String> {
    let mut prompt =
        Prompt::terminal().context("name an env, as in `stoke train ppo CartPole-v1`")?;
    let games = ATARI_100K_GAMES.iter().map(|game| format!("gym:ALE/{}-v5", game.name));
    let envs: Vec<_> = Registry::builtin().ids().map(str::to_owned).chain(games).collect();
    Ok(prompt.choose("Which environment?", &envs)?.clone())
}

fn free_folder(run: &RunSettings) -> PathBuf {
    let env = run.env.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    let name = format!("{}_{env}_{}", run.algo.name(), run.seed);
    let mut path = Path::new("runs").join(&name);
    for number in 2.. {
        if !path.exists() {
            break;
        }
        path.set_file_name(format!("{name}_{number}"));
    }
    path
}
