use stoke_metrics::iqm;

use crate::assert_close;

#[test]
fn matches_scipys_trim_mean() {
    assert_eq!(iqm(&[]), None);
    assert_eq!(iqm(&[7.0]), Some(7.0));
    assert_close(iqm(&[1.0, 2.0, 100.0]), 103.0 / 3.0, 1e-12);
    assert_eq!(iqm(&[1.0, 2.0, 3.0, 4.0, 100.0]), Some(3.0));
    assert_eq!(iqm(&[0.0, 0.0, 0.0, 0.0, 1.0, 10.0, 20.0, 30.0]), Some(2.75));
    assert_eq!(iqm(&[f64::INFINITY, 1.0, f64::NEG_INFINITY, 2.0]), Some(1.5));
}

#[test]
fn equals_sorting_and_trimming_at_every_length() {
    for n in 1..200 {
        let mut values: Vec<f64> = (0..n).map(|i| f64::from(i * i * 31 % 47) - 20.0).collect();
        let found = iqm(&values);
        values.sort_by(f64::total_cmp);
        let middle = &values[values.len() / 4..values.len() - values.len() / 4];
        assert_close(found, middle.iter().sum::<f64>() / middle.len() as f64, 1e-12);
    }
}

#[test]
fn a_nan_is_never_trimmed_away() {
    for nan in [f64::NAN, -f64::NAN] {
        for place in 0..8 {
            let mut values = [1.0; 8];
            values[place] = nan;
            assert!(iqm(&values).unwrap().is_nan());
        }
    }
}
