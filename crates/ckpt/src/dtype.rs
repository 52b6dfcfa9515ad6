use std::fmt;

macro_rules! dtypes {
    ($($(#[$doc:meta])* $ours:ident = $theirs:ident,)*) => {
        /// The type of an array's elements. They are stored little-endian, in row-major order.
        ///
        /// It displays as safetensors spells it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum DType {
            $($(#[$doc])* $ours,)*
        }

        impl DType {
            pub(crate) fn to_safetensors(self) -> safetensors::Dtype {
                match self {
                    $(Self::$ours => safetensors::Dtype::$theirs,)*
                }
            }

            pub(crate) fn from_safetensors(dtype: safetensors::Dtype) -> Option<Self> {
                match dtype {
                    $(safetensors::Dtype::$theirs => Some(Self::$ours),)*
                    _ => None,
                }
            }
        }
    };
}

dtypes! {
    /// One byte, 0 or 1.
    Bool = BOOL,
    /// `u8`.
    U8 = U8,
    /// `i8`.
    I8 = I8,
    /// `u16`.
    U16 = U16,
    /// `i16`.
    I16 = I16,
    /// `u32`.
    U32 = U32,
    /// `i32`.
    I32 = I32,
    /// `u64`.
    U64 = U64,
    /// `i64`.
    I64 = I64,
    /// IEEE half precision.
    F16 = F16,
    /// The upper half of an `f32`.
    BF16 = BF16,
    /// `f32`.
    F32 = F32,
    /// `f64`.
    F64 = F64,
}

impl DType {
    /// The size of one element in bytes.
    pub fn size(self) -> usize {
        self.to_safetensors().bitsize() / 8
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_safetensors().fmt(f)
    }
}
