"""Making arrays."""

import numbers
from typing import Any, Literal

import numpy as np

from . import _dlpack, _dtypes, _transfer, errors
from ._array import Array, Operand, Shape
from ._call import as_integers, call, saturated
from ._device import Device, as_device
from ._dtypes import DTypeLike

__all__ = [
    "arange", "asarray", "empty", "empty_like", "eye", "from_dlpack", "full", "full_like", "linspace",
    "meshgrid", "ones", "ones_like", "tril", "triu", "zeros", "zeros_like",
]  # fmt: skip


def _starts_with_array(values: Any) -> bool:
    for _ in range(64):  # A list can hold itself.
        if not isinstance(values, list | tuple) or not values:
            break
        values = values[0]
    return isinstance(values, Array)


def _convert(x: Array, dtype: _dtypes.DType, device: Device, copy: bool | None) -> Array:
    if dtype == x.dtype and device is x.device:
        return x.copy("K") if copy else x
    if copy is False:
        raise errors.ArgumentError("asarray: another dtype or device needs a copy, but copy is False")
    if device is not x.device:
        make, arguments = _transfer.pickled(x)
        x = make(*arguments, device)
    return x if dtype == x.dtype else call("td_astype", x, dtype)


def asarray(
    obj: Any, /, *, dtype: DTypeLike | None = None, device: Device | None = None, copy: bool | None = None
) -> Array:
    """An array from an array, a number, nested sequences, or anything else that NumPy takes.

    Host data is always copied to the device, and can be changed as soon as the call returns.
    """
    if isinstance(obj, Array) and dtype is None and device is None and copy is None:
        return obj
    dtype = None if dtype is None else _dtypes.as_dtype(dtype)
    if isinstance(obj, Array):
        return _convert(obj, obj.dtype if dtype is None else dtype, as_device(device or obj.device), copy)
    if copy is False:
        raise errors.ArgumentError("asarray: host data must be copied to the device, but copy is False")
    if _starts_with_array(obj):
        first = asarray(obj[0], dtype=dtype, device=device)
        rest = [asarray(part, dtype=dtype, device=first.device) for part in obj[1:]]
        return call("td_stack", [first, *rest], 0)
    if dtype is None and isinstance(obj, np.number) and _dtypes.is_supported(obj.dtype):
        return call("td_full", obj.dtype, (), obj.item(), device=device)  # A constant needs no buffer.
    _transfer.refuse_masks(obj)
    with errors.translated("asarray"):
        values = np.asarray(obj, dtype)
    return _transfer.upload(values, device)


def from_dlpack(x: Any, /, *, device: Device | None = None, copy: bool | None = None) -> Array:
    """An array from any object with `__dlpack__`, by way of the host."""
    if isinstance(x, Array):
        return asarray(x, device=device, copy=copy)
    if not hasattr(x, "__dlpack__"):
        raise errors.MissingProtocolError(f"from_dlpack: {type(x).__name__} has no __dlpack__")
    if copy is False:
        raise errors.ExchangeError("from_dlpack: the data must be copied to the device, but copy is False")
    _transfer.refuse_masks(x)
    return _transfer.upload(_dlpack.receive(x), device)


def _float_unless(dtype: DTypeLike | None) -> _dtypes.DType:
    return _dtypes.float64 if dtype is None else _dtypes.as_dtype(dtype)


def zeros(shape: Shape, *, dtype: DTypeLike | None = None, device: Device | None = None) -> Array:
    """An array of zeros, by default of float64."""
    return call("td_zeros", _float_unless(dtype), as_integers("shape", shape), device=device)


def ones(shape: Shape, *, dtype: DTypeLike | None = None, device: Device | None = None) -> Array:
    """An array of ones, by default of float64."""
    return call("td_ones", _float_unless(dtype), as_integers("shape", shape), device=device)


def empty(shape: Shape, *, dtype: DTypeLike | None = None, device: Device | None = None) -> Array:
    """As `zeros`, which cost nothing until they are used."""
    return zeros(shape, dtype=dtype, device=device)


def full(
    shape: Shape, fill_value: Operand, *, dtype: DTypeLike | None = None, device: Device | None = None
) -> Array:
    """`fill_value`, broadcast to `shape`."""
    if type(fill_value) is int and dtype is not None and _dtypes.as_dtype(dtype) in _dtypes.INEXACT:
        with errors.translated("full"):
            fill_value = fill_value if abs(fill_value) < 2**63 else float(fill_value)
    return call("td_full", dtype, as_integers("shape", shape), fill_value, device=device)


