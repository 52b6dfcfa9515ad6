use serde::ser::{self, Serialize, Serializer};

use super::spell;

/// Wraps a value or a serializer, and all that is nested in it, to spell out non-finite floats.
pub(super) struct Spelled<T>(pub(super) T);

impl<T: Serialize + ?Sized> Serialize for Spelled<&T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(Spelled(serializer))
    }
}

type Name = &'static str;

macro_rules! plain {
    ($($method:ident($($arg:ident: $type:ty),*);)*) => {$(
        fn $method(self, $($arg: $type),*) -> Result<S::Ok, S::Error> {
            self.0.$method($($arg),*)
        }
    )*};
}

macro_rules! floats {
    ($($method:ident($type:ty);)*) => {$(
        fn $method(self, value: $type) -> Result<S::Ok, S::Error> {
            match spell(value.into()) {
                Some(text) => self.0.serialize_str(text),
                None => self.0.$method(value),
            }
        }
    )*};
}

macro_rules! wrappers {
    ($($method:ident($($arg:ident: $type:ty),*);)*) => {$(
        fn $method<T>(self, $($arg: $type,)* value: &T) -> Result<S::Ok, S::Error>
        where
            T: Serialize + ?Sized,
        {
            self.0.$method($($arg,)* &Spelled(value))
        }
    )*};
}

macro_rules! collections {
    ($($method:ident($($arg:ident: $type:ty),*) -> $state:ident;)*) => {$(
        type $state = Spelled<S::$state>;

        fn $method(self, $($arg: $type),*) -> Result<Self::$state, S::Error> {
            self.0.$method($($arg),*).map(Spelled)
        }
    )*};
}

impl<S: Serializer> Serializer for Spelled<S> {
    type Ok = S::Ok;
    type Error = S::Error;

    floats! {
        serialize_f32(f32);
        serialize_f64(f64);
    }

    plain! {
        serialize_bool(value: bool);
        serialize_i8(value: i8);
        serialize_i16(value: i16);
        serialize_i32(value: i32);
        serialize_i64(value: i64);
        serialize_i128(value: i128);
        serialize_u8(value: u8);
        serialize_u16(value: u16);
        serialize_u32(value: u32);
        serialize_u64(value: u64);
        serialize_u128(value: u128);
        serialize_char(value: char);
        serialize_str(value: &str);
        serialize_bytes(value: &[u8]);
        serialize_none();
        serialize_unit();
        serialize_unit_struct(name: Name);
        serialize_unit_variant(name: Name, index: u32, variant: Name);
    }

    wrappers! {
        serialize_some();
        serialize_newtype_struct(name: Name);
        serialize_newtype_variant(name: Name, index: u32, variant: Name);
    }

    collections! {
        serialize_seq(len: Option<usize>) -> SerializeSeq;
        serialize_tuple(len: usize) -> SerializeTuple;
        serialize_tuple_struct(name: Name, len: usize) -> SerializeTupleStruct;
        serialize_tuple_variant(name: Name, index: u32, variant: Name, len: usize)
            -> SerializeTupleVariant;
        serialize_map(len: Option<usize>) -> SerializeMap;
        serialize_struct(name: Name, len: usize) -> SerializeStruct;
        serialize_struct_variant(name: Name, index: u32, variant: Name, len: usize)
            -> SerializeStructVariant;
    }
}

macro_rules! states {
    ($($state:ident: $($method:ident($($key:ident)?)),+;)*) => {$(
        impl<S: ser::$state> ser::$state for Spelled<S> {
            type Ok = S::Ok;
            type Error = S::Error;

            $(fn $method<T>(&mut self, $($key: Name,)? value: &T) -> Result<(), S::Error>
            where
                T: Serialize + ?Sized,
            {
                self.0.$method($($key,)? &Spelled(value))
            })+

            fn end(self) -> Result<S::Ok, S::Error> {
                self.0.end()
            }
        }
    )*};
}

states! {
    SerializeSeq: serialize_element();
    SerializeTuple: serialize_element();
    SerializeTupleStruct: serialize_field();
    SerializeTupleVariant: serialize_field();
    SerializeMap: serialize_key(), serialize_value();
    SerializeStruct: serialize_field(key);
    SerializeStructVariant: serialize_field(key);
}
