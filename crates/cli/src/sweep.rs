//! `stoke sweep`.

use std::io::{self, BufWriter, ErrorKind, Write};
use std::iter;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow};
use serde_json::Value;
use stoke_sweep::{Goal, Sweep, SweepConfig};
use stoke_train::{Catalog, Layers, Ranking, Search};

use crate::args::SweepArgs;
use crate::bad_input::bad_input;
use crate::{Program, children, console, table};

/// The trials of a search that has no end of its own.
const DEFAULT_COUNT: u64 = 20;

pub(crate) fn command(args: &SweepArgs, catalog: &Catalog, program: &Program) -> Result<ExitCode> {
    let config = SweepConfig::from_file(&args.file).map_err(|error| match error {
        stoke_sweep::Error::Config(_) => bad_input(error),
        _ => bad_input(anyhow!("{}: {error}", args.file.display())),
    })?;
    let folder = args.out.clone().unwrap_or_else(|| default_folder(args));
    let mut shared = Layers::new();
    shared.set_value("seed", &args.seed)?;
    for (key, name) in [("algo", &args.algo), ("env", &args.env)] {
        name.iter().try_for_each(|name| shared.set_value(key, name).map(drop))?;
    }
    let search = || Search::new(catalog, config.clone(), &shared, &folder);
    let search = (!args.dry_run || args.algo.is_some()).then(search).transpose()?;
    let count = args.count.into_iter().chain(config.max_trials()).min().unwrap_or_else(|| {
        console::note(format_args!("there is no --count or `run_cap`, so {DEFAULT_COUNT} trials"));
        DEFAULT_COUNT
    });
    let Some(search) = search.filter(|_| !args.dry_run) else {
        return match print_trials(config.init(args.seed), count) {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
            _ => Ok(ExitCode::SUCCESS),
        };
    };

    let (metric, goal) = search.metric();
    let end = if goal == Goal::Maximize { "highest" } else { "lowest" };
    console::note(format_args!(
        "looking for the {end} {metric} in {count} trials, in {}",
        folder.display()
    ));
    let (jobs, shutdown) = children::jobs(args.jobs, program)?;
    let ranking = search.train(count, &jobs, |number, score| match score {
        Ok(score) => {
            console::note(format_args!("trial {number}: {metric} {}", table::number(score)))
        }
        Err(error) => console::note(format_args!("trial {number} failed: {error}")),
    })?;
    let Some(ranking) = ranking else { return Ok(children::stopped(&shutdown)) };
    if ranking.best().is_some() && children::leaves_the_results_to_another(&folder) {
        return Ok(ExitCode::SUCCESS);
    }
    console::result(ranks(&ranking, metric))?;
    let (number, file) =
        (ranking.best().context("every trial failed")?.number(), folder.join("best/config.yaml"));
    console::note(format_args!(
        "trial {number} is the best; its settings are in {}",
        file.display()
    ));
    Ok(ExitCode::SUCCESS)
}

fn print_trials(mut sweep: Sweep, count: u64) -> io::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    for (_, trial) in (0..count).zip(iter::from_fn(|| sweep.ask())) {
        writeln!(out, "{}", trial.to_json())?;
    }
    out.flush()
}

fn default_folder(args: &SweepArgs) -> PathBuf {
    let (file, seed) = (args.file.file_stem().unwrap_or_default(), args.seed.to_string());
    let (file, algo) = (file.to_string_lossy(), args.algo.as_deref());
    let words = [Some(&*file), algo, args.env.as_deref(), Some(&seed)];
    Path::new("sweeps").join(stoke_run::folder_name(words.into_iter().flatten()))
}

/// A table with a column for each parameter in which the trials differ.
fn ranks(ranking: &Ranking, metric: &str) -> String {
    let mut parameters = Vec::<(String, Vec<&Value>)>::new();
    for (trial, _) in ranking.iter() {
        for (column, (name, value)) in trial.parameters().enumerate() {
            match parameters.get_mut(column) {
                Some((_, values)) => values.push(value),
                None => parameters.push((name, vec![value])),
            }
        }
    }
    parameters.retain(|(_, values)| values.iter().any(|value| *value != values[0]));

    let names = parameters.iter().map(|(name, _)| name.as_str());
    let heading = ["Rank", "Trial", metric].into_iter().chain(names);
    let mut lines = vec![heading.map(|name| name.escape_debug().to_string()).collect()];
    for (index, (trial, score)) in ranking.iter().enumerate() {
        let (rank, score) = match score {
            Ok(score) => ((index + 1).to_string(), table::number(score)),
            Err(_) => ("-".into(), "failed".into()),
        };
        let values = parameters.iter().filter_map(|(_, values)| values.get(index).copied());
        let first = [rank, trial.number().to_string(), score];
        lines.push(first.into_iter().chain(values.map(cell)).collect());
    }
    table::align(&lines)
}

fn cell(value: &Value) -> String {
    match (value, value.as_f64()) {
        (Value::String(text), _) => text.escape_debug().to_string(),
        (_, Some(float)) if value.is_f64() => table::number(float),
        _ => value.to_string(),
    }
}
