use std::fmt::Debug;

use treadle::{Backend, Complex32, Complex64, Context, DType, Element, ErrorKind, Layout, Result, bf16, f16};

use crate::{kind, open};

#[test]
fn every_dtype_goes_through_a_kernel_and_back() {
    fn check<T: Element + Debug + PartialEq>(context: &Context, [a, b]: [T; 2]) {
        let reversed = context.tensor(&[a, a, b], &[3]).flip(0);
        assert_eq!((reversed.dtype(), reversed.to_vec().unwrap()), (T::DTYPE, vec![b, a, a]));
    }
    for context in &[Backend::Webgpu, Backend::Cpu].map(open) {
        macro_rules! extremes {
            ($($type:ty),*) => {$(check(context, [<$type>::MIN, <$type>::MAX]);)*};
        }
        extremes!(i8, i16, i32, i64, u8, u16, u32, u64, f16, bf16, f32, f64);
        check(context, [false, true]);
        check(context, [Complex32::new(1.0, 2.0), Complex32::new(3.0, 4.0)]);
        check(context, [Complex64::new(1.0, 2.0), Complex64::new(3.0, 0.1)]);
    }
}

#[test]
fn operators_and_numbers_follow_numpy() -> Result<()> {
    let context = open(Backend::Cpu);
    let mut x = context.tensor(&[-7i16, 8], &[2]);
    assert_eq!((&x % 3).to_vec::<i16>()?, [2, 2]);
    assert_eq!((&x / 2).to_vec::<f64>()?, [-3.5, 4.0]);
    assert_eq!((1 - -&x).to_vec::<i16>()?, [-6, 9]);
    assert_eq!((0.5 * &x).to_vec::<f64>()?, [-3.5, 4.0]);
    assert_eq!((!x.less(0) & true).to_vec::<bool>()?, [false, true]);
    assert_eq!(kind((&x + 40_000).check()), ErrorKind::Overflow);
    x <<= 1;
    assert_eq!(x.to_string(), "[-14  16]");
    Ok(())
}

#[test]
fn ops_take_lists_and_options_and_give_several_results() -> Result<()> {
    let context = open(Backend::Cpu);
    let x = context.tensor(&[3.0f32, 1.0, 2.0, 6.0, 5.0, 4.0], &[2, 3]);
    assert_eq!(x.sum(.., false).item::<f32>()?, 21.0);
    assert_eq!(context.concat(&[&x, &x], 1).reshape([-1, 4]).shape(), [3, 4]);
    assert_eq!(context.einsum("ij,kj->ik", &[&x, &x]).to_vec::<f32>()?, [14.0, 31.0, 31.0, 77.0]);
    assert_eq!(x.unstack(-1)?[2].to_vec::<f32>()?, [2.0, 4.0]);
    assert_eq!(context.meshgrid(&[&x, &x.select(0, 0)], true)?[0].shape(), [3, 6]);
    let (sign, logarithm) = x.range(1, ..2).slogdet();
    assert_eq!(sign.item::<f32>()?, 1.0);
    assert!((logarithm.item::<f32>()? - 9f32.ln()).abs() < 1e-6);
    let options = treadle::ConvOptions { stride: vec![2], ..Default::default() };
    assert_eq!(x.conv1d(context.ones(DType::F32, &[1, 2, 1]), None, &options).to_vec::<f32>()?, [9.0, 6.0]);
    assert_eq!(context.full(DType::F32, &[32], 127).quantize(DType::Q8_0).to_vec::<f32>()?, [127.0; 32]);
    Ok(())
}

#[test]
fn misuse_is_a_typed_error() {
    let (context, other) = (open(Backend::Cpu), open(Backend::Cpu));
    let x = context.tensor(&[1.0f32, 2.0], &[2]);
    assert_eq!(kind(x.to_vec::<i32>()), ErrorKind::DType);
    assert_eq!(kind(x.variable().write(&[1, 2])), ErrorKind::DType);
    assert_eq!(kind(x.item::<f32>()), ErrorKind::Shape);
    assert!(context.tensor(&[1u8], &[2]).check().is_err());
    assert_eq!(kind(x.reshape([1; 21]).check()), ErrorKind::Limit);
    assert_eq!(kind(context.zeros(DType::F32, &[usize::MAX]).check()), ErrorKind::Limit);
    assert_eq!(kind(context.zeros(DType::F32, &[1 << 46]).to_vec::<f32>()), ErrorKind::Memory);
    assert_eq!(kind(context.einsum("i\0", &[&x]).check()), ErrorKind::Argument);
    assert_eq!(kind((&x + other.scalar(1)).check()), ErrorKind::Argument);
    assert_eq!(kind(x.sum(4, false).slogdet().1.check()), ErrorKind::Axis);
    assert_eq!(x.to_context(&other, Layout::default()).to_vec::<f32>(), Ok(vec![1.0, 2.0]));
}

