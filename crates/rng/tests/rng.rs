//! The pinned values were computed in Python from the published definitions of SplitMix64 and
//! xoshiro256++.

use std::collections::HashSet;

use rand::Rng as _;
use stoke_rng::{Rng, derive_seed};

#[test]
fn the_stream_is_xoshiro256_plus_plus() {
    let mut rng = Rng::new(7);
    assert_eq!(
        [(); 3].map(|()| rng.next_u64()),
        [1021219803524665661, 3174977118032272916, 13236943193235544178]
    );
}

#[test]
fn derived_seeds_are_pinned_and_distinct() {
    assert_eq!([0, 1].map(|i| derive_seed(7, i)), [13309476754707697221, 11984929618412882174]);
    let seeds: HashSet<_> =
        (0..100).flat_map(|s| (0..100).map(move |i| derive_seed(s, i))).collect();
    assert_eq!(seeds.len(), 10_000);
}

#[test]
fn normal_draws_have_unit_variance() {
    let mut rng = Rng::new(0);
    let draws: Vec<f64> = (0..100_000).map(|_| rng.normal()).collect();
    let mean = draws.iter().sum::<f64>() / 1e5;
    let variance = draws.iter().map(|x| x * x).sum::<f64>() / 1e5;
    assert!(mean.abs() < 0.015 && (variance - 1.0).abs() < 0.02, "{mean} {variance}");
}

#[test]
fn an_all_zero_state_is_refused() {
    let error = serde_json::from_str::<Rng>(r#"{"s":[0,0,0,0]}"#).unwrap_err();
    assert!(error.to_string().contains("all zeros"), "{error}");
}
