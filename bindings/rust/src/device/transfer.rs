//! Bytes through mapped buffers, in both directions.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering};
use std::sync::{Arc, Mutex};

use super::{Device, Failure, Outcome, lock, object};
use crate::{sys, wgpu};

const CHUNK: usize = sys::TD_UPLOAD_CHUNK as usize;
const UPLOAD_BUFFERS: usize = 3;

/// A read that the engine has asked for. Its callback may run on any thread, and even after `unmap`, which
/// therefore takes the state away from it.
struct Request {
    state: Arc<Mutex<Option<&'static AtomicI32>>>,
    submission: Option<wgpu::SubmissionIndex>,
}

#[derive(Clone)]
struct Staging {
    buffer: wgpu::Buffer,
    is_mapped: Arc<AtomicBool>,
}

#[derive(Default)]
pub struct Transfers {
    /// By the address of their td_mapping.
    requests: Mutex<HashMap<usize, Request>>,
    uploads: Mutex<Vec<Staging>>,
}

/// A chunk is part of a transfer that no cache holds, which memcpy cannot know. Stores that bypass the cache
/// spare it reading the target first.
unsafe fn copy_bytes(into: *mut u8, from: &[u8]) {
    #[cfg(target_arch = "x86_64")]
    if from.len() >= CHUNK {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_loadu_si128, _mm_prefetch, _mm_sfence, _mm_stream_si128};
        const LINE: usize = 64;
        const PAGE: usize = 4096;
        const PAGES: usize = 4;
        const RUN: usize = PAGES * PAGE;
        let head = into.align_offset(LINE);
        let tail = head + (from.len() - head) / RUN * RUN;
        unsafe {
            into.copy_from_nonoverlapping(from.as_ptr(), head);
            for run in (head..tail).step_by(RUN) {
                for line in 0..RUN / LINE {
                    // The hardware prefetches within a page, so walking several keeps more loads in flight.
                    let ahead = run + RUN + line % PAGES * PAGE + line / PAGES * LINE;
                    _mm_prefetch(from.as_ptr().wrapping_add(ahead).cast(), _MM_HINT_T1);
                    for at in [0, 16, 32, 48].map(|part| run + line * LINE + part) {
                        _mm_stream_si128(into.add(at).cast(), _mm_loadu_si128(from.as_ptr().add(at).cast()));
                    }
                }
            }
            _mm_sfence();
            return into.add(tail).copy_from_nonoverlapping(from.as_ptr().add(tail), from.len() - tail);
        }
    }
    unsafe { into.copy_from_nonoverlapping(from.as_ptr(), from.len()) }
}

fn unmapped(op: &str, error: wgpu::MapRangeError) -> Failure {
    Failure::new(sys::TD_ERROR_DEVICE, format!("{op}: the staging buffer is not mapped: {error}"))
}

impl Device {
    fn map_staging(&self, staging: &Staging) -> Outcome<()> {
        let is_mapped = staging.is_mapped.clone();
        let done = move |result: Result<_, _>| is_mapped.store(result.is_ok(), Ordering::Release);
        self.scoped("write", || staging.buffer.map_async(wgpu::MapMode::Write, .., done))
    }

    /// None if the device is still copying from all of them.
    fn take_staging(&self) -> Option<Staging> {
        self.poll(wgpu::PollType::Poll).ok()?;
        let mut uploads = lock(&self.transfers.uploads);
        if let Some(ready) = uploads.iter().find(|staging| staging.is_mapped.swap(false, Ordering::Acquire)) {
            return Some(ready.clone());
        }
        if uploads.len() < UPLOAD_BUFFERS {
            let usage = wgpu::BufferUsages::MAP_WRITE | wgpu::BufferUsages::COPY_SRC;
            let buffer = self.create_buffer(CHUNK as u64, usage, Some("treadle upload")).ok()?;
            let staging = Staging { buffer, is_mapped: Arc::default() };
            self.map_staging(&staging).ok()?;
            uploads.push(staging);
        }
        None
    }

