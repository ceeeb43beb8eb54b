"""Making arrays, and converting them."""

import contextlib
import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

import treadle as td

from .. import _dtypes, _layout, _views, errors
from .._array import Array, Shape
from .._call import as_integers, call
from .._checks import require
from .._device import Device, using
from ._registry import array_function, function, view_function
from ._support import (
    ArrayLike,
    DTypeLike,
    along,
    as_array,
    as_dtype,
    as_operand,
    check_cast,
    check_word,
    converted,
    flat,
    part,
    shaped,
    spread,
)  # fmt: skip


def device_of(device: Any, x: Any = None) -> Device:
    """NumPy's only device is "cpu", which here means no choice."""
    if device is None or (isinstance(device, str) and device == "cpu"):
        return x.device if isinstance(x, Array) else td.default_device()
    return td._device.as_device(device)


def _on(device: Any, x: Any = None) -> contextlib.AbstractContextManager[Any]:
    return contextlib.nullcontext() if device is None else using(device_of(device, x))


def _dtype(dtype: DTypeLike) -> Any:
    if dtype is not None and not np.dtype(dtype).isnative:
        raise errors.UnsupportedError(
            f"the device has no dtype {np.dtype(dtype).str}, of the other byte order"
        )
    return dtype


def cast(
    x: Array,
    dtype: DTypeLike,
    order: str | None = "K",
    casting: str = "unsafe",
    subok: bool = True,
    copy: Any = True,
) -> Array:
    """`ndarray.astype`."""
    dtype, order = _dtypes.as_dtype(_dtype(dtype)), _layout.checked_order("astype", order, "K")
    if casting == "same_value":
        result = cast(x, dtype, order)
        is_same = (as_dtype(result, x.dtype) == x) & ((result < 0) == (x < 0)) | td.isnan(x) & td.isnan(
            result
        )
        return require(result, is_same, f"astype: a value changes as {dtype}, but casting is 'same_value'")
    if casting != "unsafe":
        check_cast("astype", x.dtype, dtype, casting)
    if not copy and dtype == x.dtype and not x.quantization and _is_in_order(x, order):
        return x
    result = call("td_astype", x, dtype)
    is_plain = order != "F" and not _layout.may_be_permuted(x)
    return result if is_plain else _layout.arranged(result, _layout.axes_in_order(x, order))


def _is_in_order(x: Array, order: str) -> bool:
    return order in "KA" or _layout.is_contiguous(x, order)


@view_function
def array(
    object: ArrayLike,
    dtype: DTypeLike = None,
    *,
    copy: bool | None = True,
    order: str | None = "K",
    subok: bool = False,
    ndmin: int = 0,
    ndmax: int = 0,
    like: Any = None,
) -> Array:
    """Host data is always copied, so a later change to it does not show."""
    order, is_ours = _layout.checked_order("array", order, "K"), isinstance(object, Array)
    if isinstance(object, np.ndarray) and not object.dtype.isnative and dtype is None:
        dtype = object.dtype.newbyteorder()
    x = (as_array if subok else converted)(object, None if is_ours else _dtype(dtype))
    if ndmax and x.ndim > ndmax:
        raise errors.ArgumentError(f"array: the shape {x.shape} has more than ndmax = {ndmax} axes")
    result = cast(x, x.dtype if dtype is None else dtype, order, copy=copy and x is object)
    if copy is False and result is not object:
        raise errors.ArgumentError("array: unable to avoid a copy, but copy is False")
    return result[(None,) * (ndmin - result.ndim)] if ndmin > result.ndim else result


@view_function
def asarray(
    a: ArrayLike,
    dtype: DTypeLike = None,
    order: str | None = None,
    *,
    device: Any = None,
    copy: bool | None = None,
    like: Any = None,
) -> Array:
    """Host data is always copied, so a later change to it does not show."""
    if isinstance(a, Array) and device_of(device, a) is not a.device:
        a, copy = td.asarray(a, device=device, copy=copy), None
    with _on(device, a):
        return array(a, dtype, copy=copy, order=order)


