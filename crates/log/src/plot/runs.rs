//! Plots of logged rows.

use std::collections::HashSet;

use rand::RngExt;
use stoke_metrics::iqm;
use stoke_rng::Rng;

use super::{Curve, Curves, Plot, Point};
use crate::Row;

const X_LABEL: &str = "Environment steps";
/// The most steps at which seeds are compared.
const MAX_STEPS: usize = 500;
const REPLICATES: usize = 1000;

/// One plot for each metric of a run, named by its key: the value over environment steps, in a band
/// of one standard deviation where it has one. Past 65,536 points, a metric keeps only the extremes
/// of spans that are narrower than a pixel. [`Curves::read`] takes a long log without holding its rows.
pub fn of_rows(rows: &[Row]) -> Vec<(String, Plot)> {
    Curves::of(rows).plots()
}

/// One plot for each metric, with a curve for each group. A group is a label and its seeds' rows,
/// and has the same colour in every plot.
///
/// The curve of several seeds is their interquartile mean, in a 95% bootstrap band. The seeds are
/// interpolated onto at most 500 of their steps, in the range that they all cover; if there is
/// none, each is drawn on its own. A seed that lacks the metric is left out. Where no group has
/// several seeds, the bands are one standard deviation.
pub fn overlay(groups: &[(String, Vec<Vec<Row>>)]) -> Vec<(String, Plot)> {
    let curves = |seeds: &[Vec<Row>]| seeds.iter().map(|rows| Curves::of(rows)).collect();
    Curves::overlay(groups.iter().map(|(label, seeds)| (label.clone(), curves(seeds))).collect())
}

impl Curves {
    /// The plots of [`of_rows`].
    pub fn plots(mut self) -> Vec<(String, Plot)> {
        let keys = std::mem::take(&mut self.keys);
        keys.iter()
            .map(|key| {
                plot(key, vec![Curve::new("", self.take(key).unwrap_or_default())], "mean ± std")
            })
            .collect()
    }

    /// The plots of [`overlay`].
    pub fn overlay(mut groups: Vec<(String, Vec<Self>)>) -> Vec<(String, Plot)> {
        let mut seen = HashSet::new();
        let keys = groups.iter().flat_map(|(_, seeds)| seeds).flat_map(|run| &run.keys);
        let keys: Vec<_> = keys.filter(|&key| seen.insert(key)).cloned().collect();
        let plot_of = |key: &String| {
            let take =
                |seeds: &mut [Self]| seeds.iter_mut().filter_map(|run| run.take(key)).collect();
            let seeds: Vec<Vec<_>> = groups.iter_mut().map(|(_, seeds)| take(seeds)).collect();
            let is_aggregate = seeds.iter().any(|seeds| seeds.len() > 1);
            let curves = groups.iter().zip(seeds).map(|((label, _), seeds)| match seeds.len() {
                0 => Curve::new("", []),
                _ if is_aggregate => Curve::new(label, aggregate(&seeds)),
                _ => Curve::new(label, seeds.concat()),
            });
            plot(key, curves.collect(), if is_aggregate { "IQM, 95% CI" } else { "mean ± std" })
        };
        keys.iter().map(plot_of).collect()
    }
}

fn plot(key: &str, curves: Vec<Curve>, band: &str) -> (String, Plot) {
    let mut y_label = readable(key.rsplit('/').next().unwrap_or(key));
    if curves.iter().flat_map(|curve| &curve.points).any(|point| point.band.is_some()) {
        y_label += &format!(" ({band})");
    }
    (key.into(), Plot::lines(readable(key), X_LABEL, y_label, curves))
}

/// `losses/approx_kl` as `Losses: approx KL`.
fn readable(key: &str) -> String {
    const ACRONYMS: [&str; 8] = ["fps", "iqm", "kl", "lr", "mse", "q", "sps", "td"];
    let word =
        |word: &str| if ACRONYMS.contains(&word) { word.to_uppercase() } else { word.into() };
    let part = |part: &str| part.split('_').map(word).collect::<Vec<_>>().join(" ");
    let mut text = key.split('/').map(part).collect::<Vec<_>>().join(": ");
    if let Some(first) = text.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    text
}

