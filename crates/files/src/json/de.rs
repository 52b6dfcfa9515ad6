use std::any::type_name;
use std::fmt;

use serde::de::{
    DeserializeSeed, Deserializer, EnumAccess, Error, MapAccess, SeqAccess, VariantAccess, Visitor,
};

use super::unspell;

/// Wraps a deserializer, and all that it hands out, to read spelled-out floats.
pub(super) struct Spelled<T>(pub(super) T);

/// What a visitor is waiting for.
#[derive(Clone, Copy, PartialEq)]
enum Wants {
    F32,
    /// An `f64`, or anything at all.
    F64,
    NoFloat,
}

struct Visit<V>(V, Wants);

type Name = &'static str;
type Names = &'static [Name];

macro_rules! forward {
    ($($method:ident($($arg:ident: $type:ty),*))*) => {$(
        fn $method<V: Visitor<'de>>(self, $($arg: $type,)* v: V) -> Result<V::Value, Self::Error> {
            self.0.$method($($arg,)* Visit(v, Wants::NoFloat))
        }
    )*};
}

impl<'de, D: Deserializer<'de>> Deserializer<'de> for Spelled<D> {
    type Error = D::Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
        // A JSON tree would turn a non-finite float into null, so it keeps the spelling.
        let is_tree = type_name::<V::Value>() == type_name::<serde_json::Value>();
        self.0.deserialize_any(Visit(visitor, if is_tree { Wants::NoFloat } else { Wants::F64 }))
    }

    fn deserialize_f32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
        self.0.deserialize_any(Visit(visitor, Wants::F32))
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
        self.0.deserialize_any(Visit(visitor, Wants::F64))
    }

    forward! {
        deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64() deserialize_i128()
        deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64() deserialize_u128()
        deserialize_bool() deserialize_char() deserialize_str() deserialize_string()
        deserialize_bytes() deserialize_byte_buf() deserialize_option() deserialize_unit()
        deserialize_seq() deserialize_map() deserialize_identifier() deserialize_ignored_any()
        deserialize_unit_struct(name: Name)
        deserialize_newtype_struct(name: Name)
        deserialize_tuple(len: usize)
        deserialize_tuple_struct(name: Name, len: usize)
        deserialize_struct(name: Name, fields: Names)
        deserialize_enum(name: Name, variants: Names)
    }
}

macro_rules! visit_plain {
    ($($method:ident($($arg:ident: $type:ty)?))*) => {$(
        fn $method<E: Error>(self, $($arg: $type)?) -> Result<V::Value, E> {
            self.0.$method($($arg)?)
        }
    )*};
}

macro_rules! visit_nested {
    ($($method:ident($access:ident))*) => {$(
        fn $method<A: $access<'de>>(self, access: A) -> Result<V::Value, A::Error> {
            self.0.$method(Spelled(access))
        }
    )*};
}

impl<'de, V: Visitor<'de>> Visitor<'de> for Visit<V> {
    type Value = V::Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.expecting(f)
    }

    fn visit_f64<E: Error>(self, value: f64) -> Result<V::Value, E> {
        if self.1 != Wants::F32 {
            return self.0.visit_f64(value);
        }
        // A cast would round for the second time, and read 7.038531e-26 as its neighbour.
        match format!("{value:e}").parse::<f32>() {
            Ok(narrow) if narrow.is_finite() => self.0.visit_f32(narrow),
            _ => Err(E::custom(format_args!("{value:e} is too large for an f32"))),
        }
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<V::Value, E> {
        match unspell(text) {
            Some(value) if self.1 != Wants::NoFloat => self.0.visit_f64(value),
            _ => self.0.visit_str(text),
        }
    }

    fn visit_borrowed_str<E: Error>(self, text: &'de str) -> Result<V::Value, E> {
        if unspell(text).is_some() && self.1 != Wants::NoFloat {
            return self.visit_str(text);
        }
        self.0.visit_borrowed_str(text)
    }

    visit_plain! {
        visit_bool(value: bool) visit_i64(value: i64) visit_i128(value: i128)
        visit_u64(value: u64) visit_u128(value: u128) visit_bytes(value: &[u8])
        visit_none() visit_unit()
    }

    visit_nested! {
        visit_some(Deserializer) visit_newtype_struct(Deserializer)
        visit_seq(SeqAccess) visit_map(MapAccess) visit_enum(EnumAccess)
    }
}

impl<'de, S: DeserializeSeed<'de>> DeserializeSeed<'de> for Spelled<S> {
    type Value = S::Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<S::Value, D::Error> {
        self.0.deserialize(Spelled(deserializer))
    }
}

impl<'de, A: SeqAccess<'de>> SeqAccess<'de> for Spelled<A> {
    type Error = A::Error;

    fn next_element_seed<S>(&mut self, seed: S) -> Result<Option<S::Value>, A::Error>
    where
        S: DeserializeSeed<'de>,
    {
        self.0.next_element_seed(Spelled(seed))
    }
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Spelled<A> {
    type Error = A::Error;

    fn next_key_seed<S>(&mut self, seed: S) -> Result<Option<S::Value>, A::Error>
    where
        S: DeserializeSeed<'de>,
    {
        self.0.next_key_seed(seed)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, A::Error> {
        self.0.next_value_seed(Spelled(seed))
    }
}

impl<'de, A: EnumAccess<'de>> EnumAccess<'de> for Spelled<A> {
    type Error = A::Error;
    type Variant = Spelled<A::Variant>;

    fn variant_seed<S>(self, seed: S) -> Result<(S::Value, Self::Variant), A::Error>
    where
        S: DeserializeSeed<'de>,
    {
        self.0.variant_seed(seed).map(|(name, variant)| (name, Spelled(variant)))
    }
}

impl<'de, A: VariantAccess<'de>> VariantAccess<'de> for Spelled<A> {
    type Error = A::Error;

    fn unit_variant(self) -> Result<(), A::Error> {
        self.0.unit_variant()
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, A::Error> {
        self.0.newtype_variant_seed(Spelled(seed))
    }

    forward! { tuple_variant(len: usize) struct_variant(fields: Names) }
}
