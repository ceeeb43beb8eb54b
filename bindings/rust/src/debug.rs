//! Seeing what happens: values, generated code and time.

use std::fmt;
use std::time::Duration;

use crate::error::field_text;
use crate::{Context, Error, Result, Tensor, device, sys};

/// The string that a C call makes. The lock is held.
fn text_of(make: impl FnOnce(*mut sys::td_error) -> *mut sys::td_text) -> Result<String> {
    let text = Error::catch_null(make)?;
    unsafe {
        let copy = device::text(sys::td_text_string(text)).unwrap_or_default().into_owned();
        sys::td_text_destroy(text);
        Ok(copy)
    }
}

/// The values as NumPy prints them, with the formatter's precision. It computes them and waits.
impl fmt::Display for Tensor {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let precision = formatter.precision().map_or(0, |digits| if digits == 0 { -1 } else { digits.min(17) as i32 });
        let desc = sys::td_print_desc { struct_size: size_of::<sys::td_print_desc>(), precision, ..Default::default() };
        let _call = self.context().call();
        let text = text_of(|error| unsafe { sys::td_to_string(self.raw(), &desc, error) });
        formatter.write_str(&text.unwrap_or_else(|error| format!("<{error}>")))
    }
}

/// The dtype, shape, strides and storage. It computes nothing.
impl fmt::Debug for Tensor {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let _call = self.context().call();
        let text = text_of(|error| unsafe { sys::td_describe(self.raw(), error) });
        write!(formatter, "Tensor({})", text.unwrap_or_else(|error| error.to_string()).trim_end())
    }
}

/// One timed dispatch.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Dispatch {
    /// The kernel's name.
    pub name: String,
    /// Its workgroups.
    pub grid: [u32; 3],
    /// By the device's clock, where it has one.
    pub duration: Duration,
}

/// The time that each dispatch took.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Profile {
    /// In order.
    pub dispatches: Vec<Dispatch>,
    /// A row for each kernel, the most costly first.
    pub table: String,
    /// JSON for Perfetto.
    pub trace: String,
}

impl Context {
    /// Ends what [`profile_begin`](Self::profile_begin) began: flushes, stops timing and waits.
    pub fn profile_end(&self) -> Result<Profile> {
        let call = self.call();
        let raw = Error::catch_null(|error| unsafe { sys::td_profile_end(call.context(), error) })?;
        let dispatch = |index| {
            let mut entry =
                sys::td_profile_entry { struct_size: size_of::<sys::td_profile_entry>(), ..Default::default() };
            unsafe { sys::td_profile_get(raw, index, &raw mut entry) }.then(|| Dispatch {
                name: field_text(&entry.name),
                grid: entry.grid,
                duration: Duration::try_from_secs_f64(entry.duration).unwrap_or_default(),
            })
        };
        let dispatches = (0..).map_while(dispatch).collect();
        let [table, trace] =
            [sys::td_profile_table, sys::td_profile_trace].map(|make| text_of(|error| unsafe { make(raw, error) }));
        unsafe { sys::td_profile_destroy(raw) };
        Ok(Profile { dispatches, table: table?, trace: trace? })
    }

    /// The work that [`eval`](Self::eval) would start, as Graphviz DOT.
    pub fn graph_dot(&self, tensors: &[&Tensor]) -> Result<String> {
        let call = self.call();
        let raw = call.tensors(tensors)?;
        text_of(|error| unsafe { sys::td_graph_dot(raw.as_ptr(), raw.len(), error) })
    }

    /// The same as the WGSL of each kernel.
    pub fn graph_wgsl(&self, tensors: &[&Tensor]) -> Result<String> {
        let call = self.call();
        let raw = call.tensors(tensors)?;
        text_of(|error| unsafe { sys::td_graph_wgsl(raw.as_ptr(), raw.len(), error) })
    }
}