/// The IQM over `seeds`, of which none is empty, with a percentile bootstrap band.
fn aggregate(seeds: &[Vec<Point>]) -> Vec<Point> {
    let steps = common_steps(seeds);
    if seeds.len() == 1 || steps.is_empty() {
        let points = seeds.join(&Point::new(f64::NAN, f64::NAN));
        return points.into_iter().map(|point| Point::new(point.x, point.y)).collect();
    }
    // Every step resamples the same seeds, so that the band has no jitter of its own.
    let mut rng = Rng::new(0);
    let count = seeds.len();
    let draws: Vec<_> = (0..REPLICATES * count).map(|_| rng.random_range(0..count)).collect();
    let mut sample = Vec::new();
    let point = |step| {
        let values: Vec<_> = seeds.iter().map(|seed| interpolate(seed, step)).collect();
        let replicate = |draw: &[usize]| {
            sample.clear();
            sample.extend(draw.iter().map(|&seed| values[seed]));
            iqm(&sample)
        };
        let mut replicates: Vec<_> = draws.chunks(count).filter_map(replicate).collect();
        let tail = REPLICATES / 40;
        let [low, high] = [tail, REPLICATES - 1 - tail]
            .map(|rank| *replicates.select_nth_unstable_by(rank, f64::total_cmp).1);
        Point::new(step, iqm(&values).unwrap_or(f64::NAN)).with_band(low, high)
    };
    steps.into_iter().map(point).collect()
}

/// The seeds' steps in the range that they all cover, or an even choice of them with both ends.
fn common_steps(seeds: &[Vec<Point>]) -> Vec<f64> {
    let start = seeds.iter().filter_map(|seed| seed.first()).fold(f64::MIN, |x, p| x.max(p.x));
    let end = seeds.iter().filter_map(|seed| seed.last()).fold(f64::MAX, |x, p| x.min(p.x));
    let all = seeds.iter().flatten().map(|point| point.x);
    let mut steps: Vec<_> = all.filter(|step| (start..=end).contains(step)).collect();
    steps.sort_by(f64::total_cmp);
    steps.dedup();
    if steps.len() <= MAX_STEPS {
        return steps;
    }
    (0..MAX_STEPS).map(|index| steps[index * (steps.len() - 1) / (MAX_STEPS - 1)]).collect()
}

/// The value at `step`, which lies in the range of `points`.
fn interpolate(points: &[Point], step: f64) -> f64 {
    let next = points.partition_point(|point| point.x <= step);
    let before = points[next - 1];
    match points.get(next) {
        Some(after) if before.x < step => {
            let share = (step - before.x) / (after.x - before.x);
            before.y * (1.0 - share) + after.y * share
        }
        _ => before.y,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seed(points: &[(f64, f64)]) -> Vec<Point> {
        points.iter().map(|&(x, y)| Point::new(x, y)).collect()
    }

    #[test]
    fn seeds_are_interpolated_where_they_overlap() {
        let seeds = [seed(&[(0.0, 0.0), (8.0, 8.0)]), seed(&[(4.0, 10.0), (12.0, 30.0)])];
        // A quarter of the resamples of two seeds hold only the one, and a quarter only the other.
        let expected =
            [Point::new(4.0, 7.0).with_band(4.0, 10.0), Point::new(8.0, 14.0).with_band(8.0, 20.0)];
        assert_eq!(aggregate(&seeds), expected);
    }

    #[test]
    fn the_band_holds_95_percent_of_the_resamples() {
        // Of 8 draws with a chance of 1/4 for a one, 11.4% hold 4 or more and 0.4% hold 6 or more.
        // The IQM of k ones is (k - 2) / 4, so the 97.5th percentile is that of 4 or 5.
        let seeds = [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0, 1.0].map(|y| seed(&[(1.0, y)]));
        let point = aggregate(&seeds)[0];
        assert_eq!(point.y, 0.0);
        assert!([Some((0.0, 0.5)), Some((0.0, 0.75))].contains(&point.band), "{point:?}");
    }

    #[test]
    fn seeds_that_never_overlap_are_drawn_apart() {
        let points = aggregate(&[seed(&[(1.0, 5.0)]), seed(&[(2.0, 6.0)])]);
        assert_eq!([points[0], points[2]], [Point::new(1.0, 5.0), Point::new(2.0, 6.0)]);
        assert!(!points[1].is_finite());
    }

    #[test]
    fn a_run_has_a_band_of_one_std() {
        let mut logger = crate::Logger::new();
        [1, 3, 5].into_iter().for_each(|value| logger.push("x", value));
        let rows = [logger.step(10, 1)];
        assert_eq!(
            Curves::of(&rows).take("x").unwrap(),
            [Point::new(10.0, 3.0).with_band(1.0, 5.0)]
        );
    }
}
