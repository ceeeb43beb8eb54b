"""Joining, repeating, inserting and deleting."""

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

import treadle as td

from .. import _layout, errors
from .._array import Array, Axes, Shape
from .._call import as_integers, call
from ._registry import array_function
from ._shapes import atleast_1d, atleast_2d, atleast_3d
from ._support import (
    ArrayLike,
    Axis,
    DTypeLike,
    Out,
    as_array,
    as_arrays,
    as_dtype,
    as_indices,
    check_cast,
    checked_axis,
    flat,
    into,
    part,
    shaped,
    spread,
    with_axis,
)  # fmt: skip


def _sequence(operation: str, arrays: Any) -> list[Array]:
    if not hasattr(arrays, "__getitem__"):
        raise errors.DTypeError(f"{operation}: takes a sequence of arrays, not {type(arrays).__name__}")
    return as_arrays(arrays)


@array_function
def concatenate(
    arrays: Sequence[ArrayLike],
    /,
    axis: Axis = 0,
    out: Out = None,
    *,
    dtype: DTypeLike = None,
    casting: str = "same_kind",
) -> Any:
    parts = _sequence("concatenate", arrays)
    if out is not None and dtype is not None:
        raise errors.DTypeError("concatenate: takes out or dtype, but not both")
    dtype = dtype if out is None else out.dtype
    if dtype is not None or casting != "same_kind":
        dtype = td.result_type(*parts) if dtype is None else np.dtype(dtype)
        for x in parts:
            check_cast("concatenate", x.dtype, dtype, casting)
    result = td.concat(parts if dtype is None else [as_dtype(x, dtype) for x in parts], axis=axis)
    if result.ndim > 1 and any(map(_layout.may_be_permuted, parts)):
        result = _layout.arranged(result, _layout.common_axes(parts, result.ndim))
    return into("concatenate", out, result)


@array_function
def stack(
    arrays: Sequence[ArrayLike],
    axis: int = 0,
    out: Out = None,
    *,
    dtype: DTypeLike = None,
    casting: str = "same_kind",
) -> Any:
    parts = _sequence("stack", arrays)
    if len({x.shape for x in parts}) != 1:
        raise errors.ShapeError(f"stack: needs arrays of one shape, not {sorted({x.shape for x in parts})}")
    axis = checked_axis("stack", axis, parts[0].ndim + 1)
    if (
        out is None
        and dtype is None
        and casting == "same_kind"
        and not any(map(_layout.may_be_permuted, parts))
    ):
        return td.stack(parts, axis=axis)
    return concatenate([td.expand_dims(x, axis) for x in parts], axis, out, dtype=dtype, casting=casting)


@array_function
def vstack(tup: Sequence[ArrayLike], *, dtype: DTypeLike = None, casting: str = "same_kind") -> Any:
    return concatenate([atleast_2d(x) for x in _sequence("vstack", tup)], dtype=dtype, casting=casting)


@array_function
def row_stack(tup: Sequence[ArrayLike], *, dtype: DTypeLike = None, casting: str = "same_kind") -> Any:
    return vstack(tup, dtype=dtype, casting=casting)


@array_function
def hstack(tup: Sequence[ArrayLike], *, dtype: DTypeLike = None, casting: str = "same_kind") -> Any:
    parts = [atleast_1d(x) for x in _sequence("hstack", tup)]
    return concatenate(parts, int(bool(parts) and parts[0].ndim > 1), dtype=dtype, casting=casting)


@array_function
def dstack(tup: Sequence[ArrayLike]) -> Any:
    return concatenate([atleast_3d(x) for x in _sequence("dstack", tup)], 2)


@array_function
def column_stack(tup: Sequence[ArrayLike]) -> Any:
    return concatenate(
        [shaped(x, (x.size, 1)) if x.ndim < 2 else x for x in _sequence("column_stack", tup)], 1
    )


def _nesting(arrays: Any) -> tuple[int, int]:
    """The depth of the lists, and the greatest rank in them."""
    if isinstance(arrays, tuple):
        raise errors.DTypeError("block: only lists can arrange blocks, not tuples")
    if not isinstance(arrays, list):
        return 0, np.ndim(arrays)
    inner = [_nesting(item) for item in arrays]
    if len({depth for depth, _ in inner}) != 1:
        raise errors.ArgumentError("block: a list is empty, or the lists' depths differ")
    return inner[0][0] + 1, max(rank for _, rank in inner)


@array_function
def block(arrays: Any) -> Array:
    depth, rank = _nesting(arrays)

    def join(items: Any, level: int) -> Array:
        if level:
            return td.concat([join(item, level - 1) for item in items], axis=-level)
        x = as_array(items)
        return shaped(x, (1,) * (max(depth, rank) - x.ndim) + x.shape)

    return join(arrays, depth)


