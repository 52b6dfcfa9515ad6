//! Compares `random` and `bayes` on the Branin function, whose minimum is 0.3979.

#![expect(clippy::print_stdout, reason = "an example shows its results")]

use std::f64::consts::PI;

use serde::{Deserialize, Serialize};
use stoke_sweep::{Error, SweepConfig};

const SPACE: &str = "
metric: {name: branin, goal: minimize}
run_cap: 50
parameters:
  x: {min: -5.0, max: 10.0}
  y: {min: 0.0, max: 15.0}
";

#[derive(Default, Serialize, Deserialize)]
struct Point {
    x: f64,
    y: f64,
}

fn branin(Point { x, y }: Point) -> f64 {
    let valley = y - 5.1 * (x / (2.0 * PI)).powi(2) + 5.0 * x / PI - 6.0;
    valley.powi(2) + 10.0 * (1.0 - 1.0 / (8.0 * PI)) * x.cos() + 10.0
}

fn main() -> Result<(), Error> {
    for method in ["random", "bayes"] {
        let config = SweepConfig::from_text(&format!("method: {method}{SPACE}"))?;
        let mut results = Vec::new();
        for seed in 0..20 {
            let mut sweep = config.init(seed);
            while let Some(trial) = sweep.ask() {
                sweep.tell(&trial, branin(trial.load(&Point::default())?))?;
            }
            results.extend(sweep.best().map(|(_, score)| score));
        }
        results.sort_by(f64::total_cmp);
        println!("{method}: median {:.3} over 20 seeds", results[9].midpoint(results[10]));
    }
    Ok(())
}
