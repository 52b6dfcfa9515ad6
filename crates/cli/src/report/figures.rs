//! A report's interval plots and performance profiles.

use std::path::Path;

use anyhow::Result;
use stoke_ckpt::write_atomic;
use stoke_log::plot::{Curve, Plot, Point};
use stoke_metrics::Estimate;

use super::algorithm::{AGGREGATES, Algorithm, bootstrap};
use crate::args::ReportArgs;

pub(super) fn draw(algorithms: &[Algorithm], folder: &Path, args: &ReportArgs) -> Result<()> {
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
