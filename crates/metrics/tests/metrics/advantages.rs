use stoke_metrics::{explained_variance, normalize_advantages};

use crate::assert_close;

#[test]
fn a_run_of_integers_normalises_by_the_unbiased_std() {
    for n in (2..20).chain([256_u16, 257]) {
        let mut advantages: Vec<f32> = (1..=n).map(|i| 1e6 + f32::from(i)).collect();
        let before = normalize_advantages(&mut advantages);
        let n = f64::from(n);
        let (centre, std) = ((n + 1.0) / 2.0, (n * (n + 1.0) / 12.0).sqrt());
        assert_close(before.mean(), 1e6 + centre, 1e-9);
        for (i, advantage) in (1..).zip(advantages) {
            assert_close(Some(advantage.into()), (f64::from(i) - centre) / std, 1e-6);
        }
    }
}

#[test]
fn epsilon_is_added_to_the_std() {
    let mut advantages = [-1e-8, 0.0, 1e-8];
    normalize_advantages(&mut advantages);
    assert_close(Some(advantages[2].into()), 0.5, 1e-6);
}

#[test]
fn degenerate_batches_give_no_nan() {
    assert_eq!(normalize_advantages(&mut []).count(), 0);
    let (mut one, mut equal) = ([3.0], [0.1; 21]);
    normalize_advantages(&mut one);
    normalize_advantages(&mut equal);
    assert_eq!((one, equal), ([3.0], [0.0; 21]));
}

#[test]
fn explained_variance_follows_its_definition() {
    let targets = [1.0, 2.0, 3.0, 4.0];
    for (predictions, expected) in [
        (targets, 1.0),
        (targets.map(|x| x + 5.0), 1.0),
        ([7.0; 4], 0.0),
        (targets.map(|x| x / 2.0), 0.75),
        (targets.map(|x| -x), -3.0),
    ] {
        assert_close(explained_variance(&predictions, &targets).ok(), expected, 1e-12);
    }
    assert!(explained_variance(&targets, &[0.1; 4]).unwrap().is_nan());
    assert!(explained_variance(&[], &[]).unwrap().is_nan());
    assert!(explained_variance(&[1.0], &targets).is_err());
}
