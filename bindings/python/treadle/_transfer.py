"""Between the host and a device: uploads, reads, pickles and printing."""

import sys
from typing import Any

import numpy as np
import numpy.typing as npt

from . import _dtypes, _views, errors
from ._array import Array
from ._c import c
from ._call import call, run
from ._device import Device
from ._waiting import interruptibly


def is_special(value: object) -> bool:
    """Whether it is a NumPy array that means more than its elements, as one with a mask or a unit does."""
    kind = type(value)
    if kind is np.ndarray or not issubclass(kind, np.ndarray):
        return False
    has_own_rules = kind.__array_ufunc__ is not np.ndarray.__array_ufunc__
    return has_own_rules or issubclass(kind, np.matrix) or hasattr(value, "mask")


def refuse_masks(values: object, depth: int = 2) -> None:
    """Raises for masked elements, which NumPy's own conversion would take as values."""
    if isinstance(values, list | tuple):
        if depth and values and not isinstance(values[0], int | float | complex):
            for item in values:
                refuse_masks(item, depth - 1)
    elif is_special(values) and np.ma.is_masked(values):
        raise errors.UnsupportedError(
            "a masked array has no equivalent on a device; use its filled() or data"
        )


def upload(values: npt.NDArray[Any], device: Device | None = None) -> Array:
    dtype = _dtypes.as_dtype(values.dtype)
    if values.flags.f_contiguous and not values.flags.c_contiguous:
        transposed = upload(values.T, device).T
        _views.share(transposed).own(transposed)
        return transposed
    with errors.translated("asarray"):
        values = np.asarray(values, dtype, order="C")
    return call("td_from_host", dtype, values.shape, values.ctypes.data, values.nbytes, device=device)


def _read(x: Array, values: npt.NDArray[Any]) -> None:
    run("td_read", x, values.ctypes.data, values.nbytes)


def download(x: Array) -> npt.NDArray[Any]:
    with errors.translated("read"):
        values = np.empty(x.shape, x.dtype)
    interruptibly(x._device._context, _read, x, values)
    return values


def from_blocks(blocks: npt.NDArray[Any], quantization: str, device: Device | None = None) -> Array:
    """A quantized array from its bytes, of which the last axis holds a row."""
    code = c.td_dtype_from_name(quantization.encode())
    shape = (*blocks.shape[:-1], blocks.shape[-1] // c.td_dtype_size(code) * c.td_dtype_block(code))
    blocks = np.ascontiguousarray(blocks)
    return call("td_from_host", code, shape, blocks.ctypes.data, blocks.nbytes, device=device)


def pickled(x: Array) -> tuple[Any, ...]:
    """A function and its arguments, which make `x` again on the default device or on one passed too."""
    if x.quantization:
        try:
            return from_blocks, (download(x.view(_dtypes.uint8)), x.quantization)
        except (errors.ShapeError, errors.UnsupportedError, errors.ArgumentError):
            pass  # A view that cuts through blocks has only its values.
    return upload, (download(x),)


def _text(x: Array, **layout: Any) -> str:
    """NumPy's text for `x`, reading only the edges that it shows of a large array."""
    options = np.get_printoptions()
    if x.size <= options["threshold"]:
        return np.array2string(download(x), threshold=sys.maxsize, **layout)
    edge = options["edgeitems"]
    for axis, length in enumerate(x.shape):
        if length > 2 * edge + 1:
            first = call("td_slice", x, axis, 0, edge + 1, 1)
            last = call("td_slice", x, axis, length - edge, length, 1)
            x = call("td_concat", [first, last], axis)
    return np.array2string(download(x), threshold=0, **layout)


def show(x: Array) -> str:
    return _text(x) if x.ndim else str(download(x))


def describe(x: Array, name: str = "Array", shows_dtype: bool = True) -> str:
    is_whole = 0 < x.size <= np.get_printoptions()["threshold"]
    notes = [] if is_whole or x.shape == (0,) else [f"shape={x.shape}"]
    notes += [f"dtype={x.dtype}"] * shows_dtype + [f"quantization={x.quantization!r}"] * bool(x.quantization)
    if x._device._context.recording:
        return f"{name}(<being recorded>, shape={x.shape}, dtype={x.dtype})"
    text = f"{name}(" + _text(x, separator=", ", prefix=f"{name}(", suffix=",") + ","
    ending = ", ".join(notes) + ")"
    fits = len(text.rpartition("\n")[2]) + len(ending) < np.get_printoptions()["linewidth"]
    return text + (" " if fits else "\n      ") + ending
