//! An encoder of named images and vectors.

use std::collections::BTreeMap;

use burn::module::Module;
use burn::tensor::{Device, Tensor};
use serde::{Deserialize, Serialize};
use stoke_backend::Mismatch;
use stoke_rng::Rng;

use super::{NatureCnn, NatureCnnConfig};
use crate::error::require;
use crate::{Init, Result};

/// What lies under a key.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Input {
    Image([usize; 3]),
    Vector(usize),
}

impl Input {
    fn len(self) -> usize {
        match self {
            Self::Image(shape) => shape.iter().product(),
            Self::Vector(len) => len,
        }
    }
}

/// The settings of a [`DictEncoder`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DictEncoderConfig {
    inputs: Vec<(String, Input)>,
    image_features: usize,
    init: Init,
}

impl Default for DictEncoderConfig {
    fn default() -> Self {
        Self::new()
    }
}

impl DictEncoderConfig {
    /// No keys yet, 256 features for each image, and PyTorch's initialisation.
    pub fn new() -> Self {
        Self { inputs: Vec::new(), image_features: 256, init: Init::Uniform }
    }

    /// Adds an image of `[channels, height, width]`.
    #[must_use]
    pub fn with_image(mut self, key: impl Into<String>, shape: [usize; 3]) -> Self {
        self.inputs.push((key.into(), Input::Image(shape)));
        self
    }

    /// Adds a vector of this length.
    #[must_use]
    pub fn with_vector(mut self, key: impl Into<String>, len: usize) -> Self {
        self.inputs.push((key.into(), Input::Vector(len)));
        self
    }

    /// Sets the number of features of each image.
    #[must_use]
    pub fn with_image_features(self, image_features: usize) -> Self {
        Self { image_features, ..self }
    }

    /// Sets how the layers are initialised.
    #[must_use]
    pub fn with_init(self, init: Init) -> Self {
        Self { init, ..self }
    }

    /// Creates the encoder, drawing its weights from `rng`.
    ///
    /// # Errors
    ///
    /// If there is no key, a key is repeated, or a shape is impossible.
    pub fn init(&self, device: &Device, rng: &mut Rng) -> Result<DictEncoder> {
        require(!self.inputs.is_empty(), "inputs", "at least one key", &self.inputs)?;
        let mut inputs = BTreeMap::new();
        for (key, input) in &self.inputs {
            require(
                inputs.insert(key.clone(), *input).is_none(),
                key,
                "given once",
                format_args!("repeated"),
            )?;
        }
        let mut cnns = Vec::new();
        for (key, input) in &inputs {
            match *input {
                Input::Vector(len) => {
                    require((1..=1 << 31).contains(&len), key, "from 1 to 2^31 long", len)?
                }
                Input::Image(shape) => {
                    let config = NatureCnnConfig::new(shape).with_features(self.image_features);
                    cnns.push(config.with_init(self.init).init_named(key, device, rng)?);
                }
            }
        }
        Ok(DictEncoder { cnns, inputs })
    }
}

/// Passes each image through a [`NatureCnn`] of its own, and joins the features with the vectors in the
/// order of the sorted keys, as Stable-Baselines3's `CombinedExtractor`. Made by [`DictEncoderConfig`].
#[derive(Module, Debug)]
pub struct DictEncoder {
    /// One for each image, in the order of the keys.
    cnns: Vec<NatureCnn>,
    #[module(skip)]
    inputs: BTreeMap<String, Input>,
}

impl DictEncoder {
    /// Takes each key's values as `[batch, len]`, in any order, and returns `[batch, features]`. An image
    /// is flattened, with its pixels scaled to [0, 1].
    ///
    /// # Errors
    ///
    /// Lists every missing, unexpected and misshapen key.
    pub fn forward<'a>(
        &self,
        inputs: impl IntoIterator<Item = (&'a str, Tensor<2>)>,
    ) -> Result<Tensor<2>> {
        let (mut given, mut mismatch, mut batch) = (BTreeMap::new(), Mismatch::default(), None);
        for (key, values) in inputs {
            let shape = values.dims();
            let is_new = given.insert(key, values).is_none();
            match self
                .inputs
                .get(key)
                .filter(|_| is_new)
                .map(|input| [*batch.get_or_insert(shape[0]), input.len()])
            {
                None => mismatch.unexpected.push(key.to_owned()),
                Some(expected) if expected == shape => {}
                Some(expected) => mismatch.add_misshapen(
                    key,
                    format_args!("{expected:?}"),
                    format_args!("{shape:?}"),
                ),
            }
        }
        mismatch
            .missing
            .extend(self.inputs.keys().filter(|key| !given.contains_key(key.as_str())).cloned());
        mismatch.into_result().map_err(stoke_backend::Error::from)?;

        let mut cnns = self.cnns.iter();
        let encode = |(input, values): (&Input, Tensor<2>)| match *input {
            Input::Vector(_) => Some(values),
            Input::Image([channels, height, width]) => {
                Some(cnns.next()?.forward(values.reshape([batch?, channels, height, width])))
            }
        };
        let mut parts: Vec<_> =
            self.inputs.values().zip(given.into_values()).filter_map(encode).collect();
        Ok(if parts.len() == 1 { parts.remove(0) } else { Tensor::cat(parts, 1) })
    }

    /// The number of features.
    pub fn features(&self) -> usize {
        let vectors = self.inputs.values().filter(|input| matches!(input, Input::Vector(_)));
        vectors.map(|input| input.len()).chain(self.cnns.iter().map(NatureCnn::features)).sum()
    }
}