#[test]
fn tensors_outlive_their_context_and_cross_threads() {
    let x = open(Backend::Webgpu).tensor(&[1, 2, 3], &[3]);
    std::thread::scope(|scope| {
        for factor in 0..4 {
            let x = &x;
            scope.spawn(move || {
                for _ in 0..20 {
                    assert_eq!(pollster::block_on((x * factor).read()), Ok(vec![factor, 2 * factor, 3 * factor]));
                }
            });
        }
    });
    let context = x.context().clone();
    let live = context.stats().bytes_live;
    drop(x);
    assert!(context.stats().bytes_live < live);
}

#[test]
fn a_read_may_be_large_polled_dropped_or_refused() -> Result<()> {
    let x = open(Backend::Webgpu).iota(DType::I32, &[5 << 20]);
    drop(x.read::<i32>());
    assert!(pollster::block_on(x.read::<i32>())?.into_iter().eq(0..5 << 20));
    let mut read = x.range(0, -1..).read::<i32>();
    x.context().synchronize()?;
    assert_eq!(read.try_take(), Some(Ok(vec![(5 << 20) - 1])));
    assert_eq!(kind(pollster::block_on(x.read::<f32>())), ErrorKind::DType);
    Ok(())
}

#[test]
fn a_panic_in_a_step_reaches_the_caller_and_leaves_the_context_usable() -> Result<()> {
    let context = open(Backend::Cpu);
    let x = context.tensor(&[1], &[]).variable();
    let panic = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| context.record(|| panic!("mine"))));
    assert_eq!(panic.unwrap_err().downcast_ref(), Some(&"mine"));
    assert_eq!(kind(context.record(|| x.item::<i32>().map(drop))), ErrorKind::State);
    context.record(|| x.assign(&x + 1))?.run()?;
    assert_eq!(x.item::<i32>()?, 2);
    Ok(())
}

#[test]
fn custom_kernels_keep_their_bounds_checks_and_name_the_line_of_a_mistake() -> Result<()> {
    let context = open(Backend::Webgpu);
    let x = context.tensor(&[1u32, 1 << 30], &[2]);
    let wgsl =
        "fn element(index: u32) { var own = array(7u, 7u); store_y(index, own[load_x(index)]); atomic_add_n(0u, 1u); }";
    let outputs =
        context.kernel(wgsl).input("x", &x).output("y", DType::U32, &[2]).atomic_output("n", DType::U32, &[]).run();
    assert!(matches!(outputs[0].to_vec::<u32>()?[..], [7, 0 | 7]));
    assert_eq!(outputs[1].item::<u32>()?, 2);
    let wrong = context.kernel("fn element(index: u32) {\n  missing();\n}").output("y", DType::U32, &[2]).run();
    let error = wrong[0].to_vec::<u32>().unwrap_err();
    assert_eq!((error.kind(), error.line()), (ErrorKind::Compile, Some(2)));
    Ok(())
}

/// `make test-rust` runs it on an adapter that has them.
#[test]
#[ignore = "needs cooperative matrices"]
fn half_precision_runs_on_the_tensor_cores_of_an_applications_device() -> Result<()> {
    let context = open(Backend::Webgpu);
    let values: Vec<_> = (0..70 * 40).map(|i| (i * 7 % 5) as f32 - 2.0).collect();
    let x = context.tensor(&values, &[70, 40]).astype(DType::F16);
    context.eval(&[&x])?;
    context.profile_begin()?;
    let product = x.matmul(x.transpose()).astype(DType::F32).to_vec::<f32>()?;
    let mean = (&x * 0.0).attention(&x, &x, &Default::default()).astype(DType::F32).to_vec::<f32>()?;
    let table = context.profile_end()?.table;
    assert!(table.contains("matmul_cores") && table.contains("attention_cores"), "{table}");
    let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum();
    assert_eq!(product, values.chunks(40).flat_map(|a| values.chunks(40).map(|b| dot(a, b))).collect::<Vec<f32>>());
    assert_eq!(mean, values[..40].repeat(70));
    Ok(())
}
