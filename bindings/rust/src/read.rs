//! Reading a tensor without waiting.

use std::ffi::c_void;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{self, Poll, Waker};

use crate::device::lock;
use crate::{Context, Element, Error, ErrorKind, Result, Tensor, sys, wgpu};

/// Room for a tensor's elements, which C fills.
pub(crate) struct Destination<T> {
    values: Vec<T>,
    count: usize,
}

impl<T: Element> Destination<T> {
    pub fn new(tensor: &Tensor, op: &str) -> Result<Self> {
        tensor.expect::<T>(op)?;
        let (mut values, count) = (Vec::new(), tensor.size());
        let refusal = |_| Error::new(ErrorKind::Memory, format!("{op}: out of host memory for {count} elements"));
        values.try_reserve_exact(count).map_err(refusal)?;
        Ok(Self { values, count })
    }

    pub fn room(&mut self) -> (*mut c_void, usize) {
        (self.values.as_mut_ptr().cast(), self.count * size_of::<T>())
    }

    /// # Safety
    /// All of the room has been written.
    pub unsafe fn filled(mut self) -> Vec<T> {
        let (data, size) = self.room();
        unsafe {
            T::normalize(std::slice::from_raw_parts_mut(data.cast(), size));
            self.values.set_len(self.count);
        }
        self.values
    }
}

struct State<T> {
    into: Option<Destination<T>>,
    outcome: Option<Result<()>>,
    waker: Option<Waker>,
    is_watched: bool,
}

/// A read under way. Await it on any executor, or ask [`try_take`](Self::try_take) once a frame. It may be dropped.
#[must_use]
pub struct Read<T> {
    context: Context,
    state: Arc<Mutex<State<T>>>,
}

unsafe extern "C" fn finish<T>(user: *mut c_void, error: *const sys::td_error) {
    // The C library is in the middle of a call, so the task is woken later, by the thread that watches.
    let state = unsafe { Arc::from_raw(user.cast::<Mutex<State<T>>>()) };
    lock(&state).outcome = Some(unsafe { error.as_ref() }.map_or(Ok(()), |error| Err(error.into())));
}

impl Tensor {
    /// As [`to_vec`](Self::to_vec), without waiting. The work starts now.
    ///
    /// ```
    /// # pollster::block_on(async {
    /// # let context = treadle::Context::new()?;
    /// let squares = context.tensor(&[1, 2, 3], &[3]).square();
    /// assert_eq!(squares.read::<i32>().await?, [1, 4, 9]);
    /// # Ok::<(), treadle::Error>(()) }).unwrap();
    /// ```
    pub fn read<T: Element>(&self) -> Read<T> {
        let state = Arc::new(Mutex::new(State { into: None, outcome: None, waker: None, is_watched: false }));
        let started = Destination::new(self, "read").and_then(|into| {
            let (data, size) = lock(&state).into.insert(into).room();
            // The callback's reference keeps the room alive.
            let user = Arc::into_raw(state.clone());
            let start = |error| unsafe {
                sys::td_read_async(self.raw(), data, size, Some(finish::<T>), user.cast_mut().cast(), error)
            };
            self.context().run(|_, error| Ok(start(error))).inspect_err(|_| drop(unsafe { Arc::from_raw(user) }))
        });
        if started.is_err() {
            lock(&state).outcome = Some(started);
        }
        Read { context: self.context().clone(), state }
    }
}

impl<T: Element> Read<T> {
    /// The values or the failure, if the device has answered. Never waits.
    pub fn try_take(&mut self) -> Option<Result<Vec<T>>> {
        self.context.poll();
        let mut state = lock(&self.state);
        let taken = || Error::new(ErrorKind::State, "read: its values have been taken");
        Some(state.outcome.clone()?.and_then(|()| Ok(unsafe { state.into.take().ok_or_else(taken)?.filled() })))
    }

    /// wgpu answers only while it is polled, so a thread waits for the device and then wakes the task.
    fn watch(&self, waker: &Waker) {
        let mut state = lock(&self.state);
        state.waker = Some(waker.clone());
        if std::mem::replace(&mut state.is_watched, true) {
            return;
        }
        drop(state);
        let (device, state) = (self.context.table().cloned(), self.state.clone());
        let wake = move || {
            let waker = {
                let mut state = lock(&state);
                state.is_watched = false;
                state.waker.take()
            };
            waker.into_iter().for_each(Waker::wake);
        };
        let wake_later = wake.clone();
        let wait = move || {
            // A failure reaches the read through the context.
            let _ = crate::device::guard("read", || {
                device.map_or(Ok(()), |device| device.poll(wgpu::PollType::wait_indefinitely()))
            });
            wake_later();
        };
        if std::thread::Builder::new().name("treadle read".into()).spawn(wait).is_err() {
            wake();
        }
    }
}

impl<T: Element> Future for Read<T> {
    type Output = Result<Vec<T>>;

    fn poll(mut self: Pin<&mut Self>, task: &mut task::Context) -> Poll<Self::Output> {
        let outcome = self.try_take();
        if outcome.is_none() {
            self.watch(task.waker());
        }
        outcome.map_or(Poll::Pending, Poll::Ready)
    }
}
