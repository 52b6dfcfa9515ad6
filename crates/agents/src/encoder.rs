//! Chooses an encoder for an observation space.

use burn::tensor::{Device, Tensor};
use stoke_nn::{DictEncoder, DictEncoderConfig, Init};
use stoke_rng::Rng;
use stoke_spaces::{DType, Space};

/// The least side that the Nature CNN takes. A smaller image counts as a vector.
const MIN_SIDE: usize = 36;

/// How the columns of encoded observations fall to the leaves of their space.
#[derive(Clone, Debug)]
pub(crate) struct LeafColumns(Vec<Leaf>);

#[derive(Clone, Debug)]
struct Leaf {
    key: String,
    len: usize,
    /// Whether its values are pixels from 0 to 255.
    is_bytes: bool,
    image: Option<Image>,
}

#[derive(Clone, Copy, Debug)]
struct Image {
    /// Channels first.
    shape: [usize; 3],
    channels_last: bool,
}

impl Leaf {
    /// Pixels are a Box of two or three dimensions, of `u8` from 0 to 255 or of floats from 0 to 1.
    fn new((key, space): (String, &Space)) -> Self {
        let mut leaf = Self { key, len: space.flat_size(), is_bytes: false, image: None };
        let Space::Box(bounds) = space else { return leaf };
        let (shape, channels_last) = match *bounds.shape() {
            [height, width] => ([1, height, width], false),
            [height, width, channels] if channels < height => ([channels, height, width], true),
            [channels, height, width] => ([channels, height, width], false),
            _ => return leaf,
        };
        let spans = |top| {
            bounds.low().iter().all(|&low| low == 0.0)
                && bounds.high().iter().all(|&high| high == top)
        };
        leaf.is_bytes = bounds.dtype() == DType::U8 && spans(255.0);
        if (leaf.is_bytes || spans(1.0)) && shape[1].min(shape[2]) >= MIN_SIDE {
            leaf.image = Some(Image { shape, channels_last });
        }
        leaf
    }
}

impl LeafColumns {
    pub(crate) fn new(space: &Space) -> Self {
        Self(space.leaves().into_iter().map(Leaf::new).filter(|leaf| leaf.len > 0).collect())
    }

    fn is_one_image(&self) -> bool {
        matches!(self.0[..], [Leaf { image: Some(_), .. }])
    }

    /// As in Stable-Baselines3, a lone image gets 512 features, and one among other keys 256. Without
    /// pixels the observations go in as they are.
    pub(crate) fn encoder(
        &self,
        init: Init,
        device: &Device,
        rng: &mut Rng,
    ) -> stoke_nn::Result<Option<DictEncoder>> {
        let config = DictEncoderConfig::new()
            .with_init(init)
            .with_image_features(if self.is_one_image() { 512 } else { 256 });
        let config = self.0.iter().fold(config, |config, leaf| match leaf.image {
            Some(image) => config.with_image(&leaf.key, image.shape),
            None => config.with_vector(&leaf.key, leaf.len),
        });
        let has_pixels = self.0.iter().any(|leaf| leaf.is_bytes || leaf.image.is_some());
        has_pixels.then(|| config.init(device, rng)).transpose()
    }

    /// The hidden widths where none are set: `usual`, or none after the CNN of a lone image.
    pub(crate) fn hidden<'a>(
        &self,
        set: &'a Option<Vec<usize>>,
        usual: &'a [usize],
    ) -> &'a [usize] {
        set.as_deref().unwrap_or(if self.is_one_image() { &[] } else { usual })
    }

    /// The width of [`features`](Self::features).
    pub(crate) fn width(&self, encoder: &Option<DictEncoder>) -> usize {
        encoder.as_ref().map_or(self.0.iter().map(|leaf| leaf.len).sum(), DictEncoder::features)
    }

    /// What the [`encoder`](Self::encoder) makes of the observations.
    pub(crate) fn features(
        &self,
        encoder: &Option<DictEncoder>,
        observations: Tensor<2>,
    ) -> stoke_nn::Result<Tensor<2>> {
        match encoder {
            Some(encoder) => encoder.forward(self.split(observations)),
            None => Ok(observations),
        }
    }

    /// Each leaf's columns, with pixels from 0 to 1 and channels first.
    fn split(&self, observations: Tensor<2>) -> impl Iterator<Item = (&str, Tensor<2>)> {
        let rows = observations.dims()[0];
        let parts = observations.split_with_sizes(self.0.iter().map(|leaf| leaf.len).collect(), 1);
        self.0.iter().zip(parts).map(move |(leaf, mut values)| {
            if let Some(Image { shape: [channels, height, width], channels_last: true }) =
                leaf.image
            {
                values =
                    values.reshape([rows, height * width, channels]).swap_dims(1, 2).flatten(1, 2);
            }
            (leaf.key.as_str(), if leaf.is_bytes { values / 255.0 } else { values })
        })
    }
}
