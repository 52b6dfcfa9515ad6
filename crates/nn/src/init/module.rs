//! Initialising the layers of an existing module again.

use std::collections::BTreeMap;

use burn::module::Module;
use burn::tensor::TensorData;
use stoke_backend::{AnyTensor, Entry, ParamKind, Role, StateDict, Stateful};
use stoke_reflect::layers::{GATE, LSTM, is_spectral};
use stoke_reflect::walk;
use stoke_rng::Rng;

use super::{Fans, Init, transposed, uniform};
use crate::spectral::singular_vectors;
use crate::{Error, Result};

/// A weight, with its bias.
struct Layer {
    /// The path of their module with a dot after it, or nothing for the root.
    prefix: String,
    owner: String,
    is_linear: bool,
    weight: AnyTensor,
    weight_path: String,
    bias: Option<(String, AnyTensor)>,
    in_gate: bool,
    in_lstm: bool,
}

impl Layer {
    fn fans(&self) -> Fans {
        match self.weight.shape()[..] {
            [inputs, outputs] if self.is_linear => Fans::linear(inputs, outputs),
            [outputs, inputs, ref kernel @ ..] if !self.is_linear => {
                Fans { outputs, inputs, kernel: kernel.iter().product() }
            }
            _ => Fans::linear(0, 0),
        }
    }

    /// Adds new values to `state`. The weight comes in PyTorch's layout.
    fn set(
        &self,
        state: &mut StateDict,
        weight: &[f32],
        bias: impl FnOnce(usize) -> Vec<f32>,
    ) -> Result<AnyTensor> {
        let mut insert = |path: &str, old: &AnyTensor, values: Vec<f32>| {
            let new = AnyTensor::from_data(TensorData::new(values, old.shape()), &old.device())?;
            state.insert(path, Entry::Tensor(new.clone()));
            Ok::<_, Error>(new)
        };
        if let Some((path, old)) = &self.bias {
            insert(path, old, bias(old.shape().num_elements()))?;
        }
        let values =
            if self.is_linear { transposed(weight, self.fans().outputs) } else { weight.to_vec() };
        insert(&self.weight_path, &self.weight, values)
    }
}

/// The layers of `module` in the order of its fields, without those of targets.
fn layers(module: &impl Module) -> Vec<Layer> {
    let (mut layers, mut biases) = (Vec::new(), Vec::new());
    walk::visit(module, |leaf, held| {
        let (place, path) = (leaf.place, leaf.place.path().to_owned());
        let (owner, field) = place.owner();
        // The field may be a vector of parameters, whose index then ends the path.
        let prefix = path[..path.rfind(field).unwrap_or(0)].to_owned();
        match place.kind().filter(|_| leaf.role != Role::Buffer) {
            Some(ParamKind::Bias) => biases.push((prefix, (path, held.value()))),
            Some(kind) if kind.is_weight() => layers.push(Layer {
                prefix,
                owner: owner.to_owned(),
                is_linear: kind == ParamKind::LinearWeight,
                weight: held.value(),
                weight_path: path,
                bias: None,
                in_gate: place.is_within(GATE),
                in_lstm: place.is_within(LSTM),
            }),
            _ => {}
        }
    });
    for layer in &mut layers {
        let at = biases.iter().position(|(prefix, _)| *prefix == layer.prefix);
        layer.bias = at.map(|at| biases.remove(at).1);
    }
    layers
}

impl Init {
    /// Draws the weights and biases of every Linear layer and convolution in `module` again, and those of your own
    /// [declared](stoke_backend::declare_parameter) layers.
    ///
    /// ```
    /// # let device = stoke_backend::device("cpu")?;
    /// # let mut rng = stoke_backend::seed(&device, 0);
    /// let mut head = burn::nn::LinearConfig::new(64, 2).init(&device); // Its weight is [64, 2].
    /// stoke_nn::Init::Orthogonal(0.01).apply(&mut head, &mut rng)?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// A spectral layer gets its raw weight set, and `u` and `v` estimated again. Recurrent layers
    /// (see [`init_lstm`]) and targets are left alone.
    ///
    /// # Errors
    ///
    /// If there is no such layer, or the gain is not finite. Nothing is changed then.
    pub fn apply<M: Module>(self, module: &mut M, rng: &mut Rng) -> Result<()> {
        self.apply_where(module, rng, |_, _| true)
    }