@view_function
def asanyarray(
    a: ArrayLike,
    dtype: DTypeLike = None,
    order: str | None = None,
    *,
    device: Any = None,
    copy: bool | None = None,
    like: Any = None,
) -> Array:
    if td._transfer.is_special(a):
        as_array(a)
    return asarray(a, dtype, order, device=device, copy=copy)


@view_function
def ascontiguousarray(a: ArrayLike, dtype: DTypeLike = None, *, like: Any = None) -> Array:
    return array(a, dtype, copy=None, order="C", ndmin=1)


@view_function
def asfortranarray(a: ArrayLike, dtype: DTypeLike = None, *, like: Any = None) -> Array:
    return array(a, dtype, copy=None, order="F", ndmin=1)


@view_function
def asarray_chkfinite(a: ArrayLike, dtype: DTypeLike = None, order: str | None = None) -> Array:
    """Waits for the answer."""
    x = asarray(a, dtype, order)
    if not td.all(td.isfinite(x)):
        raise errors.ArgumentError("asarray_chkfinite: array must not contain infs or NaNs")
    return x


@view_function
def require_(a: ArrayLike, dtype: DTypeLike = None, requirements: Any = None, *, like: Any = None) -> Array:
    letters = {"C" if word.upper() == "CONTIGUOUS" else word[0].upper() for word in requirements or ()}
    if not letters <= set("CFAWOE") or {"C", "F"} <= letters:
        raise errors.ArgumentError(f"require: cannot meet the requirements {requirements!r}")
    order = next(iter(letters & {"C", "F"}), "A")
    x = array(a, dtype, copy=None, order=order, subok="E" not in letters)
    flags = td.numpy._attributes.flagsobj(x)
    return x if all(flags[letter] for letter in letters & {"W", "O"}) else _layout.copy(x, order)


@view_function
def astype(x: Array, dtype: DTypeLike, /, *, copy: bool = True, device: Any = None) -> Array:
    return cast(asarray(x, device=device), dtype, copy=copy)


@array_function
def copy(a: ArrayLike, order: str = "K", subok: bool = False) -> Array:
    return _layout.copy((as_array if subok else converted)(a), order)


@view_function
def from_dlpack(x: Any, /, *, device: Any = None, copy: bool | None = None) -> Array:
    return td.from_dlpack(x, device=device_of(device, x), copy=copy)


@view_function
def frombuffer(
    buffer: Any, dtype: DTypeLike = float, count: int = -1, offset: int = 0, *, like: Any = None
) -> Array:
    """Only a read-only buffer is copied to the device."""
    values = np.frombuffer(buffer, dtype, count, offset)
    if values.flags.writeable:
        raise errors.UnsupportedError("an array on a device cannot share a buffer of the host")
    return _views.read_only(array(values))


def _new(operation: str, fresh: Array, order: str | None) -> Array:
    is_fortran = _layout.checked_order(operation, order, "C", "CF") == "F"
    return _layout.arranged(fresh, range(fresh.ndim)[::-1]) if is_fortran else fresh


@array_function
def zeros(
    shape: Shape, dtype: DTypeLike = None, order: str = "C", *, device: Any = None, like: Any = None
) -> Array:
    return _new("zeros", td.zeros(shape, dtype=_dtype(dtype), device=device_of(device)), order)


@array_function
def empty(
    shape: Shape, dtype: DTypeLike = None, order: str = "C", *, device: Any = None, like: Any = None
) -> Array:
    """Zeros, which cost nothing until they are used."""
    return zeros(shape, dtype, order, device=device)


@array_function
def ones(
    shape: Shape, dtype: DTypeLike = None, order: str = "C", *, device: Any = None, like: Any = None
) -> Array:
    return _new("ones", td.ones(shape, dtype=_dtype(dtype), device=device_of(device)), order)


@array_function
def full(
    shape: Shape,
    fill_value: ArrayLike,
    dtype: DTypeLike = None,
    order: str = "C",
    *,
    device: Any = None,
    like: Any = None,
) -> Array:
    with _on(device):
        return _new("full", td.full(shape, as_operand(fill_value), dtype=_dtype(dtype)), order)


