use crate::{Error, Result, RunningMoments};

/// Replaces each advantage with `(x - mean) / (std + 1e-8)`, as Stable-Baselines3's PPO does.
///
/// The standard deviation has divisor `n - 1`. One advantage has none, and is left as it is.
/// Returns the moments from before the change.
pub fn normalize_advantages(advantages: &mut [f32]) -> RunningMoments {
    let moments = RunningMoments::of(advantages);
    if let (Some(mean), Some(std)) = (moments.mean(), moments.std()) {
        let scale = 1.0 / (std + 1e-8);
        for advantage in advantages {
            *advantage = ((f64::from(*advantage) - mean) * scale) as f32;
        }
    }
    moments
}

/// `1 - Var(targets - predictions) / Var(targets)`: 1 is a perfect fit, 0 as good as a constant.
///
/// As in Stable-Baselines3, it is NaN when the targets do not vary.
///
/// ```
/// let (values, returns) = ([1.5, 2.0, 2.5], [1.0, 2.0, 3.0]); // Both are `[transitions]`.
/// let explained = stoke_metrics::explained_variance(&values, &returns)?;
/// assert!((explained - 0.75).abs() < 1e-12);
/// # Ok::<(), stoke_metrics::Error>(())
/// ```
///
/// # Errors
///
/// If the slices differ in length.
pub fn explained_variance(predictions: &[f32], targets: &[f32]) -> Result<f64> {
    if predictions.len() != targets.len() {
        return Err(Error::Unpaired { predictions: predictions.len(), targets: targets.len() });
    }
    let residuals: RunningMoments =
        targets.iter().zip(predictions).map(|(&t, &p)| f64::from(t) - f64::from(p)).collect();
    Ok(match (residuals.variance(), RunningMoments::of(targets).variance()) {
        (Some(unexplained), Some(total)) if total > 0.0 => 1.0 - unexplained / total,
        _ => f64::NAN,
    })
}
