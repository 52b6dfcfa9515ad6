//! An element of any type, held exactly, and its spelling in serde.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// An element of any [`DType`](crate::DType).
#[derive(Clone, Copy, Debug)]
pub enum Number {
    Signed(i64),
    Unsigned(u64),
    Float(f64),
}

impl Number {
    /// The number as an integer, if it is one.
    pub(crate) fn integer(self) -> Option<i128> {
        // From here on a float stands for several integers, so it may not be what was written.
        const EXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
        match self {
            Self::Signed(x) => Some(x.into()),
            Self::Unsigned(x) => Some(x.into()),
            Self::Float(x) => (x.fract() == 0.0 && x.abs() < EXACT).then_some(x as i128),
        }
    }

    /// The nearest `f64`.
    pub(crate) fn float(self) -> f64 {
        match self {
            Self::Signed(x) => x as f64,
            Self::Unsigned(x) => x as f64,
            Self::Float(x) => x,
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Signed(x) => write!(f, "{x}"),
            Self::Unsigned(x) => write!(f, "{x}"),
            Self::Float(x) => write!(f, "{x:?}"),
        }
    }
}

impl Serialize for Number {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::Signed(x) => serializer.serialize_i64(x),
            Self::Unsigned(x) => serializer.serialize_u64(x),
            Self::Float(x) if x.is_finite() => serializer.serialize_f64(x),
            Self::Float(x) => serializer.collect_str(&x),
        }
    }
}

/// One number, or a flat list of them.
#[derive(Serialize)]
#[serde(untagged)]
pub(crate) enum Numbers {
    One(Number),
    Many(Vec<Number>),
}

impl Numbers {
    pub(crate) fn as_slice(&self) -> &[Number] {
        match self {
            Self::One(number) => std::slice::from_ref(number),
            Self::Many(numbers) => numbers,
        }
    }
}

impl<'de> Deserialize<'de> for Numbers {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NumbersVisitor { in_list: false })
    }
}

#[derive(Clone, Copy)]
struct NumbersVisitor {
    in_list: bool,
}

impl<'de> de::DeserializeSeed<'de> for NumbersVisitor {
    type Value = Numbers;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Numbers, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> de::Visitor<'de> for NumbersVisitor {
    type Value = Numbers;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(r#"a number, "NaN", "inf" or "-inf", or a flat list of those"#)
    }

    fn visit_i64<E: de::Error>(self, x: i64) -> Result<Numbers, E> {
        Ok(Numbers::One(Number::Signed(x)))
    }

    fn visit_u64<E: de::Error>(self, x: u64) -> Result<Numbers, E> {
        Ok(Numbers::One(Number::Unsigned(x)))
    }

    fn visit_f64<E: de::Error>(self, x: f64) -> Result<Numbers, E> {
        Ok(Numbers::One(Number::Float(x)))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Numbers, E> {
        match text {
            "NaN" => self.visit_f64(f64::NAN),
            "inf" => self.visit_f64(f64::INFINITY),
            "-inf" => self.visit_f64(f64::NEG_INFINITY),
            _ => Err(E::invalid_value(de::Unexpected::Str(text), &self)),
        }
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut seq: A) -> Result<Numbers, A::Error> {
        if self.in_list {
            return Err(de::Error::invalid_type(de::Unexpected::Other("a nested list"), &self));
        }
        let mut numbers = Vec::new();
        while let Some(next) = seq.next_element_seed(Self { in_list: true })? {
            numbers.extend_from_slice(next.as_slice());
        }
        Ok(Numbers::Many(numbers))
    }
}
