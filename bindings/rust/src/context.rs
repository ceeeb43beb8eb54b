//! A device with its memory, caches and pending work.

use std::sync::Arc;

use parking_lot::{ReentrantMutex, ReentrantMutexGuard};

use crate::device::Device;
use crate::element::bytes_of;
use crate::error::field_text;
use crate::{Backend, DType, Element, Error, ErrorKind, GraphicsApi, Operand, Options, Result, Tensor, sys, wgpu};

struct Shared {
    raw: *mut sys::td_context,
    /// Reentrant, since a closure that is being recorded or transformed calls back in.
    lock: ReentrantMutex<()>,
    device: Option<Arc<Device>>,
}

// SAFETY: the C context is used only under the lock.
unsafe impl Send for Shared {}
unsafe impl Sync for Shared {}

impl Drop for Shared {
    fn drop(&mut self) {
        unsafe { sys::td_context_destroy(self.raw) }
    }
}

/// A device with its memory, caches and pending work. Clones are the same context, which lasts until the last of
/// them, and of its tensors, is dropped.
#[derive(Clone)]
pub struct Context(Arc<Shared>);

/// What a context runs on.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Info {
    /// WebGPU or the CPU.
    pub backend: Backend,
    /// The API beneath wgpu.
    pub graphics_api: GraphicsApi,
    /// The adapter's name.
    pub name: String,
    /// The adapter runs on the CPU.
    pub is_software: bool,
    /// Half-precision products run on cooperative matrices.
    pub has_tensor_cores: bool,
}

/// Counts since a context was created, and its device memory now.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the names say it")]
pub struct Stats {
    pub bytes_uploaded: u64,
    pub bytes_downloaded: u64,
    pub dispatches: u64,
    pub submits: u64,
    pub kernels_compiled: u64,
    pub buffers_created: u64,
    pub bytes_live: u64,
    /// Kept for reuse.
    pub bytes_pooled: u64,
    /// The most that live and pooled have been together.
    pub bytes_peak: u64,
}

impl Context {
    /// Opens a device of Treadle's own, or the CPU backend if there is no adapter. [`Options`] has more choices.
    pub fn new() -> Result<Self> {
        Options::default().open()
    }

    /// Works on the application's device, within its limits and features, and leaves its error handlers alone. Any
    /// device will do, and [`device_descriptor`](crate::device_descriptor) asks for the fastest.
    pub fn from_wgpu(adapter: &wgpu::Adapter, device: &wgpu::Device, queue: &wgpu::Queue) -> Result<Self> {
        Options::default().adopt(adapter, device, queue)
    }

    pub(crate) fn create(mut desc: sys::td_context_desc, device: Option<Arc<Device>>) -> Result<Self> {
        let record = device.clone().map(Device::into_record);
        desc.custom_device = record.unwrap_or(std::ptr::null_mut()).cast();
        let raw = Error::catch_null(|error| unsafe { sys::td_context_create(&desc, error) });
        if let (Err(_), Some(record)) = (&raw, record) {
            // SAFETY: after a failure the reference is still ours.
            drop(unsafe { Arc::from_raw(record.cast::<Device>()) });
        }
        Ok(Self(Arc::new(Shared { raw: raw?, lock: ReentrantMutex::new(()), device })))
    }

    pub(crate) fn raw(&self) -> *mut sys::td_context {
        self.0.raw
    }

