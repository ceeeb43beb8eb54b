//! wgpu's errors, caught and turned into Treadle's.

use std::error::Error;
use std::ffi::c_char;

use crate::wgpu::naga;
use crate::{sys, wgpu};

#[derive(Clone, Debug)]
pub struct Failure {
    pub status: sys::td_status,
    pub message: String,
    pub line: u32,
}

pub type Outcome<T> = Result<T, Failure>;

/// Fills a C string with as many whole characters as fit.
pub fn copy_text(into: &mut [c_char], text: &str) {
    let end = (0..into.len()).rev().find(|&end| text.is_char_boundary(end)).unwrap_or(0);
    into.fill(0);
    into.iter_mut().zip(&text.as_bytes()[..end]).for_each(|(to, &from)| *to = from as c_char);
}

impl Failure {
    pub fn new(status: sys::td_status, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), line: 0 }
    }

    /// # Safety
    /// `error` is null or writable.
    pub unsafe fn write(&self, error: *mut sys::td_error) -> sys::td_status {
        if !error.is_null() {
            let mut filled = sys::td_error { status: self.status, line: self.line, ..Default::default() };
            copy_text(&mut filled.message, &self.message);
            unsafe { error.write(filled) };
        }
        self.status
    }

    pub fn from_wgpu(op: &str, error: &wgpu::Error) -> Self {
        if let wgpu::Error::OutOfMemory { .. } = error {
            return Self::new(sys::TD_ERROR_MEMORY, format!("{op}: out of device memory"));
        }
        let report = error.to_string();
        let is_heading = |line: &str| ["Validation Error", "Caused by:", ""].contains(&line) || line.starts_with("In ");
        let causes: Vec<_> = report.lines().map(str::trim).filter(|line| !is_heading(line)).collect();
        Self::new(sys::TD_ERROR_DEVICE, format!("{op}: {}", causes.join("; ")))
    }
}

/// Runs `work` inside error scopes, which are the calling thread's own.
pub fn scoped<T>(device: &wgpu::Device, op: &str, work: impl FnOnce() -> T) -> Outcome<T> {
    let internal = device.push_error_scope(wgpu::ErrorFilter::Internal);
    let validation = device.push_error_scope(wgpu::ErrorFilter::Validation);
    let memory = device.push_error_scope(wgpu::ErrorFilter::OutOfMemory);
    let result = work();
    let caught = [memory, validation, internal].map(|scope| pollster::block_on(scope.pop()));
    caught.iter().flatten().next().map_or(Ok(result), |error| Err(Failure::from_wgpu(op, error)))
}

/// The mistake in a kernel, with its line. wgpu gives only a report drawn for a terminal, so naga is asked again.
pub fn find_mistake(name: &str, wgsl: &str) -> Option<Failure> {
    let mut causes = Vec::new();
    let place = match naga::front::wgsl::parse_str(wgsl) {
        Err(error) => {
            causes.push(error.message().to_owned());
            causes.extend(error.labels().map(|(_, label)| label.to_owned()).filter(|label| !label.is_empty()));
            error.labels().last().map(|(span, _)| span)
        }
        Ok(module) => {
            use naga::valid::{Capabilities, ValidationFlags, Validator};
            let error = Validator::new(ValidationFlags::all(), Capabilities::all()).validate(&module).err()?;
            let first: &dyn Error = error.as_inner();
            causes.extend(std::iter::successors(Some(first), |&cause| cause.source()).map(ToString::to_string));
            // The last place is the innermost.
            error.spans().last().map(|(span, _)| *span)
        }
    };
    causes.dedup();
    let mut message = format!("{name}: {}", causes.join("; "));
    let line = place.filter(naga::Span::is_defined).map_or(0, |span| span.location(wgsl).line_number);
    if let Some(source) = line.checked_sub(1).and_then(|index| wgsl.lines().nth(index as usize)) {
        message += &format!(", in `{}`", source.trim());
    }
    Some(Failure { status: sys::TD_ERROR_COMPILE, message, line })
}
