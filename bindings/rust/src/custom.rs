//! The application's own WGSL.

use crate::call::Call;
use crate::{Context, DType, Operand, Result, Tensor, sys};

#[derive(Clone, Debug)]
struct Output {
    name: String,
    dtype: DType,
    shape: Vec<usize>,
    flags: u32,
}

/// A call of your own WGSL, which is lazy, fuses with the elementwise ops before it, and can be recorded.
///
/// For each tensor `NAME`, the WGSL may call `load_NAME(index)`, `load_NAME_at(i, j, ...)`, `size_NAME()` and
/// `shape_NAME(axis)`; of an output also `store_NAME(index, value)` and `store_NAME_at(i, j, ..., value)`; and of an
/// input without axes `scalar_NAME()`. It declares no bindings. A mistake in it is an error at the read, with its line.
///
/// ```
/// # let context = treadle::Context::new()?;
/// let x = context.tensor(&[1.0f32, 2.0, 3.0], &[3]);
/// let wgsl = "fn element(index: u32) { store_y(index, load_x(size_x() - 1u - index) * scalar_gain()); }";
/// let outputs = context.kernel(wgsl).input("x", &x).input("gain", 10.0).output("y", treadle::DType::F32, &[3]).run();
/// assert_eq!(outputs[0].to_vec::<f32>()?, [30.0, 20.0, 10.0]);
/// # Ok::<(), treadle::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Kernel {
    context: Context,
    wgsl: String,
    name: String,
    inputs: Vec<(String, Tensor)>,
    outputs: Vec<Output>,
    grid: Vec<u32>,
}

impl Context {
    /// Begins a [`Kernel`]. Without a grid, `wgsl` declares `fn element(index: u32)`, which is called for each
    /// element of the first output.
    pub fn kernel(&self, wgsl: &str) -> Kernel {
        let (inputs, outputs, grid) = Default::default();
        Kernel { context: self.clone(), wgsl: wgsl.into(), name: "custom".into(), inputs, outputs, grid }
    }
}

impl Kernel {
    /// Names it in messages and profiles.
    pub fn name(self, name: &str) -> Self {
        Self { name: name.into(), ..self }
    }

    /// Runs that many workgroups, on up to three axes, of the WGSL's own `@compute fn main`.
    pub fn grid(self, workgroups: &[u32]) -> Self {
        Self { grid: workgroups.to_vec(), ..self }
    }

    /// Adds an input, of any strides. Another value of a number compiles nothing.
    pub fn input(mut self, name: &str, value: impl Operand) -> Self {
        self.inputs.push((name.into(), self.context.scalar(value)));
        self
    }

    fn with_output(mut self, name: &str, dtype: DType, shape: &[usize], flags: u32) -> Self {
        self.outputs.push(Output { name: name.into(), dtype, shape: shape.to_vec(), flags });
        self
    }

    /// Adds an output. Elements that the kernel does not store are zero.
    pub fn output(self, name: &str, dtype: DType, shape: &[usize]) -> Self {
        self.with_output(name, dtype, shape, 0)
    }

    /// Adds an output of which the kernel stores each element once and loads none, so later ops may fuse into it.
    pub fn output_stored_once(self, name: &str, dtype: DType, shape: &[usize]) -> Self {
        self.with_output(name, dtype, shape, sys::TD_OUTPUT_STORED_ONCE)
    }

    /// Adds an output with `atomic_add_NAME(index, value)`, and the same for max, min, and, or, xor and exchange.
    pub fn atomic_output(self, name: &str, dtype: DType, shape: &[usize]) -> Self {
        self.with_output(name, dtype, shape, sys::TD_OUTPUT_ATOMIC)
    }

    fn apply(&self, call: &Call, results: &mut [*mut sys::td_tensor]) -> Result<*mut sys::td_tensor> {
        let mut texts = Vec::new();
        let mut text = |text: &str| -> Result<_> {
            texts.push(call.text(text)?);
            Ok(texts[texts.len() - 1].as_ptr())
        };
        let input =
            |(name, tensor): &(String, Tensor)| Ok(sys::td_kernel_input { name: text(name)?, tensor: tensor.raw() });
        let inputs = self.inputs.iter().map(input).collect::<Result<Vec<_>>>()?;
        let output = |own: &Output| {
            Ok(sys::td_kernel_output {
                name: text(&own.name)?,
                dtype: own.dtype as _,
                flags: own.flags,
                shape: call.dims(&own.shape)?,
            })
        };
        let outputs = self.outputs.iter().map(output).collect::<Result<Vec<_>>>()?;
        #[allow(clippy::needless_update, reason = "the descriptor may grow")]
        let desc = sys::td_kernel_desc {
            struct_size: size_of::<sys::td_kernel_desc>(),
            name: text(&self.name)?,
            wgsl: text(&self.wgsl)?,
            inputs: inputs.as_ptr(),
            input_count: inputs.len(),
            outputs: outputs.as_ptr(),
            output_count: outputs.len(),
            grid: call.dims(&self.grid)?,
            ..Default::default()
        };
        Ok(unsafe { sys::td_custom(call.context(), &desc, results.as_mut_ptr()) })
    }

    /// The outputs, in order. After a failure there is at least one, and all are poisoned.
    pub fn run(&self) -> Vec<Tensor> {
        let (call, mut results) = (self.context.call(), vec![std::ptr::null_mut(); self.outputs.len().max(1)]);
        let first = self.apply(&call, &mut results).unwrap_or_else(|error| call.poison(&error));
        results.into_iter().map(|raw| call.keep(if raw.is_null() { first } else { raw })).collect()
    }
}
