//! What an update needs of memory.

use burn::module::Module;
use stoke_backend::Stateful;
use stoke_rollout::require_memory;
use stoke_spaces::Space;

use crate::Result;

/// Counts the observations, and each dense layer's output before and after its activation.
pub(crate) fn check_batch(rows: usize, observations: &Space, networks: &impl Module) -> Result<()> {
    let state = networks.state_dict();
    let outputs = state.iter().filter_map(|(_, entry)| <[usize; 2]>::try_from(entry.shape()).ok());
    let floats = observations.flat_size() + 2 * outputs.map(|[_, outputs]| outputs).sum::<usize>();
    Ok(require_memory((rows as u64).saturating_mul(4 * floats as u64), "a batch", "`batch_size`")?)
}
