use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use proptest::prelude::*;
use stoke_ckpt::{Best, Versions, Writer};
use tempfile::tempdir;

use crate::{assert_says, listing};

fn epochs(versions: &Versions) -> Vec<u64> {
    versions.list().unwrap().into_iter().map(|(epoch, _)| epoch).collect()
}

fn save_all(versions: &Versions, saves: impl IntoIterator<Item = u64>) -> Vec<u64> {
    for epoch in saves {
        assert_eq!(versions.save(epoch, Writer::new()).unwrap(), versions.path(epoch));
    }
    epochs(versions)
}

#[test]
fn paths_are_padded() {
    let versions = Versions::new("c");
    assert_eq!(versions.path(12), Path::new("c/agent_versions/agent_epoch_00012.safetensors"));
    assert!(versions.with_padding(3).path(12).ends_with("agent_epoch_012.safetensors"));
    let widest = Versions::new("c").with_padding(usize::MAX);
    assert!(widest.path(12).ends_with("agent_epoch_00000000000000000012.safetensors"));
}

#[test]
fn epochs_are_ordered_as_numbers_and_too_few_is_an_error() {
    let folder = tempdir().unwrap();
    let versions = Versions::new(&folder);
    assert_says(versions.nth_latest(0), "it holds 0");
    assert_eq!(save_all(&versions, [100_000, 99_999]), [99_999, 100_000]);
    assert_eq!(versions.nth_latest(0).unwrap(), versions.path(100_000));
    assert_eq!(versions.nth_latest(1).unwrap(), versions.path(99_999));
    assert_says(versions.nth_latest(2), "no version 2 back from the latest: it holds 2");
}

#[test]
fn rotation_keeps_the_last_save_and_the_newest_multiples() {
    let kept = |every, keep, saves: Vec<u64>| {
        let folder = tempdir().unwrap();
        save_all(&Versions::new(&folder).with_rotation(every, keep).unwrap(), saves)
    };
    assert_eq!(kept(5, Some(2), (1..=12).collect()), [5, 10, 12]);
    assert_eq!(kept(5, Some(2), (10..=100).step_by(10).collect()), [90, 100]);
    assert_eq!(kept(1, Some(5), (0..=2).collect()), [0, 1, 2]);
    assert_eq!(kept(5, None, (1..=16).collect()), [5, 10, 15, 16]);
    assert_eq!(kept(5, Some(2), (1..=15).chain([5]).collect()), [5, 10, 15]);
    assert_says(Versions::new("c").with_rotation(0, None), "`every`");
    assert_says(Versions::new("c").with_rotation(1, Some(0)), "`keep`");
}

#[test]
fn backups_go_with_their_epoch_and_other_files_stay() {
    let folder = tempdir().unwrap();
    let versions = Versions::new(&folder).with_rotation(1, Some(1)).unwrap();
    save_all(&versions, [1, 1]);
    let inner = folder.path().join("agent_versions");
    assert_eq!(listing(&inner).len(), 1);
    fs::write(versions.path(1).with_added_extension("bk"), "").unwrap();
    let others = ["00001.pt", "00009.pt", "2.safetensors", "7.safetensors"];
    let strays = ["+4.pt", ".pt", "5.txt", "6.pt.bk", "99999999999999999999999.pt"];
    for name in others.iter().chain(&strays) {
        fs::write(inner.join(format!("agent_epoch_{name}")), "").unwrap();
    }
    fs::create_dir(versions.path(8)).unwrap();

    assert_eq!(save_all(&versions, [2]), [1, 2, 7, 9]);
    assert_eq!(versions.nth_latest(0).unwrap(), inner.join("agent_epoch_00009.pt"));
    assert_eq!(versions.nth_latest(2).unwrap(), versions.path(2));
    assert_eq!(listing(&inner).len(), others.len() + strays.len() + 2);
}

#[test]
fn a_damaged_record_of_metrics_stops_the_rotation_and_not_the_save() {
    let folder = tempdir().unwrap();
    let versions = Versions::new(&folder).with_rotation(9, None).unwrap().with_best(Best::Lowest);
    versions.save_with_metric(1, Writer::new(), 0.5).unwrap();
    fs::write(folder.path().join("agent_versions/metrics.json"), "{").unwrap();
    assert_says(versions.save(2, Writer::new()), "metrics.json");
    assert_eq!(epochs(&versions), [1, 2]);
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(48))]

    /// Epochs come in any order and repeat, and each save is by a new `Versions`, as after a restart.
    #[test]
    fn rotation_follows_a_plain_model(
        every in 1..5u64,
        keep in prop::option::of(1..4usize),
        best in prop::sample::select(vec![None, Some(Best::Highest), Some(Best::Lowest)]),
        saves in prop::collection::vec((0..12u64, prop::sample::select(
            vec![f64::NAN, f64::NEG_INFINITY, -1.0, 0.0, 2.0, f64::INFINITY],
        )), 1..16),
    ) {
        let folder = tempdir().unwrap();
        let mut model = BTreeMap::new();
        for (saved, metric) in saves {
            let versions = Versions::new(&folder).with_rotation(every, keep).unwrap();
            let versions = best.into_iter().fold(versions, Versions::with_best);
            versions.save_with_metric(saved, Writer::new(), metric).unwrap();

            model.insert(saved, metric);
            let all: Vec<_> = model.clone().into_iter().collect();
            let beats = |a: f64, b: f64| if best == Some(Best::Lowest) { a < b } else { a > b };
            let winner = all.iter().copied().find(|&(_, metric)| {
                best.is_some() && !metric.is_nan() && !all.iter().any(|o| beats(o.1, metric))
            });
            model.retain(|&epoch, _| {
                let newer = all.iter().filter(|o| o.0 > epoch && o.0 % every == 0).count();
                let is_recent = epoch % every == 0 && keep.is_none_or(|keep| newer < keep);
                epoch == saved || is_recent || winner.is_some_and(|winner| winner.0 == epoch)
            });
            prop_assert_eq!(epochs(&versions), model.keys().copied().collect::<Vec<_>>());
            prop_assert_eq!(versions.best().unwrap(), winner);
        }
    }
}
