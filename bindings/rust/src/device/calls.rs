//! The table's entries: C's arguments in, a status out, and no panic let through. Each one is unsafe to call on
//! any terms but those of `treadle/device.h`.

use std::borrow::Cow;
use std::ffi::{CStr, c_char, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, LazyLock};

use super::commands::Prepared;
use super::pipelines::Pipeline;
use super::{Device, Encoder, Failure, Outcome, copy_text, object};
use crate::{sys, wgpu};

type Record = *mut sys::td_device;
type Error = *mut sys::td_error;
type Handle = *mut c_void;

/// Runs `work`, and makes a failure of its panic.
pub fn guard<T>(op: &str, work: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        let cause = text.unwrap_or("a panic").split_whitespace().collect::<Vec<_>>().join(" ");
        let status = if cause.contains("device is lost") { sys::TD_ERROR_DEVICE_LOST } else { sys::TD_ERROR_DEVICE };
        Err(Failure::new(status, format!("{op}: {cause}")))
    })
}

pub unsafe fn text<'a>(string: *const c_char) -> Option<Cow<'a, str>> {
    (!string.is_null()).then(|| unsafe { CStr::from_ptr(string) }.to_string_lossy())
}

unsafe fn status(record: Record, op: &str, error: Error, work: impl FnOnce(&Device) -> Outcome<()>) -> sys::td_status {
    match guard(op, || work(unsafe { object(record.cast()) })) {
        Ok(()) => sys::TD_OK,
        Err(failure) => unsafe { failure.write(error) },
    }
}

unsafe fn create<T>(record: Record, op: &str, error: Error, work: impl FnOnce(&Device) -> Outcome<T>) -> Handle {
    let mut handle = std::ptr::null_mut();
    unsafe { status(record, op, error, |device| work(device).map(|made| handle = Box::into_raw(Box::new(made)))) };
    handle.cast()
}

/// For an entry that can report nothing: its failure becomes the device's.
unsafe fn run(record: Record, op: &str, work: impl FnOnce(&Device) -> Outcome<()>) {
    let device: &Device = unsafe { object(record.cast()) };
    guard(op, || work(device)).unwrap_or_else(|failure| device.fail(&failure));
}

unsafe extern "C" fn close(record: Record) {
    let _ = guard("close", || {
        drop(unsafe { Arc::from_raw(record.cast::<Device>()) });
        Ok(())
    });
}

unsafe extern "C" fn create_buffer(
    record: Record,
    size: u64,
    usage: u32,
    label: *const c_char,
    error: Error,
) -> Handle {
    let mut handle = std::ptr::null_mut();
    unsafe {
        status(record, "buffer", error, |device| {
            let usage = super::objects::usages_from_bits(usage);
            let buffer = Arc::new(device.create_buffer(size, usage, text(label).as_deref())?);
            handle = Arc::as_ptr(&buffer).cast_mut().cast();
            device.buffers.retain(handle);
            Ok(())
        })
    };
    handle
}

unsafe extern "C" fn retain(record: Record, kind: sys::td_object_kind, handle: Handle) {
    unsafe {
        run(record, "retain", |device| {
            match kind {
                sys::TD_OBJECT_BUFFER => device.buffers.retain(handle),
                sys::TD_OBJECT_TEXTURE => device.textures.retain(handle),
                _ => Arc::increment_strong_count(handle.cast::<Encoder>()),
            }
            Ok(())
        })
    }
}

unsafe extern "C" fn release(record: Record, kind: sys::td_object_kind, handle: Handle) {
    unsafe {
        run(record, "release", |device| {
            match kind {
                _ if handle.is_null() => {}
                sys::TD_OBJECT_BUFFER => device.buffers.release(handle),
                sys::TD_OBJECT_TEXTURE => device.textures.release(handle),
                sys::TD_OBJECT_ENCODER => Arc::decrement_strong_count(handle.cast::<Encoder>()),
                sys::TD_OBJECT_PIPELINE => drop(Box::from_raw(handle.cast::<Pipeline>())),
                sys::TD_OBJECT_GROUP => drop(Box::from_raw(handle.cast::<wgpu::BindGroup>())),
                _ => drop(Box::from_raw(handle.cast::<Prepared>())),
            }
            Ok(())
        })
    }
}

unsafe extern "C" fn write(
    record: Record,
    buffer: Handle,
    offset: u64,
    data: *const c_void,
    size: usize,
    error: Error,
) -> sys::td_status {
    unsafe {
        let data = if size == 0 { &[] } else { std::slice::from_raw_parts(data.cast(), size) };
        status(record, "write", error, |device| device.write(object(buffer), offset, data))
    }
}

unsafe extern "C" fn submit(record: Record, list: *const sys::td_command_list, error: Error) -> sys::td_status {
    unsafe { status(record, "submit", error, |device| device.submit_list(&*list)) }
}

unsafe extern "C" fn prepare(record: Record, list: *const sys::td_command_list) -> Handle {
    unsafe {
        create(record, "prepare", std::ptr::null_mut(), |device| Ok(Prepared::new(Some(device.prepare(&*list)?))))
    }
}

unsafe extern "C" fn create_pipeline(record: Record, desc: *const sys::td_pipeline_desc, error: Error) -> Handle {
    unsafe {
        let (name, wgsl) = (text((*desc).name).unwrap_or_default(), CStr::from_ptr((*desc).wgsl));
        create(record, &name, error, |device| device.create_pipeline(name.to_string(), wgsl.to_bytes(), &*desc))
    }
}

