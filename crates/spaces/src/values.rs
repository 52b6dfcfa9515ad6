//! Element types, and a vector of any one of them.

use std::fmt;

use rand::RngExt;
use serde::{Deserialize, Serialize};
use stoke_rng::Rng;

use crate::number::Number;
use crate::{Error, Result};

/// A Rust type that a sample can hold: `f32`, `f64`, or an integer of 8 to 64 bits.
pub trait Element: Sealed + Copy + PartialOrd + fmt::Debug + Send + Sync + 'static {
    /// The type's name at run time.
    const DTYPE: DType;
}

/// Ties an element type to its variant of [`Values`].
pub trait Sealed: Arithmetic {
    fn wrap(values: Vec<Self>) -> Values;
    fn view(values: &Values) -> Option<&[Self]>;
    fn view_mut(values: &mut Values) -> Option<&mut [Self]>;
}

/// What differs between floats and integers.
pub trait Arithmetic: Sized {
    fn to_number(self) -> Number;
    /// Returns `None` if the type cannot hold the number. Floats round.
    fn from_number(number: Number) -> Option<Self>;
    fn to_f32(self) -> f32;
    /// Casts as NumPy does, but returns `None` if an integer type has no such number.
    fn from_f32(x: f32) -> Option<Self>;
    fn draw(low: Self, high: Self, rng: &mut Rng) -> Self;
}

macro_rules! float {
    ($type:ty, $_number:ident) => {
        impl Arithmetic for $type {
            fn to_number(self) -> Number {
                Number::Float(self.into())
            }

            fn from_number(number: Number) -> Option<Self> {
                let wide = number.float();
                Some(wide as Self).filter(|x| x.is_finite() == wide.is_finite())
            }

            #[inline]
            fn to_f32(self) -> f32 {
                self as f32
            }

            fn from_f32(x: f32) -> Option<Self> {
                Some(x.into())
            }

            fn draw(low: Self, high: Self, rng: &mut Rng) -> Self {
                draw_float(low.into(), high.into(), rng) as Self
            }
        }
    };
}

macro_rules! integer {
    ($type:ty, $number:ident) => {
        impl Arithmetic for $type {
            fn to_number(self) -> Number {
                Number::$number(self.into())
            }

            fn from_number(number: Number) -> Option<Self> {
                number.integer()?.try_into().ok()
            }

            #[inline]
            fn to_f32(self) -> f32 {
                self as f32
            }

            fn from_f32(x: f32) -> Option<Self> {
                // A wide type's `MAX` rounds up as an `f32`, and the cast saturates back to it.
                (Self::MIN as f32..=Self::MAX as f32).contains(&x.trunc()).then_some(x as Self)
            }

            fn draw(low: Self, high: Self, rng: &mut Rng) -> Self {
                rng.random_range(low..=high)
            }
        }
    };
}

fn draw_float(low: f64, high: f64, rng: &mut Rng) -> f64 {
    let exponential = |rng: &mut Rng| -(1.0 - rng.random::<f64>()).ln();
    match (low.is_finite(), high.is_finite()) {
        (true, true) => {
            // A blend of the ends, since `high - low` can overflow.
            let t: f64 = rng.random();
            (low * (1.0 - t) + high * t).clamp(low, high)
        }
        (true, false) => low + exponential(rng),
        (false, true) => high - exponential(rng),
        (false, false) => rng.normal(),
    }
}

// `$d` is a dollar sign, which lets this macro define others.
macro_rules! elements {
    ($d:tt $($variant:ident($type:ident): $kind:ident $number:ident,)*) => {
        /// The type of a sample's elements.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[serde(rename_all = "lowercase")]
        #[non_exhaustive]
        pub enum DType {
            $(#[doc = concat!("`", stringify!($type), "`.")] $variant,)*
        }

        impl fmt::Display for DType {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(match self { $(Self::$variant => stringify!($type),)* })
            }
        }

        /// A vector whose element type is chosen at run time.
        #[derive(Clone, Debug, PartialEq)]
        pub enum Values {
            $($variant(Vec<$type>),)*
        }

        impl Values {
            pub(crate) fn zeros(dtype: DType, len: usize) -> Self {
                match dtype { $(DType::$variant => Self::$variant(vec![0 as $type; len]),)* }
            }

            #[inline]
            pub(crate) fn dtype(&self) -> DType {
                match self { $(Self::$variant(_) => DType::$variant,)* }
            }
        }

        /// Runs `$body` with `$vec` bound to the typed vector inside some [`Values`].
        macro_rules! typed {
            ($d values:expr, $d vec:ident => $d body:expr) => {
                match $d values { $($crate::values::Values::$variant($d vec) => $d body,)* }
            };
        }
        pub(crate) use typed;

        $(
            $kind!($type, $number);

            impl Element for $type {
                const DTYPE: DType = DType::$variant;
            }

            impl Sealed for $type {
                fn wrap(values: Vec<Self>) -> Values {
                    Values::$variant(values)
                }

                #[inline]
                fn view(values: &Values) -> Option<&[Self]> {
                    if let Values::$variant(vec) = values { Some(vec) } else { None }
                }

                #[inline]
                fn view_mut(values: &mut Values) -> Option<&mut [Self]> {
                    if let Values::$variant(vec) = values { Some(vec) } else { None }
                }
            }
        )*
    };
}

elements! { $
    F32(f32): float Float,
    F64(f64): float Float,
    U8(u8): integer Unsigned,
    U16(u16): integer Unsigned,
    U32(u32): integer Unsigned,
    U64(u64): integer Unsigned,
    I8(i8): integer Signed,
    I16(i16): integer Signed,
    I32(i32): integer Signed,
    I64(i64): integer Signed,
}

impl Values {
    #[inline]
    pub(crate) fn as_slice<T: Element>(&self) -> Result<&[T]> {
        T::view(self).ok_or_else(|| Error::DType { expected: T::DTYPE, found: self.dtype() })
    }

    /// The destination of a write, so a mismatch expects this vector's type and finds `T`.
    #[inline]
    pub(crate) fn as_mut_slice<T: Element>(&mut self) -> Result<&mut [T]> {
        let expected = self.dtype();
        match T::view_mut(self) {
            Some(values) => Ok(values),
            None => Err(Error::DType { expected, found: T::DTYPE }),
        }
    }

    pub(crate) fn to_numbers(&self) -> Vec<Number> {
        typed!(self, vec => vec.iter().map(|x| x.to_number()).collect())
    }

    pub(crate) fn from_numbers(dtype: DType, numbers: &[Number]) -> Result<Self, String> {
        let mut values = Self::zeros(dtype, numbers.len());
        typed!(&mut values, vec => for (slot, &number) in vec.iter_mut().zip(numbers) {
            *slot = Arithmetic::from_number(number)
                .ok_or_else(|| format!("{dtype} cannot hold {number}"))?;
        });
        Ok(values)
    }
}
