//! Gradients, batching and compiled functions, of closures. They compose in any order.
//!
//! A closure takes a [`Tree`] of tensors and gives one. Any other tensor that it reads is a constant. As with ops, a
//! failure poisons the results.

use std::collections::{BTreeMap, HashMap};
use std::ptr::null_mut;
use std::sync::{Arc, Mutex};

use crate::call::Call;
use crate::device::lock;
use crate::{Context, DType, Error, ErrorKind, Result, Tensor, sys};

/// Tensors in some structure: one, or an array, vector, tuple or map of trees. Implement it for a model's struct.
pub trait Tree: Sized {
    /// The same structure with each tensor replaced, always in the same order.
    fn map_tensors(&self, replace: &mut dyn FnMut(&Tensor) -> Tensor) -> Self;

    /// What tells apart values of this type, other than their tensors. [`jit`] traces again when it changes.
    fn outline(&self) -> String {
        String::new()
    }
}

impl Tree for Tensor {
    fn map_tensors(&self, replace: &mut dyn FnMut(&Tensor) -> Tensor) -> Self {
        replace(self)
    }
}

impl<T: Tree> Tree for Vec<T> {
    fn map_tensors(&self, replace: &mut dyn FnMut(&Tensor) -> Tensor) -> Self {
        self.iter().map(|each| each.map_tensors(replace)).collect()
    }

    fn outline(&self) -> String {
        format!("{:?}", self.iter().map(T::outline).collect::<Vec<_>>())
    }
}

impl<T: Tree, const N: usize> Tree for [T; N] {
    fn map_tensors(&self, replace: &mut dyn FnMut(&Tensor) -> Tensor) -> Self {
        self.each_ref().map(|each| each.map_tensors(replace))
    }

    fn outline(&self) -> String {
        format!("{:?}", self.each_ref().map(T::outline))
    }
}

impl<T: Tree> Tree for BTreeMap<String, T> {
    fn map_tensors(&self, replace: &mut dyn FnMut(&Tensor) -> Tensor) -> Self {
        self.iter().map(|(key, each)| (key.clone(), each.map_tensors(replace))).collect()
    }

    fn outline(&self) -> String {
        format!("{:?}", self.iter().map(|(key, each)| (key, each.outline())).collect::<Vec<_>>())
    }
}

/// For a closure that uses `?`.
impl<T: Tree> Tree for Result<T> {
    fn map_tensors(&self, replace: &mut dyn FnMut(&Tensor) -> Tensor) -> Self {
        self.as_ref().map(|tree| tree.map_tensors(replace)).map_err(Error::clone)
    }

    fn outline(&self) -> String {
        format!("{:?}", self.as_ref().map(T::outline))
    }
}

impl Tree for () {
    fn map_tensors(&self, _: &mut dyn FnMut(&Tensor) -> Tensor) {}
}

macro_rules! tuples {
    ($(($($type:ident $index:tt),*))*) => {$(
        impl<$($type: Tree),*> Tree for ($($type,)*) {
            fn map_tensors(&self, replace: &mut dyn FnMut(&Tensor) -> Tensor) -> Self {
                ($(self.$index.map_tensors(replace),)*)
            }

            fn outline(&self) -> String {
                format!("{:?}", [$(self.$index.outline()),*])
            }
        }
    )*};
}

tuples!((A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3));

pub(crate) fn leaves(tree: &impl Tree) -> Vec<Tensor> {
    let mut found = Vec::new();
    tree.map_tensors(&mut |tensor| {
        found.push(tensor.clone());
        tensor.clone()
    });
    found
}

fn poisoned<T: Tree>(like: &T, error: &Error) -> T {
    like.map_tensors(&mut |tensor| tensor.context().op(|_| Err(error.clone())))
}

fn rebuilt<T: Tree>(call: &Call, like: &T, raw: Vec<*mut sys::td_tensor>) -> T {
    let mut raw = raw.into_iter();
    like.map_tensors(&mut |_| call.keep(raw.next().unwrap_or(null_mut())))
}

