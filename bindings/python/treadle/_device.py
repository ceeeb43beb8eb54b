"""Devices: a C context each, with the lock that makes it safe to use from any thread."""

import collections
import contextlib
import contextvars
import ctypes
import os
import sys
import threading
import weakref
from collections.abc import Iterator, Mapping
from typing import Any, Literal, Self

from . import _waiting, _wgpu, errors
from ._c import c, choice, choices, exception, headers

__all__ = ["Device", "default_device", "set_default_device", "stats", "synchronize", "using"]

_USE_SPAWN = 'start processes with the "spawn" method'
_has_opened_driver = _inherits_driver = False


class Context:
    """Entering gives this thread the td_context, and first frees what Python has collected.

    A finalizer can run on any thread, in the middle of any call, so it only appends to `garbage`.
    """

    def __init__(self, descriptor: Any) -> None:
        global _has_opened_driver
        wants_cpu = descriptor.backend == c.TD_BACKEND_CPU or (
            not descriptor.backend and os.environ.get("TREADLE_BACKEND") == "cpu"
        )
        if _inherits_driver and not wants_cpu:
            raise errors.StateError(f"a forked process cannot open a GPU after its parent has; {_USE_SPAWN}")
        error = c.td_error()
        self.handle: int = c.td_context_create(descriptor, error)
        if not self.handle:
            raise exception(error)
        self.garbage: collections.deque[tuple[Any, int]] = collections.deque()
        c.td_context_info(self.handle, info := c.td_device_info())
        self.is_host: bool = info.backend == c.TD_BACKEND_CPU
        _has_opened_driver |= not self.is_host
        self.recording: object = None
        self.writes = 0  # Rises whenever an array may have changed.
        self._descriptor = descriptor  # Its callbacks must outlive the context.
        self._lock = threading.RLock()
        self._end: str | None = None
        # For the compiled extension, in the order of its `context_part`. It is emptied at the end.
        lock, garbage = self._lock, self.garbage
        self.parts = [self.handle, lock.acquire, lock.release, garbage, garbage.append, garbage.popleft]
        _contexts.add(self)

    def __enter__(self) -> int:
        self._lock.acquire()
        try:
            if self.garbage:
                self._collect()
            if self._end:
                raise errors.StateError(self._end)
        except BaseException:
            self._lock.release()
            raise
        return self.handle

    def __exit__(self, kind: object, error: object, trace: object) -> None:
        self._lock.release()

    def _collect(self) -> None:
        while self.garbage:
            release, handle = self.garbage.popleft()
            release(handle)

    def close(self) -> None:
        with self._lock:
            if self.recording:
                raise errors.StateError("close: the device is recording")
            if not self._end:
                self._collect()
                self._end = "the device has been closed"
                self.parts.clear()
                c.td_context_destroy(self.handle)

    def finalize(self) -> None:
        """Closing waits for all queued work, which a program that Ctrl-C has ended must not do."""
        if not isinstance(getattr(sys, "last_value", None), KeyboardInterrupt) or hasattr(sys, "ps1"):
            self.close()

    def abandon(self) -> None:
        """In a forked child, which has none of the driver's threads and would wait for them forever."""
        self._lock = threading.RLock()
        self.garbage = collections.deque(maxlen=0)
        self.parts.clear()
        self._end = f"a device does not survive fork(); {_USE_SPAWN}"


def _as_dict(struct: Any) -> dict[str, Any]:
    result: dict[str, Any] = {}
    for name, *_ in struct._fields_:
        value = getattr(struct, name)
        if isinstance(value, ctypes.Structure):
            result[name] = _as_dict(value)
        elif name not in ("struct_size", "reserved"):
            result[name] = value.decode(errors="replace") if isinstance(value, bytes) else value
    return result


def _byte_count(name: str, value: int) -> int:
    if not isinstance(value, int) or not 0 <= value < 2**64:
        raise errors.ArgumentError(f"{name} must be a whole number that is not negative, not {value!r}")
    return value


def _limits(values: Mapping[str, int]) -> Any:
    known = [field.name for field in headers.structs["td_limits"] if not field.length]
    limits = c.td_limits()
    for name, value in values.items():
        if name not in known:
            raise errors.ArgumentError(f"there is no limit {name!r}; there are {', '.join(known)}")
        setattr(limits, name, _byte_count(name, value))
        if getattr(limits, name) != value:
            raise errors.ArgumentError(f"the limit {name} cannot be as large as {value}")
    return limits


def _driver(name: str | None) -> int:
    drivers = {None: c.TD_DRIVER_BEST, "wgpu": c.TD_DRIVER_WGPU, "wgpu-native": c.TD_DRIVER_WGPU_NATIVE}
    if not isinstance(name, str | None) or name not in drivers:
        raise errors.ArgumentError(f"{name!r} is not one of 'wgpu', 'wgpu-native'")
    return int(drivers[name])


