//! The face of the crate.

use std::convert::Infallible;
use std::fmt;
use std::marker::PhantomData;
use std::panic::Location;

use burn::backend::{DispatchTensor, TensorMetadata};
use stoke_backend::Grads;
use stoke_reflect::slots;

use crate::bundle::{Bundle, Packed};
use crate::cache::Cache;
use crate::call::Typed;
use crate::modules::{Modules, Reads, Trains};
use crate::program::convert;
use crate::status::Refusal;
use crate::{Snapshot, Status};

/// A function of modules and tensors that runs as a compiled plan, and gives what it would in eager Burn.
///
/// The function takes one to four [`Modules`] by reference and then one [`Bundle`] of inputs, and returns a
/// bundle. No gradient flows back through an input, and outputs have no autodiff.
///
/// Each call runs the function on placeholders that have no values, and replays the plan for the operations that it
/// asked for. So whatever it reads may change between calls: a plain field, a cell, a static. A call that has to check a
/// plan runs the function more than once.
///
/// A call that [cannot be compiled](crate#what-does-not) runs in plain Burn, with one warning, and
/// [`status`](Self::status) says why. On `wgpu` and `cuda`, a call that comes again becomes a hardware graph.
///
/// To keep one in a struct, name it by a function pointer. A function, or a closure that captures nothing, becomes one:
///
/// ```
/// # use burn::nn::Linear;
/// # use burn::tensor::Tensor;
/// # use stoke_compile::Compiled;
/// struct Learner {
///     loss: Compiled<fn(&Linear, Tensor<2>) -> Tensor<1>>,
/// }
///
/// let learner = Learner { loss: Compiled::new(|critic, states| critic.forward(states).square().mean()) };
/// ```
pub struct Compiled<F> {
    function: F,
    cache: Cache,
    /// A buffer for the inputs and outputs. It is kept for its capacity, and is empty between calls.
    packed: Packed,
}

impl<F> Compiled<F> {
    /// Nothing is recorded yet. Name the types of a closure's arguments.
    #[track_caller]
    pub fn new(function: F) -> Self {
        Self { function, cache: Cache::new(Location::caller()), packed: Packed::new() }
    }

    /// Turns compiling on or off. With `false`, every call runs in plain Burn.
    #[must_use]
    pub fn with_compiling(mut self, is_on: bool) -> Self {
        if !is_on {
            self.cache.verdict = Some(Refusal::TurnedOff);
        }
        self
    }

    /// Promises, with `true`, that the function depends on nothing that changes but its modules' parameters and buffers,
    /// and its inputs. It is then recorded only for new shapes and plain inputs, which saves about half a microsecond for
    /// each operation.
    ///
    /// A plain field, a cell or a static that changes all the same is missed until the function is next recorded, at
    /// most 4,096 calls later. That call panics.
    #[must_use]
    pub fn assume_pure(mut self, is_pure: bool) -> Self {
        self.cache.is_pure = is_pure;
        self
    }

    /// The function's outputs, and the gradients of the first by the module that is passed as `&mut`.
    ///
    /// That module runs as it is, and the call may change its buffers. Any others run in their `valid()`
    /// form, and pass gradients through without getting any. A loss of several elements counts as their sum.
    /// One that gives no gradient at all, as on a device without autodiff, gets a warning.
    ///
    /// # Panics
    ///
    /// If one of the checks that go on at intervals finds a `detach` that was switched on by a static, a captured cell or a
    /// number that keeps changing. Use [`stop_gradient`](crate::stop_gradient), which every call sees. Also on a GPU that
    /// [`check_device`](stoke_backend::check_device) refuses.
    ///
    /// ```
    /// # use burn::nn::{Linear, LinearConfig};
    /// # use burn::tensor::Tensor;
    /// # use stoke_compile::Compiled;
    /// # let device = stoke_backend::device("cpu")?.autodiff();
    /// let (mut actor, critic) = (LinearConfig::new(3, 2).init(&device), LinearConfig::new(2, 1).init(&device));
    /// let mut update = Compiled::new(|actor: &Linear, critic: &Linear, states: Tensor<2>| {
    ///     let actions = actor.forward(states).tanh();
    ///     (-critic.forward(actions.clone()).mean(), actions)
    /// });
    /// let ((loss, actions), grads) = update.loss((&mut actor, &critic), Tensor::ones([8, 3], &device));
    /// assert_eq!(grads.iter().count(), 2);
    /// # Ok::<(), stoke_backend::Error>(())
    /// ```
    pub fn loss<M, I, O>(&mut self, modules: M, inputs: I) -> (O, Grads)
    where
        M: Modules<F, I, Output = O> + Trains,
        I: Bundle,
        O: Bundle,
    {
        let Ok(results) = self.train(modules, inputs, Ok::<O, Infallible>);
        results
    }