def _like(x: Array, dtype: DTypeLike | None, device: Device | None) -> dict[str, Any]:
    return {"dtype": x.dtype if dtype is None else dtype, "device": device or x.device}


def zeros_like(x: Array, /, *, dtype: DTypeLike | None = None, device: Device | None = None) -> Array:
    """Zeros with the shape of `x`, and by default its dtype and device."""
    x = asarray(x)
    return zeros(x.shape, **_like(x, dtype, device))


def ones_like(x: Array, /, *, dtype: DTypeLike | None = None, device: Device | None = None) -> Array:
    """Ones with the shape of `x`, and by default its dtype and device."""
    x = asarray(x)
    return ones(x.shape, **_like(x, dtype, device))


def empty_like(x: Array, /, *, dtype: DTypeLike | None = None, device: Device | None = None) -> Array:
    """As `zeros_like`."""
    return zeros_like(x, dtype=dtype, device=device)


def full_like(
    x: Array, /, fill_value: Operand, *, dtype: DTypeLike | None = None, device: Device | None = None
) -> Array:
    """`fill_value`, with the shape of `x`, and by default its dtype and device."""
    x = asarray(x)
    return full(x.shape, fill_value, **_like(x, dtype, device))


def arange(
    start: float,
    /,
    stop: float | None = None,
    step: float = 1,
    *,
    dtype: DTypeLike | None = None,
    device: Device | None = None,
) -> Array:
    """From `start` up to but without `stop`, by `step`; from 0 up to `start` if there is no `stop`."""
    ends: list[Any] = [0, start, step] if stop is None else [start, stop, step]
    ends = [end.item() if isinstance(end, Array) else end for end in ends]
    if not all(isinstance(end, numbers.Integral) for end in ends):
        return call("td_arange", _float_unless(dtype), *ends, device=device)
    start, stop, step = map(int, ends)
    if max(abs(start), abs(stop), abs(step)) < 2**63:
        return call("td_arange_int", _dtypes.int64 if dtype is None else dtype, *ends, device=device)
    if dtype is None or _dtypes.as_dtype(dtype) in _dtypes.INEXACT or step == 0:
        return call("td_arange", _float_unless(dtype), *ends, device=device)
    # Past int64, which is all that the C function takes, uint64 wraps around to the right values.
    with errors.translated("arange"):
        steps = call("td_iota", _dtypes.uint64, len(range(start, stop, step)), device=device)
    return call("td_astype", steps * (step % 2**64) + start % 2**64, dtype)


def linspace(
    start: Operand,
    stop: Operand,
    /,
    num: int,
    *,
    dtype: DTypeLike | None = None,
    device: Device | None = None,
    endpoint: bool = True,
) -> Array:
    """`num` evenly spaced values from `start` to `stop`, which `endpoint` includes."""
    return call("td_linspace", dtype, start, stop, num, endpoint, device=device)


def eye(
    n_rows: int,
    n_cols: int | None = None,
    /,
    *,
    k: int = 0,
    dtype: DTypeLike | None = None,
    device: Device | None = None,
) -> Array:
    """A matrix of zeros with ones on diagonal `k`, which is above the main one if `k` is positive."""
    columns = n_rows if n_cols is None else n_cols
    return call("td_eye", _float_unless(dtype), n_rows, columns, saturated(k), device=device)


def meshgrid(*arrays: Array, indexing: Literal["xy", "ij"] = "xy") -> list[Array]:
    """A grid of coordinates for each vector. With "xy", the first two axes are exchanged."""
    if indexing not in ("xy", "ij"):
        raise errors.ArgumentError(f"meshgrid: indexing is 'xy' or 'ij', not {indexing!r}")
    vectors = [asarray(x) for x in arrays]
    axes = list(range(len(vectors)))
    if indexing == "xy":
        axes[:2] = axes[:2][::-1]
    shape = [vectors[axis].size for axis in axes]
    lines = [
        call("td_reshape", x, (x.size, *[1] * (len(axes) - 1 - axis)))
        for x, axis in zip(vectors, axes, strict=True)
    ]
    return [call("td_broadcast_to", line, shape) for line in lines]


def tril(x: Array, /, *, k: int = 0) -> Array:
    """Each matrix, with zeros above diagonal `k`."""
    return call("td_tril", x, saturated(k))


def triu(x: Array, /, *, k: int = 0) -> Array:
    """Each matrix, with zeros below diagonal `k`."""
    return call("td_triu", x, saturated(k))