    pub(crate) fn lock(&self) -> ReentrantMutexGuard<'_, ()> {
        self.0.lock.lock()
    }

    pub(crate) fn table(&self) -> Option<&Arc<Device>> {
        self.0.device.as_ref()
    }

    pub(crate) fn sharing(&self, op: &str) -> Result<&Arc<Device>> {
        let refusal = || Error::new(ErrorKind::Unsupported, format!("{op}: the CPU backend has no wgpu device"));
        self.table().ok_or_else(refusal)
    }

    /// The device and its queue; `None` on the CPU backend.
    pub fn wgpu(&self) -> Option<(&wgpu::Device, &wgpu::Queue)> {
        self.table().map(|table| (&table.device, &table.queue))
    }

    /// Copies row-major values, as many as the shape has. Does not wait for the device.
    pub fn tensor<T: Element>(&self, values: &[T], shape: &[usize]) -> Tensor {
        self.tensor_from_bytes(T::DTYPE, bytes_of(values), shape)
    }

    /// The same from bytes, which for a quantized dtype are its blocks.
    pub fn tensor_from_bytes(&self, dtype: DType, bytes: &[u8], shape: &[usize]) -> Tensor {
        self.op(|call| {
            Ok(unsafe {
                sys::td_from_host(call.context(), dtype as _, call.dims(&shape)?, bytes.as_ptr().cast(), bytes.len())
            })
        })
    }

    /// A number as a tensor without axes. It stays weak: see [`Operand`].
    pub fn scalar(&self, value: impl Operand) -> Tensor {
        self.op(|call| call.operand(&value))
    }

    /// Views of one shape, in which `lines[i]` runs along axis i. `cartesian` swaps the first two, as NumPy's "xy" does.
    pub fn meshgrid(&self, lines: &[&Tensor], cartesian: bool) -> Result<Vec<Tensor>> {
        let call = self.call();
        let raw = call.tensors(lines)?;
        call.fill(raw.len(), |grids, error| unsafe {
            sys::td_meshgrid(raw.as_ptr(), raw.len(), cartesian, grids, error)
        })
    }

    /// Finishes the reads that the device has answered. Never waits.
    pub fn poll(&self) {
        unsafe { sys::td_poll(self.call().context()) }
    }

    /// Frees pooled device memory until at most `keep_bytes` of it remain.
    pub fn trim(&self, keep_bytes: u64) {
        unsafe { sys::td_context_trim(self.call().context(), keep_bytes) }
    }

    /// Limits the device memory that the context may hold, or lifts the limit.
    pub fn set_budget(&self, bytes: Option<u64>) {
        unsafe { sys::td_context_set_budget(self.call().context(), bytes.map_or(0, |bytes| bytes.max(1))) }
    }

    /// Names the compute passes that follow, for GPU debuggers.
    pub fn set_label(&self, label: &str) -> Result<()> {
        let call = self.call();
        unsafe { sys::td_context_set_label(call.context(), call.text(label)?.as_ptr()) };
        Ok(())
    }

    /// What the context runs on.
    pub fn info(&self) -> Info {
        let mut info = sys::td_device_info { struct_size: size_of::<sys::td_device_info>(), ..Default::default() };
        unsafe { sys::td_context_info(self.call().context(), &raw mut info) };
        Info {
            backend: Backend::from_raw(info.backend).unwrap_or_default(),
            graphics_api: GraphicsApi::from_raw(info.graphics_api).unwrap_or_default(),
            name: field_text(&info.name),
            is_software: info.is_software,
            has_tensor_cores: info.features & sys::TD_FEATURE_SUBGROUP_MATRIX != 0,
        }
    }

    /// What the context has done.
    pub fn stats(&self) -> Stats {
        let mut counts = sys::td_stats { struct_size: size_of::<sys::td_stats>(), ..Default::default() };
        unsafe { sys::td_context_stats(self.call().context(), &raw mut counts) };
        Stats {
            bytes_uploaded: counts.bytes_uploaded,
            bytes_downloaded: counts.bytes_downloaded,
            dispatches: counts.dispatches,
            submits: counts.submits,
            kernels_compiled: counts.kernels_compiled,
            buffers_created: counts.buffers_created,
            bytes_live: counts.bytes_live,
            bytes_pooled: counts.bytes_pooled,
            bytes_peak: counts.bytes_peak,
        }
    }
}

impl PartialEq for Context {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Context {}

impl std::fmt::Debug for Context {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_tuple("Context").field(&self.info().name).finish()
    }
}