@array_function
def full_like(
    a: ArrayLike,
    fill_value: ArrayLike,
    dtype: DTypeLike = None,
    order: str = "K",
    subok: bool = True,
    shape: Shape | None = None,
    *,
    device: Any = None,
) -> Array:
    x = (as_array if subok else converted)(a)
    result = full(
        x.shape if shape is None else shape, fill_value, x.dtype if dtype is None else dtype, device=device
    )
    letter = _layout.checked_order("full_like", order, "K")
    if result.ndim == x.ndim:
        return _layout.arranged(result, _layout.axes_in_order(x, letter))
    return _new("full_like", result, "F" if letter == "F" else "C")


@array_function
def zeros_like(
    a: ArrayLike,
    dtype: DTypeLike = None,
    order: str = "K",
    subok: bool = True,
    shape: Shape | None = None,
    *,
    device: Any = None,
) -> Array:
    return full_like(a, 0, dtype, order, subok, shape, device=device)


@array_function
def ones_like(
    a: ArrayLike,
    dtype: DTypeLike = None,
    order: str = "K",
    subok: bool = True,
    shape: Shape | None = None,
    *,
    device: Any = None,
) -> Array:
    return full_like(a, 1, dtype, order, subok, shape, device=device)


@array_function
def empty_like(
    prototype: ArrayLike,
    /,
    dtype: DTypeLike = None,
    order: str = "K",
    subok: bool = True,
    shape: Shape | None = None,
    *,
    device: Any = None,
) -> Array:
    return full_like(prototype, 0, dtype, order, subok, shape, device=device)


@array_function
def eye(
    N: int,
    M: int | None = None,
    k: int = 0,
    dtype: DTypeLike = float,
    order: str = "C",
    *,
    device: Any = None,
    like: Any = None,
) -> Array:
    return _new("eye", td.eye(N, M, k=k, dtype=_dtype(dtype), device=device_of(device)), order)


@array_function
def identity(n: int, dtype: DTypeLike = None, *, like: Any = None) -> Array:
    return eye(n, dtype=dtype)


@array_function
def tri(N: int, M: int | None = None, k: int = 0, dtype: DTypeLike = float, *, like: Any = None) -> Array:
    return td.tril(ones((max(N, 0), max(N if M is None else M, 0)), dtype), k=k)


def _as_square(x: Array) -> Array:
    return spread(x, x.shape * 2) if x.ndim == 1 else x


@array_function
def tril(m: ArrayLike, k: int = 0) -> Array:
    return td.tril(_as_square(as_array(m)), k=k)


@array_function
def triu(m: ArrayLike, k: int = 0) -> Array:
    return td.triu(_as_square(as_array(m)), k=k)


@array_function
def arange(
    start: Any = None,
    stop: Any = None,
    step: Any = None,
    dtype: DTypeLike = None,
    *,
    device: Any = None,
    like: Any = None,
) -> Array:
    if stop is None:
        start, stop = None, start
    ends = [0 if start is None else start, stop, 1 if step is None else step]
    ends = [np.asarray(end)[()] if isinstance(end, Array | np.ndarray) else end for end in ends]
    if any(np.asarray(end).dtype.kind not in "biuf" and type(end) is not int for end in ends):
        raise errors.UnsupportedError("the ends of a range on a device are real numbers")
    if ends[2] == 0:
        raise ZeroDivisionError("arange: the step is 0")
    return td.arange(*ends, dtype=_dtype(dtype), device=device_of(device))


@function
def linspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: DTypeLike = None,
    axis: int = 0,
    *,
    device: Any = None,
) -> Any:
    if (num := operator.index(num)) < 0:
        raise errors.ArgumentError(f"linspace: the number of samples, {num}, must be non-negative")
    with _on(device):
        start, stop = as_operand(start), as_operand(stop)
        working = td.result_type(start, stop, 1.0)
        first, last, steps = as_dtype(start, working), as_dtype(stop, working), num - 1 if endpoint else num
        rank = max(first.ndim, last.ndim) + 1
        counts = along(td.arange(num, dtype=working), 0, rank)
        step = (last - first) / steps if steps > 0 else math.nan
        # A step can underflow to zero where its multiples do not.
        values = first + (
            td.where(step == 0, counts / steps * (last - first), counts * step)
            if steps > 0
            else counts * (last - first)
        )
        if endpoint and num > 1:
            values = td.where(along(td.arange(num), 0, rank) == steps, last, values)
    if dtype is not None:
        values = as_dtype(td.floor(values) if np.dtype(dtype).kind in "iu" else values, _dtype(dtype))
    values = call("td_moveaxis", values, 0, axis)
    return (values, step) if retstep else values