class Device:
    """A WebGPU device, or the CPU backend, with its memory, caches and pending work.

    `adapter` is part of an adapter's name. `wgpu_device` adopts a `wgpu.GPUDevice`, whose buffers
    can then be shared. Without `driver`, a device of Treadle's own is on the wgpu driver where that is
    installed. The other arguments are the fields and flags of `td_context_desc`.
    """

    _recorded_draws: Any = None  # A variable of treadle.numpy.random's.

    def __init__(
        self,
        backend: Literal["webgpu", "cpu"] | None = None,
        *,
        adapter: str | None = None,
        power: Literal["low", "high"] | None = None,
        graphics_api: Literal["vulkan", "metal", "d3d12"] | None = None,
        limits: Mapping[str, int] | None = None,
        memory_budget: int = 0,
        baseline: bool = False,
        fast_math: bool = False,
        int8_matmul: bool = False,
        fusion: bool = True,
        fast_kernels: bool = True,
        reuse: bool = True,
        wgpu_device: Any = None,
        driver: Literal["wgpu", "wgpu-native"] | None = None,
        f16_matmul: bool = False,
    ) -> None:
        flags = {
            c.TD_CONTEXT_BASELINE: baseline,
            c.TD_CONTEXT_FAST_MATH: fast_math,
            c.TD_CONTEXT_INT8_MATMUL: int8_matmul,
            c.TD_CONTEXT_F16_MATMUL: f16_matmul,
            c.TD_CONTEXT_NO_FUSION: not fusion,
            c.TD_CONTEXT_NO_FAST_KERNELS: not fast_kernels,
            c.TD_CONTEXT_NO_REUSE: not reuse,
        }
        descriptor = c.td_context_desc(
            backend=choice("TD_BACKEND_", backend),
            graphics_api=choice("TD_GRAPHICS_API_", graphics_api),
            power=choice("TD_POWER_", power),
            driver=_driver(driver),
            flags=sum(flag for flag, is_set in flags.items() if is_set),
            adapter_name=None if adapter is None else str(adapter).encode(),
            limits=_limits(limits or {}),
            memory_budget=_byte_count("memory_budget", memory_budget),
        )
        if wgpu_device is not None:
            _wgpu.adopt(descriptor, wgpu_device)
        self.wgpu_device = wgpu_device
        self._context = Context(descriptor)
        weakref.finalize(self, self._context.finalize)

    def info(self) -> dict[str, Any]:
        """The fields of `td_device_info`, with words for its enums and a set of them for its features."""
        info = c.td_device_info()
        with self._context as context:
            c.td_context_info(context, info)
        result = _as_dict(info)
        for field in ("backend", "graphics_api"):
            words = {value: word for word, value in choices(f"TD_{field.upper()}_").items()}
            result[field] = words[result[field]]
        result["features"] = {word for word, bit in choices("TD_FEATURE_").items() if info.features & bit}
        return result

    def safe_paths(self) -> set[str]:
        """Runs the probes of `td_probe`, and names those that fail, where slower code gives the same results."""
        with self._context as context:
            failed = c.td_context_probe(context)
        return {word for word, bit in choices("TD_PROBE_").items() if failed & bit}

    def stats(self) -> dict[str, int]:
        """The fields of `td_stats`: counts since the device was made, and its memory now."""
        counts = c.td_stats()
        with self._context as context:
            c.td_context_stats(context, counts)
        return _as_dict(counts)

    def flush(self) -> None:
        """Submits pending assignments and the work that `eval` has started, without waiting."""
        self._run(c.td_flush)

    def synchronize(self) -> None:
        """Flushes, and waits until the device is idle."""
        _waiting.interruptibly(self._context, self._run, c.td_synchronize)

    def trim(self, keep_bytes: int = 0) -> None:
        """Frees pooled memory until at most `keep_bytes` of it remain."""
        with self._context as context:
            c.td_context_trim(context, _byte_count("keep_bytes", keep_bytes))

    def set_memory_budget(self, size: int) -> None:
        """Limits the bytes, live and pooled, that the device may hold; 0 lifts the limit."""
        with self._context as context:
            c.td_context_set_budget(context, _byte_count("the budget", size))

    def close(self) -> None:
        """Frees the device's memory now. Its arrays raise `StateError` from then on."""
        self._context.close()

    def _run(self, function: Any) -> None:
        error = c.td_error()
        with self._context as context:
            if function(context, error):
                raise exception(error)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> Any:
        raise errors.UnsupportedError("a device cannot be pickled or copied; its arrays can")

    def __repr__(self) -> str:
        try:
            info = self.info()
        except errors.StateError:
            return "<treadle.Device, closed>"
        return f"<treadle.Device {info['backend']}: {info['name']}>"


_contexts: weakref.WeakSet[Context] = weakref.WeakSet()
_local_default: contextvars.ContextVar[Device | None] = contextvars.ContextVar("device", default=None)
_process_default: Device | None = None
_default_lock = threading.Lock()


def _after_fork() -> None:
    global _inherits_driver
    _inherits_driver = _has_opened_driver
    for context in _contexts:
        context.abandon()


os.register_at_fork(after_in_child=_after_fork)


def default_device() -> Device:
    """Where new arrays go. The first call opens the best adapter, unless a default has been set."""
    global _process_default
    if device := _local_default.get() or _process_default:
        return device
    with _default_lock:
        _process_default = _process_default or Device()
        return _process_default


def set_default_device(device: Device) -> None:
    """Sets the default device of the whole process."""
    global _process_default
    _process_default = as_device(device)


@contextlib.contextmanager
def using(device: Device) -> Iterator[Device]:
    """Makes `device` the default within a `with` block, for this thread or task alone."""
    token = _local_default.set(as_device(device))
    try:
        yield device
    finally:
        _local_default.reset(token)


def as_device(device: Device | None) -> Device:
    if device is None:
        return default_device()
    if not isinstance(device, Device):
        raise errors.ArgumentError(f"a device must be a treadle.Device, not {device!r}")
    return device


def stats() -> dict[str, int]:
    """The default device's `stats`."""
    return default_device().stats()


def synchronize() -> None:
    """Waits for the work that has been started on the default device."""
    default_device().synchronize()
