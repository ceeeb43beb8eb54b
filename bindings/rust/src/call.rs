//! One call into the C library: its lock, its scope, and Rust's arguments as C's.

use std::ffi::CString;
use std::ops::RangeFull;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::ptr::null_mut;

use crate::{Complex32, Complex64, Context, DType, Error, ErrorKind, Result, Tensor, bf16, f16, sys};

type Raw = *mut sys::td_tensor;

/// Holds the context's lock, and a scope that owns what the call makes.
pub struct Call<'a> {
    context: &'a Context,
    scope: sys::td_scope,
    _lock: parking_lot::ReentrantMutexGuard<'a, ()>,
}

impl Drop for Call<'_> {
    fn drop(&mut self) {
        unsafe { sys::td_scope_end(self.scope, null_mut()) };
    }
}

pub(crate) fn c_text(text: &str) -> Result<CString> {
    CString::new(text).map_err(|error| Error::argument(format!("a text has a zero at byte {}", error.nul_position())))
}

#[cfg(any(feature = "files", feature = "onnx"))]
pub(crate) fn c_path(path: &std::path::Path) -> Result<CString> {
    c_text(path.to_str().ok_or_else(|| Error::argument(format!("{}: the path is not UTF-8", path.display())))?)
}

impl Call<'_> {
    pub(crate) fn context(&self) -> *mut sys::td_context {
        self.scope.context
    }

    pub(crate) fn operand(&self, operand: &impl Operand) -> Result<Raw> {
        operand.to_raw(self)
    }

    pub(crate) fn optional(&self, tensor: Option<&Tensor>) -> Result<Raw> {
        tensor.map_or(Ok(null_mut()), |tensor| self.operand(tensor))
    }

    pub(crate) fn tensors(&self, tensors: &[impl Operand]) -> Result<Vec<Raw>> {
        tensors.iter().map(|tensor| self.operand(tensor)).collect()
    }

    pub(crate) fn text(&self, text: &str) -> Result<CString> {
        c_text(text)
    }

    pub(crate) fn dims(&self, dims: &impl Dims) -> Result<sys::td_dims> {
        dims.to_raw()
    }

    /// A tensor that outlives the call.
    pub(crate) fn keep(&self, raw: Raw) -> Tensor {
        unsafe { Tensor::from_retained(self.context, sys::td_retain(raw)) }
    }

    /// The tensors of a C call that fills that many places.
    pub(crate) fn fill(
        &self,
        count: usize,
        fill: impl FnOnce(*mut Raw, *mut sys::td_error) -> sys::td_status,
    ) -> Result<Vec<Tensor>> {
        let mut places = Vec::new();
        places
            .try_reserve_exact(count)
            .map_err(|_| Error::new(ErrorKind::Memory, format!("out of host memory for {count} tensors")))?;
        places.resize(count, null_mut());
        Error::catch(|error| fill(places.as_mut_ptr(), error))?;
        Ok(places.into_iter().map(|raw| self.keep(raw)).collect())
    }

    pub(crate) fn poison(&self, error: &Error) -> Raw {
        let message = c_text(&error.to_string().replace('\0', " ")).unwrap_or_default();
        unsafe { sys::td_poison(self.context(), error.kind() as _, message.as_ptr()) }
    }
}

impl Context {
    pub(crate) fn call(&self) -> Call<'_> {
        let lock = self.lock();
        self.discard_dropped_encoders();
        Call { context: self, scope: unsafe { sys::td_scope_begin(self.raw()) }, _lock: lock }
    }

    pub(crate) fn op(&self, op: impl FnOnce(&Call) -> Result<Raw>) -> Tensor {
        let call = self.call();
        call.keep(op(&call).unwrap_or_else(|error| call.poison(&error)))
    }

    /// An op with several results. Those that it leaves out are as its first, which is then poisoned.
    pub(crate) fn ops<const N: usize>(&self, op: impl FnOnce(&Call, &mut [Raw; N]) -> Result<()>) -> [Tensor; N] {
        let (call, mut results) = (self.call(), [null_mut(); N]);
        op(&call, &mut results).unwrap_or_else(|error| results[0] = call.poison(&error));
        results.map(|raw| call.keep(if raw.is_null() { results[0] } else { raw }))
    }

    pub(crate) fn run(&self, run: impl FnOnce(&Call, *mut sys::td_error) -> Result<sys::td_status>) -> Result<()> {
        let call = self.call();
        Error::catch(|error| run(&call, error).unwrap_or_else(|refusal| unsafe { refusal.write(error) }))
    }
}

/// Holds the panic of a closure that C has called, until C has returned.
#[derive(Default)]
pub(crate) struct HeldPanic(std::cell::Cell<Option<Box<dyn std::any::Any + Send>>>);

