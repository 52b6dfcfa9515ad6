//! `stoke train --seeds`.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::ExitCode;
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use serde_json::Map;
use stoke_run::config::Layers;

use super::folder::{self, Folder};
use super::pool::Pool;
use super::{ranking, score, trial};
use crate::args::{ReportArgs, TrainArgs};
use crate::settings::Settings;
use crate::{bad_input, console, report};

const MAX_SEEDS: usize = 10_000;

/// Distinct seeds, from numbers and inclusive ranges such as `1,2,7-9`.
#[derive(Clone, Debug)]
pub(crate) struct Seeds(BTreeSet<u64>);

impl FromStr for Seeds {
    type Err = anyhow::Error;

    fn from_str(list: &str) -> Result<Self> {
        let mut seeds = BTreeSet::new();
        for item in list.split(',') {
            let (first, last) = item.split_once('-').unwrap_or((item, item));
            let range = first.trim().parse::<u64>().ok().zip(last.trim().parse().ok());
            let (first, last) = range.context("expected seeds and ranges, as in 0-9 or 1,2,7-9")?;
            ensure!(first <= last, "the range {first}-{last} is empty");
            for seed in first..=last {
                ensure!(seeds.insert(seed), "seed {seed} is given twice");
                ensure!(seeds.len() <= MAX_SEEDS, "there may be at most {MAX_SEEDS} seeds");
            }
        }
        Ok(Self(seeds))
    }
}

pub(crate) fn train_seeds(args: &TrainArgs, Seeds(seeds): &Seeds) -> Result<ExitCode> {
    let (mut settings, folder) = prepare(args).map_err(bad_input)?;
    console::note(format_args!("training {} seeds in {}", seeds.len(), folder.path().display()));

    let mut pool = Pool::new(seeds.len().min(args.jobs.unwrap_or(1).into()))?;
    let (mut waiting, mut finished) = (seeds.iter(), BTreeSet::new());
    loop {
        while pool.has_room()
            && let Some(&seed) = waiting.next()
        {
            settings.run.seed = seed;
            pool.add(seed, folder.seed(seed), &settings)?;
        }
        let Some((seed, outcome)) = pool.wait() else { break };
        match outcome.and_then(|()| score::read(&folder.seed(seed), "eval_return_mean")) {
            Ok(score) => {
                console::note(format_args!("seed {seed}: return {}", ranking::number(score)));
                finished.insert(seed);
            }
            Err(error) => console::note(format_args!("seed {seed} failed: {error:#}")),
        }
    }
    if let Some(code) = pool.close() {
        return Ok(code);
    }

    if !finished.is_empty() {
        let paths = finished.iter().map(|&seed| folder.seed(seed)).collect();
        report::command(&ReportArgs { paths, normalize: None, seed: 0, json: false, out: None })?;
    }
    let failed = seeds.len() - finished.len();
    ensure!(failed == 0, "{failed} of {} seeds failed, and are not in the report", seeds.len());
    Ok(ExitCode::SUCCESS)
}

fn prepare(args: &TrainArgs) -> Result<(Settings, Folder)> {
    let env = args.env.as_deref().context("name an env, as in `stoke train ppo CartPole-v1`")?;
    let settings = Settings::from_args(args, env)?;
    trial::check_env(&settings.run)?;
    let mut plan = Layers::new().text("the settings", &settings.to_yaml()?)?.load(&Map::new())?;
    // More seeds can be added later, and the threads change no result.
    plan.retain(|key, _| key != "seed" && key != "threads");
    let default = || Path::new("runs").join(folder::name([args.algo.name(), env, "seeds"]));
    let folder = Folder::open(args.out.clone().unwrap_or_else(default), plan.into())?;
    Ok((settings, folder))
}
