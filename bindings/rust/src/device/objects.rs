//! wgpu's objects as the handles that the table passes around.

use std::collections::HashMap;
use std::ffi::c_void;
use std::hash::Hash;
use std::sync::{Arc, Mutex};

use super::lock;
use crate::wgpu::BufferUsages;

/// In the order of WebGPU's bits. wgpu's own representation differs between its versions.
const USAGES: [BufferUsages; 10] = [
    BufferUsages::MAP_READ,
    BufferUsages::MAP_WRITE,
    BufferUsages::COPY_SRC,
    BufferUsages::COPY_DST,
    BufferUsages::INDEX,
    BufferUsages::VERTEX,
    BufferUsages::UNIFORM,
    BufferUsages::STORAGE,
    BufferUsages::INDIRECT,
    BufferUsages::QUERY_RESOLVE,
];

pub fn usages_from_bits(bits: u32) -> BufferUsages {
    (0..).zip(USAGES).filter(|(bit, _)| bits >> bit & 1 != 0).fold(BufferUsages::empty(), |all, (_, one)| all | one)
}

/// Any usage that WebGPU lacks sets the next bit, so that asking for one is refused.
pub fn usage_bits(usages: BufferUsages) -> u32 {
    let bits = (0..).zip(USAGES).map(|(bit, one)| u32::from(usages.contains(one)) << bit).sum();
    bits | u32::from(usages_from_bits(bits) != usages) << USAGES.len()
}

/// The object behind a handle, which is a pointer to it.
///
/// # Safety
/// The handle is a living one of that type.
pub unsafe fn object<'a, T>(handle: *const c_void) -> &'a T {
    unsafe { &*handle.cast() }
}

/// The buffers or textures to which the engine has references. Equal objects get one handle, so that two imports
/// of a buffer share a storage.
pub struct Handles<T>(Mutex<HashMap<T, (Arc<T>, usize)>>);

impl<T> Default for Handles<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Clone + Eq + Hash> Handles<T> {
    /// The object's handle is the address in the result.
    pub fn find(&self, object: &T) -> Arc<T> {
        lock(&self.0).get(object).map_or_else(|| Arc::new(object.clone()), |(known, _)| known.clone())
    }

    /// # Safety
    /// `handle` is the address in a living result of `find`, here or on another device.
    pub unsafe fn retain(&self, handle: *const c_void) {
        let shared = unsafe {
            Arc::increment_strong_count(handle.cast::<T>());
            Arc::from_raw(handle.cast::<T>())
        };
        lock(&self.0).entry(T::clone(&shared)).or_insert_with(|| (shared.clone(), 0)).1 += 1;
        std::mem::forget(shared);
    }

    /// # Safety
    /// It gives up a reference that `retain` has added.
    pub unsafe fn release(&self, handle: *const c_void) {
        let shared = unsafe { Arc::from_raw(handle.cast::<T>()) };
        let mut known = lock(&self.0);
        match known.get_mut(&*shared) {
            Some((_, references)) if *references > 1 => *references -= 1,
            _ => drop(known.remove(&*shared)),
        }
    }
}
