//! Statistics, logging and plots.

use std::hint::black_box;

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};
use stoke_log::Logger;
use stoke_log::plot::{self, Curve, Plot, Point};
use stoke_metrics::{Bootstrap, Scores};
use stoke_rng::Rng;

use crate::timing::{median_of_few, median_seconds, timed};

#[derive(Debug, Args)]
pub(crate) struct Statistics {
    contender: Contender,
    operation: Operation,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Contender {
    Stoke,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Operation {
    /// 50,000 bootstrap replicates of the four aggregates, on 26 tasks of 5 runs.
    Bootstrap,
    /// The IQM of 10 million values.
    Iqm,
    /// One `push` among a dozen keys.
    Push,
    /// A series of a million points, saved as SVG and PNG. It fails if a file reaches 1 MB.
    Plot,
}

impl Statistics {
    /// The seconds that the operation takes.
    pub(crate) fn time(&self, rng: &mut Rng) -> Result<f64> {
        let mut normal = |len| (0..len).map(|_| rng.normal()).collect::<Vec<_>>();
        match self.operation {
            Operation::Bootstrap => {
                let scores = Scores::new((0..26).map(|task| (task.to_string(), normal(5))))?;
                median_of_few(|| {
                    timed(|| Ok(scores.estimate(&Bootstrap::new(0)).map(black_box).map(drop)?))
                })
            }
            Operation::Iqm => {
                let values = normal(10_000_000);
                median_of_few(|| {
                    timed(|| {
                        black_box(stoke_metrics::iqm(&values)).map(drop).context("there is no IQM")
                    })
                })
            }
            Operation::Push => {
                let (mut logger, values) = (Logger::new(), normal(1200));
                let keys: Vec<_> = (0..12).map(|key| format!("losses/metric_{key}")).collect();
                let seconds = median_seconds(|| {
                    keys.iter()
                        .cycle()
                        .zip(&values)
                        .for_each(|(key, &value)| logger.push(key, value));
                    Ok(())
                })?;
                Ok(seconds / values.len() as f64)
            }
            Operation::Plot => {
                let (values, folder) = (normal(1_000_000), tempfile::tempdir()?);
                median_of_few(|| {
                    timed(|| {
                        let curve = Curve::new(
                            "noise",
                            values.iter().zip(0..).map(|(&y, x)| Point::new(f64::from(x), y)),
                        );
                        for file in plot::save_all(
                            &folder,
                            [("noise".to_owned(), Plot::lines("Noise", "x", "y", vec![curve]))],
                        )? {
                            anyhow::ensure!(
                                file.metadata()?.len() < 1_000_000,
                                "{} has 1 MB or more",
                                file.display()
                            );
                        }
                        Ok(())
                    })
                })
            }
        }
    }
}
