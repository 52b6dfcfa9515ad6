use stoke_metrics::{Average, ConfusionMatrices, ConfusionMatrix, Error};

use crate::assert_close;

fn matrix(counts: &[u64]) -> ConfusionMatrix {
    ConfusionMatrix::from_counts(counts.len().isqrt(), counts.to_vec()).unwrap()
}

#[test]
fn rows_are_the_truth_and_an_absent_class_scores_zero() {
    let (mut m, mut rest) = (ConfusionMatrix::new(3).unwrap(), ConfusionMatrix::new(3).unwrap());
    m.add(&[0, 1, 1], &[0, 0, 1]).unwrap();
    rest.add(&[0, 1, 1], &[0, 1, 1]).unwrap();
    m.merge(&rest).unwrap();
    assert_eq!(m, matrix(&[2, 1, 0, 0, 3, 0, 0, 0, 0]));
    assert_eq!(m.precision(), [1.0, 0.75, 0.0]);
    assert_eq!(m.recall(), [2.0 / 3.0, 1.0, 0.0]);
    assert_eq!(m.f1(), [0.8, 6.0 / 7.0, 0.0]);
    assert_eq!(m.accuracy(), 5.0 / 6.0);
    assert_close(Some(m.mean_precision(Average::Macro)), 7.0 / 12.0, 1e-12);
}

#[test]
fn no_samples_score_zero() {
    let m = ConfusionMatrix::new(2).unwrap();
    for by in [Average::Macro, Average::Micro, Average::Weighted] {
        assert_eq!([m.mean_precision(by), m.mean_recall(by), m.mean_f1(by)], [0.0; 3]);
    }
}

#[test]
fn bad_input_is_refused_and_changes_nothing() {
    for classes in [0, 8193, usize::MAX] {
        assert!(matches!(ConfusionMatrix::new(classes), Err(Error::Classes { .. })));
    }
    let mut m = matrix(&[1, 2, 3, 4]);
    let label = Err(Error::Label { label: 2, classes: 2 });
    assert_eq!(m.add(&[0, 0], &[0, 2]), label);
    assert_eq!(m.add(&[0, 2], &[0, 0]), label);
    assert!(matches!(m.add(&[], &[0]), Err(Error::Unpaired { .. })));
    assert_eq!(m.merge(&matrix(&[1])), Err(Error::ClassCount { expected: 2, found: 1 }));
    assert_eq!(m.merge(&matrix(&[0, 0, 0, u64::MAX])), Err(Error::CountOverflow));
    assert_eq!(m, matrix(&[1, 2, 3, 4]));

    let mut full = matrix(&[u64::MAX]);
    assert_eq!(full.add(&[0], &[0]), Err(Error::CountOverflow));
    assert_eq!(full.f1(), [1.0]);
}

#[test]
fn saved_matrices_come_back_and_impossible_ones_are_refused() {
    let mut sums = ConfusionMatrices::new();
    sums.add("end", &matrix(&[1, 2, 3, 4])).unwrap();
    let saved = serde_json::to_string(&sums).unwrap();
    assert_eq!(serde_json::from_str::<ConfusionMatrices>(&saved).unwrap(), sums);
    for (classes, counts) in [(0, vec![]), (2, vec![1; 3]), (2, vec![u64::MAX; 4])] {
        let saved = serde_json::json!({"classes": classes, "counts": counts});
        assert!(serde_json::from_value::<ConfusionMatrix>(saved).is_err());
    }
}

#[test]
fn an_epoch_sums_the_union_of_the_names() {
    let (mut epoch, mut batch) = (ConfusionMatrices::new(), ConfusionMatrices::new());
    epoch.add("end", &matrix(&[2, 0, 0, 1])).unwrap();
    batch.add("end", &matrix(&[0, 1, 0, 2])).unwrap();
    batch.add("rew", &matrix(&[5])).unwrap();
    epoch.merge(&batch).unwrap();
    let expected = [
        ("end_precision_class_0", 1.0),
        ("end_precision_class_1", 0.75),
        ("end_recall_class_0", 2.0 / 3.0),
        ("end_recall_class_1", 1.0),
        ("end_f1_score_class_0", 0.8),
        ("end_f1_score_class_1", 6.0 / 7.0),
        ("rew_precision_class_0", 1.0),
        ("rew_recall_class_0", 1.0),
        ("rew_f1_score_class_0", 1.0),
    ];
    assert_eq!(epoch.metrics(), expected.map(|(k, x)| (format!("classification_metrics/{k}"), x)));

    let (before, mut bad) = (epoch.clone(), ConfusionMatrices::new());
    bad.add("end", &matrix(&[1; 4])).unwrap();
    bad.add("rew", &matrix(&[1; 4])).unwrap();
    assert!(epoch.merge(&bad).unwrap_err().to_string().contains("\"rew\""));
    assert_eq!(epoch, before);
}