type Transform = unsafe extern "C" fn(
    *mut sys::td_function,
    *const *mut sys::td_tensor,
    usize,
    *mut *mut sys::td_tensor,
    *mut sys::td_error,
) -> sys::td_status;

struct Function {
    raw: *mut sys::td_function,
    context: Context,
    counts: [usize; 2],
}

// SAFETY: the handle is used only under its context's lock.
unsafe impl Send for Function {}
unsafe impl Sync for Function {}

impl Drop for Function {
    fn drop(&mut self) {
        let _lock = self.context.lock();
        unsafe { sys::td_function_destroy(self.raw) }
    }
}

/// A closure's trace, and what it gave.
struct Trace<Y> {
    function: Result<Function>,
    output: Y,
}

impl<Y: Tree> Trace<Y> {
    fn new<X: Tree>(tracing: sys::td_tracing, closure: impl FnOnce(&X) -> Y, x: &X) -> Self {
        let arguments = leaves(x);
        let Some(context) = arguments.first().map(|first| first.context().clone()) else {
            return Self {
                function: Err(Error::argument("a transform needs a tensor among its arguments")),
                output: closure(x),
            };
        };
        let call = context.call();
        let begun = call.tensors(&arguments).and_then(|arguments| {
            let (count, mut parameters) = (arguments.len(), vec![null_mut(); arguments.len()]);
            let raw = Error::catch_null(|error| unsafe {
                sys::td_function_begin(
                    call.context(),
                    tracing,
                    arguments.as_ptr(),
                    count,
                    parameters.as_mut_ptr(),
                    error,
                )
            })?;
            Ok((Function { raw, context: context.clone(), counts: [count, 0] }, rebuilt(&call, x, parameters)))
        });
        let (mut function, parameters) = match begun {
            Ok(begun) => begun,
            Err(error) => return Self { output: closure(&poisoned(x, &error)), function: Err(error) },
        };
        let output = closure(&parameters);
        let results = leaves(&output);
        let function = call.tensors(&results).and_then(|results| {
            function.counts[1] = results.len();
            Error::catch(|error| unsafe {
                sys::td_function_end(function.raw, results.as_ptr(), results.len(), error)
            })?;
            Ok(function)
        });
        Self { function, output }
    }

    fn try_apply<T: Tree>(&self, transform: Transform, given: &impl Tree, like: &T) -> Result<T> {
        self.function.as_ref().map_err(Error::clone).and_then(|function| {
            let (call, given) = (function.context.call(), leaves(given));
            let (given, mut results) =
                (call.tensors(&given)?, vec![null_mut(); function.counts[0].max(function.counts[1])]);
            Error::catch(|error| unsafe {
                transform(function.raw, given.as_ptr(), given.len(), results.as_mut_ptr(), error)
            })?;
            Ok(rebuilt(&call, like, results))
        })
    }

    fn apply<T: Tree>(&self, transform: Transform, given: &impl Tree, like: &T) -> T {
        self.try_apply(transform, given, like).unwrap_or_else(|error| poisoned(like, &error))
    }

    fn value(&self) -> Y {
        match &self.function {
            Ok(_) => self.output.map_tensors(&mut Tensor::clone),
            Err(error) => poisoned(&self.output, error),
        }
    }
}

/// The value of `closure` at `x`, and its pullback: from a cotangent for each result, a gradient for each argument.
/// The pullback keeps every intermediate result alive, so drop it before evaluating them.
pub fn vjp<X: Tree, Y: Tree, F: FnOnce(&X) -> Y>(closure: F, x: &X) -> (Y, impl Fn(&Y) -> X + use<X, Y, F>) {
    let (trace, like) = (Trace::new(sys::TD_TRACE_VALUES, closure, x), x.map_tensors(&mut Tensor::clone));
    (trace.value(), move |cotangents: &Y| trace.apply(sys::td_function_vjp, cotangents, &like))
}

