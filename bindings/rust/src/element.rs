//! The Rust types of a tensor's elements.

use crate::{Complex32, Complex64, DType, bf16, f16};

mod sealed {
    pub trait Sealed: Sized {
        /// Makes valid values of whatever bytes the device gave.
        fn normalize(_: &mut [u8]) {}
    }
}
pub(crate) use sealed::Sealed;

/// A type that has the bytes of one of Treadle's dtypes.
pub trait Element: Copy + Send + Sync + Sealed + 'static {
    /// That dtype.
    const DTYPE: DType;
}

macro_rules! elements {
    ($($type:ty: $dtype:ident),*) => {$(
        impl Sealed for $type {}
        impl Element for $type {
            const DTYPE: DType = DType::$dtype;
        }
    )*};
}

elements!(i8: I8, i16: I16, i32: I32, i64: I64, u8: U8, u16: U16, u32: U32, u64: U64);
elements!(f16: F16, bf16: Bf16, f32: F32, f64: F64, Complex32: C64, Complex64: C128);

impl Sealed for bool {
    fn normalize(bytes: &mut [u8]) {
        bytes.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
    }
}

impl Element for bool {
    const DTYPE: DType = DType::Bool;
}

pub(crate) fn bytes_of<T: Element>(values: &[T]) -> &[u8] {
    // SAFETY: no element has padding.
    unsafe { std::slice::from_raw_parts(values.as_ptr().cast(), size_of_val(values)) }
}

impl DType {
    /// The bytes of one element, or of one block of a quantized dtype.
    pub fn size(self) -> usize {
        unsafe { crate::sys::td_dtype_size(self as _) }
    }

    /// The elements that [`size`](Self::size) bytes hold: 1 unless the dtype is quantized.
    pub fn block(self) -> usize {
        unsafe { crate::sys::td_dtype_block(self as _) }
    }

    /// The dtype of an op on the two, as in NumPy.
    pub fn promote(self, other: Self) -> Self {
        Self::from_raw(unsafe { crate::sys::td_promote_types(self as _, other as _) }).unwrap_or_default()
    }
}

/// NumPy's name, or ggml's in lower case.
impl std::fmt::Display for DType {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter
            .pad(&unsafe { crate::device::text(crate::sys::td_dtype_name(*self as _)) }.unwrap_or("default".into()))
    }
}
