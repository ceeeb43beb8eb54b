//! Choosing a context's device, and how it computes.

use std::env;

use crate::device::{self, Device, Parts, open};
use crate::{Backend, Context, Error, ErrorKind, GraphicsApi, Power, Result, sys, wgpu};

/// How to create a [`Context`].
///
/// ```
/// let context = treadle::Options { backend: treadle::Backend::Cpu, ..Default::default() }.open()?;
/// # Ok::<(), treadle::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// By default `TREADLE_BACKEND`; else WebGPU, or the CPU if there is no adapter.
    pub backend: Backend,
    /// Part of the adapter's name, in any case. By default `TREADLE_ADAPTER`.
    pub adapter: Option<String>,
    /// The API that the adapter must be on.
    pub graphics_api: GraphicsApi,
    /// Which of two GPUs to prefer.
    pub power: Power,
    /// The most device bytes, live and pooled, that the context may hold.
    pub memory_budget: Option<u64>,
    /// Keep to WebGPU's default limits, and use no optional feature.
    pub baseline: bool,
    /// Use the hardware's f32 functions, with WGSL's accuracy.
    pub fast_math: bool,
    /// Let f32 products round their operands to f16, to run on tensor cores.
    pub f16_matmul: bool,
    /// Let a product with a quantized matrix round its other operand, as far as to 8 bits.
    pub int8_matmul: bool,
    /// Run one kernel for each op.
    pub no_fusion: bool,
    /// Run composite ops as their decompositions.
    pub no_fast_kernels: bool,
    /// Use no buffer for a second tensor.
    pub no_reuse: bool,
}

/// A request for a device with every limit and feature that makes Treadle faster, tensor cores among them. Add your
/// own features to it.
pub fn device_descriptor(adapter: &wgpu::Adapter) -> wgpu::DeviceDescriptor<'static> {
    wgpu::DeviceDescriptor { label: None, ..open::descriptor(adapter, 0) }
}

fn setting(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

impl Options {
    fn descriptor(&self) -> sys::td_context_desc {
        let flags = [
            (self.baseline, sys::TD_CONTEXT_BASELINE),
            (self.fast_math, sys::TD_CONTEXT_FAST_MATH),
            (self.f16_matmul, sys::TD_CONTEXT_F16_MATMUL),
            (self.int8_matmul, sys::TD_CONTEXT_INT8_MATMUL),
            (self.no_fusion, sys::TD_CONTEXT_NO_FUSION),
            (self.no_fast_kernels, sys::TD_CONTEXT_NO_FAST_KERNELS),
            (self.no_reuse, sys::TD_CONTEXT_NO_REUSE),
        ];
        sys::td_context_desc {
            struct_size: size_of::<sys::td_context_desc>(),
            backend: self.backend as _,
            flags: flags.iter().filter(|(is_set, _)| *is_set).map(|(_, flag)| flag).sum(),
            memory_budget: self.memory_budget.map_or(0, |bytes| bytes.max(1)),
            ..Default::default()
        }
    }

    fn share(&self, describe: impl FnOnce() -> device::Outcome<Parts>) -> Result<Context> {
        let device = device::guard("context_create", || Ok(Device::new(Parts { shares: true, ..describe()? })))?;
        Context::create(self.descriptor(), Some(device))
    }

    /// Opens a device of Treadle's own.
    pub fn open(&self) -> Result<Context> {
        let named = setting("TREADLE_BACKEND").filter(|_| self.backend == Backend::Default);
        let is_webgpu = self.backend != Backend::Cpu && named.as_ref().is_none_or(|name| name == "webgpu");
        // The C library opens the CPU backend, and knows how to refuse a setting.
        if !is_webgpu || setting("TREADLE_DRIVER").is_some_and(|name| name != "wgpu") {
            return Context::create(self.descriptor(), None);
        }
        let name = self.adapter.clone().or_else(|| setting("TREADLE_ADAPTER"));
        let opened = self.share(|| {
            let adapter = open::choose_adapter(name.as_deref(), self.graphics_api as _, self.power as _)?;
            open::request_device(&adapter, &open::descriptor(&adapter, self.descriptor().flags))
        });
        let takes_any =
            (self.backend, self.graphics_api, &named, &name) == (Backend::Default, GraphicsApi::Default, &None, &None);
        match opened {
            Err(error) if takes_any && error.kind() == ErrorKind::NoAdapter => {
                Self { backend: Backend::Cpu, ..self.clone() }.open()
            }
            other => other,
        }
    }

    /// As [`Context::from_wgpu`], with these options. Those that choose an adapter are refused.
    pub fn adopt(&self, adapter: &wgpu::Adapter, device: &wgpu::Device, queue: &wgpu::Queue) -> Result<Context> {
        if self.adapter.is_some() || (self.graphics_api, self.power) != Default::default() {
            return Err(Error::argument("context_create: a device that is adopted has its adapter already"));
        }
        self.share(|| {
            let mut parts = open::describe(adapter, device.clone(), queue.clone())?;
            parts.record.adopted = true;
            Ok(parts)
        })
    }
}
