//! Compiling kernels: Treadle's own in the background, several at a time, and a user's at once, with every check.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, LazyLock, Mutex};
use std::thread::JoinHandle;

use super::{Device, Failure, Outcome, lock, report};
use crate::{sys, wgpu};

/// naga and the drivers recurse over a kernel's expressions.
const WORKER_STACK_BYTES: usize = 16 << 20;

/// Gives the module of one of Treadle's own kernels, or None to leave it to wgpu.
pub type Translate = dyn Fn(&wgpu::Device, &str, &str) -> Option<Outcome<wgpu::ShaderModule>> + Send + Sync;

#[derive(Default)]
pub struct Compiler {
    /// Whether Treadle's own kernels go without bounds checks and loop guards.
    pub drops_checks: bool,
    pub translate: Option<Box<Translate>>,
    pub cache: Option<Box<dyn AsRef<wgpu::PipelineCache> + Send + Sync>>,
}

/// Whichever thread needs the result first compiles it.
type Job = Arc<LazyLock<Outcome<wgpu::ComputePipeline>, Box<dyn FnOnce() -> Outcome<wgpu::ComputePipeline> + Send>>>;

pub struct Pipeline {
    pub group_layout: wgpu::BindGroupLayout,
    job: Job,
}

impl Pipeline {
    pub fn wait(&self) -> Outcome<&wgpu::ComputePipeline> {
        LazyLock::force(&self.job).as_ref().map_err(Failure::clone)
    }
}

/// Workers end when it is empty, so an idle context has no threads.
#[derive(Default)]
struct Backlog {
    jobs: VecDeque<Job>,
    workers: usize,
}

/// The count of buffers, the bits of those that are written, and whether there is a depth texture.
type LayoutKey = (u32, u32, bool);

pub struct Pipelines {
    compiler: Arc<Compiler>,
    /// Shared, since wgpu binds a group anew whenever the layout object changes.
    layouts: Mutex<HashMap<LayoutKey, (wgpu::BindGroupLayout, wgpu::PipelineLayout)>>,
    backlog: Arc<Mutex<Backlog>>,
    threads: Mutex<Vec<JoinHandle<()>>>,
    most_workers: usize,
}

fn work(backlog: &Mutex<Backlog>) {
    loop {
        let mut waiting = lock(backlog);
        let Some(job) = waiting.jobs.pop_front() else { return waiting.workers -= 1 };
        drop(waiting);
        LazyLock::force(&job);
    }
}

impl Pipelines {
    pub fn new(compiler: Compiler) -> Self {
        Self {
            compiler: Arc::new(compiler),
            layouts: Mutex::default(),
            backlog: Arc::default(),
            threads: Mutex::default(),
            most_workers: std::thread::available_parallelism().map_or(1, usize::from).min(16),
        }
    }

    fn start(&self, job: Job) {
        let mut waiting = lock(&self.backlog);
        waiting.jobs.push_back(job);
        if waiting.workers == self.most_workers {
            return;
        }
        let backlog = self.backlog.clone();
        let builder = std::thread::Builder::new().name("treadle compile".into()).stack_size(WORKER_STACK_BYTES);
        match builder.spawn(move || work(&backlog)) {
            Ok(thread) => {
                waiting.workers += 1;
                let mut threads = lock(&self.threads);
                threads.retain(|thread| !thread.is_finished());
                threads.push(thread);
            }
            // The job's first use compiles it.
            Err(_) => drop(waiting.jobs.pop_back()),
        }
    }
}

impl Drop for Pipelines {
    /// A compile that outlived the context could meet the end of the process inside the graphics driver.
    fn drop(&mut self) {
        lock(&self.backlog).jobs.clear();
        lock(&self.threads).drain(..).for_each(|thread| drop(thread.join()));
    }
}

impl Compiler {
    fn module(&self, device: &wgpu::Device, name: &str, wgsl: &str, is_trusted: bool) -> Outcome<wgpu::ShaderModule> {
        if let Some(module) = self.translate.as_ref().filter(|_| is_trusted).and_then(|own| own(device, name, wgsl)) {
            return module;
        }
        let descriptor =
            wgpu::ShaderModuleDescriptor { label: Some(name), source: wgpu::ShaderSource::Wgsl(wgsl.into()) };
        let mut checks = wgpu::ShaderRuntimeChecks::checked();
        if is_trusted && self.drops_checks {
            checks.bounds_checks = false;
            checks.force_loop_bounding = false;
        }
        // SAFETY: Treadle's own kernels stay within their arrays, and their loops end.
        Ok(unsafe { device.create_shader_module_trusted(descriptor, checks) })
    }

