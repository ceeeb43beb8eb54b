"""Buffers and textures shared with wgpu-py, on a `Device(wgpu_device=...)`. Nothing visits the host."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from . import _wgpu, errors
from ._array import Array, Shape
from ._c import c
from ._call import as_integers, call, from_dims, invoke, run
from ._device import Device, as_device
from ._dtypes import DType, DTypeLike

__all__ = [
    "BufferView",
    "discard_encoder",
    "export",
    "from_buffer",
    "from_texture",
    "to_buffer",
    "to_texture",
    "with_usage",
]

_ALL_LAYERS = 0xFFFFFFFF


class BufferView(NamedTuple):
    """Where an array lies in a `wgpu.GPUBuffer`. `offset` and `size` count bytes, `strides` elements."""

    buffer: Any
    offset: int
    size: int
    dtype: DType
    shape: tuple[int, ...]
    strides: tuple[int, ...]


def from_buffer(
    buffer: Any,
    dtype: DTypeLike,
    shape: Shape,
    *,
    offset: int = 0,
    strides: Sequence[int] = (),
    device: Device | None = None,
) -> Array:
    """A variable over a buffer with the usage STORAGE. `offset` counts bytes, `strides` elements.

    Assignments to it reach the buffer at the next `device.flush()`.
    """
    device = as_device(device)
    view = {
        "buffer": _wgpu.handle(buffer, "GPUBuffer", device.wgpu_device),
        "byte_offset": offset,
        "dtype": dtype,
        "shape": as_integers("from_buffer", shape),
        "strides": as_integers("from_buffer", strides),
    }
    return invoke("td_import", (view,), device, follows=True)[1][0]


def with_usage(x: Array, usage: int, *, label: str | None = None) -> Array:
    """A packed copy of `x` whose buffer has these `wgpu.BufferUsage` bits too."""
    return call("td_with_usage", x, usage, label)


def export(x: Array, usage: int = 0) -> BufferView:
    """Evaluates `x` and tells where it lies, without a copy. The buffer follows a variable.

    A pending array gets the `wgpu.BufferUsage` bits in `usage`; a computed one must have them already.
    """
    if x.device.wgpu_device is None:
        raise errors.UnsupportedError("export: the array's device was not made by Device(wgpu_device=...)")
    owner = x[...] if x._is_variable else x.copy()  # Else `x += 1` would hand the buffer back to the pool.
    run("td_export", owner, usage, view := c.td_buffer_view())
    buffer = _wgpu.wrap_buffer(view.buffer, x.device.wgpu_device, owner)
    return BufferView(buffer, view.byte_offset, view.byte_size, x.dtype, x.shape, from_dims(view.strides))


def to_buffer(x: Array, buffer: Any, *, offset: int = 0) -> None:
    """Copies `x`, packed, into a buffer with the usage COPY_DST."""
    run("td_to_buffer", x, _wgpu.handle(buffer, "GPUBuffer", x.device.wgpu_device), offset)


def _layer(layer: int | None) -> int:
    return _ALL_LAYERS if layer is None else layer


def from_texture(
    texture: Any, *, mip_level: int = 0, layer: int | None = 0, device: Device | None = None
) -> Array:
    """A copy of a texture, of shape (height, width, channels) or (height, width): now, or in each run of `record`.

    With `layer=None`, a first axis has all the layers, or the slices of a 3-D texture. The texture needs the usage
    COPY_SRC; for depth, TEXTURE_BINDING will do.
    """
    device = as_device(device)
    handle = _wgpu.handle(texture, "GPUTexture", device.wgpu_device)
    return call("td_from_texture", handle, mip_level, _layer(layer), device=device)


def to_texture(x: Array, texture: Any, *, mip_level: int = 0, layer: int | None = 0) -> None:
    """The reverse, into a texture with the usage COPY_DST. For colours, `x` may lack alpha, or be grey."""
    run(
        "td_to_texture",
        x,
        _wgpu.handle(texture, "GPUTexture", x.device.wgpu_device),
        mip_level,
        _layer(layer),
    )


def discard_encoder(encoder: Any, *, device: Device | None = None) -> None:
    """Says that a `wgpu.GPUCommandEncoder` will not be submitted, so that the writes which it carried are kept."""
    device = as_device(device)
    run("td_discard_encoder", _wgpu.handle(encoder, "GPUCommandEncoder", device.wgpu_device), device=device)
