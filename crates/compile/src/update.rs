//! A whole update as one hardware graph.

use std::collections::VecDeque;
use std::fmt;
use std::panic::Location;

use burn::backend::DispatchTensor;
use burn::tensor::Device;
use stoke_backend::Carried;
use stoke_backend::carry::{Contents, Purpose};
use stoke_backend::slots::Fingerprint;

use crate::Status;
use crate::bundle::{Bundle, Packed, without_autodiff};
use crate::gpu::{self, Graphs};
use crate::notice::Notices;
use crate::status::Refusal;

/// A whole update, with its losses, optimiser steps and target updates, as one launch on `wgpu` and `cuda`.
///
/// The function changes a [`Carried`] state, and takes and returns a [`Bundle`]. A launch does not run its code, so it
/// becomes one only with [`assume_pure`](Self::assume_pure).
///
/// Without that, and on other devices, this just calls the function. So put its losses in a [`Compiled`](crate::Compiled) too, as
/// a field of the state that is not carried. It does the same, and [`status`](Self::status) says why, if the function reads a
/// value back, uploads one or draws random numbers.
///
/// ```
/// use burn::nn::{Linear, LinearConfig};
/// use burn::tensor::Tensor;
/// use stoke_compile::{Grads, Update};
/// use stoke_optim::{AdamW, AdamWConfig};
/// # let device = stoke_backend::device("cpu")?.autodiff();
///
/// let model = LinearConfig::new(3, 1).init(&device);
/// let optim = AdamWConfig::new(1e-3).init(&model)?;
/// let mut learner = (model, optim);
/// let mut update = Update::new(&device, |(model, optim): &mut (Linear, AdamW), states: Tensor<2>| {
///     let loss = model.forward(states).square().mean();
///     let grads = Grads::of(model, &loss.backward());
///     optim.step(model, grads).map(|()| loss)
/// })
/// .assume_pure(true);
/// let loss = update.run(&mut learner, Tensor::ones([8, 3], &device))?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Update<F> {
    function: F,
    notices: Notices,
    is_pure: bool,
    /// `None` once no call will be recorded.
    graphs: Option<Graphs<Meaning>>,
    status: Status,
}

/// What a call does on the host. The groups of its graph's results are the state and the outputs.
#[derive(Debug)]
struct Meaning {
    /// The plain numbers among the outputs.
    numbers: VecDeque<u64>,
    /// By how much each count goes up.
    advances: Vec<u64>,
}

impl<F> Update<F> {
    /// For a state on `device`. Name the types of a closure's arguments.
    #[track_caller]
    pub fn new(device: &Device, function: F) -> Self {
        let update = Self {
            function,
            notices: Notices::new(Location::caller()),
            is_pure: false,
            graphs: Some(Graphs::default()),
            status: Status::Unused,
        };
        match stoke_host::has_graphs(device) {
            true => update,
            false => update.eager(Refusal::DeviceWithoutGraphs),
        }
    }

    /// With `false`, every call runs the function.
    #[must_use]
    pub fn with_compiling(self, is_on: bool) -> Self {
        if is_on { self } else { self.eager(Refusal::TurnedOff) }
    }

    /// With `true`, promises that the function reads nothing that changes but what is carried and its inputs, and changes
    /// nothing but what is carried.
    ///
    /// Once two calls have had the same shapes, its launches are recorded, which calls it a few times more. From then on its
    /// code does not run.
    #[must_use]
    pub fn assume_pure(self, is_pure: bool) -> Self {
        Self { is_pure, ..self }
    }

    fn eager(self, refusal: Refusal) -> Self {
        Self { graphs: None, status: refusal.into(), ..self }
    }

    /// Makes one update.
    ///
    /// # Errors
    ///
    /// The function's own.
    pub fn run<S, I, O, E>(&mut self, state: &mut S, inputs: I) -> Result<O, E>
    where
        F: Fn(&mut S, I) -> Result<O, E>,
        S: Carried,
        I: Bundle,
        O: Bundle,
    {
        if !self.is_pure && self.graphs.take().is_some() {
            self.status = Refusal::NotPromised.into();
        }
        let Some(graphs) = self.graphs.as_mut().filter(|_| !gpu::is_inside()) else {
            return (self.function)(state, inputs);
        };
        let (before, inputs) = (Contents::of(state, Purpose::Prepare), Packed::of(inputs));
        let (mut fingerprint, mut sources) = (before.fingerprint, before.tensors.clone());
        gpu::add_inputs(&mut fingerprint, &mut sources, &inputs);
        if let Some((mut groups, Meaning { numbers, advances })) =
            graphs.replay(fingerprint, &sources)
        {
            let mut outputs = Packed { tensors: groups.remove(1).into(), numbers: numbers.clone() };
            let counts = before
                .counts
                .iter()
                .zip(advances)
                .map(|(count, advance)| count + advance)
                .collect();
            Contents { tensors: groups.remove(0), counts, ..before }.write(state);
            self.status = Status::Compiled;
            return Ok(O::unpack(&mut outputs));
        }

        let is_familiar = graphs.is_familiar(fingerprint);
        let outputs =
            gpu::inside(|| (self.function)(state, I::unpack(&mut inputs.map(Clone::clone))))?;
        self.status = Refusal::Unfamiliar.into();
        if is_familiar
            && let Err(refusal) = self.record(fingerprint, state, &before, (&sources, &inputs))
        {
            self.notices.fall_back(&refusal);
            (self.graphs, self.status) = (None, refusal.into());
        }
        Ok(outputs)
    }

    /// Records the call that has just taken `state` on from `before`, and leaves the state as it is.
    fn record<S, I, O, E>(
        &mut self,
        fingerprint: Fingerprint,
        state: &mut S,
        before: &Contents,
        (sources, inputs): (&[DispatchTensor], &Packed),
    ) -> Result<(), Refusal>
    where
        F: Fn(&mut S, I) -> Result<O, E>,
        S: Carried,
        I: Bundle,
        O: Bundle,
    {
        let after = Contents::of(state, Purpose::Inspect);
        let Some(graphs) = self.graphs.as_mut().filter(|_| after.fingerprint == before.fingerprint)
        else {
            // The state has not settled, as when an optimiser has just been restored.
            return Ok(());
        };
        let advances: Vec<_> =
            after.counts.iter().zip(&before.counts).map(|(a, b)| a.wrapping_sub(*b)).collect();
        if after.has_running_state {
            return Err(Refusal::RunningState);
        } else if advances.iter().any(|&advance| advance > 1) {
            return Err(Refusal::NoGraph("it steps an optimiser more than once".into()));
        }
        let carried = before.tensors.len();
        let outcome = graphs.record(fingerprint, (sources, carried), |mut tensors| {
            let mut inputs = Packed {
                tensors: tensors.split_off(carried).into(),
                numbers: inputs.numbers.clone(),
            };
            Contents { tensors, ..before.clone() }.write(state);
            let outputs = Packed::of((self.function)(state, I::unpack(&mut inputs)).ok()?);
            let outputs = outputs.map(without_autodiff);
            let meaning = Meaning { numbers: outputs.numbers, advances: advances.clone() };
            Some((
                vec![Contents::of(state, Purpose::Read).tensors, outputs.tensors.into()],
                meaning,
            ))
        });
        after.write(state);
        outcome
    }

    /// Whether the last call was one launch, and if not, why.
    pub fn status(&self) -> &Status {
        &self.status
    }
}

impl<F> fmt::Debug for Update<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Update").field("status", self.status()).finish_non_exhaustive()
    }
}
