//! From a typed value to a tree.

use std::sync::Arc;

use serde::ser::{self, Serialize, Serializer};

use crate::error::Fault;
use crate::node::{Entry, Node};
use crate::scalar::Scalar;
use crate::{Error, Origin};

pub(crate) fn tree<T: Serialize + ?Sized>(value: &T, origin: &Origin) -> Result<Node, Error> {
    value.serialize(Builder(origin)).map_err(Fault::into_error)
}

#[derive(Clone, Copy)]
struct Builder<'a>(&'a Origin);

/// A list or a map that is being filled.
struct Collection<'a> {
    builder: Builder<'a>,
    /// The enum variant whose contents these are.
    variant: Option<Name>,
    items: Vec<(Origin, Arc<Node>)>,
    /// The key of each item, in a map.
    keys: Option<Vec<Scalar>>,
}

type Name = &'static str;

macro_rules! scalars {
    ($($scalar:ident: $($method:ident($type:ty))*;)*) => {$($(
        fn $method(self, value: $type) -> Result<Node, Fault> {
            Ok(Node::Scalar(Scalar::$scalar(value)))
        }
    )*)*};
}

macro_rules! collections {
    ($($method:ident($($arg:tt: $type:ty),*) -> $state:ident($variant:expr, $keys:expr);)*) => {$(
        type $state = Collection<'a>;

        fn $method(self, $($arg: $type),*) -> Result<Collection<'a>, Fault> {
            Ok(Collection { builder: self, variant: $variant, items: Vec::new(), keys: $keys })
        }
    )*};
}

impl<'a> Serializer for Builder<'a> {
    type Ok = Node;
    type Error = Fault;

    scalars! {
        plain: serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64);
        plain: serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64);
        plain: serialize_i128(i128) serialize_u128(u128) serialize_bool(bool);
        of_float: serialize_f32(f32) serialize_f64(f64);
        quoted: serialize_char(char) serialize_str(&str);
    }

    collections! {
        serialize_seq(_: Option<usize>) -> SerializeSeq(None, None);
        serialize_tuple(_: usize) -> SerializeTuple(None, None);
        serialize_tuple_struct(_: Name, _: usize) -> SerializeTupleStruct(None, None);
        serialize_tuple_variant(_: Name, _: u32, variant: Name, _: usize)
            -> SerializeTupleVariant(Some(variant), None);
        serialize_map(_: Option<usize>) -> SerializeMap(None, Some(Vec::new()));
        serialize_struct(_: Name, _: usize) -> SerializeStruct(None, Some(Vec::new()));
        serialize_struct_variant(_: Name, _: u32, variant: Name, _: usize)
            -> SerializeStructVariant(Some(variant), Some(Vec::new()));
    }

    fn serialize_bytes(self, bytes: &[u8]) -> Result<Node, Fault> {
        self.collect_seq(bytes)
    }

    fn serialize_unit(self) -> Result<Node, Fault> {
        Ok(Node::Scalar(Scalar::plain("null")))
    }

    fn serialize_none(self) -> Result<Node, Fault> {
        self.serialize_unit()
    }

    fn serialize_unit_struct(self, _: Name) -> Result<Node, Fault> {
        self.serialize_unit()
    }

    fn serialize_unit_variant(self, _: Name, _: u32, variant: Name) -> Result<Node, Fault> {
        self.serialize_str(variant)
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<Node, Fault> {
        value.serialize(self)
    }

    fn serialize_newtype_struct<T>(self, _: Name, value: &T) -> Result<Node, Fault>
    where
        T: Serialize + ?Sized,
    {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T>(self, _: Name, _: u32, name: Name, v: &T) -> Result<Node, Fault>
    where
        T: Serialize + ?Sized,
    {
        Ok(v.serialize(self)?.under(name, self.0))
    }
}

impl Collection<'_> {
    fn key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<(), Fault> {
        let Node::Scalar(key) = key.serialize(self.builder)? else {
            return Err(Fault::Loose("a map's key cannot be a list or a map".into()));
        };
        self.keys.get_or_insert_default().push(key);
        Ok(())
    }

    fn item<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Fault> {
        self.items.push((self.builder.0.clone(), value.serialize(self.builder)?.into()));
        Ok(())
    }

    fn finish(self) -> Node {
        let entry = |(key, (origin, value))| Entry::new(&origin, key, value);
        let node = match self.keys {
            Some(keys) => Node::Map(keys.into_iter().zip(self.items).map(entry).collect()),
            None => Node::List(self.items),
        };
        match self.variant {
            Some(name) => node.under(name, self.builder.0),
            None => node,
        }
    }
}

macro_rules! states {
    ($($state:ident: $($method:ident($($key:ident)?) => $add:ident),+;)*) => {$(
        impl ser::$state for Collection<'_> {
            type Ok = Node;
            type Error = Fault;

            $(fn $method<T>(&mut self, $($key: Name,)? value: &T) -> Result<(), Fault>
            where
                T: Serialize + ?Sized,
            {
                $(self.key($key)?;)?
                self.$add(value)
            })+

            fn end(self) -> Result<Node, Fault> {
                Ok(self.finish())
            }
        }
    )*};
}

states! {
    SerializeSeq: serialize_element() => item;
    SerializeTuple: serialize_element() => item;
    SerializeTupleStruct: serialize_field() => item;
    SerializeTupleVariant: serialize_field() => item;
    SerializeMap: serialize_key() => key, serialize_value() => item;
    SerializeStruct: serialize_field(name) => item;
    SerializeStructVariant: serialize_field(name) => item;
}