@array_function
def logspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: int = 50,
    endpoint: bool = True,
    base: ArrayLike = 10.0,
    dtype: DTypeLike = None,
    axis: int = 0,
) -> Array:
    base = as_operand(base)
    if np.ndim(base):
        start, stop, base = td.broadcast_arrays(as_array(start), as_array(stop), base)
    values = call("td_moveaxis", td.pow(base, linspace(start, stop, num, endpoint)), 0, axis)
    return values if dtype is None else as_dtype(values, dtype)


@array_function
def geomspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: int = 50,
    endpoint: bool = True,
    dtype: DTypeLike = None,
    axis: int = 0,
) -> Array:
    is_sound = np.not_equal(start, 0) & np.not_equal(stop, 0)
    first, last = as_array(start), as_array(stop)
    working = td.result_type(first, last, np.float64 if dtype is None else dtype, 1.0)
    sign = td.sign(as_dtype(first, working))
    first, last = first / sign, last / sign
    values = logspace(td.log10(first), td.log10(last), num, endpoint)
    places = along(td.arange(num), 0, values.ndim)
    values = td.where(places == 0, first, td.where((places == num - 1) & endpoint, last, values)) * sign
    values = as_dtype(call("td_moveaxis", values, 0, axis), working if dtype is None else dtype)
    return require(values, is_sound, "geomspace: a geometric sequence cannot include zero")


@view_function
def meshgrid(
    *xi: ArrayLike, copy: bool = True, sparse: bool = False, indexing: str = "xy"
) -> tuple[Array, ...]:
    check_word("meshgrid", "indexing", indexing, ("xy", "ij"))
    axes = list(range(len(xi)))
    if indexing == "xy":
        axes[:2] = axes[:2][::-1]
    grids = [
        td.reshape(as_array(x), [-1 if other == axis else 1 for other in range(len(xi))])
        if np.size(x)
        else along(flat(x), axis, len(xi))
        for x, axis in zip(xi, axes, strict=True)
    ]
    grids = grids if sparse else td.broadcast_arrays(*grids)
    return tuple(call("td_snapshot", grid) if copy else grid for grid in grids)


@array_function
def indices(dimensions: Sequence[int], dtype: DTypeLike = int, sparse: bool = False) -> Any:
    shape = as_integers("indices", dimensions)
    lines = tuple(
        along(td.arange(length, dtype=dtype), axis, len(shape)) for axis, length in enumerate(shape)
    )
    if sparse:
        return lines
    return td.stack([spread(line, shape) for line in lines]) if lines else td.zeros(0, dtype=dtype)


@array_function
def diagflat(v: ArrayLike, k: int = 0) -> Array:
    line = td.pad(flat(v), (0, abs(k)))
    placed = shaped(line, (line.size, 1)) if k > 0 else line
    return td.where(td.eye(line.size, k=k, dtype=bool), placed, as_dtype(0, line.dtype))


@array_function
def vander(x: ArrayLike, N: int | None = None, increasing: bool = False) -> Array:
    x = as_array(x)
    if x.ndim != 1:
        raise errors.ShapeError(f"vander: x must be one-dimensional, not of shape {x.shape}")
    columns = x.size if N is None else N
    factors = spread(shaped(x, (x.size, 1)), (x.size, columns))
    powers = td.cumulative_prod(factors, axis=1, dtype=td.result_type(x, np.int64), include_initial=True)
    powers = part(powers, 1, 0, columns)
    return powers if increasing else part(powers, 1, step=-1)
