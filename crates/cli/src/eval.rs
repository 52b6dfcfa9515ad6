//! Evaluation: at the end of a run, along the way, and as `stoke eval`.

use std::fmt;

use anyhow::Result;
use burn::tensor::Device;
use serde::Serialize;
use stoke_ckpt::Checkpoint;
use stoke_envs::{Normalization, VecEnv};
use stoke_metrics::RunningMoments;
use stoke_rng::derive_seed;
use stoke_rollout::Collector;
use stoke_run::config::Layers;

use crate::args::EvalArgs;
use crate::player::{self, Player};
use crate::settings::{RunSettings, Settings};
use crate::{bad_input, console, envs, video};

/// The stream of the run's seed that evaluation draws from, apart from training's.
const SEED_STREAM: u64 = 1;

/// The fields are those of `summary.json`.
#[derive(Debug, Serialize)]
pub(crate) struct Evaluation {
    pub(crate) eval_episodes: usize,
    pub(crate) eval_return_mean: f64,
    pub(crate) eval_return_std: f64,
}

impl fmt::Display for Evaluation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { eval_episodes, eval_return_mean, eval_return_std } = self;
        write!(
            f,
            "evaluation return {eval_return_mean:.2} ± {eval_return_std:.2} over {eval_episodes} episodes"
        )
    }
}

/// Plays the likeliest actions.
pub(crate) fn evaluate(
    player: &Player,
    envs: Box<dyn VecEnv>,
    run: &RunSettings,
    device: &Device,
) -> Result<Evaluation> {
    let collector = Collector::new(envs, device, derive_seed(run.seed, SEED_STREAM))?;
    let episodes = stoke_rollout::evaluate(player, collector, run.eval_episodes)?;
    let returns: RunningMoments = episodes.iter().map(|episode| episode.total_reward).collect();
    Ok(Evaluation {
        eval_episodes: episodes.len(),
        eval_return_mean: returns.mean().unwrap_or(f64::NAN),
        eval_return_std: returns.population_std().unwrap_or(f64::NAN),
    })
}

pub(crate) fn command(args: &EvalArgs) -> Result<()> {
    if let Some(video) = args
        .video
        .as_ref()
        .filter(|video| !video.extension().is_some_and(|end| end.eq_ignore_ascii_case("gif")))
    {
        return Err(bad_input(anyhow::anyhow!(
            "a video is a GIF, so {} must end in .gif",
            video.display()
        )));
    }
    let file = if args.path.is_dir() {
        args.path.join(crate::training::STATE_FILE)
    } else {
        args.path.clone()
    };
    let checkpoint = Checkpoint::open_if_present(&file)?;
    let checkpoint = checkpoint.ok_or_else(|| {
        bad_input(anyhow::anyhow!("there is no checkpoint at {}", file.display()))
    })?;
    let mut layers = Layers::new();
    layers.text(&file.display().to_string(), &checkpoint.part("config", 1)?.value::<String>()?)?;
    if let Some(episodes) = args.episodes {
        layers.set_value("eval_episodes", &episodes)?;
    }
    let Settings { run, agent } = Settings::resolve(&layers).map_err(bad_input)?;
    let device = match &args.device {
        Some(name) => stoke_backend::device(name),
        None => stoke_backend::device(&run.device).or_else(|_| stoke_backend::auto_device()),
    };
    let device = device.map_err(bad_input)?;

    let statistics = checkpoint
        .has_part("normalization")
        .then(|| checkpoint.part("normalization", 1)?.value::<Normalization>());
    let statistics = statistics.transpose()?;
    let envs = envs::for_evaluation(&run, statistics.as_ref())?;
    let player = player::load(&agent, &*envs, &device, &checkpoint)?;
    let evaluation = evaluate(&player, envs, &run, &device)?;
    let text =
        if args.json { stoke_ckpt::json::to_string(&evaluation)? } else { evaluation.to_string() };
    console::result(text)?;
    if let Some(file) = &args.video {
        let envs = envs::for_video(&run, statistics.as_ref())?;
        video::record(
            &player,
            Collector::new(envs, &device, derive_seed(run.seed, SEED_STREAM))?,
            file,
        )?;
    }
    Ok(())
}
