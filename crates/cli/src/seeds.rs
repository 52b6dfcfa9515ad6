//! `stoke train --seeds`.

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use stoke_train::{Catalog, SeedRuns};

use crate::args::{ReportArgs, TrainArgs};
use crate::bad_input::bad_input;
use crate::seed_list::SeedList;
use crate::{Program, children, console, report, table};

pub(crate) fn command(
    args: &TrainArgs,
    SeedList(seeds): &SeedList,
    catalog: &Catalog,
    program: &Program,
) -> Result<ExitCode> {
    let env = args.named_env().and_then(|env| env.context("name an env for --seeds"));
    let env = &*env.map_err(bad_input)?;
    let (layers, algo) = (args.layers(env).map_err(bad_input)?, args.algo.to_ascii_lowercase());
    let default = || Path::new("runs").join(stoke_run::folder_name([&*algo, env, "seeds"]));
    let folder = args.out.clone().unwrap_or_else(default);
    let all = SeedRuns::open(catalog, &layers, &folder)?;
    console::note(format_args!("training {} seeds in {}", seeds.len(), folder.display()));

    let (jobs, shutdown) = children::jobs(args.jobs.unwrap_or(1), program)?;
    let finished = all.train(seeds, &jobs, |seed, score| match score {
        Ok(score) => console::note(format_args!("seed {seed}: return {}", table::number(score))),
        Err(error) => console::note(format_args!("seed {seed} failed: {error}")),
    })?;
    let Some(paths) = finished else { return Ok(children::stopped(&shutdown)) };
    let failed = seeds.len() - paths.len();
    if !paths.is_empty() && !children::leaves_the_results_to_another(&folder) {
        report::command(&ReportArgs { paths, ..ReportArgs::default() }, catalog)?;
    }
    ensure!(failed == 0, "{failed} of {} seeds failed, and are not in the report", seeds.len());
    Ok(ExitCode::SUCCESS)
}
