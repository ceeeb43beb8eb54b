//! Recorded programs.

use std::ffi::c_void;

use crate::call::HeldPanic;
use crate::interop::handle;
use crate::{Context, Error, Result, sys, wgpu};

/// A step with its kernels compiled and its buffers allocated, ready to run many times.
pub struct Program {
    raw: *mut sys::td_program,
    context: Context,
}

// SAFETY: the handle is used only under its context's lock.
unsafe impl Send for Program {}
unsafe impl Sync for Program {}

type Step<'a> = &'a mut dyn FnMut() -> Result<()>;

unsafe extern "C" fn take_step(
    _: *mut sys::td_context,
    user: *mut c_void,
    error: *mut sys::td_error,
) -> sys::td_status {
    unsafe { (*user.cast::<Step>())().map_or_else(|failure| failure.write(error), |()| sys::TD_OK) }
}

impl Context {
    /// Calls `step` once, and records what it assigns to variables and textures. That changes none of them. Inputs
    /// that vary between runs are variables, set by [`Tensor::write`](crate::Tensor::write). Reading or writing a
    /// tensor inside `step` is an error.
    ///
    /// ```
    /// # let context = treadle::Context::new()?;
    /// let x = context.tensor(&[1.0f32], &[1]).variable();
    /// let doubling = context.record(|| x.assign(&x * 2.0))?;
    /// doubling.run()?;
    /// doubling.run()?;
    /// assert_eq!(x.item::<f32>()?, 4.0);
    /// # Ok::<(), treadle::Error>(())
    /// ```
    pub fn record(&self, step: impl FnOnce() -> Result<()>) -> Result<Program> {
        let (call, panic, mut step) = (self.call(), HeldPanic::default(), Some(step));
        let mut guarded: Step = &mut || step.take().map_or(Ok(()), |step| panic.catch(step));
        let raw = Error::catch_null(|error| unsafe {
            sys::td_record(call.context(), Some(take_step), (&raw mut guarded).cast(), error)
        });
        panic.resume();
        Ok(Program { raw: raw?, context: self.clone() })
    }

    /// Takes back the writes that encoders carried which were dropped without a submit. The lock is held.
    pub(crate) fn discard_dropped_encoders(&self) {
        for encoder in self.table().map(|device| device.encoders.take_dropped()).unwrap_or_default() {
            unsafe { sys::td_discard_encoder(self.raw(), handle(&encoder), std::ptr::null_mut()) };
        }
    }
}

impl Program {
    /// Starts one run on the variables' present values. Compiles nothing and never waits.
    pub fn run(&self) -> Result<()> {
        self.context.run(|_, error| Ok(unsafe { sys::td_program_run(self.raw, error) }))
    }

    /// Tells of a fault that an earlier run met on the device, such as an index out of range, for a caller that never
    /// reads. It never waits, so a later call has the answer.
    pub fn check(&self) -> Result<()> {
        self.context.run(|_, error| Ok(unsafe { sys::td_program_check(self.raw, error) }))
    }

    /// Adds one run to the application's encoder, after submitting Treadle's own pending work. Each run sees the
    /// writes made before it.
    ///
    /// Submit the encoder before you use the program's variables in any other way; if you do not, the next call with
    /// it is an error. An encoder may be dropped instead, as on a skipped frame, and loses no write.
    pub fn encode(&self, encoder: &mut wgpu::CommandEncoder) -> Result<()> {
        self.context.run(|_, error| {
            let encode = |own: &_| unsafe { sys::td_program_encode(self.raw, handle(own), error) };
            Ok(self.context.sharing("program_encode")?.lend_encoder(encoder, encode)?)
        })
    }

    /// From now on the program uses `replacement` wherever its step named `recorded`: for a surface's texture, which is
    /// new in each frame. The two must agree in format and size.
    pub fn replace_texture(&self, recorded: &wgpu::Texture, replacement: &wgpu::Texture) -> Result<()> {
        self.context.run(|_, error| {
            let textures = &self.context.sharing("program_replace_texture")?.textures;
            let (recorded, replacement) = (textures.find(recorded), textures.find(replacement));
            Ok(unsafe { sys::td_program_replace_texture(self.raw, handle(&recorded), handle(&replacement), error) })
        })
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        let _lock = self.context.lock();
        unsafe { sys::td_program_destroy(self.raw) }
    }
}

impl std::fmt::Debug for Program {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_struct("Program").finish_non_exhaustive()
    }
}
