//! Written against release 0.2. It must compile and pass, unchanged, against every later one.
use treadle::{Context, DType, ErrorKind, Tensor, grad, jit, wgpu};

#[test]
fn it_computes_in_the_applications_buffer() -> Result<(), Box<dyn std::error::Error>> {
    let adapter = pollster::block_on(wgpu::Instance::default().request_adapter(&Default::default()))?;
    let (device, queue) = pollster::block_on(adapter.request_device(&treadle::device_descriptor(&adapter)))?;
    let usage = wgpu::BufferUsages::STORAGE | wgpu::BufferUsages::COPY_SRC;
    let buffer = device.create_buffer(&wgpu::BufferDescriptor { label: None, size: 8, usage, mapped_at_creation: false });

    let context = Context::from_wgpu(&adapter, &device, &queue)?;
    let (x, total) = (context.tensor(&[1.0f32, 2.0], &[2]), context.import::<f32>(&buffer, &[2]));
    let program = context.record(|| total.assign(&total + grad(|x| (x * x).sum(.., false), &x)))?;
    let mut encoder = device.create_command_encoder(&Default::default());
    program.encode(&mut encoder)?;
    queue.submit([encoder.finish()]);
    assert_eq!(total.to_vec::<f32>()?, [2.0, 4.0]);

    let halve = jit(|x: &Tensor| x.astype(DType::F64) / 2.0);
    assert_eq!(pollster::block_on(halve(&x)?.read::<f64>())?, [0.5, 1.0]);
    assert_eq!(x.reshape(&[3]).check().unwrap_err().kind(), ErrorKind::Shape);
    Ok(())
}