/// The value of `closure` at `x`, and its derivative along `tangents`.
pub fn jvp<X: Tree, Y: Tree>(closure: impl FnOnce(&X) -> Y, x: &X, tangents: &X) -> (Y, Y) {
    let trace = Trace::new(sys::TD_TRACE_VALUES, closure, x);
    (trace.value(), trace.apply(sys::td_function_jvp, tangents, &trace.output))
}

/// The value of `closure` at `x`, which is one real number, and its gradient.
pub fn value_and_grad<X: Tree>(closure: impl FnOnce(&X) -> Tensor, x: &X) -> (Tensor, X) {
    let (value, pullback) = vjp(closure, x);
    let is_real = [DType::F16, DType::Bf16, DType::F32, DType::F64].contains(&value.dtype());
    let refusal = match value.check() {
        Ok(()) if value.size() == 1 && is_real => {
            return (value.clone(), pullback(&value.context().ones(value.dtype(), &value.shape())));
        }
        Ok(()) => {
            let kind = if is_real { ErrorKind::Shape } else { ErrorKind::DType };
            Error::new(
                kind,
                format!("grad: the result must be one real number, not {} {:?}", value.dtype(), value.shape()),
            )
        }
        Err(error) => error,
    };
    (poisoned(&value, &refusal), poisoned(x, &refusal))
}

/// The gradient of `closure`, which gives one real number, at `x`.
///
/// ```
/// # let context = treadle::Context::new()?;
/// let x = context.tensor(&[1.0f32, 2.0], &[2]);
/// let slope = treadle::grad(|x| x.pow(3).sum(.., false), &x);
/// assert_eq!(slope.to_vec::<f32>()?, [3.0, 12.0]);
/// # Ok::<(), treadle::Error>(())
/// ```
pub fn grad<X: Tree>(closure: impl FnOnce(&X) -> Tensor, x: &X) -> X {
    value_and_grad(closure, x).1
}

/// Applies `closure` to each index of the first axis of all of `x`, as batched ops. It cannot read values.
pub fn vmap<X: Tree, Y: Tree>(closure: impl FnOnce(&X) -> Y, x: &X) -> Y {
    let one = x.map_tensors(&mut |tensor| match (tensor.check(), tensor.shape().split_first()) {
        (Ok(()), Some((_, rest))) => tensor.context().zeros(tensor.dtype(), rest),
        (checked, _) => {
            poisoned(tensor, &checked.err().unwrap_or_else(|| Error::argument("vmap: an argument has no axis")))
        }
    });
    let trace = Trace::new(sys::TD_TRACE_SHAPES, closure, &one);
    trace.apply(sys::td_function_map, x, &trace.output)
}

/// The value of `closure` at `x`. A gradient through it computes the intermediate results again instead of keeping them.
pub fn checkpoint<X: Tree, Y: Tree>(closure: impl FnOnce(&X) -> Y, x: &X) -> Y {
    let trace = Trace::new(sys::TD_TRACE_SHAPES, closure, x);
    trace.apply(sys::td_function_checkpoint, x, &trace.output)
}

/// `closure`, traced once for each set of dtypes and shapes, and from then on replayed without building a plan. It
/// cannot read values. Its assignments to variables happen at each call.
pub fn jit<X: Tree, Y: Tree>(closure: impl Fn(&X) -> Y) -> impl Fn(&X) -> Result<Y> {
    let traces = Mutex::new(HashMap::new());
    move |x| {
        let types: Vec<_> =
            leaves(x).iter().map(|leaf| (leaf.context().raw().addr(), leaf.dtype(), leaf.shape())).collect();
        let key = (x.outline(), types);
        let known = lock(&traces).get(&key).cloned();
        let trace = known.unwrap_or_else(|| Arc::new(Trace::new(sys::TD_TRACE_SHAPES, &closure, x)));
        let result = trace.try_apply(sys::td_function_call, x, &trace.output)?;
        lock(&traces).insert(key, trace);
        Ok(result)
    }
}
