//! Batches onto the device.

use anyhow::{Context, Result, ensure};
use burn::tensor::Device;
use stoke_rng::Rng;
use stoke_spaces::{Batch, Space};

use crate::fixture::close;

pub(crate) fn encoding_on_the_device_equals_that_on_the_host(device: &Device) -> Result<()> {
    let image = Space::uniform_box(0u8, 255, &[3, 3, 1])?;
    let numbers = Space::tuple([Space::discrete(3)?, Space::uniform_box(-1f64, 1.0, &[2])?])?;
    let mixed = Space::dict([("a", image.clone()), ("b", numbers.clone()), ("c", image.clone())])?;
    let rng = &mut Rng::new(0);
    for (space, rows) in [(&image, 5), (&numbers, 2), (&mixed, 3)] {
        let (mut batch, mut expected) = (Batch::new(space), Vec::new());
        (0..rows).try_for_each(|_| batch.push(&space.sample(rng)))?;
        space.encode(&batch, &mut expected)?;
        let encoded = space.encode_on(&batch, device)?;
        ensure!(encoded.dims() == [rows, space.flat_size()], "{space} gives {:?}", encoded.dims());
        close(encoded, &expected, 0.0).with_context(|| space.to_string())?;
    }
    ensure!(
        mixed.encode_on(&Batch::zeros(&image, 1), device).is_err(),
        "a batch of another space was encoded"
    );
    Ok(())
}
