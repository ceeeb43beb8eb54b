//! Finding an adapter, asking it for a device, and describing a device in its record.

use super::pipelines::Compiler;
use super::{Failure, Outcome, Parts, copy_text};
use crate::sys;
use crate::wgpu::{self, Features};

const ADVICE: &str = if cfg!(any(windows, target_vendor = "apple")) {
    "update the graphics driver"
} else {
    "install your GPU's Vulkan driver, or a software one (Debian: mesa-vulkan-drivers; conda-forge: mesa-lavapipe)"
};

const FEATURES: [(sys::td_feature, Features); 5] = [
    (sys::TD_FEATURE_F16, Features::SHADER_F16),
    (sys::TD_FEATURE_F64, Features::SHADER_F64.union(Features::SHADER_INT64)),
    (sys::TD_FEATURE_SUBGROUPS, Features::SUBGROUP),
    (sys::TD_FEATURE_TIMESTAMPS, Features::TIMESTAMP_QUERY),
    (sys::TD_FEATURE_SUBGROUP_MATRIX, Features::EXPERIMENTAL_COOPERATIVE_MATRIX),
];

/// Those of the adapter's features that Treadle can use.
pub fn wanted_features(adapter: &wgpu::Adapter) -> Features {
    let mut wanted = FEATURES.iter().fold(Features::empty(), |all, &(_, features)| all | features);
    // The kernels load matrices from arrays of vectors, which only SPIR-V allows.
    if adapter.get_info().backend != wgpu::Backend::Vulkan {
        wanted.remove(Features::EXPERIMENTAL_COOPERATIVE_MATRIX);
    }
    wanted & adapter.features()
}

fn graphics_api(backend: wgpu::Backend) -> sys::td_graphics_api {
    match backend {
        wgpu::Backend::Vulkan => sys::TD_GRAPHICS_API_VULKAN,
        wgpu::Backend::Metal => sys::TD_GRAPHICS_API_METAL,
        wgpu::Backend::Dx12 => sys::TD_GRAPHICS_API_D3D12,
        _ => sys::TD_GRAPHICS_API_DEFAULT,
    }
}

fn merit(kind: wgpu::DeviceType, power: sys::td_power) -> u32 {
    use wgpu::DeviceType::{Cpu, DiscreteGpu, IntegratedGpu, Other};
    match kind {
        Cpu => 1,
        Other => 2,
        _ if kind == if power == sys::TD_POWER_LOW { IntegratedGpu } else { DiscreteGpu } => 4,
        _ => 3,
    }
}

/// The best adapter that has `name` in its own, and is on that API unless it is the default.
pub fn choose_adapter(name: Option<&str>, api: sys::td_graphics_api, power: sys::td_power) -> Outcome<wgpu::Adapter> {
    // OpenGL is left out: its integer arithmetic is wrong. On D3D12, wgpu takes DXC where it finds it.
    let backends = wgpu::Backends::PRIMARY;
    let flags = wgpu::InstanceFlags::empty().with_env();
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor {
        backends,
        flags,
        ..wgpu::InstanceDescriptor::new_without_display_handle()
    });
    let adapters = pollster::block_on(instance.enumerate_adapters(backends));
    let fits = |adapter: &&wgpu::Adapter| {
        let info = adapter.get_info();
        (api == sys::TD_GRAPHICS_API_DEFAULT || api == graphics_api(info.backend))
            && name.is_none_or(|name| info.name.to_lowercase().contains(&name.to_lowercase()))
    };
    if let Some(best) = adapters.iter().filter(fits).rev().max_by_key(|a| merit(a.get_info().device_type, power)) {
        return Ok(best.clone());
    }
    let found = adapters.iter().map(|a| format!("\"{}\"", a.get_info().name)).collect::<Vec<_>>().join(", ");
    let on_api = if api == sys::TD_GRAPHICS_API_DEFAULT { "" } else { " on that graphics API" };
    let message = match name {
        _ if adapters.is_empty() => format!("no WebGPU adapter: {ADVICE}"),
        Some(name) => format!("no WebGPU adapter{on_api} has \"{name:.80}\" in its name; found {found}"),
        None => format!("no WebGPU adapter is{on_api}; found {found}"),
    };
    Err(Failure::new(sys::TD_ERROR_NO_ADAPTER, message))
}

/// Asks for all that Treadle can use, or with TD_CONTEXT_BASELINE in `flags` for WebGPU's defaults.
pub fn descriptor(adapter: &wgpu::Adapter, flags: u32) -> wgpu::DeviceDescriptor<'static> {
    let plain = wgpu::DeviceDescriptor { label: Some("treadle"), ..Default::default() };
    if flags & sys::TD_CONTEXT_BASELINE != 0 {
        return plain;
    }
    wgpu::DeviceDescriptor {
        required_features: wanted_features(adapter),
        required_limits: adapter.limits(),
        // SAFETY: the only one is cooperative matrices, which Treadle's kernels use within their arrays.
        experimental_features: unsafe { wgpu::ExperimentalFeatures::enabled() },
        ..plain
    }
}