@array_function
def append(arr: ArrayLike, values: ArrayLike, axis: Axis = None) -> Any:
    return concatenate([arr, values], axis)


@array_function
def tile(A: ArrayLike, reps: Shape) -> Array:
    x, counts = as_array(A), as_integers("tile", reps)
    return _layout.copy(x, "K") if set(counts) == {1} and len(counts) <= x.ndim else td.tile(x, counts)


@array_function
def repeat(a: ArrayLike, repeats: ArrayLike, axis: Axis = None) -> Array:
    """Counts that are on the device are waited for."""
    x, axis = with_axis("repeat", a, axis)
    if isinstance(repeats, Array):
        return td.repeat(x, as_indices("repeat", repeats), axis=axis)
    counts = np.asarray(repeats).astype(np.int64)
    if counts.size == 1 or np.any(counts < 0):
        return td.repeat(x, int(counts.min()), axis=axis)
    return call("td_repeat_by_padded", x, counts, axis, int(counts.sum()))


@array_function
def roll(a: ArrayLike, shift: Shape, axis: Axes = None) -> Array:
    x = as_array(a)
    return _layout.arranged(
        td.roll(x, shift, axis=axis), _layout.axes_in_order(x, "C" if axis is None else "K")
    )


@array_function
def resize(a: ArrayLike, new_shape: Shape) -> Array:
    line, shape = flat(a), as_integers("resize", new_shape)
    if not line.size or min(shape, default=1) <= 0:
        return td.zeros(shape, dtype=line.dtype)
    size = math.prod(shape)
    return shaped(part(td.tile(line, -(-size // line.size)), 0, 0, size), shape)


def _check_bounds(operation: str, positions: Any, length: int, last: int) -> None:
    if np.any((positions < -length) | (positions > last)):
        raise errors.IndexingError(
            f"{operation}: an index of {positions} is out of bounds for length {length}"
        )


def _host_positions(operation: str, obj: Any, length: int) -> Any:
    if isinstance(obj, slice):
        return np.arange(*obj.indices(length))
    positions = np.asarray(obj)
    if positions.dtype.kind == "b":
        if positions.ndim != 1 or (operation == "delete" and positions.size != length):
            raise errors.ArgumentError(
                f"{operation}: a mask of shape {positions.shape} does not fit {length}"
            )
        return np.flatnonzero(positions)
    if positions.dtype.kind not in "iu" and positions.size:
        raise errors.IndexingError(f"{operation}: indices must be integers, not {positions.dtype}")
    return positions.astype(np.int64)


@array_function
def delete(arr: ArrayLike, obj: Any, axis: Axis = None) -> Array:
    """Several indices that are on the device are read, since they decide the length."""
    x, axis = with_axis("delete", arr, axis)
    length = x.shape[axis]
    if isinstance(obj, Array) and obj.size == 1 and obj.dtype.kind in "iu":
        removed = td.take(td.arange(length), flat(obj))
    else:
        positions = _host_positions("delete", obj, length)
        _check_bounds("delete", positions, length, length - 1)
        removed = as_array(np.unique(positions % max(length, 1)))
    kept = td.arange(length - removed.size)
    return td.take(
        x, kept + td.searchsorted(removed - td.arange(removed.size), kept, side="right"), axis=axis
    )


@array_function
def insert(arr: ArrayLike, obj: Any, values: ArrayLike, axis: Axis = None) -> Array:
    x, axis = with_axis("insert", arr, axis)
    length, new = x.shape[axis], as_array(values, x.dtype)
    is_lazy = isinstance(obj, Array) and obj.dtype.kind in "iu"
    positions = obj if is_lazy else _host_positions("insert", obj, length)
    if positions.ndim > 1:
        raise errors.ArgumentError(f"insert: the indices must be a vector or a scalar, not {positions.shape}")
    count = positions.size
    if count == 1:
        new = shaped(new, (1,) * (x.ndim - new.ndim) + new.shape)
        new = new if positions.ndim else call("td_moveaxis", new, 0, axis)
        count = new.shape[axis]
    new = spread(new, (*x.shape[:axis], count, *x.shape[axis + 1 :]))
    if not is_lazy:
        _check_bounds("insert", positions, length, length)
        if positions.size == 1:
            place = operator.index(positions.item())
            return td.concat([part(x, axis, 0, place), new, part(x, axis, place)], axis=axis)
    places = flat(as_dtype(as_array(positions), np.int64))
    places = td.take(
        td.arange(length + 1),
        td.where(places < 0, places + length - (places < -length) * (length + 1), places),
    )
    # New elements come before the old one at their place, and keep their order.
    order = td.argsort(td.concat([spread(places, (count,)), td.arange(length)]))
    return td.take(td.concat([new, x], axis=axis), order, axis=axis)
