//! The settings of a multilayer perceptron.

use burn::nn::{DropoutConfig, LayerNormConfig};
use burn::tensor::Device;
use serde::{Deserialize, Serialize};
use stoke_rng::Rng;

use super::Mlp;
use super::dense::Dense;
use crate::error::require;
use crate::init::Fans;
use crate::{Activation, Init, Result, SpectralNormConfig};

/// The most hidden layers.
const MAX_DEPTH: usize = 4096;

/// Which linear layers of an [`Mlp`] are spectrally normalised.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SpectralLayers {
    /// No layer.
    #[default]
    None,
    /// Every layer.
    All,
    /// The one that takes the input.
    First,
    /// The one that gives the output.
    Last,
    /// The layers at these places, counted from 0.
    Chosen(Vec<usize>),
}

impl SpectralLayers {
    fn has(&self, index: usize, last: usize) -> bool {
        match self {
            Self::None => false,
            Self::All => true,
            Self::First => index == 0,
            Self::Last => index == last,
            Self::Chosen(places) => places.contains(&index),
        }
    }
}

/// The settings of an [`Mlp`].
///
/// A hidden layer is a linear map, the multiplier, dropout, the layer norm and the activation, in that
/// order. The last layer has no dropout or norm, and its own activation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MlpConfig {
    inputs: usize,
    outputs: usize,
    hidden: Vec<usize>,
    activation: Activation,
    output_activation: Activation,
    dropout: f64,
    layer_norm: bool,
    multiplier: f64,
    spectral_layers: SpectralLayers,
    spectral_norm: SpectralNormConfig,
    init: Init,
    output_init: Option<Init>,
}

impl MlpConfig {
    /// One linear layer, initialised as PyTorch's. Hidden layers get ReLU.
    pub fn new(inputs: usize, outputs: usize) -> Self {
        Self {
            inputs,
            outputs,
            hidden: Vec::new(),
            activation: Activation::Relu,
            output_activation: Activation::Identity,
            dropout: 0.0,
            layer_norm: false,
            multiplier: 1.0,
            spectral_layers: SpectralLayers::None,
            spectral_norm: SpectralNormConfig::new(),
            init: Init::Uniform,
            output_init: None,
        }
    }

    /// Sets the widths of the hidden layers: at most 4,096 of them.
    #[must_use]
    pub fn with_hidden(self, widths: impl IntoIterator<Item = usize>) -> Self {
        // One more than fits, which `init` refuses.
        Self { hidden: widths.into_iter().take(MAX_DEPTH + 1).collect(), ..self }
    }

    /// Sets `depth` hidden layers of one width. Depth 0 is one linear layer.
    #[must_use]
    pub fn with_width_and_depth(self, width: usize, depth: usize) -> Self {
        self.with_hidden(std::iter::repeat_n(width, depth))
    }

    /// Sets the activation after each hidden layer.
    #[must_use]
    pub fn with_activation(self, activation: Activation) -> Self {
        Self { activation, ..self }
    }

    /// Sets the activation after the last layer.
    #[must_use]
    pub fn with_output_activation(self, output_activation: Activation) -> Self {
        Self { output_activation, ..self }
    }

    /// Sets the probability with which each hidden unit is dropped in training mode. The device's
    /// generator decides which.
    #[must_use]
    pub fn with_dropout(self, dropout: f64) -> Self {
        Self { dropout, ..self }
    }

    /// Sets whether a LayerNorm comes before each hidden activation.
    #[must_use]
    pub fn with_layer_norm(self, layer_norm: bool) -> Self {
        Self { layer_norm, ..self }
    }

    /// Multiplies the result of every linear layer, bias included, by a constant.
    #[must_use]
    pub fn with_multiplier(self, multiplier: f64) -> Self {
        Self { multiplier, ..self }
    }

    /// Normalises these layers spectrally.
    #[must_use]
    pub fn with_spectral_norm(self, spectral_layers: SpectralLayers) -> Self {
        Self { spectral_layers, ..self }
    }

    /// Sets the power iterations of each spectral layer in a training forward pass. The default is 1.
    #[must_use]
    pub fn with_power_iterations(self, iterations: usize) -> Self {
        Self { spectral_norm: self.spectral_norm.with_power_iterations(iterations), ..self }
    }

    /// Sets how the layers are initialised.
    #[must_use]
    pub fn with_init(self, init: Init) -> Self {
        Self { init, ..self }
    }

    /// Initialises the last layer differently from the others.
    #[must_use]
    pub fn with_output_init(self, init: Init) -> Self {
        Self { output_init: Some(init), ..self }
    }

    /// Creates the network, drawing its weights from `rng`.
    ///
    /// ```
    /// # let device = stoke_backend::device("cpu")?.autodiff();
    /// # let mut rng = stoke_backend::seed(&device, 0);
    /// use stoke_nn::{Activation, MlpConfig};
    ///
    /// let mlp = MlpConfig::new(4, 2).with_hidden([64, 64]).with_activation(Activation::Tanh).init(&device, &mut rng)?;
    /// let output = mlp.forward(burn::tensor::Tensor::<3>::zeros([32, 8, 4], &device)); // [.., inputs]
    /// assert_eq!(output.dims(), [32, 8, 2]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If a width is zero, a layer has more than 2^31 weights, or another setting is impossible.
    pub fn init(&self, device: &Device, rng: &mut Rng) -> Result<Mlp> {
        let widths = [&[self.inputs], &self.hidden[..], &[self.outputs]].concat();
        let fans: Vec<_> = widths.windows(2).map(|pair| Fans::linear(pair[0], pair[1])).collect();
        self.check(&fans)?;
        let last = self.hidden.len();
        let layer = |(index, fans): (usize, Fans)| {
            let init = self.output_init.filter(|_| index == last).unwrap_or(self.init);
            let linear = init.linear(fans, device, rng);
            Ok(match self.spectral_layers.has(index, last) {
                true => Dense::Spectral(self.spectral_norm.linear(linear, rng)?.into()),
                false => Dense::Plain(linear),
            })
        };
        let normed = self.hidden.iter().filter(|_| self.layer_norm);
        Ok(Mlp {
            layers: fans.into_iter().enumerate().map(layer).collect::<Result<_>>()?,
            dropout: (self.dropout > 0.0).then(|| DropoutConfig::new(self.dropout).init().into()),
            norms: normed.map(|&width| LayerNormConfig::new(width).init(device)).collect(),
            activation: self.activation,
            output_activation: self.output_activation,
            multiplier: self.multiplier,
        })
    }

    fn check(&self, layers: &[Fans]) -> Result<()> {
        let depth = self.hidden.len();
        require(
            depth <= MAX_DEPTH,
            "hidden",
            format_args!("at most {MAX_DEPTH} layers"),
            format_args!("more"),
        )?;
        require(
            (0.0..1.0).contains(&self.dropout),
            "dropout",
            "at least 0 and below 1",
            self.dropout,
        )?;
        require(self.multiplier.is_finite(), "multiplier", "finite", self.multiplier)?;
        if let SpectralLayers::Chosen(places) = &self.spectral_layers {
            let fits = places.iter().all(|&place| place <= depth);
            require(fits, "spectral_layers", format_args!("places from 0 to {depth}"), places)?;
        }
        self.spectral_norm.check()?;
        self.output_init.into_iter().chain([self.init]).try_for_each(Init::check)?;
        layers
            .iter()
            .enumerate()
            .try_for_each(|(index, fans)| fans.check(&format!("layers.{index}")))
    }
}
