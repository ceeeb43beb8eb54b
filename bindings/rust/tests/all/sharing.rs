//! The application's device, on which any error that reaches wgpu's default handler is a panic.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use treadle::wgpu::{self, BufferUsages as Usages, util::DeviceExt};
use treadle::{BufferLayout, Context, DType, ErrorKind, Layers, Layout, Result};

use crate::kind;

struct Application {
    adapter: wgpu::Adapter,
    device: wgpu::Device,
    queue: wgpu::Queue,
    context: Context,
}

impl Application {
    fn new() -> Self {
        let adapter = pollster::block_on(wgpu::Instance::default().request_adapter(&Default::default())).unwrap();
        let (device, queue) = pollster::block_on(adapter.request_device(&Default::default())).unwrap();
        Self { context: Context::from_wgpu(&adapter, &device, &queue).unwrap(), adapter, device, queue }
    }

    fn buffer(&self, values: &[i32], usage: Usages) -> wgpu::Buffer {
        let contents = &values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>();
        self.device.create_buffer_init(&wgpu::util::BufferInitDescriptor { label: None, contents, usage })
    }

    /// Without Treadle.
    fn contents(&self, slice: wgpu::BufferSlice) -> Vec<i32> {
        let (sender, receiver) = std::sync::mpsc::channel();
        wgpu::util::DownloadBuffer::read_buffer(&self.device, &self.queue, &slice, move |bytes| {
            sender.send(bytes.unwrap().to_vec()).unwrap()
        });
        self.device.poll(wgpu::PollType::wait_indefinitely()).unwrap();
        receiver.recv().unwrap().chunks(4).map(|bytes| i32::from_le_bytes(bytes.try_into().unwrap())).collect()
    }

    fn encoder(&self) -> wgpu::CommandEncoder {
        self.device.create_command_encoder(&Default::default())
    }
}

const SHARED: Usages = Usages::STORAGE.union(Usages::COPY_SRC);

#[test]
fn imports_of_one_buffer_are_views_of_one_storage() -> Result<()> {
    let app = Application::new();
    let buffer = app.buffer(&[1, 2, 3, 4, 5, 6], SHARED);
    let layout = BufferLayout { dtype: DType::I32, shape: vec![3], strides: vec![-2], byte_offset: 20 };
    let (whole, odd) = (app.context.import::<i32>(&buffer, &[6]), app.context.import_strided(&buffer.clone(), &layout));
    assert!(whole.shares_storage(&odd));
    odd.assign(whole.range(0, ..3) * 10)?;
    app.context.flush()?;
    assert_eq!(app.contents(buffer.slice(..)), [1, 30, 3, 20, 5, 10]);
    assert_eq!(odd.export(Usages::empty())?.buffer, buffer);
    assert_eq!(app.context.stats().bytes_downloaded, 0);
    assert!(app.context.import::<i32>(&buffer, &[7]).check().is_err());
    assert_eq!(kind(app.context.import::<i32>(&app.buffer(&[1], Usages::VERTEX), &[1]).check()), ErrorKind::Usage);
    Ok(())
}

#[test]
fn results_reach_buffers_with_the_usages_that_were_asked_for() -> Result<()> {
    let app = Application::new();
    let x = app.context.tensor(&[1, 2], &[2]);
    let export = (&x + 1).export(Usages::INDEX)?;
    (&x + 5).to_vec::<i32>()?;
    assert!(export.buffer.usage().contains(Usages::INDEX));
    assert_eq!(app.contents(export.slice()), [2, 3]);
    assert_eq!(kind(x.export(Usages::VERTEX)), ErrorKind::Usage);
    let copy = x.flip(0).to_new_buffer(Usages::COPY_SRC, Some("mine"))?;
    x.select(0, 1).to_buffer(&copy, 4)?;
    assert_eq!(app.contents(copy.slice(..)), [2, 2]);
    let other = Context::from_wgpu(&app.adapter, &app.device, &app.queue)?;
    assert_eq!(x.to_context(&other, Layout::default()).to_vec::<i32>()?, [1, 2]);
    Ok(())
}

