//! The wgpu driver: the device table as a shared library, which libtreadle loads (`src/gpu/driver.c`).

mod cache;
#[allow(dead_code, reason = "the driver shares nothing with an application")]
#[path = "../../src/device/mod.rs"]
mod device;
#[cfg(not(target_vendor = "apple"))]
mod matrices;
#[cfg(not(target_vendor = "apple"))]
mod retype;
#[rustfmt::skip]
#[path = "../../src/generated/sys.rs"]
mod sys;


#[allow(clippy::single_component_path_imports, reason = "the shared module finds it as crate::wgpu")]
use ::wgpu;
use device::{Device, Failure, Outcome, Parts, open};

const F64_DIRECTIVE: Option<&std::ffi::CStr> = None;

fn request_device(adapter: &wgpu::Adapter, descriptor: wgpu::DeviceDescriptor) -> Outcome<Parts> {
    #[cfg(not(target_vendor = "apple"))]
    if descriptor.required_features.contains(wgpu::Features::EXPERIMENTAL_COOPERATIVE_MATRIX) {
        return matrices::request_device(adapter, descriptor);
    }
    open::request_device(adapter, &descriptor)
}

fn open_device(desc: &sys::td_context_desc, adapter_name: Option<&str>) -> Outcome<*mut sys::td_device> {
    let adapter = open::choose_adapter(adapter_name, desc.graphics_api, desc.power)?;
    let mut descriptor = open::descriptor(&adapter, desc.flags);
    descriptor.required_features |= adapter.features() & wgpu::Features::PIPELINE_CACHE;
    let mut parts = request_device(&adapter, descriptor)?;
    if let Some(cache) = cache::Cache::open(&adapter, &parts.device) {
        parts.compiler.cache = Some(Box::new(cache));
    }
    Ok(Device::new(parts).into_record())
}

/// Opens the device that `desc` asks for, or returns NULL and fills `error`.
///
/// # Safety
/// `desc` is a whole descriptor of the library that has this `version` of the table, and `error` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn td_driver_open(
    version: u32,
    desc: *const sys::td_context_desc,
    error: *mut sys::td_error,
) -> *mut sys::td_device {
    // Panics become errors, and the library never prints. This copy of std is the driver's alone.
    std::panic::set_hook(Box::new(|_| {}));
    let opened = device::guard("context_create", || {
        if i64::from(version) != sys::TD_DEVICE_VERSION
            || unsafe { (*desc).struct_size } < size_of::<sys::td_context_desc>()
        {
            let message = "the wgpu driver is of another version of Treadle; build or install both again";
            return Err(Failure::new(sys::TD_ERROR_UNSUPPORTED, message));
        }
        let desc = unsafe { &*desc };
        let name = unsafe { device::text(desc.adapter_name) };
        open_device(desc, name.as_deref())
    });
    opened.unwrap_or_else(|failure| {
        unsafe { failure.write(error) };
        std::ptr::null_mut()
    })
}
