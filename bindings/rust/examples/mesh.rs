//! Draws a strip that Treadle bends in each frame, offscreen, and saves the last frame as a PPM image.
//!
//!     cargo run --release --example mesh -- mesh.ppm
//!
//! The vertices never leave the device: Treadle writes the heights into the renderer's own interleaved vertex buffer,
//! in the encoder that draws them.

use std::error::Error;
use std::f32::consts::TAU;

use treadle::wgpu::{self, util::DeviceExt};
use treadle::{BufferLayout, Context, DType, Layers, Program, Tensor};

pub const SIDE: u32 = 128;
pub const AMPLITUDE: f32 = 0.5;
pub const HALF_WIDTH: f32 = 0.1;
const VERTICES: usize = 2 * 65;
/// x, y, and a shade.
const VERTEX_FLOATS: usize = 3;
const FORMAT: wgpu::TextureFormat = wgpu::TextureFormat::Rgba8Unorm;

const SHADER: &str = "
    struct Corner { @builtin(position) place: vec4f, @location(0) shade: f32 }
    @vertex fn corner(@location(0) vertex: vec3f) -> Corner { return Corner(vec4(vertex.xy, 0, 1), vertex.z); }
    @fragment fn pixel(corner: Corner) -> @location(0) vec4f { return vec4(1, corner.shade, 0, 1); }";

pub struct Scene {
    device: wgpu::Device,
    queue: wgpu::Queue,
    pipeline: wgpu::RenderPipeline,
    vertices: wgpu::Buffer,
    target: wgpu::Texture,
    context: Context,
    phase: Tensor,
    bend: Program,
}

fn create_pipeline(device: &wgpu::Device) -> wgpu::RenderPipeline {
    let module = &device.create_shader_module(wgpu::ShaderModuleDescriptor {
        label: None,
        source: wgpu::ShaderSource::Wgsl(SHADER.into()),
    });
    let layout = wgpu::VertexBufferLayout {
        array_stride: 4 * VERTEX_FLOATS as u64,
        step_mode: wgpu::VertexStepMode::Vertex,
        attributes: &wgpu::vertex_attr_array![0 => Float32x3],
    };
    device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
        label: None,
        layout: None,
        vertex: wgpu::VertexState {
            module,
            entry_point: None,
            compilation_options: Default::default(),
            buffers: &[Some(layout)],
        },
        fragment: Some(wgpu::FragmentState {
            module,
            entry_point: None,
            compilation_options: Default::default(),
            targets: &[Some(FORMAT.into())],
        }),
        primitive: wgpu::PrimitiveState { topology: wgpu::PrimitiveTopology::TriangleStrip, ..Default::default() },
        depth_stencil: None,
        multisample: Default::default(),
        multiview_mask: None,
        cache: None,
    })
}

impl Scene {
    pub fn new() -> Result<Self, Box<dyn Error>> {
        let adapter = pollster::block_on(wgpu::Instance::default().request_adapter(&Default::default()))?;
        let (device, queue) = pollster::block_on(adapter.request_device(&Default::default()))?;
        let along = |vertex: usize| (vertex / 2) as f32 / (VERTICES / 2 - 1) as f32;
        let flat = (0..VERTICES).flat_map(|i| [2.0 * along(i) - 1.0, [-HALF_WIDTH, HALF_WIDTH][i % 2], along(i)]);
        let contents = &flat.flat_map(f32::to_le_bytes).collect::<Vec<_>>();
        let usage = wgpu::BufferUsages::VERTEX | wgpu::BufferUsages::STORAGE;
        let vertices = device.create_buffer_init(&wgpu::util::BufferInitDescriptor { label: None, contents, usage });
        let target = device.create_texture(&wgpu::TextureDescriptor {
            label: None,
            size: wgpu::Extent3d { width: SIDE, height: SIDE, depth_or_array_layers: 1 },
            mip_level_count: 1,
            sample_count: 1,
            dimension: wgpu::TextureDimension::D2,
            format: FORMAT,
            usage: wgpu::TextureUsages::RENDER_ATTACHMENT | wgpu::TextureUsages::COPY_SRC,
            view_formats: &[],
            #[cfg(feature = "wgpu-31")]
            texture_binding_view_dimension: None,
        });

        let context = Context::from_wgpu(&adapter, &device, &queue)?;
        let [x, y] = [0, 4].map(|byte_offset| {
            let layout = BufferLayout {
                dtype: DType::F32,
                shape: vec![VERTICES],
                strides: vec![VERTEX_FLOATS as i64],
                byte_offset,
            };
            context.import_strided(&vertices, &layout)
        });
        let (at_rest, phase) = (y.variable(), context.zeros(DType::F32, &[]).variable());
        let bend = context.record(|| y.assign(&at_rest + (&x * (TAU / 2.0) + &phase).sin() * AMPLITUDE))?;
        Ok(Self { pipeline: create_pipeline(&device), device, queue, vertices, target, context, phase, bend })
    }

    pub fn draw(&self, phase: f32) -> treadle::Result<()> {
        let mut encoder = self.device.create_command_encoder(&Default::default());
        self.phase.write(&[phase])?;
        self.bend.encode(&mut encoder)?;

        let view = &self.target.create_view(&Default::default());
        let ops = wgpu::Operations { load: wgpu::LoadOp::Clear(wgpu::Color::BLACK), store: wgpu::StoreOp::Store };
        let color_attachments =
            &[Some(wgpu::RenderPassColorAttachment { view, depth_slice: None, resolve_target: None, ops })];
        let mut pass =
            encoder.begin_render_pass(&wgpu::RenderPassDescriptor { color_attachments, ..Default::default() });
        pass.set_pipeline(&self.pipeline);
        pass.set_vertex_buffer(0, self.vertices.slice(..));
        pass.draw(0..VERTICES as u32, 0..1);
        drop(pass);
        self.queue.submit([encoder.finish()]);
        Ok(())
    }

    /// Red, green and blue, by rows from the top.
    pub fn pixels(&self) -> treadle::Result<Vec<u8>> {
        self.context.from_texture(&self.target, 0, Layers::One(0)).range(-1, ..3).to_vec()
    }
}

#[cfg_attr(test, allow(dead_code))]
fn main() -> Result<(), Box<dyn Error>> {
    let (scene, path) = (Scene::new()?, std::env::args().nth(1).unwrap_or("mesh.ppm".into()));
    for frame in 0..60 {
        scene.draw(frame as f32 * TAU / 60.0)?;
    }
    std::fs::write(&path, [format!("P6 {SIDE} {SIDE} 255\n").into_bytes(), scene.pixels()?].concat())?;
    println!("wrote {path}");
    Ok(())
}
