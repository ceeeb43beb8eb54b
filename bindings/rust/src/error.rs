//! What went wrong.

use std::ffi::c_char;
use std::fmt;

use crate::device::Failure;
use crate::{ErrorKind, sys};

/// A failure. Its message names the operation, the cause and the values.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    line: u32,
}

/// A value, or Treadle's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The text in a field of a C struct.
pub(crate) fn field_text(field: &[c_char]) -> String {
    let bytes: Vec<u8> = field.iter().take_while(|&&c| c != 0).map(|&c| c as u8).collect();
    String::from_utf8_lossy(&bytes).into_owned()
}

impl Error {
    /// An error of your own, as a closure that Treadle calls may return.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), line: 0 }
    }

    /// What sort of failure it is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// For [`ErrorKind::Compile`], the line of your WGSL, from 1.
    pub fn line(&self) -> Option<u32> {
        (self.line > 0).then_some(self.line)
    }

    pub(crate) fn argument(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Argument, message)
    }

    /// Runs a C call that fills a td_error and gives a status.
    pub(crate) fn catch(call: impl FnOnce(*mut sys::td_error) -> sys::td_status) -> Result<()> {
        let mut error = sys::td_error::default();
        match call(&raw mut error) {
            sys::TD_OK => Ok(()),
            status => Err((&sys::td_error { status, ..error }).into()),
        }
    }

    /// The same for a call that gives NULL on failure.
    pub(crate) fn catch_null<T>(call: impl FnOnce(*mut sys::td_error) -> *mut T) -> Result<*mut T> {
        let mut error = sys::td_error::default();
        let made = call(&raw mut error);
        if made.is_null() { Err((&error).into()) } else { Ok(made) }
    }

    /// # Safety
    /// `error` is null or writable.
    pub(crate) unsafe fn write(&self, error: *mut sys::td_error) -> sys::td_status {
        unsafe { Failure { status: self.kind as _, message: self.message.clone(), line: self.line }.write(error) }
    }
}

impl From<Failure> for Error {
    fn from(Failure { status, message, line }: Failure) -> Self {
        Self { kind: ErrorKind::from_raw(status).unwrap_or(ErrorKind::Device), message, line }
    }
}

impl From<&sys::td_error> for Error {
    fn from(error: &sys::td_error) -> Self {
        Failure { status: error.status, message: field_text(&error.message), line: error.line }.into()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
