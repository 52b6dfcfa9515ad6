//! `stoke eval`.

use anyhow::{Result, anyhow};
use stoke_train::{Catalog, Layers, TrainedPolicy};

use crate::args::EvalArgs;
use crate::bad_input::bad_input;
use crate::console;

pub(crate) fn command(args: &EvalArgs, catalog: &Catalog) -> Result<()> {
    if let Some(video) = &args.video
        && !video.extension().is_some_and(|end| end.eq_ignore_ascii_case("gif"))
    {
        return Err(bad_input(anyhow!(
            "a video is a GIF, so {} must end in .gif",
            video.display()
        )));
    }
    let path = args.source.path()?;
    let mut policy = match &args.device {
        Some(name) => {
            TrainedPolicy::load_on(catalog, path, &stoke_backend::device(name).map_err(bad_input)?)?
        }
        None => TrainedPolicy::load(catalog, path)?,
    };
    if !args.set.is_empty() {
        let mut overrides = Layers::new();
        args.set.iter().try_for_each(|it| overrides.set(it).map(drop)).map_err(bad_input)?;
        policy.set(&overrides)?;
    }
    if args.sample || args.epsilon.is_some() {
        policy.set_eval_sample(args.sample);
        policy.set_eval_epsilon(args.epsilon.unwrap_or(0.0));
    }
    let episodes = args.episodes.unwrap_or(policy.settings().eval_episodes());
    let bar = console::progress(0, episodes as u64, "episodes");
    let watch = |done| bar.set_position(done as u64);
    let evaluation = match &args.record {
        Some(file) => policy.record(episodes, file, watch)?,
        None => policy.evaluate(episodes, watch)?,
    };
    drop(bar);
    console::result(if args.json {
        stoke_ckpt::json::to_string(&evaluation)?
    } else {
        evaluation.to_string()
    })?;
    Ok(args.video.iter().try_for_each(|file| policy.record_video(file))?)
}