impl HeldPanic {
    pub fn catch<T>(&self, closure: impl FnOnce() -> Result<T>) -> Result<T> {
        catch_unwind(AssertUnwindSafe(closure)).unwrap_or_else(|panic| {
            self.0.set(Some(panic));
            Err(Error::new(ErrorKind::Cancelled, "a closure panicked"))
        })
    }

    pub fn resume(&self) {
        if let Some(panic) = self.0.take() {
            resume_unwind(panic);
        }
    }
}

/// What an op takes as a tensor: a [`Tensor`], a number, or a reference to either.
///
/// A number is weak, as Python's are to NumPy: beside a tensor of its kind, it takes that tensor's dtype.
pub trait Operand {
    #[doc(hidden)]
    fn to_raw(&self, call: &Call) -> Result<Raw>;
}

impl Operand for Tensor {
    fn to_raw(&self, call: &Call) -> Result<Raw> {
        // Another context's lock is not held, so C must not see its tensors.
        if self.context() == call.context {
            Ok(self.raw())
        } else {
            Err(Error::argument("the tensors are of different contexts"))
        }
    }
}

impl<T: Operand> Operand for &T {
    fn to_raw(&self, call: &Call) -> Result<Raw> {
        T::to_raw(self, call)
    }
}

macro_rules! numbers {
    ($($type:ty),* => |$context:ident, $value:ident| $make:expr) => {$(
        impl Operand for $type {
            #[allow(clippy::unnecessary_cast, clippy::useless_conversion)]
            fn to_raw(&self, call: &Call) -> Result<Raw> {
                let ($context, $value) = (call.context(), *self);
                Ok(unsafe { $make })
            }
        }
    )*};
}

numbers!(f16, bf16, f32, f64 => |context, value| sys::td_scalar(context, value.into()));
numbers!(i8, i16, i32, i64, isize, u8, u16, u32 => |context, value| sys::td_scalar_int(context, value as i64));
numbers!(u64, usize => |context, value| match i64::try_from(value) {
    Ok(signed) => sys::td_scalar_int(context, signed),
    Err(_) => sys::td_scalar_uint(context, value as u64),
});
numbers!(Complex32, Complex64 => |context, value| sys::td_scalar_complex(context, value.re.into(), value.im.into()));
numbers!(bool => |context, value| sys::td_astype(sys::td_scalar_int(context, value.into()), DType::Bool as _));

/// A list of axes or lengths: one integer, an array, slice or vector of them, `..` for all axes, or `()` for none.
pub trait Dims {
    #[doc(hidden)]
    fn to_raw(&self) -> Result<sys::td_dims>;
}

macro_rules! lists {
    ($($type:ty),*) => {$(
        impl Dims for [$type] {
            #[allow(clippy::useless_conversion, clippy::unnecessary_fallible_conversions)]
            fn to_raw(&self) -> Result<sys::td_dims> {
                let mut dims = sys::td_dims::default();
                let too_large = |what| Error::new(ErrorKind::Limit, what);
                if self.len() > dims.values.len() {
                    return Err(too_large(format!("{} axes are past the limit of {}", self.len(), dims.values.len())));
                }
                dims.count = self.len() as i32;
                for (place, &value) in dims.values.iter_mut().zip(self) {
                    *place = value.try_into().map_err(|_| too_large(format!("a length of {value} is past 2^63")))?;
                }
                Ok(dims)
            }
        }

        impl Dims for $type {
            fn to_raw(&self) -> Result<sys::td_dims> {
                std::slice::from_ref(self).to_raw()
            }
        }

        impl<const N: usize> Dims for [$type; N] {
            fn to_raw(&self) -> Result<sys::td_dims> {
                self.as_slice().to_raw()
            }
        }

        impl Dims for Vec<$type> {
            fn to_raw(&self) -> Result<sys::td_dims> {
                self.as_slice().to_raw()
            }
        }
    )*};
}

lists!(i32, i64, isize, u32, usize);

impl Dims for () {
    fn to_raw(&self) -> Result<sys::td_dims> {
        Ok(sys::td_dims::default())
    }
}

impl Dims for RangeFull {
    fn to_raw(&self) -> Result<sys::td_dims> {
        Ok(sys::td_dims { count: -1, ..Default::default() })
    }
}

impl<T: Dims + ?Sized> Dims for &T {
    fn to_raw(&self) -> Result<sys::td_dims> {
        T::to_raw(self)
    }
}

impl sys::td_dims {
    pub(crate) fn listed(&self) -> &[i64] {
        &self.values[..self.count.max(0) as usize]
    }

    pub(crate) fn lengths(&self) -> Vec<usize> {
        self.listed().iter().map(|&length| length as usize).collect()
    }
}
