//! Activations in place, and their derivatives.

use crate::simd::elementwise;

/// An activation whose derivative follows from its output, so that its input need not be kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activation {
    /// `x`.
    Identity,
    /// `max(x, 0)`.
    Relu,
    /// `x` above zero, else `0.01 x`.
    LeakyRelu,
    /// `tanh x`, within 1e-6.
    Tanh,
    /// `x` above zero, else `exp x - 1`.
    Elu,
}

const LEAK: f32 = 0.01;

impl Activation {
    /// Applies the activation in place. NaN stays NaN.
    pub fn apply(self, values: &mut [f32]) {
        match self {
            Self::Identity => {}
            Self::Relu => {
                elementwise!([values], [], |[x], []| [x.relu()])
            }
            Self::LeakyRelu => elementwise!([values], [], |[x], []| [x.if_below(0.0, x * LEAK, x)]),
            Self::Tanh => elementwise!([values], [], |[x], []| [x.tanh()]),
            Self::Elu => elementwise!([values], [], |[x], []| [x.if_below(0.0, x.exp() - 1.0, x)]),
        }
    }

    /// Turns the gradient of the activation's `output` into that of its input, in place.
    pub fn backward(self, grad: &mut [f32], output: &[f32]) {
        match self {
            Self::Identity => {}
            Self::Relu => {
                elementwise!([grad], [output], |[g], [y]| [g.through_relu(y)])
            }
            Self::LeakyRelu => {
                elementwise!([grad], [output], |[g], [y]| [y.if_above(0.0, g, g * LEAK)])
            }
            Self::Tanh => {
                elementwise!([grad], [output], |[g], [y]| [g.through_tanh(y)])
            }
            Self::Elu => {
                elementwise!([grad], [output], |[g], [y]| [y.if_above(0.0, g, y.mul_add(g, g))])
            }
        }
    }
}
