//! ONNX models as functions on tensors.
//!
//! ```no_run
//! # let context = treadle::Context::new()?;
//! let model = treadle::onnx::Model::load(&context, "resnet.onnx")?;
//! let image = context.zeros(treadle::DType::F32, &[1, 3, 224, 224]);
//! let outputs = model.run(&[("input", &image)])?;
//! let best = outputs["logits"].argmax(.., false).item::<i64>()?;
//! # Ok::<(), treadle::Error>(())
//! ```

use std::collections::BTreeMap;
use std::path::Path;

use crate::call::{c_path, c_text};
use crate::{Context, DType, Error, Result, Tensor, device, sys};

/// A model's input, output or weight.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Value {
    /// As the file has it.
    pub name: String,
    /// `None` if the model names none.
    pub dtype: Option<DType>,
    /// `None` for any rank, and within it for a free length.
    pub shape: Option<Vec<Option<usize>>>,
    /// It may be left out.
    pub is_optional: bool,
}

/// A model with its weights on a context's device.
#[derive(Debug)]
pub struct Model {
    raw: *mut sys::td_onnx,
    context: Context,
}

// SAFETY: the handle is used only under its context's lock.
unsafe impl Send for Model {}
unsafe impl Sync for Model {}

impl Model {
    fn upload(context: &Context, desc: sys::td_onnx_desc) -> Result<Self> {
        let desc = sys::td_onnx_desc { struct_size: size_of::<sys::td_onnx_desc>(), ..desc };
        let model = Self {
            raw: Error::catch_null(|error| unsafe { sys::td_onnx_open(&desc, error) })?,
            context: context.clone(),
        };
        context.run(|call, error| Ok(unsafe { sys::td_onnx_upload(model.raw, call.context(), error) }))?;
        Ok(model)
    }

    /// Checks the graph and streams the weights to the device. An error names the ops that Treadle lacks.
    pub fn load(context: &Context, path: impl AsRef<Path>) -> Result<Self> {
        let path = c_path(path.as_ref())?;
        Self::upload(context, sys::td_onnx_desc { path: path.as_ptr(), ..Default::default() })
    }

    /// The same for a file's content.
    pub fn from_bytes(context: &Context, bytes: &[u8]) -> Result<Self> {
        Self::upload(
            context,
            sys::td_onnx_desc { data: bytes.as_ptr().cast(), size: bytes.len() as u64, ..Default::default() },
        )
    }

    fn values(&self, role: sys::td_onnx_role) -> Vec<Value> {
        let _lock = self.context.lock();
        let value = |index| {
            let mut value = sys::td_onnx_value { struct_size: size_of::<sys::td_onnx_value>(), ..Default::default() };
            unsafe { sys::td_onnx_describe(self.raw, role, index, &raw mut value) }.then(|| Value {
                name: unsafe { device::text(value.name) }.unwrap_or_default().into_owned(),
                dtype: DType::from_raw(value.dtype).filter(|&dtype| dtype != DType::Default),
                shape: (value.shape.count >= 0)
                    .then(|| value.shape.listed().iter().map(|&length| length.try_into().ok()).collect()),
                is_optional: value.is_optional,
            })
        };
        (0..).map_while(value).collect()
    }

    /// What [`run`](Self::run) takes.
    pub fn inputs(&self) -> Vec<Value> {
        self.values(sys::TD_ONNX_INPUT)
    }

    /// What it gives.
    pub fn outputs(&self) -> Vec<Value> {
        self.values(sys::TD_ONNX_OUTPUT)
    }

    /// The float weights by name. Feed others under these names to replace them for a run, as in training.
    pub fn weights(&self) -> BTreeMap<String, Tensor> {
        let weight = |index| self.context.op(|_| Ok(unsafe { sys::td_onnx_weight(self.raw, index) }));
        self.values(sys::TD_ONNX_WEIGHT)
            .into_iter()
            .enumerate()
            .map(|(index, value)| (value.name, weight(index)))
            .collect()
    }

    /// The outputs by name. The model acts as any op does: it is lazy, fuses with what comes before and after, and can
    /// be recorded. It waits only where a shape or a branch depends on values on the device.
    pub fn run(&self, inputs: &[(&str, &Tensor)]) -> Result<BTreeMap<String, Tensor>> {
        let (call, outputs) = (self.context.call(), self.outputs());
        let names = inputs.iter().map(|(name, _)| c_text(name)).collect::<Result<Vec<_>>>()?;
        let mut feeds = Vec::new();
        for (name, (_, tensor)) in names.iter().zip(inputs) {
            feeds.push(sys::td_onnx_feed { name: name.as_ptr(), tensor: call.operand(tensor)?, ..Default::default() });
        }
        let mut raw = vec![std::ptr::null_mut(); outputs.len()];
        Error::catch(|error| unsafe {
            sys::td_onnx_run(self.raw, feeds.as_ptr(), feeds.len(), raw.as_mut_ptr(), error)
        })?;
        let given = outputs.into_iter().zip(raw).filter(|(_, raw)| !raw.is_null());
        Ok(given.map(|(output, raw)| (output.name, call.keep(raw))).collect())
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        let _lock = self.context.lock();
        unsafe { sys::td_onnx_close(self.raw) }
    }
}