    /// A whole chunk goes faster through staging of our own, which is not created anew.
    pub(super) fn write(&self, buffer: &wgpu::Buffer, offset: u64, data: &[u8]) -> Outcome<()> {
        let Some(staging) = (data.len() == CHUNK).then(|| self.take_staging()).flatten() else {
            return self.scoped("write", || self.queue.write_buffer(buffer, offset, data));
        };
        let mut view = staging.buffer.get_mapped_range_mut(..).map_err(|error| unmapped("write", error))?;
        // SAFETY: the view has a chunk's bytes.
        unsafe { copy_bytes(view.slice(..).as_raw_element_ptr().as_ptr(), data) };
        drop(view);
        let copy = self.scoped("write", || {
            staging.buffer.unmap();
            let mut encoder = self.device.create_command_encoder(&Default::default());
            encoder.copy_buffer_to_buffer(&staging.buffer, 0, buffer, offset, CHUNK as u64);
            encoder.finish()
        })?;
        self.submit([copy])?;
        self.map_staging(&staging)
    }

    /// # Safety
    /// The mapping and its buffer live until `unmap`.
    pub(super) unsafe fn map(&self, mapping: *mut sys::td_mapping) {
        let (buffer, size) = unsafe { (object::<wgpu::Buffer>((*mapping).buffer), (*mapping).size as u64) };
        let state = Arc::new(Mutex::new(Some(unsafe { AtomicI32::from_ptr(&raw mut (*mapping).state) })));
        let request = Request { state: state.clone(), submission: lock(&self.last_submission).clone() };
        lock(&self.transfers.requests).insert(mapping.addr(), request);
        let done = move |result: Result<(), _>| {
            if let Some(state) = *lock(&state) {
                state
                    .store(if result.is_ok() { sys::TD_MAP_DONE } else { sys::TD_MAP_FAILED } as i32, Ordering::SeqCst);
            }
        };
        // A refusal reaches the callback too, and a loss lasts.
        let _ = self.scoped("map", || buffer.map_async(wgpu::MapMode::Read, ..size, done));
        if unsafe { AtomicI32::from_ptr(&raw mut (*mapping).state) }.load(Ordering::SeqCst) == sys::TD_MAP_FAILED as i32
        {
            let _ = self.probe();
        }
    }

    pub(super) unsafe fn read_mapped(
        &self,
        mapping: &sys::td_mapping,
        offset: usize,
        into: *mut u8,
        size: usize,
    ) -> Outcome<()> {
        let buffer: &wgpu::Buffer = unsafe { object(mapping.buffer) };
        let view = buffer.get_mapped_range(..mapping.size as u64);
        let view = view.map_err(|error| self.probe().err().unwrap_or_else(|| unmapped("read", error)))?;
        unsafe { copy_bytes(into, &view[offset..offset + size]) };
        Ok(())
    }

    pub(super) unsafe fn unmap(&self, mapping: *mut sys::td_mapping) {
        if let Some(request) = lock(&self.transfers.requests).remove(&mapping.addr()) {
            *lock(&request.state) = None;
        }
        // This fails only where the request did.
        let _ = self.scoped("unmap", || unsafe { object::<wgpu::Buffer>((*mapping).buffer) }.unmap());
    }

    pub fn poll(&self, how: wgpu::PollType) -> Outcome<()> {
        let polled = self.device.poll(how);
        self.check()?;
        polled.map(drop).map_err(|error| Failure::new(sys::TD_ERROR_DEVICE, format!("wait: {error}")))
    }

    /// Waits for what the mapping needs, or with none for everything.
    pub(super) fn wait(&self, mapping: *const sys::td_mapping) -> Outcome<()> {
        let submission_index = lock(&self.transfers.requests).get(&mapping.addr()).and_then(|r| r.submission.clone());
        self.poll(wgpu::PollType::Wait { submission_index, timeout: None })
    }
}