#[test]
fn a_program_writes_whichever_texture_replaces_the_one_it_recorded() -> Result<()> {
    let app = Application::new();
    let descriptor = wgpu::TextureDescriptor {
        label: None,
        size: wgpu::Extent3d { width: 2, height: 1, depth_or_array_layers: 1 },
        mip_level_count: 1,
        sample_count: 1,
        dimension: wgpu::TextureDimension::D2,
        format: wgpu::TextureFormat::Bgra8UnormSrgb,
        usage: wgpu::TextureUsages::COPY_SRC | wgpu::TextureUsages::COPY_DST,
        view_formats: &[],
        #[cfg(feature = "wgpu-31")]
        texture_binding_view_dimension: None,
    };
    let [first, second] = [(); 2].map(|()| app.device.create_texture(&descriptor));
    let image = app.context.tensor(&[1u8, 2, 3, 4, 5, 6], &[1, 2, 3]);
    let program = app.context.record(|| image.to_texture(&first, 0, Layers::One(0)))?;
    program.replace_texture(&first, &second)?;
    program.run()?;
    let texels = |texture| app.context.from_texture(texture, 0, Layers::One(0)).to_vec::<u8>();
    assert_eq!((texels(&first)?, texels(&second)?), (vec![0; 8], vec![1, 2, 3, 255, 4, 5, 6, 255]));
    Ok(())
}

#[test]
fn each_encoded_run_sees_its_own_write_and_a_dropped_encoder_loses_none() -> Result<()> {
    let app = Application::new();
    let [digit, number] = [0, 0].map(|start| app.context.tensor(&[start], &[]).variable());
    let append = app.context.record(|| number.assign(&number * 10 + &digit))?;
    for frame in [[1, 2], [3, 4]] {
        let mut encoder = app.encoder();
        for next in frame {
            digit.write(&[next])?;
            append.encode(&mut encoder)?;
        }
        app.queue.submit([encoder.finish()]);
        // No mistake, though the next encoder has the same address.
        number.assign(&number + 0)?;
        app.context.flush()?;
    }
    digit.write(&[5])?;
    append.encode(&mut app.encoder())?;
    append.run()?;
    assert_eq!(number.item::<i32>()?, 12345);

    let mut encoder = app.encoder();
    append.encode(&mut encoder)?;
    number.item::<i32>()?;
    assert_eq!(kind(append.encode(&mut encoder)), ErrorKind::State);
    Ok(())
}

#[test]
fn a_destroyed_or_mapped_buffer_is_an_error_and_the_context_lives() -> Result<()> {
    let app = Application::new();
    let mapped = wgpu::BufferDescriptor { label: None, size: 4, usage: SHARED, mapped_at_creation: true };
    for usage in [SHARED, SHARED | Usages::COPY_DST] {
        let buffer = app.device.create_buffer(&wgpu::BufferDescriptor { usage, ..mapped });
        let x = app.context.import::<i32>(&buffer, &[1]);
        assert_eq!(kind((&x + 1).item::<i32>()), ErrorKind::State);
        buffer.unmap();
        let x = app.context.import::<i32>(&buffer, &[1]);
        let program = app.context.record(|| x.assign(&x + 1))?;
        assert_eq!((&x + 1).item::<i32>()?, 1);
        buffer.destroy();
        assert_eq!(kind(program.run()), ErrorKind::State);
        assert_eq!(kind(program.encode(&mut app.encoder())), ErrorKind::State);
        assert_eq!(kind((&x + 1).item::<i32>()), ErrorKind::State);
    }
    assert_eq!((app.context.tensor(&[1], &[]) + 1).item::<i32>()?, 2);
    Ok(())
}

#[test]
fn a_buffer_destroyed_under_waiting_work_is_an_error() -> Result<()> {
    let app = Application::new();
    let buffer = app.buffer(&[1], SHARED);
    let sum = app.context.import::<i32>(&buffer, &[1]) + 1;
    app.context.eval(&[&sum])?;
    buffer.destroy();
    assert!(sum.item::<i32>().is_err());
    Ok(())
}

#[test]
fn a_lost_device_is_an_error_and_the_applications_handlers_stay() {
    let (app, calls) = (Application::new(), Arc::new(AtomicU32::new(0)));
    let (errors, losses) = (calls.clone(), calls.clone());
    app.device.on_uncaptured_error(Arc::new(move |_| _ = errors.fetch_add(1, Ordering::SeqCst)));
    app.device.set_device_lost_callback(move |_, _| _ = losses.fetch_add(100, Ordering::SeqCst));
    let x = Context::from_wgpu(&app.adapter, &app.device, &app.queue).unwrap().tensor(&[1], &[1]);
    assert!(x.context().expression("oops(", DType::I32, &[&x]).item::<i32>().is_err());
    app.buffer(&[], Usages::empty());
    assert_eq!(calls.load(Ordering::SeqCst), 1);
    app.device.destroy();
    assert_eq!(kind((&x + 1).item::<i32>()), ErrorKind::DeviceLost);
    assert_eq!(kind(pollster::block_on(x.read::<i32>())), ErrorKind::DeviceLost);
    let _ = app.device.poll(wgpu::PollType::Poll);
    assert_eq!(calls.load(Ordering::SeqCst), 101);
}
