"""The handles inside wgpu-py's objects. This is the only module that knows that package's internals."""

import ctypes
import importlib
from typing import Any

from . import errors
from ._c import libraries


def _native(module: str) -> Any:
    return importlib.import_module(f"wgpu.backends.wgpu_native.{module}")


def _address(pointer: Any) -> int:
    return int(_native("_ffi").ffi.cast("uintptr_t", pointer))


def _check_one_library() -> None:
    """A handle means nothing to another copy of wgpu-native, which would crash on it."""
    theirs = ctypes.CDLL(_native("_ffi").lib_path).wgpuCreateInstance
    ours = getattr(libraries[0], "wgpuCreateInstance", None) or ctypes.CDLL(None).wgpuCreateInstance
    if ctypes.cast(ours, ctypes.c_void_p).value != ctypes.cast(theirs, ctypes.c_void_p).value:
        raise errors.UnsupportedError(
            "this build of Treadle and wgpu-py use different copies of wgpu-native; install Treadle with pip"
        )


def handle(value: Any, kind: str, wgpu_device: Any = None) -> int:
    """The webgpu.h handle of a wgpu-py object of the class `kind`, which must be of `wgpu_device`."""
    if not isinstance(value, getattr(_native("_api"), kind)):
        raise errors.DTypeError(f"expected a wgpu.{kind}, not {type(value).__name__}")
    if kind != "GPUDevice" and value._device is not wgpu_device:
        raise errors.ArgumentError(f"the {kind} is not of the device that Device(wgpu_device=...) adopted")
    if value._internal is None or getattr(value, "map_state", "unmapped") != "unmapped":
        raise errors.StateError(f"the {kind} is mapped, or has been released")
    return _address(value._internal)


def adopt(descriptor: Any, wgpu_device: Any) -> None:
    """Fills in the handles of a td_context_desc."""
    descriptor.device = handle(wgpu_device, "GPUDevice")
    _check_one_library()
    descriptor.instance = _address(_native("_helpers").get_wgpu_instance())
    descriptor.adapter = _address(wgpu_device.adapter._internal)
    descriptor.queue = _address(wgpu_device.queue._internal)


def wrap_buffer(address: int, wgpu_device: Any, owner: object) -> Any:
    """A `wgpu.GPUBuffer` with a reference of its own to a buffer, which keeps `owner` alive."""
    ffi, library = _native("_ffi").ffi, _native("_ffi").lib
    pointer = ffi.cast("WGPUBuffer", address)
    library.wgpuBufferAddRef(pointer)
    size, usage = library.wgpuBufferGetSize(pointer), library.wgpuBufferGetUsage(pointer)
    buffer = _native("_api").GPUBuffer("treadle", pointer, wgpu_device, size, usage, "unmapped")
    buffer._treadle_owner = owner
    return buffer
