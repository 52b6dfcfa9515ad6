//! `stoke sweep`.

use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{fs, iter};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use stoke_ckpt::write_atomic;
use stoke_sweep::{Goal, Sweep, SweepConfig, Trial};

use super::folder::{self, Folder};
use super::pool::Pool;
use super::ranking::{self, Ranking};
use super::{score, trial};
use crate::args::SweepArgs;
use crate::{bad_input, console};

/// The trials of a search that has no end of its own.
const DEFAULT_COUNT: u64 = 20;
const DEFAULT_METRIC: (&str, Goal) = ("eval_return_mean", Goal::Maximize);

pub(crate) fn command(args: &SweepArgs) -> Result<ExitCode> {
    let config = SweepConfig::from_file(&args.file).map_err(bad_input)?;
    if !args.dry_run || args.algo.is_some() {
        trial::check(args, &config).map_err(bad_input)?;
    }
    let count = args.count.into_iter().chain(config.max_trials()).min().unwrap_or_else(|| {
        console::note(format_args!("there is no --count or `run_cap`, so {DEFAULT_COUNT} trials"));
        DEFAULT_COUNT
    });
    let sweep = config.init(args.seed);
    if args.dry_run {
        return match print_trials(sweep, count) {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
            _ => Ok(ExitCode::SUCCESS),
        };
    }
    let path = args.out.clone().unwrap_or_else(|| default_folder(args));
    let folder = Folder::open(path, plan(args, &config)?).map_err(bad_input)?;
    let (metric, goal) = config.metric().map_or(DEFAULT_METRIC, |name| (name, config.goal()));
    Search { args, metric, goal, count, folder, sweep, results: Vec::new() }.run()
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
    let (file, algo) = (file.to_string_lossy(), args.algo.map(|algo| algo.name()));
    let words = [Some(&*file), algo, args.env.as_deref(), Some(&seed)];
    Path::new("sweeps").join(folder::name(words.into_iter().flatten()))
}

/// The number of trials is left out, so that a sweep can be extended.
fn plan(args: &SweepArgs, config: &SweepConfig) -> Result<Value> {
    let mut file: serde_json::Map<_, _> = serde_json::from_value(serde_json::to_value(config)?)?;
    file.remove("run_cap");
    Ok(json!({ "algo": args.algo, "env": args.env, "seed": args.seed, "sweep": file }))
}

struct Search<'a> {
    args: &'a SweepArgs,
    metric: &'a str,
    goal: Goal,
    count: u64,
    folder: Folder,
    sweep: Sweep,
    results: Vec<(Trial, Result<f64>)>,
}

impl Search<'_> {
    fn run(mut self) -> Result<ExitCode> {
        let Self { metric, count, .. } = self;
        let end = if self.goal == Goal::Maximize { "highest" } else { "lowest" };
        let folder = self.folder.path().display();
        console::note(format_args!(
            "looking for the {end} {metric} in {count} trials, in {folder}"
        ));

        let mut pool = Pool::new(count.min(self.args.jobs.into()) as usize)?;
        let mut numbers = 0..count;
        loop {
            while pool.has_room()
                && let Some(number) = numbers.next()
            {
                let Some(trial) = self.trial(number)? else {
                    numbers = count..count;
                    break;
                };
                match trial::settings(self.args, &trial) {
                    Ok(settings) => pool.add(trial, self.folder.trial(number), &settings)?,
                    Err(error) => self.record(trial, Err(error))?,
                }
            }
            let Some((trial, outcome)) = pool.wait() else { break };
            self.record(trial, outcome)?;
        }
        pool.close().map_or_else(|| self.finish(), Ok)
    }

    /// A trial that was started before stays as it was: `bayes` might now choose another.
    fn trial(&mut self, number: u64) -> Result<Option<Trial>> {
        let file = self.folder.trial(number).join("trial.json");
        let (saved, fresh) = (folder::read_json::<Trial>(&file)?, self.sweep.ask());
        if let (None, Some(fresh)) = (&saved, &fresh) {
            folder::write_json(&file, fresh)?;
        }
        Ok(saved.or(fresh))
    }

    fn record(&mut self, trial: Trial, outcome: Result<()>) -> Result<()> {
        let (number, metric) = (trial.number(), self.metric);
        let run = self.folder.trial(number);
        let score = outcome.and_then(|()| score::read(&run, metric));
        let failure = run.join("failed.txt");
        match &score {
            Ok(score) => {
                console::note(format_args!("trial {number}: {metric} {}", ranking::number(*score)));
                if failure.exists() {
                    fs::remove_file(failure)?;
                }
            }
            Err(error) => {
                console::note(format_args!("trial {number} failed: {error:#}"));
                write_atomic(failure, format!("{error:#}\n"))?;
            }
        }
        self.sweep.tell(&trial, *score.as_ref().unwrap_or(&f64::NAN))?;
        self.results.push((trial, score));
        Ok(())
    }

    fn finish(self) -> Result<ExitCode> {
        let ranking = Ranking::new(self.results, self.metric, self.goal);
        write_atomic(self.folder.path().join("results.jsonl"), ranking.json_lines()?)?;
        console::result(ranking.table())?;
        let best = ranking.best().context("every trial failed")?;
        let file = self.folder.path().join("best/config.yaml");
        write_atomic(&file, trial::settings(self.args, best)?.to_yaml()?)?;
        let (number, file) = (best.number(), file.display());
        console::note(format_args!("trial {number} is the best; its settings are in {file}"));
        Ok(ExitCode::SUCCESS)
    }
}