pub fn no_device(adapter: &wgpu::Adapter, cause: impl std::fmt::Display) -> Failure {
    let message = format!("the WebGPU adapter {} gave no device: {cause}", adapter.get_info().name);
    Failure::new(sys::TD_ERROR_NO_ADAPTER, message)
}

/// Opens a device as Treadle's own.
pub fn request_device(adapter: &wgpu::Adapter, descriptor: &wgpu::DeviceDescriptor) -> Outcome<Parts> {
    let requested = pollster::block_on(adapter.request_device(descriptor));
    let (device, queue) = requested.map_err(|cause| no_device(adapter, cause))?;
    describe(adapter, device, queue)
}

fn limits(device: &wgpu::Device) -> sys::td_limits {
    let found = device.limits();
    sys::td_limits {
        buffer_bytes: found.max_buffer_size,
        binding_bytes: found.max_storage_buffer_binding_size,
        storage_buffers: found.max_storage_buffers_per_shader_stage,
        workgroup_bytes: found.max_compute_workgroup_storage_size,
        workgroup_invocations: found.max_compute_invocations_per_workgroup.min(found.max_compute_workgroup_size_x),
        workgroups_per_axis: found.max_compute_workgroups_per_dimension,
        storage_alignment: found.min_storage_buffer_offset_alignment,
        uniform_alignment: found.min_uniform_buffer_offset_alignment,
        ..Default::default()
    }
}

/// Lists a product of square matrices with f32 sums.
pub fn add_matrices(matrices: &mut sys::td_subgroup_matrices, component: sys::td_dtype, side: u32) {
    if let Some(place) = matrices.configurations.get_mut(matrices.count as usize) {
        *place =
            sys::td_matrix_configuration { component, result: sys::TD_F32, rows: side, columns: side, depth: side };
        matrices.count += 1;
    }
}

fn describe_matrices(adapter: &wgpu::Adapter, record: &mut sys::td_device) {
    use wgpu::CooperativeScalarType::{F16, F32};
    let info = adapter.get_info();
    record.dialect.matrix_syntax = sys::TD_MATRICES_NAGA;
    record.matrices.least_subgroup_size = info.subgroup_min_size;
    record.matrices.greatest_subgroup_size = info.subgroup_max_size;
    for found in adapter.cooperative_matrix_properties() {
        // naga has only square ones.
        if (found.ab_type, found.cr_type) == (F16, F32) && found.m_size == found.n_size && found.n_size == found.k_size
        {
            add_matrices(&mut record.matrices, sys::TD_F16, found.m_size);
        }
    }
}

/// Describes a device as Treadle's own, which shares nothing.
pub fn describe(adapter: &wgpu::Adapter, device: wgpu::Device, queue: wgpu::Queue) -> Outcome<Parts> {
    let found = adapter.get_info();
    let mut record = sys::td_device { nanoseconds_per_tick: queue.get_timestamp_period().into(), ..Default::default() };
    let info = &mut record.info;
    info.backend = sys::TD_BACKEND_WEBGPU;
    info.graphics_api = graphics_api(found.backend);
    if info.graphics_api == sys::TD_GRAPHICS_API_DEFAULT {
        let cause = "is not on Vulkan, Metal or D3D12; OpenGL's integer arithmetic is wrong";
        return Err(Failure::new(sys::TD_ERROR_UNSUPPORTED, format!("context_create: {} {cause}", found.name)));
    }
    info.struct_size = size_of::<sys::td_device_info>();
    info.vendor_id = found.vendor;
    info.is_software = found.device_type == wgpu::DeviceType::Cpu;
    info.limits = limits(&device);
    copy_text(&mut info.name, &found.name);
    copy_text(&mut info.driver, &format!("{} {}", found.driver, found.driver_info));
    copy_text(&mut info.implementation, "wgpu");
    let usable = device.features() & wanted_features(adapter);
    info.features = FEATURES.iter().filter(|(_, needed)| usable.contains(*needed)).map(|(bit, _)| bit).sum();
    // On Vulkan the hardware still keeps every access within its buffer.
    let drops_checks = found.backend == wgpu::Backend::Vulkan && !info.is_software;
    if info.features & sys::TD_FEATURE_SUBGROUP_MATRIX != 0 {
        describe_matrices(adapter, &mut record);
    }
    record.dialect.f64_directive = crate::F64_DIRECTIVE.map_or(std::ptr::null(), std::ffi::CStr::as_ptr);
    Ok(Parts { record, device, queue, compiler: Compiler { drops_checks, ..Default::default() }, shares: false })
}
