//! The device table (`treadle/device.h`) over the wgpu crate. The crate and the driver both compile this module.

mod calls;
mod commands;
mod encoders;
mod objects;
pub mod open;
pub mod pipelines;
mod report;
mod transfer;

use std::cell::UnsafeCell;
use std::sync::atomic::{AtomicI32, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use calls::{guard, text};
use encoders::Encoder;
pub use objects::{object, usage_bits};
pub use report::{Failure, Outcome, copy_text};

use crate::{sys, wgpu};

/// A device's record, followed by what implements it.
#[repr(C)]
pub struct Device {
    record: UnsafeCell<sys::td_device>,
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    pub buffers: objects::Handles<wgpu::Buffer>,
    pub textures: objects::Handles<wgpu::Texture>,
    pub encoders: encoders::Encoders,
    pipelines: pipelines::Pipelines,
    transfers: transfer::Transfers,
    last_submission: Mutex<Option<wgpu::SubmissionIndex>>,
    timestamps: std::sync::OnceLock<wgpu::QuerySet>,
    /// Mapped for good. wgpu tells of a loss only through the application's own callback, but it also destroys
    /// every buffer then.
    sentinel: Option<wgpu::Buffer>,
}

// SAFETY: other threads reach only the record's fault, by the atomic exchange that the header lays down.
unsafe impl Send for Device {}
unsafe impl Sync for Device {}

/// What a device is made from.
pub struct Parts {
    pub record: sys::td_device,
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    pub compiler: pipelines::Compiler,
    /// Whether the table takes the application's buffers, textures and encoders.
    pub shares: bool,
}

/// No invariant here spans a panic, so a poisoned lock is as good as any.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn mapped_buffer(device: &wgpu::Device) -> Outcome<wgpu::Buffer> {
    let usage = wgpu::BufferUsages::MAP_WRITE;
    let descriptor = wgpu::BufferDescriptor { label: Some("treadle"), size: 8, usage, mapped_at_creation: true };
    report::scoped(device, "context_create", || device.create_buffer(&descriptor))
}

impl Device {
    pub fn new(parts: Parts) -> Arc<Self> {
        let Parts { mut record, device, queue, compiler, shares } = parts;
        record.calls = calls::table(shares);
        let is_own = !record.adopted;
        let made = Arc::new(Self {
            record: UnsafeCell::new(record),
            buffers: Default::default(),
            textures: Default::default(),
            encoders: Default::default(),
            pipelines: pipelines::Pipelines::new(compiler),
            transfers: Default::default(),
            last_submission: Default::default(),
            timestamps: Default::default(),
            sentinel: mapped_buffer(&device).ok(),
            device,
            queue,
        });
        if is_own {
            let weak = Arc::downgrade(&made);
            made.device.set_device_lost_callback(move |_, message| {
                let cause = message.lines().last().unwrap_or("it was destroyed").trim();
                if let Some(device) = weak.upgrade() {
                    device.fail(&Failure::new(sys::TD_ERROR_DEVICE_LOST, format!("the device was lost: {cause}")));
                }
            });
        }
        made
    }

    /// The record, with a reference that the table's `close` gives up.
    pub fn into_record(self: Arc<Self>) -> *mut sys::td_device {
        Arc::into_raw(self).cast_mut().cast()
    }

    fn fault_state(&self) -> &AtomicI32 {
        // SAFETY: the field is aligned, and only ever accessed atomically.
        unsafe { AtomicI32::from_ptr(&raw mut (*self.record.get()).fault_state) }
    }

    /// Notes the failure after which the device is not used again. The first one stays.
    pub fn fail(&self, failure: &Failure) {
        let [none, writing, set] =
            [sys::TD_FAULT_NONE, sys::TD_FAULT_BEING_WRITTEN, sys::TD_FAULT_SET].map(|s| s as i32);
        if self.fault_state().compare_exchange(none, writing, Ordering::SeqCst, Ordering::SeqCst).is_ok() {
            // SAFETY: winning the exchange gives sole access to the fault.
            unsafe { failure.write(&raw mut (*self.record.get()).fault) };
            self.fault_state().store(set, Ordering::SeqCst);
        }
    }

