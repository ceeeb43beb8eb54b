//! Optimizers.

use std::collections::BTreeMap;

use crate::transform::leaves;
use crate::{Context, Error, OptimizerKind, Result, Tensor, Tree, device, sys};

macro_rules! options {
    ($($(#[$doc:meta])* $name:ident: $type:ty,)*) => {
        /// As torch.optim has them. Start from [`new`](Self::new), and leave the fields of another kind at zero.
        #[derive(Clone, Debug)]
        pub struct OptimizerOptions {
            /// Which optimizer.
            pub kind: OptimizerKind,
            $($(#[$doc])* pub $name: $type,)*
        }

        impl OptimizerOptions {
            /// PyTorch's defaults.
            pub fn new(kind: OptimizerKind) -> Self {
                let mut raw = sys::td_optimizer_desc { struct_size: size_of::<sys::td_optimizer_desc>(), ..Default::default() };
                unsafe { sys::td_optimizer_defaults(kind as _, &raw mut raw) };
                Self { kind, $($name: raw.$name,)* }
            }

            fn to_raw(&self) -> sys::td_optimizer_desc {
                sys::td_optimizer_desc { struct_size: size_of::<sys::td_optimizer_desc>(), kind: self.kind as _, $($name: self.$name,)* }
            }
        }
    };
}

options! {
    /// The first value of the state "learning_rate".
    learning_rate: f64,
    /// AdamW shrinks the parameters by it; the others add it to the gradient.
    weight_decay: f64,
    /// Climb, rather than descend.
    maximize: bool,
    /// Of Adam and AdamW.
    beta1: f64,
    /// Of Adam and AdamW.
    beta2: f64,
    /// Of Adam and AdamW.
    epsilon: f64,
    /// Of Adam and AdamW.
    amsgrad: bool,
    /// Of SGD.
    momentum: f64,
    /// Of SGD.
    dampening: f64,
    /// Of SGD.
    nesterov: bool,
    /// Unless zero, gradients are scaled down so that their joint norm is at most this.
    max_gradient_norm: f64,
    /// Unless zero, the first factor of [`Optimizer::scale_loss`]. A step whose gradients are not finite is skipped,
    /// and halves it.
    loss_scale: f64,
    /// So many good steps double the loss scale.
    growth_interval: i64,
}

/// Updates variables by their gradients. A step reads nothing back, so it can be recorded or part of a
/// [`jit`](crate::jit).
///
/// ```
/// # use treadle::{Optimizer, OptimizerKind, OptimizerOptions};
/// # let context = treadle::Context::new()?;
/// let x = context.tensor(&[8.0f32], &[]).variable();
/// let optimizer = Optimizer::new(&x, &OptimizerOptions { learning_rate: 0.25, ..OptimizerOptions::new(OptimizerKind::Sgd) })?;
/// let step = context.record(|| optimizer.step(&treadle::grad(|x| x * x, &x)))?;
/// step.run()?;
/// step.run()?;
/// assert_eq!(x.item::<f32>()?, 2.0);
/// assert!(optimizer.state().contains_key("learning_rate"));
/// # Ok::<(), treadle::Error>(())
/// ```
#[derive(Debug)]
pub struct Optimizer {
    raw: *mut sys::td_optimizer,
    context: Context,
}

// SAFETY: the handle is used only under its context's lock.
unsafe impl Send for Optimizer {}
unsafe impl Sync for Optimizer {}

impl Optimizer {
    /// The parameters are float or complex variables.
    pub fn new(parameters: &impl Tree, options: &OptimizerOptions) -> Result<Self> {
        let parameters = leaves(parameters);
        let context = parameters.first().ok_or_else(|| Error::argument("optimizer: there is no parameter"))?.context();
        let call = context.call();
        let raw = call.tensors(&parameters)?;
        let raw = Error::catch_null(|error| unsafe {
            sys::td_optimizer_create(raw.as_ptr(), raw.len(), &options.to_raw(), error)
        })?;
        Ok(Self { raw, context: context.clone() })
    }

    /// Updates each parameter by its gradient; the two have one structure.
    pub fn step(&self, gradients: &impl Tree) -> Result<()> {
        let gradients = leaves(gradients);
        self.context.run(|call, error| {
            Ok(unsafe { sys::td_optimizer_step(self.raw, call.tensors(&gradients)?.as_ptr(), gradients.len(), error) })
        })
    }

    /// What to differentiate in place of `loss` when there is a loss scale; a step undoes it.
    pub fn scale_loss(&self, loss: &Tensor) -> Tensor {
        self.context.op(|call| Ok(unsafe { sys::td_optimizer_scale_loss(self.raw, call.operand(loss)?) }))
    }

    /// Its variables by name. Saving them with the parameters makes a checkpoint, and assigning them resumes from it.
    pub fn state(&self) -> BTreeMap<String, Tensor> {
        let call = self.context.call();
        let named = |index| unsafe {
            let name = sys::td_optimizer_state_name(self.raw, index);
            Some((device::text(name)?.into_owned(), call.keep(sys::td_optimizer_state(self.raw, name))))
        };
        (0..).map_while(named).collect()
    }
}

impl Drop for Optimizer {
    fn drop(&mut self) {
        let _lock = self.context.lock();
        unsafe { sys::td_optimizer_destroy(self.raw) }
    }
}
