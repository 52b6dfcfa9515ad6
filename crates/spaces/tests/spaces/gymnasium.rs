//! Random nested spaces against Gymnasium's `flatdim`, `flatten` and `unflatten`.

use std::collections::HashSet;

use serde::Deserialize;
use stoke_spaces::{Batch, Sample, Space};

use crate::spaces::encoded;

#[derive(Deserialize)]
struct Case {
    space: Space,
    flatdim: usize,
    samples: Batch,
    flat: Vec<f32>,
    unflattened: Batch,
}

fn cases() -> Vec<Case> {
    let lines = include_str!("../fixtures/gymnasium.jsonl").lines();
    lines.map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn sizes_encoding_and_decoding_equal_gymnasiums() {
    for Case { space, flatdim, samples, flat, unflattened } in cases() {
        assert_eq!(space.flat_size(), flatdim, "{space}");
        assert_eq!(space.check_batch(&samples), Ok(()), "{space}");
        assert_eq!(encoded(&space, &samples), flat, "{space}");
        assert_eq!(space.decode(&flat, 2), Ok(unflattened), "{space}");

        let rows = [0, 1].map(|row| samples.to_sample(row).unwrap());
        assert_eq!(encoded(&space, &Batch::stack(&rows).unwrap()), flat, "{space}");
    }
}

#[test]
fn the_fixture_has_every_kind_of_leaf_and_both_kinds_of_dict() {
    let cases = cases();
    let leaves = Vec::from_iter(cases.iter().flat_map(|case| case.space.leaves()));
    let kinds: HashSet<_> = leaves.iter().map(|(_, leaf)| std::mem::discriminant(*leaf)).collect();
    let dtypes: HashSet<_> = leaves.iter().map(|(_, leaf)| Sample::zeros(leaf).dtype()).collect();
    let dicts = cases.iter().filter(|case| matches!(case.space, Space::Dict(_)));
    let orders: HashSet<_> = dicts.map(|case| case.samples.keys().is_sorted()).collect();
    assert_eq!((cases.len(), kinds.len(), dtypes.len(), orders.len()), (100, 4, 10, 2));
    assert!(leaves.iter().any(|(_, leaf)| matches!(leaf, Space::Box(x) if x.shape().is_empty())));
}