    /// [`apply`](Self::apply) to the layers that `filter` picks by their path and their type, such as
    /// `"actor.layers.0"` and `"Linear"`.
    ///
    /// # Errors
    ///
    /// If it picks none, or the gain is not finite. Nothing is changed then.
    pub fn apply_where<M: Module>(
        self,
        module: &mut M,
        rng: &mut Rng,
        mut filter: impl FnMut(&str, &str) -> bool,
    ) -> Result<()> {
        self.check()?;
        let mut state = StateDict::new();
        for layer in layers(module) {
            let (path, fans) = (layer.prefix.trim_end_matches('.'), layer.fans());
            if layer.in_gate || !filter(path, &layer.owner) {
                continue;
            }
            fans.check(path)?;
            let weight =
                layer.set(&mut state, &self.weight(fans, rng), |len| self.bias(len, fans, rng))?;
            let matrix = match layer.is_linear {
                _ if !is_spectral(&layer.owner) => continue,
                true => weight.to_tensor::<2, _>()?.transpose(),
                false => weight.to_tensor::<4, _>()?.flatten(1, 3),
            };
            for (field, vector) in ["u", "v"].into_iter().zip(singular_vectors(matrix, rng)) {
                state.insert(format!("{}{field}", layer.prefix), Entry::Tensor(vector.into()));
            }
        }
        load(module, &state, "Linear layer or convolution")
    }
}

/// Initialises every LSTM in `module`: Xavier-uniform input weights, orthogonal recurrent weights, and
/// biases of zero, except that the forget gate's two sum to 1.
///
/// Each kind of weight is drawn as PyTorch's one stacked matrix, and then split into the input, forget,
/// cell and output gates. So the Xavier bound is that of `4 * hidden` outputs.
///
/// # Errors
///
/// If there is no LSTM. Nothing is changed then.
pub fn init_lstm<M: Module>(module: &mut M, rng: &mut Rng) -> Result<()> {
    const GATES: [&str; 4] = ["input_gate", "forget_gate", "cell_gate", "output_gate"];
    let layers = layers(module);
    let by_prefix: BTreeMap<_, _> =
        layers.iter().map(|layer| (layer.prefix.as_str(), layer)).collect();
    let firsts = layers.iter().filter(|layer| layer.in_lstm);
    let mut state = StateDict::new();
    for lstm in firsts.filter_map(|layer| layer.prefix.strip_suffix("input_gate.input_transform."))
    {
        for (transform, init) in [("input", Init::XavierUniform), ("hidden", Init::Orthogonal(1.0))]
        {
            // An LSTM whose input and forget gates are coupled has no forget gate.
            let find = |gate| {
                Some((
                    gate,
                    *by_prefix.get(format!("{lstm}{gate}.{transform}_transform.").as_str())?,
                ))
            };
            let gates: Vec<_> = GATES.into_iter().filter_map(find).collect();
            let Some(one) = gates.first().map(|(_, layer)| layer.fans()) else { continue };
            let stacked = Fans::linear(one.inputs, gates.len() * one.outputs);
            stacked.check(lstm)?;
            let weights = init.weight(stacked, rng);
            for ((gate, layer), weight) in
                gates.into_iter().zip(weights.chunks(one.inputs * one.outputs))
            {
                let bias = f32::from((gate, transform) == ("forget_gate", "input"));
                layer.set(&mut state, weight, |len| vec![bias; len])?;
            }
        }
    }
    load(module, &state, "LSTM")
}

/// Initialises every LSTM in `module` as PyTorch does: each weight and bias is uniform within `1 / sqrt(hidden)`.
///
/// # Errors
///
/// If there is no LSTM. Nothing is changed then.
pub fn init_lstm_uniform<M: Module>(module: &mut M, rng: &mut Rng) -> Result<()> {
    let mut state = StateDict::new();
    for layer in layers(module).iter().filter(|layer| layer.in_lstm) {
        let fans = layer.fans();
        fans.check(layer.prefix.trim_end_matches('.'))?;
        let bound = (fans.outputs as f64).sqrt().recip();
        let weight = uniform(fans.inputs * fans.outputs, bound, rng);
        layer.set(&mut state, &weight, |len| uniform(len, bound, rng))?;
    }
    load(module, &state, "LSTM")
}

fn load(module: &mut impl Module, state: &StateDict, sought: &'static str) -> Result<()> {
    if state.is_empty() {
        return Err(Error::NothingToInitialise(sought));
    }
    Ok(module.load_partial(state)?)
}