unsafe extern "C" fn await_pipeline(record: Record, pipeline: Handle, error: Error) -> sys::td_status {
    let pipeline: &Pipeline = unsafe { object(pipeline) };
    let wait = |device: &Device| pipeline.wait().map(drop).or_else(|failure| device.probe().and(Err(failure)));
    unsafe { status(record, "compile", error, wait) }
}

unsafe extern "C" fn create_group(
    record: Record,
    pipeline: Handle,
    entries: *const sys::td_group_entry,
    count: u32,
    error: Error,
) -> Handle {
    unsafe {
        let entries = std::slice::from_raw_parts(entries, count as usize);
        create(record, "bind", error, |device| device.create_group(object(pipeline), entries))
    }
}

unsafe extern "C" fn map(record: Record, mapping: *mut sys::td_mapping) {
    unsafe {
        run(record, "read", |device| {
            device.map(mapping);
            Ok(())
        })
    }
}

unsafe extern "C" fn read_mapped(
    record: Record,
    mapping: *mut sys::td_mapping,
    offset: usize,
    into: *mut c_void,
    size: usize,
    error: Error,
) -> sys::td_status {
    unsafe { status(record, "read", error, |device| device.read_mapped(&*mapping, offset, into.cast(), size)) }
}

unsafe extern "C" fn unmap(record: Record, mapping: *mut sys::td_mapping) {
    unsafe {
        run(record, "read", |device| {
            device.unmap(mapping);
            Ok(())
        })
    }
}

unsafe extern "C" fn poll(record: Record) {
    unsafe { run(record, "poll", |device| device.poll(wgpu::PollType::Poll)) }
}

unsafe extern "C" fn wait(record: Record, mapping: *const sys::td_mapping) {
    unsafe { run(record, "wait", |device| device.wait(mapping)) }
}

unsafe extern "C" fn adopt_buffer(record: Record, handle: Handle, size: *mut u64, usage: *mut u32) {
    unsafe {
        retain(record, sys::TD_OBJECT_BUFFER, handle);
        let buffer: &wgpu::Buffer = object(handle);
        size.write(buffer.size());
        usage.write(super::usage_bits(buffer.usage()));
    }
}

unsafe extern "C" fn check_buffer(record: Record, buffer: Handle, error: Error) -> sys::td_status {
    unsafe { status(record, "buffer", error, |device| device.check_buffer(object(buffer))) }
}

unsafe extern "C" fn describe_texture(_: Record, texture: Handle, info: *mut sys::td_texture_info) {
    let texture: &wgpu::Texture = unsafe { object(texture) };
    let mut found = sys::td_texture_info {
        usage: texture.usage().bits(),
        width: texture.width(),
        height: texture.height(),
        layers: texture.depth_or_array_layers(),
        mip_levels: texture.mip_level_count(),
        samples: texture.sample_count(),
        dimensions: match texture.dimension() {
            wgpu::TextureDimension::D1 => 1,
            wgpu::TextureDimension::D2 => 2,
            wgpu::TextureDimension::D3 => 3,
        },
        ..Default::default()
    };
    // wgpu's names are WebGPU's, but for case and hyphens.
    let name = format!("{:?}", texture.format()).replace("Srgb", "-srgb").replace("Stencil", "-stencil");
    copy_text(&mut found.format, name.to_lowercase().trim_start_matches('-'));
    unsafe { info.write(found) };
}

unsafe extern "C" fn shares_device(record: Record, other: Record) -> bool {
    let [own, other] = [record, other].map(|record| unsafe { object::<Device>(record.cast()) }.identity());
    own.is_some() && own == other
}

unsafe extern "C" fn is_same_encoder(record: Record, encoder: Handle) -> bool {
    unsafe {
        Arc::increment_strong_count(encoder.cast::<Encoder>());
        let encoder = Arc::from_raw(encoder.cast::<Encoder>());
        guard("program_encode", || Ok(object::<Device>(record.cast()).is_same_encoder(encoder))).unwrap_or(false)
    }
}

fn make_table(shares: bool) -> sys::td_device_calls {
    let own = sys::td_device_calls {
        version: sys::TD_DEVICE_VERSION as u32,
        struct_size: size_of::<sys::td_device_calls>() as u32,
        close: Some(close),
        create_buffer: Some(create_buffer),
        release: Some(release),
        write: Some(write),
        submit: Some(submit),
        create_pipeline: Some(create_pipeline),
        await_pipeline: Some(await_pipeline),
        create_group: Some(create_group),
        map: Some(map),
        read_mapped: Some(read_mapped),
        unmap: Some(unmap),
        poll: Some(poll),
        wait: Some(wait),
        prepare: Some(prepare),
        ..Default::default()
    };
    if !shares {
        return own;
    }
    sys::td_device_calls {
        adopt_buffer: Some(adopt_buffer),
        describe_texture: Some(describe_texture),
        retain: Some(retain),
        check_buffer: Some(check_buffer),
        shares_device: Some(shares_device),
        is_same_encoder: Some(is_same_encoder),
        ..own
    }
}

pub fn table(shares: bool) -> &'static sys::td_device_calls {
    static TABLES: LazyLock<[sys::td_device_calls; 2]> = LazyLock::new(|| [false, true].map(make_table));
    &TABLES[usize::from(shares)]
}
