//! Agreement with the fixtures that tests/python/fixtures/metrics.py records.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use stoke_metrics::{Average, Bootstrap, ConfusionMatrix, RunningMoments, Scores, iqm};

use crate::assert_close;

fn cases<T: DeserializeOwned>(lines: &str) -> Vec<T> {
    assert!(!lines.is_empty());
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[track_caller]
fn assert_agree(found: &[f64], expected: &[f64]) {
    assert_eq!(found.len(), expected.len());
    found.iter().zip(expected).for_each(|(&x, &y)| assert_close(Some(x), y, 1e-9));
}

#[test]
fn classification_scores_match_scikit_learn() {
    #[derive(Deserialize)]
    struct Case {
        classes: usize,
        truth: Vec<usize>,
        predicted: Vec<usize>,
        counts: Vec<u64>,
        accuracy: f64,
        each: Vec<f64>,
        r#macro: [f64; 3],
        micro: [f64; 3],
        weighted: [f64; 3],
    }
    for case in cases::<Case>(include_str!("../fixtures/confusion.jsonl")) {
        let mut m = ConfusionMatrix::new(case.classes).unwrap();
        m.add(&case.predicted, &case.truth).unwrap();
        assert_eq!(m.counts(), case.counts);
        assert_agree(&[m.accuracy()], &[case.accuracy]);
        assert_agree(&[m.precision(), m.recall(), m.f1()].concat(), &case.each);
        for (by, expected) in [
            (Average::Macro, case.r#macro),
            (Average::Micro, case.micro),
            (Average::Weighted, case.weighted),
        ] {
            assert_agree(&[m.mean_precision(by), m.mean_recall(by), m.mean_f1(by)], &expected);
        }
    }
}

#[test]
fn moments_match_numpy_and_the_iqm_matches_scipy() {
    #[derive(Deserialize)]
    struct Case {
        values: Vec<f64>,
        moments: [f64; 4],
        iqm: f64,
    }
    let pushed = |values: &[f64]| values.iter().copied().collect::<RunningMoments>();
    for case in cases::<Case>(include_str!("../fixtures/samples.jsonl")) {
        let (head, tail) = case.values.split_at(case.values.len() / 3);
        let mut merged = pushed(head);
        merged.merge(&pushed(tail));
        for m in [pushed(&case.values), merged] {
            let found = [m.mean(), m.variance(), m.std(), m.population_std()];
            assert_agree(&found.map(Option::unwrap), &case.moments);
        }
        assert_close(iqm(&case.values), case.iqm, 1e-9);
    }
}

#[test]
fn estimates_match_scipy_and_intervals_match_a_numpy_bootstrap() {
    #[derive(Deserialize)]
    struct Case {
        ours: Vec<Vec<f64>>,
        theirs: Vec<Vec<f64>>,
        thresholds: Vec<f64>,
        replicates: usize,
        confidence: f64,
        values: Vec<f64>,
        ends: Vec<[f64; 4]>,
    }
    for case in cases::<Case>(include_str!("../fixtures/scores.jsonl")) {
        let [ours, theirs] = [case.ours, case.theirs]
            .map(|tasks| Scores::new((0..).map(|i| format!("task {i}")).zip(tasks)).unwrap());
        let point = ours.aggregates();
        assert_agree(
            &[point.mean, point.median, point.iqm, point.optimality_gap],
            &case.values[..4],
        );

        let bootstrap =
            Bootstrap::new(0).with_replicates(case.replicates).with_confidence(case.confidence);
        let all = ours.estimate(&bootstrap).unwrap();
        let mut found = vec![all.mean, all.median, all.iqm, all.optimality_gap];
        found.extend(ours.profile(&case.thresholds, &bootstrap).unwrap());
        found.push(ours.probability_of_improvement(&theirs, &bootstrap).unwrap());
        assert_agree(&found.iter().map(|x| x.value).collect::<Vec<_>>(), &case.values);
        assert_eq!(found.len(), case.ends.len());
        for (estimate, [a, b, c, d]) in found.iter().zip(case.ends) {
            let (low, high) = estimate.interval.unwrap();
            assert_close(Some(low), (a + b) / 2.0, (b - a) / 2.0 + 1e-9);
            assert_close(Some(high), (c + d) / 2.0, (d - c) / 2.0 + 1e-9);
        }
    }
}
