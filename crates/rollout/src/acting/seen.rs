//! What a policy sees, on its way from the host to the device.

use stoke_spaces::Batch;

use crate::parcel::{Delivery, Parcel};
use crate::{PolicyInput, Preprocessor, Result};

/// The slices that the policy has no use for are empty.
pub(crate) struct Seen<'a> {
    pub(crate) observations: &'a Batch,
    pub(crate) memory: &'a [f32],
    pub(crate) memory_size: usize,
    pub(crate) starts: &'a [bool],
    pub(crate) action_masks: &'a [bool],
}

impl Seen<'_> {
    pub(crate) fn on_device(&self, preprocessor: &Preprocessor) -> Result<PolicyInput> {
        let mut parcel = Parcel::new(preprocessor);
        self.pack(&mut parcel)?;
        Ok(self.unpack(&mut parcel.send()))
    }

    pub(crate) fn pack(&self, parcel: &mut Parcel) -> Result<()> {
        let rows = self.observations.len();
        parcel.observations(self.observations)?;
        if !self.memory.is_empty() {
            parcel.table(
                self.memory.to_vec(),
                [self.memory.len() / self.memory_size, self.memory_size],
            );
            parcel.flags(self.starts, rows);
        }
        if !self.action_masks.is_empty() {
            parcel.flags(self.action_masks, rows);
        }
        Ok(())
    }

    pub(crate) fn unpack(&self, delivery: &mut Delivery) -> PolicyInput {
        let mut input = PolicyInput::new(delivery.tensor());
        if !self.memory.is_empty() {
            input = input.with_memory(delivery.tensor(), delivery.tensor());
        }
        if !self.action_masks.is_empty() {
            input = input.with_action_mask(delivery.flags());
        }
        input
    }
}
