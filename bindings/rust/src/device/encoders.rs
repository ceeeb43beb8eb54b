//! The application's encoders. One cannot be cloned, or told from the next at its address, and says nothing of its
//! fate. So each gets a request to map a marker buffer at its submit: the marker shows whether that has come, and the
//! request is dropped with an encoder that is never submitted.

use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering};
use std::sync::{Arc, Mutex};

use super::{Device, Outcome, lock};
use crate::wgpu;

/// Stands for an encoder in one call. It points at the encoder only during that call.
pub struct Encoder {
    pub lent: AtomicPtr<wgpu::CommandEncoder>,
    address: usize,
    marker: wgpu::Buffer,
    has_ended: AtomicBool,
}

#[derive(Default)]
pub struct Encoders {
    last: Mutex<Option<Arc<Encoder>>>,
    dropped: Arc<Mutex<Vec<Arc<Encoder>>>>,
}

impl Encoders {
    /// Those that were dropped without a submit since the last call.
    pub fn take_dropped(&self) -> Vec<Arc<Encoder>> {
        std::mem::take(&mut lock(&self.dropped))
    }
}

/// Travels with the application's encoder.
struct Witness {
    encoder: Arc<Encoder>,
    dropped: Arc<Mutex<Vec<Arc<Encoder>>>>,
}

impl Witness {
    fn see_submit(self) {
        self.encoder.has_ended.store(true, Ordering::SeqCst);
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        if !self.encoder.has_ended.swap(true, Ordering::SeqCst) {
            lock(&self.dropped).push(self.encoder.clone());
        }
    }
}

impl Device {
    /// Runs `work` with a handle through which the table reaches `encoder`.
    pub fn lend_encoder<T>(
        &self,
        encoder: &mut wgpu::CommandEncoder,
        work: impl FnOnce(&Arc<Encoder>) -> T,
    ) -> Outcome<T> {
        let usage = wgpu::BufferUsages::MAP_READ | wgpu::BufferUsages::COPY_DST;
        let marker = super::guard("program_encode", || self.create_buffer(8, usage, Some("treadle marker")))?;
        self.check()?;
        let address = std::ptr::from_mut(encoder).addr();
        let own = Arc::new(Encoder { lent: AtomicPtr::default(), address, marker, has_ended: false.into() });
        let witness = Witness { encoder: own.clone(), dropped: self.encoders.dropped.clone() };
        encoder.map_buffer_on_submit(&own.marker, wgpu::MapMode::Read, .., move |_| witness.see_submit());
        own.lent.store(encoder, Ordering::Relaxed);
        let result = work(&own);
        own.lent.store(std::ptr::null_mut(), Ordering::Relaxed);
        Ok(result)
    }

    /// Whether the last encoder was at this one's address, and is still to be submitted.
    pub(super) fn is_same_encoder(&self, encoder: Arc<Encoder>) -> bool {
        let address = encoder.address;
        let Some(last) = lock(&self.encoders.last).replace(encoder) else { return false };
        last.address == address && !last.has_ended.load(Ordering::SeqCst) && self.check_idle(&last.marker).is_ok()
    }
}
