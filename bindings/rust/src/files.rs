//! Tensors in npy, npz, safetensors and GGUF files.
//!
//! ```
//! # let context = treadle::Context::new()?;
//! # let path = std::env::temp_dir().join(format!("treadle-{}.safetensors", std::process::id()));
//! use treadle::files::{File, save};
//!
//! save(&path, &[("weight", &context.tensor(&[1.0f32, 2.0], &[2]))], &[("step", "100")])?;
//! let mut file = File::open(&path)?;
//! assert_eq!(file.entries()[0].shape, [2]);
//! assert_eq!(file.load(&context, "weight")?.to_vec::<f32>()?, [1.0, 2.0]);
//! # std::fs::remove_file(path).unwrap();
//! # Ok::<(), treadle::Error>(())
//! ```

use std::collections::BTreeMap;
use std::ffi::CString;
use std::path::Path;

use crate::call::{c_path, c_text};
use crate::{Context, DType, Error, Format, Result, Tensor, device, sys};

/// A tensor in a file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Entry {
    /// Empty for the one tensor of an npy file.
    pub name: String,
    /// `None` if Treadle has no such type.
    pub dtype: Option<DType>,
    /// Outermost axis first.
    pub shape: Vec<usize>,
}

/// The listing of a file, or of a set of shards. Tensors that were loaded outlive it.
#[derive(Debug)]
pub struct File {
    raw: *mut sys::td_file,
    _bytes: Vec<u8>,
}

// SAFETY: the listing never changes, and loading needs `&mut`.
unsafe impl Send for File {}
unsafe impl Sync for File {}

impl File {
    /// Reads and checks the listing, and no tensor. The format is told from the content.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = c_path(path.as_ref())?;
        Ok(Self {
            raw: Error::catch_null(|error| unsafe { sys::td_file_open(path.as_ptr(), error) })?,
            _bytes: Vec::new(),
        })
    }

    /// The same for a file's content.
    pub fn from_bytes(bytes: Vec<u8>) -> Result<Self> {
        let desc = sys::td_file_desc {
            struct_size: size_of::<sys::td_file_desc>(),
            data: bytes.as_ptr().cast(),
            size: bytes.len() as u64,
            ..Default::default()
        };
        Ok(Self { raw: Error::catch_null(|error| unsafe { sys::td_file_open_from(&desc, error) })?, _bytes: bytes })
    }

    /// The format that it turned out to have.
    pub fn format(&self) -> Format {
        Format::from_raw(unsafe { sys::td_file_format(self.raw) }).unwrap_or_default()
    }

    /// The tensors, in the order of their data.
    pub fn entries(&self) -> Vec<Entry> {
        let entry = |index| {
            let mut entry = sys::td_file_entry { struct_size: size_of::<sys::td_file_entry>(), ..Default::default() };
            unsafe { sys::td_file_describe(self.raw, index, &raw mut entry) }.then(|| Entry {
                name: unsafe { device::text(entry.name) }.unwrap_or_default().into_owned(),
                dtype: DType::from_raw(entry.dtype).filter(|&dtype| dtype != DType::Default),
                shape: entry.shape.lengths(),
            })
        };
        (0..).map_while(entry).collect()
    }

    /// Each key of the metadata, with its value as JSON.
    pub fn metadata(&self) -> BTreeMap<String, String> {
        let mut count = 0;
        let items = unsafe { sys::td_file_metadata(self.raw, &raw mut count) };
        let pair = |index| unsafe {
            let item = items.add(index);
            let mut json = vec![0; sys::td_metadata_json(item, std::ptr::null_mut(), 0) + 1];
            sys::td_metadata_json(item, json.as_mut_ptr(), json.len());
            (device::text((*item).key).unwrap_or_default().into_owned(), crate::error::field_text(&json))
        };
        (0..count).map(pair).collect()
    }

    /// Streams a tensor to the device. Quantized blocks stay packed.
    pub fn load(&mut self, context: &Context, name: &str) -> Result<Tensor> {
        let tensor =
            context.op(|call| Ok(unsafe { sys::td_file_load(self.raw, call.context(), call.text(name)?.as_ptr()) }));
        tensor.check().map(|()| tensor)
    }

    /// Streams every tensor to the device.
    pub fn load_all(&mut self, context: &Context) -> Result<BTreeMap<String, Tensor>> {
        let (call, entries) = (context.call(), self.entries());
        let tensors = call.fill(entries.len(), |places, error| unsafe {
            sys::td_file_load_all(self.raw, call.context(), places, error)
        })?;
        Ok(entries.into_iter().map(|entry| entry.name).zip(tensors).collect())
    }
}

impl Drop for File {
    fn drop(&mut self) {
        unsafe { sys::td_file_close(self.raw) }
    }
}

/// Computes tensors of one context and writes them, in the format that the path's extension names. The path gets the
/// whole new file or keeps the old one. npy takes one tensor, and neither it nor npz takes metadata.
pub fn save(path: impl AsRef<Path>, tensors: &[(&str, &Tensor)], metadata: &[(&str, &str)]) -> Result<()> {
    let path = c_path(path.as_ref())?;
    let call = tensors.first().map(|(_, tensor)| tensor.context().call());
    let names = tensors.iter().map(|(name, _)| c_text(name)).collect::<Result<Vec<_>>>()?;
    let item = |((_, tensor), name): (&(&str, &Tensor), &CString)| {
        let tensor = call.as_ref().map_or(Ok(tensor.raw()), |call| call.operand(tensor))?;
        Ok(sys::td_save_item { name: name.as_ptr(), tensor, ..Default::default() })
    };
    let items = tensors.iter().zip(&names).map(item).collect::<Result<Vec<_>>>()?;
    let string = |(key, value): &(&str, &str)| {
        Ok((c_text(key)?, sys::td_string { text: value.as_ptr().cast(), size: value.len() }))
    };
    let strings = metadata.iter().map(string).collect::<Result<Vec<_>>>()?;
    let note = |(key, value): &(CString, sys::td_string)| sys::td_metadata {
        key: key.as_ptr(),
        kind: sys::TD_METADATA_STRING,
        count: 1,
        values: std::ptr::from_ref(value).cast(),
        ..Default::default()
    };
    let notes: Vec<_> = strings.iter().map(note).collect();
    let desc = sys::td_save_desc {
        struct_size: size_of::<sys::td_save_desc>(),
        path: path.as_ptr(),
        items: items.as_ptr(),
        count: items.len(),
        metadata: notes.as_ptr(),
        metadata_count: notes.len(),
        ..Default::default()
    };
    Error::catch(|error| unsafe { sys::td_save_all(&desc, error) })
}
