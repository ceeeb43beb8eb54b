use std::cell::Cell;

use treadle::{Backend, ErrorKind, Result, Tensor, checkpoint, grad, jit, jvp, value_and_grad, vjp, vmap};

use crate::{kind, open};

#[test]
fn derivatives_have_their_arguments_structure_and_nest() -> Result<()> {
    let context = open(Backend::Cpu);
    let [a, b] = [2.0f32, 5.0].map(|value| context.tensor(&[value], &[]));
    let (value, (of_a, of_b)) = value_and_grad(|(a, b)| a * a * &b[0], &(a.clone(), vec![b.clone()]));
    assert_eq!([value.item::<f32>()?, of_a.item()?, of_b[0].item()?], [20.0, 20.0, 4.0]);
    assert_eq!(grad(|x| grad(|x| x.pow(3), x), &a).item::<f32>()?, 12.0);
    assert_eq!(grad(|x| checkpoint(|x| x * x, x), &b).item::<f32>()?, 10.0);
    assert_eq!(jvp(|x| x * x, &a, &b).1.item::<f32>()?, 20.0);
    let (_, pullback) = vjp(|x| [x * 3, x * x], &a);
    assert_eq!(pullback(&[b.clone(), a.clone()]).item::<f32>()?, 23.0);
    assert_eq!(kind(grad(|x| x.broadcast_to(&[2]), &a).check()), ErrorKind::Shape);
    Ok(())
}

#[test]
fn vmap_of_grad_gives_a_gradient_for_each_row() -> Result<()> {
    let x = open(Backend::Webgpu).tensor(&[1.0f32, 2.0, 3.0, 4.0], &[2, 2]);
    assert_eq!(vmap(|row| grad(|row| row.prod(.., false), row), &x).to_vec::<f32>()?, [2.0, 1.0, 4.0, 3.0]);
    assert_eq!(kind(vmap(|x| x + 1, &x.sum(.., false)).check()), ErrorKind::Argument);
    Ok(())
}

#[test]
fn jit_traces_once_for_each_shape_and_assigns_at_each_call() -> Result<()> {
    let (context, traces) = (open(Backend::Webgpu), Cell::new(0));
    let total = context.tensor(&[0i64], &[]).variable();
    let step = jit(|x: &Tensor| {
        traces.set(traces.get() + 1);
        total.assign(&total + x.sum(.., false)).map(|()| x * 2)
    });
    for values in [&[1i64, 2][..], &[3, 4], &[5]] {
        assert_eq!(step(&context.tensor(values, &[values.len()]))??.to_vec::<i64>()?[0], 2 * values[0]);
    }
    assert_eq!((traces.get(), total.item::<i64>()?), (2, 15));
    Ok(())
}

#[test]
fn a_panic_ends_the_trace() -> Result<()> {
    let x = open(Backend::Cpu).tensor(&[1.0f32], &[1]);
    assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| vmap(|_| -> Tensor { panic!() }, &x))).is_err());
    x.variable().write(&[2.0f32])
}
