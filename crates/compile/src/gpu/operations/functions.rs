//! The element-wise functions and the norm, in Burn's operations.

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};
use std::ops::{Add, Div, Mul, Sub};

use burn::backend::ops::{ActivationOps, BoolTensorOps, FloatTensorOps};
use burn::backend::{Dispatch as D, DispatchTensor, TensorMetadata};
use burn::tensor::{BoolDType, DType};
use stoke_kernels::Function;

/// Floats of any rank, with operators.
#[derive(Clone)]
struct Floats(DispatchTensor);

macro_rules! operators {
    ($($trait:ident $method:ident $tensors:ident $scalar:ident,)*) => {$(
        impl $trait for Floats {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                Self(D::$tensors(self.0, other.0))
            }
        }

        impl $trait<f32> for Floats {
            type Output = Self;

            fn $method(self, other: f32) -> Self {
                Self(D::$scalar(self.0, other.into()))
            }
        }
    )*};
}
operators! {
    Add add float_add float_add_scalar,
    Sub sub float_sub float_sub_scalar,
    Mul mul float_mul float_mul_scalar,
    Div div float_div float_div_scalar,
}

impl Floats {
    fn then(self, function: fn(DispatchTensor) -> DispatchTensor) -> Self {
        Self(function(self.0))
    }

    fn square(self) -> Self {
        self.clone() * self
    }

    fn one_minus(self) -> Self {
        self.then(D::float_neg) + 1.0
    }

    /// `min(x, 0)`.
    fn negative_part(self) -> Self {
        self.then(D::float_neg).then(D::relu).then(D::float_neg)
    }

    /// The mean along the last axis.
    fn mean(self) -> Self {
        let last = self.0.shape().len() - 1;
        Self(D::float_mean_dim(self.0, last))
    }
}

/// The arguments have one rank, and broadcast.
pub(super) fn map(
    function: Function,
    args: Vec<DispatchTensor>,
    bools: BoolDType,
) -> DispatchTensor {
    use Function::*;
    let is_select = matches!(function, Select | ReluSlope);
    let shapes: Vec<_> = args.iter().map(TensorMetadata::shape).collect();
    let whole: Vec<_> = (0..shapes[0].len())
        .filter_map(|axis| shapes.iter().map(|shape| shape[axis]).max())
        .collect();
    // Not every backend broadcasts the operands of a mask.
    let mut args = args
        .into_iter()
        .map(|arg| Floats(if is_select { super::expand(arg, &whole) } else { arg }));
    let a = args.next().expect("a function has an argument");
    let mut next = || args.next().expect("a function has all its arguments");
    let truth = |mask| Floats(D::bool_into_float(mask, DType::F32.into()));
    let result = match function {
        Abs => a.then(D::float_abs),
        Sign => a.then(D::float_sign),
        Floor => a.then(D::float_floor),
        Round => a.then(D::float_round),
        Trunc => a.then(D::float_trunc),
        Sqrt => a.then(D::float_sqrt),
        Exp => a.then(D::float_exp),
        Ln => a.then(D::float_log),
        Ln1p => a.then(D::float_log1p),
        Sin => a.then(D::float_sin),
        Cos => a.then(D::float_cos),
        Tan => a.then(D::float_tan),
        Asin => a.then(D::float_asin),
        Acos => a.then(D::float_acos),
        Atan => a.then(D::float_atan),
        Sinh => a.then(D::float_sinh),
        Cosh => a.then(D::float_cosh),
        Tanh => a.then(D::float_tanh),
        Asinh => a.then(D::float_asinh),
        Acosh => a.then(D::float_acosh),
        Atanh => a.then(D::float_atanh),
        Erf => a.then(D::float_erf),
        Sigmoid => a.then(D::sigmoid),
        NormalCdf => (a * FRAC_1_SQRT_2).then(D::float_erf) * 0.5 + 0.5,
        Relu => a.then(D::relu),
        Elu => a.clone().negative_part().then(D::float_exp) - 1.0 + a.then(D::relu),
        Add => a + next(),
        Sub => a - next(),
        Mul => a * next(),
        Div => a / next(),
        Pow => Floats(D::float_powf(a.0, next().0)),
        Remainder => Floats(D::float_remainder(a.0, next().0)),
        Atan2 => Floats(D::float_atan2(a.0, next().0)),
        Hypot => Floats(D::float_hypot(a.0, next().0)),
        Less => truth(D::float_lower(a.0, next().0, bools)),
        LessOrEqual => truth(D::float_lower_equal(a.0, next().0, bools)),
        Equal => truth(D::float_equal(a.0, next().0, bools)),
        MulAdd => a * next() + next(),
        ReluOfMulAdd => (a * next() + next()).then(D::relu),
        Select => {
            let (mask, chosen) = (D::float_greater_elem(a.0, 0.into(), bools), next());
            Floats(D::float_mask_where(next().0, mask, chosen.0))
        }
        ReluSlope => Floats(D::relu_backward(next().0, a.0)),
        TanhSlope => a * next().square().one_minus(),
        EluSlope => a * (next().negative_part() + 1.0),
        SigmoidSlope => {
            let y = next();
            a * y.clone() * y.one_minus()
        }
        SiluSlope => {
            let (x, gate) = (next(), next());
            a * (x * gate.clone() * gate.clone().one_minus() + gate)
        }
        GeluSlope => {
            let (x, gate) = (next(), next());
            let density = (x.clone().square() * -0.5).then(D::float_exp)
                * (0.5 * FRAC_2_SQRT_PI * FRAC_1_SQRT_2);
            a * (x * density + gate)
        }
    };
    result.0
}

/// The last axis at mean 0 and variance 1, and its deviation before.
fn standardized(x: DispatchTensor, eps: f32) -> (Floats, Floats) {
    let centred = Floats(x.clone()) - Floats(x).mean();
    let deviation = (centred.clone().square().mean() + eps).then(D::float_sqrt);
    (centred / deviation.clone(), deviation)
}

pub(super) fn standardize(x: DispatchTensor, eps: f32) -> DispatchTensor {
    standardized(x, eps).0.0
}

pub(super) fn standardize_slope(
    grad: DispatchTensor,
    x: DispatchTensor,
    eps: f32,
) -> DispatchTensor {
    let (grad, (y, deviation)) = (Floats(grad), standardized(x, eps));
    let along_y = y.clone() * (grad.clone() * y).mean();
    ((grad.clone() - grad.mean() - along_y) / deviation).0
}
