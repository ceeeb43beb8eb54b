//! A tensor's lifetime and description, and its data in and out.

use std::ops::{Bound, RangeBounds};

use crate::element::bytes_of;
use crate::read::Destination;
use crate::{Context, DType, Element, Error, ErrorKind, Layout, Result, sys};

/// A lazy n-dimensional value, or the error that kept it from being one. A clone is another handle to the same value.
///
/// The operators are NumPy's, so `/` is true division and `%` has the divisor's sign. A poisoned tensor has no axes,
/// no elements and the dtype [`DType::Default`].
pub struct Tensor {
    raw: *mut sys::td_tensor,
    context: Context,
}

// SAFETY: the handle is used only under its context's lock.
unsafe impl Send for Tensor {}
unsafe impl Sync for Tensor {}

impl Tensor {
    /// # Safety
    /// `raw` is null, or a reference to a tensor of `context` that this takes over.
    pub(crate) unsafe fn from_retained(context: &Context, raw: *mut sys::td_tensor) -> Self {
        Self { raw, context: context.clone() }
    }

    pub(crate) fn raw(&self) -> *mut sys::td_tensor {
        self.raw
    }

    fn ask<T>(&self, question: unsafe extern "C" fn(*const sys::td_tensor) -> T) -> T {
        let _lock = self.context.lock();
        unsafe { question(self.raw) }
    }

    /// The context that made it.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// The type of its elements.
    pub fn dtype(&self) -> DType {
        DType::from_raw(self.ask(sys::td_dtype_of)).unwrap_or_default()
    }

    /// The length of each axis.
    pub fn shape(&self) -> Vec<usize> {
        self.ask(sys::td_shape).lengths()
    }

    /// The number of axes.
    pub fn rank(&self) -> usize {
        self.ask(sys::td_rank) as usize
    }

    /// The number of elements.
    pub fn size(&self) -> usize {
        self.ask(sys::td_size) as usize
    }

    /// How many elements apart neighbours along each axis lie in its storage.
    pub fn strides(&self) -> Vec<i64> {
        self.ask(sys::td_strides).listed().to_vec()
    }

    /// Where its first element lies in its storage, in elements.
    pub fn offset(&self) -> i64 {
        self.ask(sys::td_offset)
    }

    /// Whether it takes [`assign`](Self::assign): a variable, an imported buffer, or a view of either.
    pub fn is_variable(&self) -> bool {
        self.ask(sys::td_is_variable)
    }

    /// Whether one is a view of the other, or both are views of a third.
    pub fn shares_storage(&self, other: &Tensor) -> bool {
        let _lock = self.context.lock();
        self.context == other.context && unsafe { sys::td_shares_storage(self.raw, other.raw) }
    }

    /// Views a range of one axis. As in NumPy, a negative index counts from the end, and the range is clipped.
    ///
    /// ```
    /// # let context = treadle::Context::new()?;
    /// let x = context.tensor(&[0, 1, 2, 3, 4], &[5]);
    /// assert_eq!(x.range(0, -3..).to_vec::<i32>()?, [2, 3, 4]);
    /// assert_eq!(x.range(0, 1..=-1).to_vec::<i32>()?, [1, 2, 3, 4]);
    /// # Ok::<(), treadle::Error>(())
    /// ```
    pub fn range(&self, axis: i32, range: impl RangeBounds<i64>) -> Tensor {
        let after = |index: i64| if index == -1 { i64::MAX } else { index.saturating_add(1) };
        let start = match range.start_bound() {
            Bound::Included(&index) => index,
            Bound::Excluded(&index) => after(index),
            Bound::Unbounded => 0,
        };
        let stop = match range.end_bound() {
            Bound::Included(&index) => after(index),
            Bound::Excluded(&index) => index,
            Bound::Unbounded => i64::MAX,
        };
        self.slice(axis, start, stop, 1)
    }

    /// A view for each index of an axis.
    pub fn unstack(&self, axis: i32) -> Result<Vec<Tensor>> {
        let call = self.context.call();
        let count = unsafe { sys::td_dim(self.raw, axis) } as usize;
        call.fill(count, |parts, error| unsafe { sys::td_unstack(self.raw, axis, parts, count, error) })
    }

    /// The present value in another context: on the device if the two share one, and else through host memory.
    pub fn to_context(&self, context: &Context, layout: Layout) -> Tensor {
        // Every thread takes the two locks in the same order.
        let mut both = [&self.context, context];
        both.sort_by_key(|context| context.raw());
        let _calls = both.map(Context::call);
        context.op(|call| Ok(unsafe { sys::td_to_context(self.raw, call.context(), layout as _) }))
    }

    /// A quantized tensor has the values of f32.
    pub(crate) fn expect<T: Element>(&self, op: &str) -> Result<()> {
        self.check()?;
        let dtype = self.dtype();
        if dtype == T::DTYPE || (dtype.block() > 1 && T::DTYPE == DType::F32) {
            return Ok(());
        }
        Err(Error::new(
            ErrorKind::DType,
            format!("{op}: the tensor holds {dtype}, not {}; astype converts it", T::DTYPE),
        ))
    }

    /// Computes the tensor, waits, and copies it out in row-major order. `T` must be its dtype.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        let mut into = Destination::<T>::new(self, "to_vec")?;
        let (data, size) = into.room();
        self.context.run(|_, error| Ok(unsafe { sys::td_read(self.raw, data, size, error) }))?;
        Ok(unsafe { into.filled() })
    }

    /// The same for a tensor of one element.
    pub fn item<T: Element>(&self) -> Result<T> {
        self.expect::<T>("item")?;
        if self.size() != 1 {
            return Err(Error::new(ErrorKind::Shape, format!("item: shape {:?} is not one element", self.shape())));
        }
        Ok(self.to_vec()?[0])
    }

    /// Sets a variable from row-major values, without waiting. A contiguous one takes no kernel.
    pub fn write<T: Element>(&self, values: &[T]) -> Result<()> {
        self.expect::<T>("write")?;
        let bytes = bytes_of(values);
        self.context.run(|_, error| Ok(unsafe { sys::td_write(self.raw, bytes.as_ptr().cast(), bytes.len(), error) }))
    }
}

impl Clone for Tensor {
    fn clone(&self) -> Self {
        let _lock = self.context.lock();
        unsafe { Self::from_retained(&self.context, sys::td_retain(self.raw)) }
    }
}

impl Drop for Tensor {
    fn drop(&mut self) {
        let _lock = self.context.lock();
        unsafe { sys::td_release(self.raw) }
    }
}
