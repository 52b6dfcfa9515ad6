//! What the algorithms' networks and presets share.

use burn::tensor::Tensor;
use stoke_learner::checks::widths;
use stoke_learner::{Error, Result};
use stoke_nn::ObservationEncoder;

/// What a user's network returned, if it is there and of this shape.
pub(crate) fn shaped(
    what: &str,
    expected: &'static str,
    output: Option<Tensor<2>>,
    shape: [usize; 2],
) -> Result<Tensor<2>> {
    let found = match output {
        Some(output) if output.dims() == shape => return Ok(output),
        Some(output) => format!("{:?}", output.dims()),
        None => "missing".to_owned(),
    };
    Err(Error::Setting { key: what.to_owned(), expected, found })
}

/// The check of hidden widths that may be unset.
pub(crate) fn optional_widths(key: &str, hidden: &Option<Vec<usize>>) -> Result<()> {
    widths(key, hidden.as_deref().unwrap_or_default())
}

/// The hidden widths where none are set: two of 64, or none after the CNN of a lone image.
pub(crate) fn hidden_or_default(
    set: &Option<Vec<usize>>,
    encoder: &ObservationEncoder,
) -> Vec<usize> {
    set.clone().unwrap_or_else(|| if encoder.is_one_image() { Vec::new() } else { vec![64, 64] })
}

/// The task that an env's id names, whichever side it runs on: `Hopper-v4` for `gym:Hopper-v4`.
pub(crate) fn task(env: &str) -> &str {
    let id = ["gym:", "vector:", "envpool:"].iter().find_map(|prefix| env.strip_prefix(prefix));
    id.map_or(env, |id| id.rsplit(':').next().unwrap_or(id))
}

/// The [`task`] without its version.
pub(crate) fn family(env: &str) -> &str {
    task(env).rsplit_once("-v").map_or(task(env), |(name, _)| name)
}