    /// [`loss`](Self::loss) of a function that returns a `Result`.
    ///
    /// # Errors
    ///
    /// The function's own.
    pub fn try_loss<M, I, O, E>(&mut self, modules: M, inputs: I) -> Result<(O, Grads), E>
    where
        M: Modules<F, I, Output = Result<O, E>> + Trains,
        I: Bundle,
        O: Bundle,
    {
        self.train(modules, inputs, |result| result)
    }

    /// The function's outputs, with every module in its `valid()` form.
    ///
    /// ```
    /// # use burn::nn::{Linear, LinearConfig};
    /// # use burn::tensor::Tensor;
    /// # use stoke_compile::Compiled;
    /// # let device = stoke_backend::device("cpu")?.autodiff();
    /// let network = LinearConfig::new(3, 2).init(&device);
    /// let mut act = Compiled::new(|network: &Linear, states: Tensor<2>| network.forward(states).argmax(1));
    /// assert_eq!(act.forward(&network, Tensor::ones([8, 3], &device)).dims(), [8, 1]);
    /// # Ok::<(), stoke_backend::Error>(())
    /// ```
    pub fn forward<M, I, O>(&mut self, modules: M, inputs: I) -> O
    where
        M: Modules<F, I, Output = O> + Reads,
        I: Bundle,
        O: Bundle,
    {
        let Ok((outputs, _)) = self.run(modules, inputs, Ok::<O, Infallible>);
        outputs
    }

    /// [`forward`](Self::forward) of a function that returns a `Result`.
    ///
    /// # Errors
    ///
    /// The function's own.
    pub fn try_forward<M, I, O, E>(&mut self, modules: M, inputs: I) -> Result<O, E>
    where
        M: Modules<F, I, Output = Result<O, E>> + Reads,
        I: Bundle,
        O: Bundle,
    {
        self.run(modules, inputs, |result| result).map(|(outputs, _)| outputs)
    }

    /// The [`forward`](Self::forward) pass for inputs of the shapes of `example`, with the weights and
    /// all else that the function reads as they are now. `None` means that it does not compile, or draws random numbers.
    pub fn snapshot<M, I, O>(&mut self, modules: M, example: I) -> Option<Snapshot>
    where
        M: Modules<F, I, Output = O> + Reads,
        I: Bundle,
        O: Bundle,
    {
        let split = Ok::<O, Infallible>;
        let call = Typed { function: &self.function, modules, split, inputs: PhantomData };
        self.packed.clear();
        example.pack(&mut self.packed);
        let snapshot = self.cache.snapshot(&call, &self.packed);
        self.packed.clear();
        snapshot
    }

    /// How the last call ran.
    pub fn status(&self) -> &Status {
        &self.cache.status
    }

    /// The kernels of the last call, one on a line, if it replayed a plan on the `cpu` device. The form may change.
    pub fn plan(&self) -> Option<&str> {
        Some(&self.cache.last_plan()?.listing)
    }

    /// The multiply-adds of the products and convolutions in that [`plan`](Self::plan).
    pub fn multiply_adds(&self) -> Option<usize> {
        Some(self.cache.last_plan()?.multiply_adds)
    }

    fn train<M: Modules<F, I>, I: Bundle, O: Bundle, E>(
        &mut self,
        modules: M,
        inputs: I,
        split: fn(M::Output) -> Result<O, E>,
    ) -> Result<(O, Grads), E> {
        let (outputs, grads) = self.run(modules, inputs, split)?;
        if grads.is_empty() {
            self.cache.notices.miss_gradients();
        }
        Ok((outputs, grads))
    }

    fn run<M: Modules<F, I>, I: Bundle, O: Bundle, E>(
        &mut self,
        modules: M,
        inputs: I,
        split: fn(M::Output) -> Result<O, E>,
    ) -> Result<(O, Grads), E> {
        let mut call = Typed { function: &self.function, modules, split, inputs: PhantomData };
        // A call that panicked may have left something.
        self.packed.clear();
        inputs.pack(&mut self.packed);
        let Some(replayed) = self.cache.replay(&call, &mut self.packed) else {
            return call.eagerly(&mut self.packed).inspect(|_| self.cache.note_success());
        };
        if let Some(trained) = call.modules.trained_mut().filter(|_| !replayed.buffers.is_empty()) {
            let changes = |slot| replayed.buffers.contains_key(&slot);
            let new =
                |slot, old: DispatchTensor| convert(replayed.buffers[&slot].clone(), old.dtype());
            slots::map_in_place(trained, changes, new);
        }
        Ok((O::unpack(&mut self.packed), replayed.grads))
    }
}

impl<F> fmt::Debug for Compiled<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Compiled").field("status", self.status()).finish_non_exhaustive()
    }
}
