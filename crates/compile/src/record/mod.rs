//! Runs a function on Burn's capture device, and turns what that recorded into a [`Graph`].
//!
//! Only this stage knows Burn's intermediate representation.

mod base;
mod composite;
mod layer;
mod numeric;
mod operation;
mod spatial;
mod translate;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Mutex, PoisonError};

use burn::backend::ops::{BoolTensorOps, FloatTensorOps, IntTensorOps};
use burn::backend::{BackendTensor, Dispatch, DispatchTensor, DispatchTensorKind, TensorMetadata};
use burn::tensor::{Device, TensorId};
use stoke_backend::random::Mask;

use crate::bundle::Packed;
use crate::call::Call;
use crate::graph::{Graph, Value};
use crate::status::Refusal;
use translate::Translator;

/// Capture devices that are not in use. A process can make only 65,536, and each records one call at a time.
static IDLE_DEVICES: Mutex<Vec<Device>> = Mutex::new(Vec::new());

/// The forward pass of one call.
#[derive(Debug)]
pub(crate) struct Recording {
    pub(crate) graph: Graph,
    /// The modules' slots, and then the inputs.
    pub(crate) sources: Vec<Value>,
    /// The sources that follow those, which each call draws anew.
    pub(crate) masks: Vec<Mask>,
    pub(crate) outputs: Vec<Value>,
    /// The plain numbers among the outputs.
    pub(crate) numbers: Vec<u64>,
    /// The slots of the trained module that the call changes, with their new values.
    pub(crate) buffers: Vec<(usize, Value)>,
}

impl Recording {
    pub(crate) fn of(call: &dyn Call, inputs: &Packed) -> Result<Self, Refusal> {
        let idle = || IDLE_DEVICES.lock().unwrap_or_else(PoisonError::into_inner);
        let device = idle().pop().unwrap_or_else(Device::capture);
        let (mut sources, mut outcome) = (Vec::new(), None);
        let captured = device.capture_scope(|scope| {
            let mut stand_in = |like: &DispatchTensor| {
                let tensor = placeholder(like, &device);
                sources.push((id(&tensor), like.shape()));
                tensor
            };
            outcome = Some(call.rehearse(inputs, &mut stand_in, Some(&device)));
            scope.complete([], [])
        });
        idle().push(device);
        let captured = captured.map_err(|error| Refusal::Unsupported(error.to_string()))?;
        let rehearsal = outcome.expect("the scope has run")?;

        let mut translator = Translator::new(&captured.values);
        let mut source = |(id, shape): &(Option<TensorId>, burn::tensor::Shape)| {
            translator.define_source(id.expect("a placeholder is recorded"), shape)
        };
        let sources: Vec<_> = sources.iter().map(&mut source).collect();
        captured
            .graph
            .operations
            .iter()
            .try_for_each(|operation| translator.translate(operation))?;

        let mut value =
            |tensor: &DispatchTensor| translator.value(id(tensor).ok_or(Refusal::Unrecordable)?);
        let outputs = rehearsal.outputs.tensors.iter().map(&mut value).collect::<Result<_, _>>()?;
        let mut buffers = Vec::new();
        for (slot, tensor) in rehearsal.slots.iter().enumerate() {
            buffers.extend(Some((slot, value(tensor)?)).filter(|(_, new)| *new != sources[slot]));
        }
        let numbers = rehearsal.outputs.numbers.into();
        Ok(Self {
            graph: translator.graph,
            sources,
            masks: translator.masks,
            outputs,
            numbers,
            buffers,
        })
    }

    /// Equal for two recordings that compute the same.
    pub(crate) fn digest(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        (&self.graph.nodes, &self.outputs, &self.numbers, &self.buffers, &self.masks)
            .hash(&mut hasher);
        hasher.finish()
    }
}

/// A tensor like this one that has no values, so that none can be read back and taken for a constant.
fn placeholder(like: &DispatchTensor, device: &Device) -> DispatchTensor {
    let (shape, settings, device) = (like.shape(), device.settings(), device.as_dispatch());
    match like.dtype() {
        dtype if dtype.is_float() => Dispatch::float_empty(shape, device, settings.float_dtype),
        dtype if dtype.is_bool() => Dispatch::bool_empty(shape, device, settings.bool_dtype),
        _ => Dispatch::int_empty(shape, device, settings.int_dtype),
    }
}

fn id(tensor: &DispatchTensor) -> Option<TensorId> {
    use BackendTensor::{Bool, Float, Int};
    match &tensor.kind {
        DispatchTensorKind::Capture(Float(tensor) | Int(tensor) | Bool(tensor)) => {
            Some(tensor.id())
        }
        _ => None,
    }
}
