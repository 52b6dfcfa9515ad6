//! The value of `--seeds`.

use std::collections::BTreeSet;
use std::str::FromStr;

use anyhow::{Context, Result, ensure};

const MAX_SEEDS: usize = 10_000;

/// Distinct seeds, from numbers and inclusive ranges such as `1,2,7-9`.
#[derive(Clone, Debug)]
pub(crate) struct SeedList(pub(crate) BTreeSet<u64>);

impl FromStr for SeedList {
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
