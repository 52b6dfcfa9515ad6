/// The interquartile mean, as SciPy's `trim_mean(values, 0.25)`, in linear time.
///
/// It drops the `n / 4` lowest and the `n / 4` highest values, rounding down, and averages the
/// rest. No values give `None`. A NaN is never trimmed away: it makes the result NaN.
///
/// ```
/// // One score for each run, `[runs]`.
/// assert_eq!(stoke_metrics::iqm(&[1.0, 2.0, 4.0, 100.0]), Some(3.0));
/// ```
pub fn iqm(values: &[f64]) -> Option<f64> {
    if values.is_empty() {
        return None;
    }
    if values.iter().any(|value| value.is_nan()) {
        return Some(f64::NAN);
    }
    let cut = values.len() / 4;
    let kept = values.len() - 2 * cut;
    let mut values = values.to_vec();
    values.select_nth_unstable_by(cut, f64::total_cmp);
    let upper = &mut values[cut..];
    upper.select_nth_unstable_by(kept - 1, f64::total_cmp);
    Some(upper[..kept].iter().sum::<f64>() / kept as f64)
}
