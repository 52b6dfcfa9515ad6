//! Dropout (Srivastava et al., 2014).

use burn::module::{Flag, Module, Param};
use burn::tensor::Tensor;
use stoke_reflect::random::dropout_mask;
use stoke_reflect::recording::is_recorded;

/// Burn's `Dropout`, in a form that compiles and that draws from your generator.
///
/// ```
/// use burn::nn::DropoutConfig;
/// use burn::tensor::Tensor;
/// use stoke_nn::{Dropout, Rng, backend};
///
/// let dropout = Dropout::from(DropoutConfig::new(0.1).init());
/// let ones = Tensor::<2>::ones([8, 64], &backend::device("cpu")?.autodiff());
/// let [a, b] = [(); 2].map(|()| {
///     backend::with_generator(&mut Rng::new(7), || dropout.forward(ones.clone())).into_data()
/// });
/// assert_eq!(a, b);
/// # Ok::<(), backend::Error>(())
/// ```
#[derive(Module, Debug)]
pub struct Dropout {
    // `stoke-compile` tells this layer from Burn's by the name of its first field.
    probability: f64,
    training: Param<Flag>,
}

impl From<burn::nn::Dropout> for Dropout {
    fn from(layer: burn::nn::Dropout) -> Self {
        Self { probability: layer.prob, training: layer.training }
    }
}

impl Dropout {
    /// Zeroes each element with the layer's probability, and scales the others to keep the mean. After `valid()`
    /// or outside autodiff, it changes nothing.
    ///
    /// It draws from the generator that [`with_generator`](crate::backend::with_generator) has lent, or else from
    /// the device's.
    pub fn forward<const D: usize>(&self, input: Tensor<D>) -> Tensor<D> {
        let trains = self.training.is_enabled() && (input.is_autodiff() || is_recorded(&input));
        match trains && self.probability > 0.0 {
            true => dropout_mask(&input, 1.0 - self.probability) * input,
            false => input,
        }
    }
}