    fn compile(
        &self,
        device: &wgpu::Device,
        layout: &wgpu::PipelineLayout,
        name: &str,
        wgsl: &str,
        is_trusted: bool,
    ) -> Outcome<wgpu::ComputePipeline> {
        let create = || {
            Ok(device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label: Some(name),
                layout: Some(layout),
                module: &self.module(device, name, wgsl, is_trusted)?,
                entry_point: Some("main"),
                compilation_options: Default::default(),
                cache: self.cache.as_deref().map(AsRef::as_ref),
            }))
        };
        super::guard(name, || report::scoped(device, name, create)?).map_err(|failure| match failure.status {
            sys::TD_ERROR_MEMORY => failure,
            _ => report::find_mistake(name, wgsl).unwrap_or(Failure { status: sys::TD_ERROR_COMPILE, ..failure }),
        })
    }
}

/// An automatic layout would drop unused bindings, and then refuse the bind group.
fn create_layouts(device: &wgpu::Device, key: LayoutKey) -> (wgpu::BindGroupLayout, wgpu::PipelineLayout) {
    let (buffers, writable, has_depth_texture) = key;
    let uniforms = wgpu::BindingType::Buffer {
        ty: wgpu::BufferBindingType::Uniform,
        has_dynamic_offset: true,
        min_binding_size: wgpu::BufferSize::new(sys::TD_MAX_UNIFORM_BYTES as u64),
    };
    let storage = (0..buffers).map(|index| wgpu::BindingType::Buffer {
        ty: wgpu::BufferBindingType::Storage { read_only: writable >> index & 1 == 0 },
        has_dynamic_offset: false,
        min_binding_size: None,
    });
    let texture = has_depth_texture.then_some(wgpu::BindingType::Texture {
        sample_type: wgpu::TextureSampleType::Depth,
        view_dimension: wgpu::TextureViewDimension::D2,
        multisampled: false,
    });
    let entries: Vec<_> = (0..)
        .zip([uniforms].into_iter().chain(storage).chain(texture))
        .map(|(binding, ty)| wgpu::BindGroupLayoutEntry {
            binding,
            visibility: wgpu::ShaderStages::COMPUTE,
            ty,
            count: None,
        })
        .collect();
    let group = device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries: &entries });
    let descriptor = wgpu::PipelineLayoutDescriptor { bind_group_layouts: &[Some(&group)], ..Default::default() };
    let pipeline = device.create_pipeline_layout(&descriptor);
    (group, pipeline)
}

impl Device {
    pub(super) fn create_pipeline(&self, name: String, wgsl: &[u8], desc: &sys::td_pipeline_desc) -> Outcome<Pipeline> {
        let wgsl = str::from_utf8(wgsl).map(str::to_owned).map_err(|error| Failure {
            line: wgsl[..error.valid_up_to()].split(|&byte| byte == b'\n').count() as u32,
            ..Failure::new(sys::TD_ERROR_COMPILE, format!("{name}: the source is not UTF-8"))
        })?;
        let key = (desc.binding_count, desc.writable, desc.depth_texture);
        let known = lock(&self.pipelines.layouts).get(&key).cloned();
        let layouts = known.map_or_else(|| self.scoped(&name, || create_layouts(&self.device, key)), Ok)?;
        lock(&self.pipelines.layouts).insert(key, layouts.clone());

        let (group_layout, layout) = layouts;
        let (compiler, device, is_trusted) = (self.pipelines.compiler.clone(), self.device.clone(), desc.is_trusted);
        let job: Job =
            Arc::new(LazyLock::new(Box::new(move || compiler.compile(&device, &layout, &name, &wgsl, is_trusted))));
        let pipeline = Pipeline { group_layout, job };
        if is_trusted {
            self.pipelines.start(pipeline.job.clone());
        } else if let Err(failure) = pipeline.wait() {
            return self.probe().and(Err(failure));
        }
        Ok(pipeline)
    }
}
