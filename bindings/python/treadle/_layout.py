"""NumPy's memory orders: what `order` asks for, and when reshaping or flattening copies."""

import math
from collections.abc import Sequence

from . import errors
from ._array import Array, Axes, Shape, Storage
from ._call import as_integers, call
from ._views import is_row_major, placement, share, view


def byte_placement(x: Array) -> tuple[tuple[int, ...], int]:
    """The strides that NumPy would report, and the offset from the start of the base, in bytes."""
    if x._storage is None and not x._is_variable:
        return tuple(x.itemsize * math.prod(x.shape[axis + 1 :]) for axis in range(x.ndim)), 0
    strides, offset = placement(x)
    storage = share(x)
    step, start = (x.itemsize, 0) if x._is_variable else (storage.step or x.itemsize, storage.start)
    return tuple(stride * step for stride in strides), start + offset * step


def root_storage(x: Array) -> Storage | None:
    """What `x` has in common with every array that may overlap it; None if there is no such array."""
    storage = x._storage
    while storage and storage.source is not None:
        storage = storage.source._storage
    return storage


def is_contiguous(x: Array, order: str = "C") -> bool:
    direction = 1 if order == "C" else -1
    return is_row_major(x.shape[::direction], byte_placement(x)[0][::direction], x.itemsize)


def may_be_permuted(x: Array) -> bool:
    """False if the strides surely fall from the first axis to the last."""
    if (storage := x._storage) is None:
        return x._is_variable
    return (
        storage.is_permuted and (storage.is_owner_permuted or storage.owner() is not x) and len(x.shape) > 1
    )


def checked_order(operation: str, order: str | None, default: str, allowed: str = "CFAK") -> str:
    letter = default if order is None else order
    if not isinstance(letter, str) or len(letter) != 1 or letter.upper() not in allowed:
        raise errors.ArgumentError(f"{operation}: order must be one of {', '.join(allowed)}, not {order!r}")
    return letter.upper()


def _resolved(x: Array, order: str) -> str:
    if order != "A":
        return order
    return "F" if may_be_permuted(x) and is_contiguous(x, "F") and not is_contiguous(x) else "C"


def axes_in_order(x: Array, order: str) -> list[int]:
    """The axes of a copy of `x` in that order, from the slowest to the fastest."""
    axes = list(range(x.ndim))
    if order == "K" and may_be_permuted(x) and not is_contiguous(x):
        strides = byte_placement(x)[0]
        return axes[::-1] if is_contiguous(x, "F") else sorted(axes, key=lambda axis: -abs(strides[axis]))
    return axes[::-1] if _resolved(x, order) == "F" else axes


def common_axes(operands: Sequence[Array], rank: int) -> list[int]:
    """The same for a result of several operands, as NumPy's iterator chooses: row-major where they differ."""
    rows = [
        [0] * (rank - x.ndim)
        + [abs(s) * (n != 1) for s, n in zip(byte_placement(x)[0], x.shape, strict=True)]
        for x in operands
    ]
    axes: list[int] = []
    for axis in reversed(range(rank)):
        place = 0
        for passed, other in enumerate(axes, 1):
            is_faster = [row[axis] < row[other] for row in rows if row[axis] and row[other]]
            if not all(is_faster):
                break
            if is_faster:
                place = passed
        axes.insert(place, axis)
    return axes


def arranged(fresh: Array, axes: Sequence[int]) -> Array:
    """The values of a new array, with its axes in that order in memory."""
    if list(axes) == sorted(axes):
        return fresh
    packed = call("td_contiguous", call("td_permute", fresh, axes))
    result = view("td_permute", packed, sorted(range(len(axes)), key=axes.__getitem__))
    share(result).own(result)
    return result


def reduced_in_order(x: Array, axes: Axes, result: Array) -> Array:
    """What is left of `x` after a reduction over `axes`, or a running one, laid out as `x` is."""
    if result.ndim < 2 or not may_be_permuted(x):
        return result
    gone = [] if result.ndim == x.ndim else [axis % x.ndim for axis in as_integers("reduce", axes or 0)]
    kept = [axis for axis in range(x.ndim) if axis not in gone]
    return arranged(result, [kept.index(axis) for axis in common_axes([x], x.ndim) if axis in kept])


def snapshot(x: Array) -> Array:
    """The present values of `x`, as a row-major array of their own."""
    result = call("td_snapshot", x)
    # A small part must not keep all of its base alive. A quantized array keeps its blocks.
    return result if x.quantization else call("td_contiguous", result)


def copy(x: Array, order: str | None) -> Array:
    axes = axes_in_order(x, checked_order("copy", order, "C"))
    return snapshot(x) if axes == sorted(axes) else arranged(call("td_snapshot", x), axes)


def _for_flattening(operation: str, x: Array, order: str | None) -> Array:
    order = _resolved(x, checked_order(operation, order, "C"))
    axes = common_axes([x], x.ndim) if order == "K" else axes_in_order(x, order)
    return x if axes == sorted(axes) else view("td_permute", x, axes)


def flatten(x: Array, order: str | None) -> Array:
    return call("td_reshape", snapshot(_for_flattening("flatten", x, order)), -1)


def ravel(x: Array, order: str | None) -> Array:
    """A view only if it is contiguous, which asks more than `reshape(-1)` does."""
    x = _for_flattening("ravel", x, order)
    return view("td_reshape", x, -1) if is_contiguous(x) else flatten(x, "C")


def reshape(x: Array, shape: Shape, order: str | None = "C", copy: bool | None = None) -> Array:
    lengths = as_integers("reshape", shape)
    if order != "C" and _resolved(x, checked_order("reshape", order, "C", "CFA")) == "F":
        return reshape(x.T, lengths[::-1], "C", copy).T
    if copy:
        return call("td_reshape", snapshot(x), lengths)
    result = view("td_reshape", x, lengths)
    if copy is False and result._storage is not x._storage and x.size:
        raise errors.ArgumentError(f"reshape: this view of shape {x.shape} needs a copy, but copy is False")
    return result
