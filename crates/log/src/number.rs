/// A value that can be logged. Unlike `Into<f64>`, this takes counters such as `u64` and `usize`.
pub trait Number {
    /// The nearest `f64`.
    fn to_f64(self) -> f64;
}

macro_rules! numbers {
    ($($type:ty)*) => {$(
        impl Number for $type {
            #[inline]
            fn to_f64(self) -> f64 {
                self as f64
            }
        }
    )*};
}

numbers!(f32 f64 i8 i16 i32 i64 isize u8 u16 u32 u64 usize);

/// 0 or 1, so that the mean of pushed values is a rate.
impl Number for bool {
    #[inline]
    fn to_f64(self) -> f64 {
        self.into()
    }
}
