use std::collections::HashSet;

use stoke_run::{Mode, SamplerArgs, Samplers, worker_seeds};

use crate::assert_says;

fn args(mode: Mode, counts: &[usize], worker: usize) -> Vec<SamplerArgs<&'static str>> {
    let samplers = Samplers::new(mode, counts, ["a", "b"], 7).unwrap();
    samplers.for_worker(worker, &"own").unwrap().collect()
}

#[test]
fn seeds_repeat_and_are_distinct_even_across_neighbouring_runs() {
    assert!(worker_seeds(7, 100).eq(worker_seeds(7, 100)));
    let seeds = [0, 1, 2, u64::MAX].into_iter().flat_map(|seed| worker_seeds(seed, 1000));
    assert_eq!(seeds.collect::<HashSet<_>>().len(), 4000);
}

#[test]
fn samplers_are_numbered_and_seeded_across_workers() {
    for (counts, expected) in [
        (&[4, 4][..], &[0..4, 4..8][..]),
        (&[1, 1, 1], &[0..1, 1..2, 2..3]),
        (&[3, 0, 2], &[0..3, 3..3, 3..5]),
    ] {
        let total = counts.iter().sum();
        let seeds: Vec<_> = worker_seeds(7, total).collect();
        for (worker, indices) in expected.iter().enumerate() {
            let args = args(Mode::Train, counts, worker);
            assert!(args.iter().map(|args| args.index).eq(indices.clone()));
            assert!(args.iter().all(|args| (args.total, args.seed) == (total, seeds[args.index])));
        }
    }
}

#[test]
fn only_test_mode_uses_the_workers_own_device() {
    assert_eq!(args(Mode::Train, &[1], 0)[0].devices, ["a", "b"]);
    assert_eq!(args(Mode::Valid, &[1], 0)[0].devices, ["a", "b"]);
    assert_eq!(args(Mode::Test, &[1], 0)[0].devices, ["own"]);
}

#[test]
fn impossible_layouts_are_errors() {
    assert_says(Samplers::new(Mode::Train, [usize::MAX, 1], [0], 7), "too large");
    let samplers = Samplers::new(Mode::Train, [4, 4], [0], 7).unwrap();
    assert_says(samplers.for_worker(2, &0).map(drop), "less than 2, found 2");
}