    fn lose(&self) -> Failure {
        let loss = Failure::new(sys::TD_ERROR_DEVICE_LOST, "the device was lost");
        self.fail(&loss);
        loss
    }

    /// Finds a loss that wgpu has acted on, at the cost of a lock.
    fn check(&self) -> Outcome<()> {
        match &self.sentinel {
            Some(sentinel) if sentinel.get_mapped_range(..).is_ok() => Ok(()),
            _ => Err(self.lose()),
        }
    }

    /// Finds any loss, at the cost of a buffer: a lost device makes an invalid one, and reports no error.
    fn probe(&self) -> Outcome<()> {
        match mapped_buffer(&self.device) {
            Ok(buffer) if buffer.get_mapped_range(..).is_err() => Err(self.lose()),
            _ => Ok(()),
        }
    }

    /// Runs `work` with wgpu's errors caught, so that the application's handlers never see them.
    fn scoped<T>(&self, op: &str, work: impl FnOnce() -> T) -> Outcome<T> {
        report::scoped(&self.device, op, work).map_err(|failure| self.probe().err().unwrap_or(failure))
    }

    fn create_buffer(&self, size: u64, usage: wgpu::BufferUsages, label: Option<&str>) -> Outcome<wgpu::Buffer> {
        let descriptor = wgpu::BufferDescriptor { label, size, usage, mapped_at_creation: false };
        self.scoped("buffer", || self.device.create_buffer(&descriptor)).map_err(|failure| match failure.status {
            sys::TD_ERROR_MEMORY => {
                Failure::new(failure.status, format!("out of device memory for a buffer of {size} bytes"))
            }
            _ => failure,
        })
    }

    /// Fails once a mapping has been asked for: a write of nothing is validated like any other.
    fn check_idle(&self, buffer: &wgpu::Buffer) -> Outcome<()> {
        report::scoped(&self.device, "wgpu", || self.queue.write_buffer(buffer, 0, &[]))
    }

    /// Refuses a buffer that would make wgpu refuse a whole submit.
    fn check_buffer(&self, buffer: &wgpu::Buffer) -> Outcome<()> {
        // wgpu has no query for either, but its refusals tell.
        let cause = match buffer.get_mapped_range(..0).map_err(|error| error.to_string()) {
            Ok(_) => Some("it is mapped".into()),
            Err(text) if !text.contains("not mapped") => Some(text),
            Err(_) if buffer.usage().contains(wgpu::BufferUsages::COPY_DST) => {
                self.check_idle(buffer).err().map(|f| f.message)
            }
            Err(_) => None,
        };
        let Some(cause) = cause else { return Ok(()) };
        self.probe()?;
        let message = format!("a shared buffer is mapped, destroyed or of another device ({cause})");
        Err(Failure::new(sys::TD_ERROR_STATE, message))
    }

    /// Tells devices apart. Their own equality compares numbers that each instance hands out anew.
    fn identity(&self) -> Option<usize> {
        fn address<A: wgpu::hal::Api>(device: &wgpu::Device) -> Option<usize> {
            // SAFETY: only its address is taken.
            unsafe { device.as_hal::<A>() }.map(|raw| std::ptr::from_ref(&*raw).addr())
        }
        #[cfg(windows)]
        if let found @ Some(_) = address::<wgpu::hal::api::Dx12>(&self.device) {
            return found;
        }
        #[cfg(target_vendor = "apple")]
        return address::<wgpu::hal::api::Metal>(&self.device);
        #[cfg(not(target_vendor = "apple"))]
        address::<wgpu::hal::api::Vulkan>(&self.device)
    }
}
