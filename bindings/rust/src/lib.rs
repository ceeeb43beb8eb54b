//! Lazy tensors with NumPy's semantics and kernel fusion, on your application's [`wgpu::Device`].
//!
//! ```
//! # fn main() -> treadle::Result<()> {
//! let context = treadle::Context::new()?; // Or Context::from_wgpu(&adapter, &device, &queue).
//! let x = context.tensor(&[1.0f32, 2.0, 3.0, 4.0], &[2, 2]);
//! let y = (x.matmul(&x) * 2.0 + 1.0).sum(1, false);
//! assert_eq!(y.to_vec::<f32>()?, [36.0, 76.0]);
//! # Ok(()) }
//! ```
//!
//! An op only notes what to compute. The work runs, fused into few kernels, when a value is read, assigned or
//! [evaluated](Context::eval).
//!
//! # Errors
//! An op that fails gives a *poisoned* tensor, and every op passes that on, so one `?` at the read is enough.
//! [`Tensor::check`] asks sooner.
//!
//! ```
//! # let context = treadle::Context::new().unwrap();
//! let x = context.zeros(treadle::DType::F32, &[2, 3]);
//! let error = x.matmul(&x).exp().to_vec::<f32>().unwrap_err();
//! assert_eq!(error.kind(), treadle::ErrorKind::Shape);
//! assert_eq!(error.to_string(), "matmul: inner sizes differ: (2, 3) @ (2, 3)");
//! ```
//!
//! # Where to look
//! - [`Tensor`] has the ops that start from a tensor, and [`Context`] the others.
//! - [`Context::import`], [`Tensor::export`] and [`Tensor::to_texture`] share memory with a renderer.
//! - [`Context::record`] makes a [`Program`], to add to each frame's encoder.
//! - [`Kernel`] runs your own WGSL.
//! - [`grad`], [`vmap`] and [`jit`] transform closures, and an [`Optimizer`] follows their gradients.
//! - The features `files`, `onnx` and `llm` each add a module of that name.
//!
//! Every type is `Send` and `Sync`. Calls on one context take turns.
#![warn(missing_docs)]

mod call;
mod context;
mod custom;
mod debug;
mod device;
mod element;
mod error;
#[cfg(feature = "files")]
pub mod files;
mod interop;
#[cfg(feature = "llm")]
pub mod llm;
#[cfg(feature = "onnx")]
pub mod onnx;
mod operators;
#[rustfmt::skip]
#[path = "generated/ops.rs"]
mod ops;
mod optimizer;
mod options;
mod program;
mod read;
#[rustfmt::skip]
#[path = "generated/sys.rs"]
mod sys;
mod tensor;
mod transform;

pub use call::{Dims, Operand};
pub use context::{Context, Info, Stats};
pub use custom::Kernel;
pub use debug::{Dispatch, Profile};
pub use element::Element;
pub use error::{Error, Result};
pub use half::{bf16, f16};
pub use interop::{BufferLayout, Export, Layers};
pub use num_complex::{Complex32, Complex64};
pub use ops::*;
pub use optimizer::{Optimizer, OptimizerOptions};
pub use options::{Options, device_descriptor};
pub use program::Program;
pub use read::Read;
pub use tensor::Tensor;
pub use transform::{Tree, checkpoint, grad, jit, jvp, value_and_grad, vjp, vmap};
#[cfg(all(feature = "wgpu-30", not(feature = "wgpu-31")))]
pub use wgpu30 as wgpu;
#[cfg(feature = "wgpu-31")]
pub use wgpu31 as wgpu;

#[cfg(not(any(feature = "wgpu-30", feature = "wgpu-31")))]
compile_error!("treadle needs one of its features wgpu-30 and wgpu-31");

/// naga 31 needs it, and naga 30 refuses it.
const F64_DIRECTIVE: Option<&std::ffi::CStr> =
    if cfg!(feature = "wgpu-31") { Some(c"enable wgpu_f64;\n") } else { None };
