//! `stoke report`: aggregate scores with their intervals, as rliable gives them.

mod files;
mod number;
mod run;
mod sheet;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};
use stoke_ckpt::write_atomic;
use stoke_log::plot::{Curve, Plot, Point};
use stoke_metrics::{Aggregates, AtariGame, Bootstrap, Estimate, Scores};

use crate::args::ReportArgs;
use crate::bad_input::bad_input;
use crate::console;

/// Each aggregate's key in JSON, and its heading.
const AGGREGATES: [(&str, &str); 4] =
    [("mean", "Mean"), ("median", "Median"), ("iqm", "IQM"), ("optimality_gap", "Optimality gap")];

struct Algorithm {
    name: String,
    scores: Scores,
    /// Every run's score, in ascending order.
    runs: Vec<f64>,
    /// In the order of [`AGGREGATES`].
    estimates: [Estimate; 4],
}

pub(crate) fn command(args: &ReportArgs) -> Result<()> {
    let algorithms = gather(args).map_err(bad_input)?;
    for Algorithm { name, .. } in
        algorithms.iter().filter(|algorithm| algorithm.estimates[0].interval.is_none())
    {
        console::note(format_args!(
            "{} has one run a task, which gives no interval",
            name.escape_debug()
        ));
    }
    console::result(if args.json { as_json(&algorithms).to_string() } else { table(&algorithms) })?;
    args.out.iter().try_for_each(|folder| draw(&algorithms, folder, args))
}

fn gather(args: &ReportArgs) -> Result<Vec<Algorithm>> {
    let mut all = BTreeMap::<String, BTreeMap<String, Vec<f64>>>::new();
    for path in &args.paths {
        let place = || path.display().to_string();
        for mut run in files::read(path).with_context(place)? {
            if args.normalize.is_some() {
                let unknown = || {
                    format!("{}: `{}` is not one of the 26 games of Atari 100k", place(), run.task)
                };
                let game = AtariGame::find(&run.task).with_context(unknown)?;
                (run.task, run.score) = (game.name.to_owned(), game.normalize(run.score));
            }
            let name = run
                .algorithm
                .unwrap_or_else(|| path.file_stem().unwrap_or_default().to_string_lossy().into());
            all.entry(name).or_default().entry(run.task).or_default().push(run.score);
        }
    }
    if all.values().zip(all.values().skip(1)).any(|(a, b)| !a.keys().eq(b.keys())) {
        console::note(
            "the algorithms have different tasks, so their aggregates are not comparable",
        );
    }
    let estimate = |(name, mut tasks): (String, BTreeMap<String, Vec<f64>>)| {
        // So that the intervals do not depend on the order of a file's rows.
        tasks.values_mut().for_each(|scores| scores.sort_by(f64::total_cmp));
        let mut runs: Vec<_> = tasks.values().flatten().copied().collect();
        runs.sort_by(f64::total_cmp);
        let scores = Scores::new(tasks).with_context(|| name.clone())?;
        let Aggregates { mean, median, iqm, optimality_gap, .. } =
            scores.estimate(&bootstrap(args.seed, 50_000, runs.len()))?;
        Ok(Algorithm { name, scores, runs, estimates: [mean, median, iqm, optimality_gap] })
    };
    all.into_iter().map(estimate).collect()
}

/// Fewer replicates for a very large table, so that it takes seconds.
fn bootstrap(seed: u64, replicates: usize, runs: usize) -> Bootstrap {
    Bootstrap::new(seed).with_replicates(replicates.min(500_000_000 / runs))
}

fn as_json(algorithms: &[Algorithm]) -> Value {
    let entry = |((key, _), Estimate { value, interval, .. }): (&(&str, &str), &Estimate)| {
        let (low, high) = interval.unzip();
        ((*key).to_owned(), json!({ "value": value, "low": low, "high": high }))
    };
    let aggregates = |algorithm: &Algorithm| {
        AGGREGATES.iter().zip(&algorithm.estimates).map(entry).collect::<Map<_, _>>()
    };
    algorithms.iter().map(|algorithm| (algorithm.name.clone(), aggregates(algorithm))).collect()
}

fn table(algorithms: &[Algorithm]) -> String {
    let cell = |estimate: &Estimate| match estimate.interval {
        Some((low, high)) => format!("{:.3} [{low:.3}, {high:.3}]", estimate.value),
        None => format!("{:.3}", estimate.value),
    };
    let mut rows = vec![
        ["Algorithm", "Tasks", "Runs"]
            .into_iter()
            .chain(AGGREGATES.map(|names| names.1))
            .map(String::from)
            .collect::<Vec<_>>(),
    ];
    for Algorithm { name, scores, runs, estimates } in algorithms {
        let counts = [
            name.escape_debug().to_string(),
            scores.tasks().len().to_string(),
            runs.len().to_string(),
        ];
        rows.push(counts.into_iter().chain(estimates.iter().map(cell)).collect());
    }
    crate::table::align(&rows)
}

fn draw(algorithms: &[Algorithm], folder: &Path, args: &ReportArgs) -> Result<()> {
    let point = |x, estimate: &Estimate| {
        estimate
            .interval
            .into_iter()
            .fold(Point::new(x, estimate.value), |point, (low, high)| point.with_band(low, high))
    };
    let mut plots = Vec::new();
    for (index, (key, title)) in AGGREGATES.into_iter().enumerate() {
        let rows = algorithms
            .iter()
            .map(|algorithm| (algorithm.name.clone(), point(0.0, &algorithm.estimates[index])));
        plots.push((key.to_owned(), Plot::intervals(title, rows.collect())));
    }

    let runs = || algorithms.iter().flat_map(|algorithm| algorithm.runs.iter().copied());
    let (low, high) =
        (runs().fold(f64::INFINITY, f64::min), runs().fold(f64::NEG_INFINITY, f64::max));
    let thresholds: Vec<_> =
        (0..=200).map(|step| f64::from(step) / 200.0).map(|t| low * (1.0 - t) + high * t).collect();
    let mut curves = Vec::new();
    for Algorithm { name, scores, runs, .. } in algorithms {
        let profile = scores.profile(&thresholds, &bootstrap(args.seed, 2000, runs.len()))?;
        curves.push(Curve::new(
            name,
            thresholds.iter().zip(&profile).map(|(&x, estimate)| point(x, estimate)),
        ));
    }
    let x_label = if args.normalize.is_some() { "Human-normalised score" } else { "Score" };
    let profile = Plot::lines("Performance profile", x_label, "Share of runs above it", curves);
    plots.push(("performance_profile".to_owned(), profile));
    // Not `save_all`, which would take the files of `stoke plot` in the same folder for stale ones.
    for (name, plot) in plots {
        write_atomic(folder.join(format!("{name}.svg")), plot.to_svg())?;
        write_atomic(folder.join(format!("{name}.png")), plot.to_png()?)?;
    }
    Ok(())
}
