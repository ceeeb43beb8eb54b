//! A Vulkan device whose kernels on cooperative matrices are translated here and retyped (`retype.rs`).

use std::ffi::{CStr, c_void};

use ash::vk;
use naga::back::spv;
use wgpu::hal::{api::Vulkan, vulkan};

use crate::device::{Failure, Outcome, Parts, open};
use crate::{retype, sys};

// VK_KHR_shader_bfloat16 is newer than ash.
const BFLOAT16_EXTENSION: &CStr = c"VK_KHR_shader_bfloat16";
const BFLOAT16_NUMBER: i32 = 1_000_141_000;
const BFLOAT16: vk::ComponentTypeKHR = vk::ComponentTypeKHR::from_raw(BFLOAT16_NUMBER);

#[repr(C)]
struct BFloat16Features {
    kind: vk::StructureType,
    next: *mut c_void,
    has_type: vk::Bool32,
    has_dot_product: vk::Bool32,
    has_matrices: vk::Bool32,
}

// SAFETY: it has the layout of VkPhysicalDeviceShaderBfloat16FeaturesKHR, which extends both.
unsafe impl vk::ExtendsDeviceCreateInfo for BFloat16Features {}
unsafe impl vk::ExtendsPhysicalDeviceFeatures2 for BFloat16Features {}

/// The sides of the square bfloat16 matrices that the adapter multiplies with f32 sums.
fn bfloat16_sides(adapter: &vulkan::Adapter, features: &mut BFloat16Features) -> Vec<u32> {
    if !adapter.physical_device_capabilities().supports_extension(BFLOAT16_EXTENSION) {
        return Vec::new();
    }
    let (instance, physical) = (adapter.shared_instance(), adapter.raw_physical_device());
    let queries = ash::khr::cooperative_matrix::Instance::new(instance.entry(), instance.raw_instance());
    // SAFETY: the adapter has both extensions.
    let products = unsafe {
        let mut all = vk::PhysicalDeviceFeatures2::default().push_next(features);
        instance.raw_instance().get_physical_device_features2(physical, &mut all);
        queries.get_physical_device_cooperative_matrix_properties(physical).unwrap_or_default()
    };
    let is_usable = |p: &&vk::CooperativeMatrixPropertiesKHR| {
        (p.a_type, p.b_type, p.scope) == (BFLOAT16, BFLOAT16, vk::ScopeKHR::SUBGROUP)
            && [p.c_type, p.result_type] == [vk::ComponentTypeKHR::FLOAT32; 2]
            && [p.n_size, p.k_size] == [p.m_size; 2]
            && features.has_matrices == vk::TRUE
    };
    products.iter().filter(is_usable).map(|product| product.m_size).collect()
}

fn translate(device: &wgpu::Device, name: &str, wgsl: &str) -> Result<wgpu::ShaderModule, Box<dyn std::error::Error>> {
    use naga::valid::{Capabilities, ValidationFlags, Validator};
    let mut module = naga::front::wgsl::parse_str(wgsl)?;
    let validate =
        |module: &_| Validator::new(ValidationFlags::all(), Capabilities::all()).validate(module).map_err(Box::new);
    validate(&module)?;
    naga::compact::compact(&mut module, naga::compact::KeepUnused::No);
    let options = spv::Options {
        lang_version: (1, 3),
        flags: spv::WriterFlags::empty(),
        // These kernels write their workgroup memory before they read it.
        zero_initialize_workgroup_memory: spv::ZeroInitializeWorkgroupMemoryMode::None,
        force_loop_bounding: false,
        ..Default::default()
    };
    let words = spv::write_vec(&module, &validate(&module)?, &options, None)?;
    let words = retype::retype(&words, wgsl.contains("alias BrainFloatOperands"));
    let workgroup_size = module.entry_points.first().ok_or("it has no entry point")?.workgroup_size.into();
    let descriptor = wgpu::ShaderModuleDescriptorPassthrough {
        label: Some(name),
        entry_points: vec![wgpu::PassthroughShaderEntryPoint { name: "main".into(), workgroup_size }].into(),
        spirv: Some(words.into()),
        ..Default::default()
    };
    // SAFETY: naga has validated the kernel, which is Treadle's own.
    Ok(unsafe { device.create_shader_module_passthrough(descriptor) })
}

pub fn request_device(adapter: &wgpu::Adapter, mut descriptor: wgpu::DeviceDescriptor) -> Outcome<Parts> {
    descriptor.required_features |= wgpu::Features::PASSTHROUGH_SHADERS;
    // SAFETY: it is only queried, and opened through wgpu's own call.
    let raw = unsafe { adapter.as_hal::<Vulkan>() }.ok_or_else(|| open::no_device(adapter, "it is not on Vulkan"))?;
    let kind = vk::StructureType::from_raw(BFLOAT16_NUMBER);
    let mut features =
        BFloat16Features { kind, next: std::ptr::null_mut(), has_type: 0, has_dot_product: 0, has_matrices: 0 };
    let sides = bfloat16_sides(&raw, &mut features);
    let (has_bfloat16, features) = (!sides.is_empty(), &mut features);
    let extend: Box<vulkan::CreateDeviceCallback> = Box::new(move |arguments| {
        if has_bfloat16 {
            arguments.extensions.push(BFLOAT16_EXTENSION);
            *arguments.create_info = arguments.create_info.push_next(features);
        }
    });
    let wgpu::DeviceDescriptor { required_features, required_limits, memory_hints, .. } = &descriptor;
    // SAFETY: the adapter has all of these, and the device that it opens is its own.
    let (device, queue) = unsafe {
        let opened = raw.open_with_callback(*required_features, required_limits, memory_hints, Some(extend));
        let opened = opened.map_err(|cause| open::no_device(adapter, cause))?;
        adapter.create_device_from_hal(opened, &descriptor).map_err(|cause| open::no_device(adapter, cause))?
    };

    let mut parts = open::describe(adapter, device, queue)?;
    parts.record.dialect.matrix_syntax = sys::TD_MATRICES_NAGA_WORDS;
    sides.into_iter().for_each(|side| open::add_matrices(&mut parts.record.matrices, sys::TD_BF16, side));
    parts.compiler.translate = Some(Box::new(|device, name, wgsl| {
        let failure = |cause| Failure::new(sys::TD_ERROR_COMPILE, format!("{name}: {cause}"));
        wgsl.contains("enable wgpu_cooperative_matrix").then(|| translate(device, name, wgsl).map_err(failure))
    }));
    Ok(parts)
}
