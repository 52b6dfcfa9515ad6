//! A whole update as one recording.

mod call;
mod state;
mod undo;

use std::fmt;
use std::marker::PhantomData;
use std::panic::Location;

use burn::tensor::Device;
use stoke_backend::{Backup, Carried, Carrier, Error};

use crate::Status;
use crate::bundle::{Bundle, Packed, without_autodiff};
use crate::cache::Cache;
use crate::status::Refusal;
use call::Subject;
pub(crate) use call::UpdateCall;
pub(crate) use state::State;
use undo::Undo;

/// A whole update, with its losses, optimiser steps and soft updates, as one compiled function.
///
/// The function changes a [`Carried`] state, and takes and returns a [`Bundle`]. It trains by `minimize` of `stoke-optim`'s
/// `Trained`, whose closure may capture any tensor of the function. On the `cpu` device the update runs as plans, and on
/// `wgpu` and `cuda` as one launch. All that [`Compiled`](crate::Compiled) promises holds here too.
///
/// The function runs on copies of what is carried, and sometimes more than once. So it must change nothing else.
///
/// ```
/// use burn::nn::{Linear, LinearConfig};
/// use burn::tensor::Tensor;
/// use stoke_compile::{Status, Update};
/// use stoke_optim::{AdamWConfig, AnyError, Trained};
/// # let device = stoke_backend::device("cpu")?.autodiff();
///
/// let mut model = Trained::new(LinearConfig::new(3, 1).init(&device), &AdamWConfig::new(1e-3))?;
/// let mut update = Update::new(&device, |model: &mut Trained<Linear>, states: Tensor<2>| {
///     model.minimize(|model| Ok(model.forward(states).square().mean()))
/// });
/// let loss = update.run(&mut model, Tensor::ones([8, 3], &device))?;
/// assert_eq!(*update.status(), Status::Compiled);
/// # Ok::<(), AnyError>(())
/// ```
pub struct Update<F> {
    function: F,
    cache: Cache,
    /// The device on which the graph runs as Burn's operations.
    gpu: Option<Device>,
}

impl<F> Update<F> {
    /// Wraps the update of a state on `device`. Name the types of a closure's arguments.
    #[track_caller]
    pub fn new(device: &Device, function: F) -> Self {
        let mut cache = Cache::new(Location::caller());
        let gpu = stoke_graphs::has_graphs(device).then(|| device.clone().without_autodiff());
        if gpu.is_none() && !stoke_host::is_host(device) {
            cache.verdict = Some(Refusal::Elsewhere);
        }
        Self { function, cache, gpu }
    }

    /// Turns compiling on or off. With `false`, every call runs in plain Burn.
    #[must_use]
    pub fn with_compiling(mut self, is_on: bool) -> Self {
        if !is_on {
            self.cache.verdict = Some(Refusal::TurnedOff);
        }
        self
    }

    /// Promises, with `true`, that the function reads nothing that changes but the tensors of its state and its inputs. See
    /// [`Compiled::assume_pure`](crate::Compiled::assume_pure).
    #[must_use]
    pub fn assume_pure(mut self, is_pure: bool) -> Self {
        self.cache.is_pure = is_pure;
        self
    }

    /// Runs the graph as Burn's operations on this device, as a GPU does. It lets tests hold those against the CPU's oracles.
    #[doc(hidden)]
    #[must_use]
    pub fn interpreted_on(self, device: &Device) -> Self {
        Self { gpu: Some(device.clone().without_autodiff()), ..self }
    }

    /// Makes one update. Its outputs have no autodiff.
    ///
    /// # Errors
    ///
    /// The function's own, [`Error::Update`] with the message of a step that failed, and that of
    /// [`check_device`](stoke_backend::check_device).
    ///
    /// # Panics
    ///
    /// As [`Compiled::loss`](crate::Compiled::loss).
    pub fn run<S, I, O, E>(&mut self, state: &mut S, inputs: I) -> Result<O, E>
    where
        F: Fn(&mut S, I) -> Result<O, E>,
        S: Carried,
        I: Bundle,
        O: Bundle,
        E: From<Error>,
    {
        self.make(state, inputs, None)
    }

    /// [`run`](Self::run), and a backup of the state as it was, with which to take the update back.
    ///
    /// An update of one step on the `cpu` device knows its outputs before it changes anything. It shows them to `needs_backup`, and
    /// takes none if that says so.
    ///
    /// # Errors
    ///
    /// As that.
    pub fn run_with_backup<S, I, O, E>(
        &mut self,
        state: &mut S,
        inputs: I,
        needs_backup: impl Fn(O) -> bool,
    ) -> Result<(O, Option<Backup>), E>
    where
        F: Fn(&mut S, I) -> Result<O, E>,
        S: Carried,
        I: Bundle,
        O: Bundle,
        E: From<Error>,
    {
        let is_likely = |mut outputs| needs_backup(O::unpack(&mut outputs));
        let undo = Undo::new(&is_likely);
        Ok((self.make(state, inputs, Some(&undo))?, undo.into_backup()))
    }

    fn make<S, I, O, E>(&mut self, state: &mut S, inputs: I, undo: Option<&Undo>) -> Result<O, E>
    where
        F: Fn(&mut S, I) -> Result<O, E>,
        S: Carried,
        I: Bundle,
        O: Bundle,
        E: From<Error>,
    {
        let mut packed = Packed::of(inputs);
        let mut typed = Typed { function: &self.function, state, inputs: PhantomData };
        match self.cache.update(&UpdateCall::new(&mut typed, self.gpu.as_ref(), undo), &mut packed)
        {
            Some(outcome) => outcome?,
            None => {
                undo.inspect(|undo| undo.prepare(&mut typed, None));
                packed = typed.run(packed)?.map(without_autodiff);
                self.cache.note_success();
            }
        }
        Ok(O::unpack(&mut packed))
    }

    /// How the last call ran.
    pub fn status(&self) -> &Status {
        &self.cache.status
    }
}

impl<F> fmt::Debug for Update<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Update").field("status", self.status()).finish_non_exhaustive()
    }
}

/// The function with its state.
struct Typed<'a, F, S, I> {
    function: &'a F,
    state: &'a mut S,
    inputs: PhantomData<I>,
}

impl<F: Fn(&mut S, I) -> Result<O, E>, S, I: Bundle, O: Bundle, E> Typed<'_, F, S, I> {
    fn run(&mut self, mut inputs: Packed) -> Result<Packed, E> {
        (self.function)(self.state, I::unpack(&mut inputs)).map(Packed::of)
    }
}

impl<F, S: Carried, I> Carried for Typed<'_, F, S, I> {
    fn carry(&mut self, carrier: &mut Carrier) {
        self.state.carry(carrier);
    }
}

impl<F: Fn(&mut S, I) -> Result<O, E>, S: Carried, I: Bundle, O: Bundle, E> Subject
    for Typed<'_, F, S, I>
{
    fn call(&mut self, inputs: Packed) -> Option<Packed> {
        self.run(inputs).ok()
    }
}
