"""Picking and setting elements, and making indices."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import treadle as td

from .. import _layout, _views, errors
from .._array import Array, Shape
from .._call import as_integers, call
from .._checks import require
from .._waiting import counted
from ._creation import tri
from ._joining import resize
from ._ndarray import in_order_of
from ._registry import array_function, function
from ._support import (
    ArrayLike,
    Axis,
    Out,
    along,
    as_array,
    as_arrays,
    as_dtype,
    as_indices,
    as_operand,
    as_target,
    check_cast,
    check_word,
    flat,
    holds_arrays,
    into,
    shaped,
    spread,
    with_axis,
)  # fmt: skip


def _in_mode(operation: str, indices: ArrayLike, length: int, mode: str | None) -> Array:
    check_word(operation, "mode", mode, (None, "raise", "wrap", "clip"))
    places = as_dtype(as_indices(operation, indices), np.int64)
    if mode in ("wrap", "clip"):
        return places % length if mode == "wrap" else td.clip(places, 0, length - 1)
    if not holds_arrays(indices) and np.any(
        (np.asarray(indices) < -length) | (np.asarray(indices) >= length)
    ):
        raise errors.IndexingError(
            f"{operation}: an index of {np.asarray(indices)} is out of bounds for size {length}"
        )
    return places


def _is_within(indices: ArrayLike, length: int) -> Any:
    given: Any = as_array(indices) if holds_arrays(indices) else np.asarray(indices)
    return (given >= 0) & (given < length)


@function
def take(a: ArrayLike, indices: ArrayLike, axis: Axis = None, out: Out = None, mode: str = "raise") -> Any:
    x, axis = with_axis("take", a, axis)
    return into("take", out, td.take(x, _in_mode("take", indices, x.shape[axis], mode), axis=axis))


@function
def take_along_axis(arr: ArrayLike, indices: ArrayLike, axis: Axis = -1) -> Array:
    return td.take_along_axis(as_array(arr), as_array(indices), axis=axis)


@function
def choose(a: ArrayLike, choices: Any, out: Out = None, mode: str = "raise") -> Any:
    if isinstance(choices, list | tuple):
        options = [as_operand(one) for one in choices]
        dtype = td.result_type(*options)
        table = td.stack(td.broadcast_arrays(*(as_dtype(one, dtype) for one in options)))
    else:
        table = as_array(choices)
    places = _in_mode("choose", a, len(table), "clip" if mode == "raise" else mode)
    shape = td.broadcast_shapes(places.shape, table.shape[1:])
    table = shaped(table, (len(table), *[1] * (len(shape) + 1 - table.ndim), *table.shape[1:]))
    result = shaped(td.take_along_axis(table, spread(places, (1, *shape)), axis=0), shape)
    if mode == "raise":
        result = require(result, _is_within(a, len(table)), "choose: invalid entry in choice array")
    return into("choose", out, result)


@array_function
def compress(condition: ArrayLike, a: ArrayLike, axis: Axis = None, out: Out = None) -> Any:
    """A condition that is on the device is waited for."""
    if np.ndim(condition) != 1:
        raise errors.ArgumentError(
            f"compress: condition must be a 1-d array, not of shape {np.shape(condition)}"
        )
    return take(
        a, flatnonzero(condition) if holds_arrays(condition) else np.flatnonzero(condition), axis, out
    )


@array_function
def extract(condition: ArrayLike, arr: ArrayLike) -> Any:
    return take(arr, flatnonzero(condition))


@array_function
def nonzero(a: ArrayLike) -> tuple[Array, ...]:
    return td.nonzero(as_array(a))


@array_function
def flatnonzero(a: ArrayLike) -> Array:
    return td.nonzero(flat(a))[0]


@array_function
def argwhere(a: ArrayLike) -> Array:
    x = as_array(a)
    return counted(call, "td_nonzero", x).T if x.ndim else td.zeros((int(bool(x)), 0), dtype=np.int64)


@array_function
def where(condition: ArrayLike, x: ArrayLike = None, y: ArrayLike = None, /) -> Any:
    if x is None and y is None:
        return nonzero(condition)
    if x is None or y is None:
        raise errors.ArgumentError("where: either both or neither of x and y should be given")
    operands = (as_array(condition), as_operand(x), as_operand(y))
    return in_order_of(operands, td.where(*operands))


@array_function
def select(condlist: Sequence[ArrayLike], choicelist: Sequence[ArrayLike], default: ArrayLike = 0) -> Array:
    conditions, choices = as_arrays(condlist), [as_operand(one) for one in choicelist]
    if len(conditions) != len(choices) or not conditions:
        raise errors.ArgumentError(f"select: {len(conditions)} conditions do not fit {len(choices)} choices")
    if any(one.dtype.kind != "b" for one in conditions):
        raise errors.DTypeError("select: every condition should be a boolean array")
    result = as_dtype(as_operand(default), td.result_type(*choices, as_operand(default)))
    for condition, values in zip(conditions[::-1], choices[::-1], strict=True):
        result = td.where(condition, as_dtype(values, result.dtype), result)
    return result


@function
def copyto(dst: Any, src: ArrayLike, casting: str = "same_kind", where: ArrayLike = True) -> None:
    target, values = as_target(dst), as_operand(src)
    check_cast(
        "copyto",
        values.dtype if isinstance(values, Array) else td.result_type(target, values),
        target.dtype,
        casting,
    )
    values = as_dtype(values, target.dtype)
    _views.assign(target, values if where is True else td.where(as_array(where), values, target))


@function
def put(a: Any, ind: ArrayLike, v: ArrayLike, mode: str = "raise") -> None:
    target = as_target(a)
    places, values = flat(_in_mode("put", ind, target.size, mode)), as_array(v, target.dtype)
    if values.size:
        _views.assign(
            target, shaped(td.scatter(flat(target), places, resize(values, places.size)), target.shape)
        )


@function
def put_along_axis(arr: Any, indices: ArrayLike, values: ArrayLike, axis: Axis) -> None:
    target = as_target(arr)
    x, axis = with_axis("put_along_axis", target, axis)
    result = td.scatter_along_axis(x, as_array(indices), as_operand(values), axis=axis)
    _views.assign(target, shaped(result, target.shape))


def _mask_for(operation: str, target: Array, mask: ArrayLike) -> Array:
    is_chosen = as_array(mask, bool)
    if is_chosen.size != target.size:
        raise errors.ShapeError(
            f"{operation}: the mask {is_chosen.shape} and the data {target.shape} differ in size"
        )
    return shaped(is_chosen, target.shape)


@function
def putmask(a: Any, /, mask: ArrayLike, values: ArrayLike) -> None:
    target = as_target(a)
    is_chosen, given = _mask_for("putmask", target, mask), as_array(values, target.dtype)
    if given.size:
        _views.assign(target, td.where(is_chosen, resize(given, target.shape), target))


@function
def place(arr: Any, mask: ArrayLike, vals: ArrayLike) -> None:
    target = as_target(arr)
    is_chosen, given = _mask_for("place", target, mask), flat(as_array(vals, target.dtype))
    if given.size:
        turns = shaped(td.cumulative_sum(flat(is_chosen)) - 1, target.shape)
        _views.assign(target, td.where(is_chosen, td.take(given, turns % given.size), target))
    elif td.any(is_chosen):
        raise errors.ArgumentError("place: cannot insert from an empty array")


@function
def fill_diagonal(a: Any, val: ArrayLike, wrap: bool = False) -> None:
    target = as_target(a)
    if target.ndim < 2 or (target.ndim > 2 and len(set(target.shape)) > 1):
        raise errors.ShapeError(f"fill_diagonal: needs a matrix, or axes of one length, not {target.shape}")
    if wrap and target.ndim == 2:
        td.numpy._attributes.flatiter(target)[:: target.shape[1] + 1] = val
        return
    line, values = target, as_array(val, target.dtype)
    while line.ndim > 1:
        line = _views.view("td_diagonal", line, 0)
    if values.size:
        _views.assign(line, resize(values, line.shape))


@array_function
def ix_(*args: ArrayLike) -> tuple[Array, ...]:
    lines = as_arrays(args)
    if any(line.ndim != 1 for line in lines):
        raise errors.ShapeError("ix_: each index must be one-dimensional")
    lines = [flatnonzero(x) if x.dtype.kind == "b" else x if x.size else as_dtype(x, np.int64) for x in lines]
    return tuple(along(line, axis, len(lines)) for axis, line in enumerate(lines))


@array_function
def diag_indices(n: int, ndim: int = 2) -> tuple[Array, ...]:
    return (td.arange(n),) * ndim


@array_function
def diag_indices_from(arr: ArrayLike) -> tuple[Array, ...]:
    shape = np.shape(arr)
    if len(shape) < 2 or len(set(shape)) > 1:
        raise errors.ShapeError(f"diag_indices_from: needs two or more axes of one length, not {shape}")
    return diag_indices(shape[0], len(shape))


def _triangle(rows: int, k: int, columns: int | None, is_lower: bool) -> tuple[Array, ...]:
    below = tri(rows, columns, k if is_lower else k - 1, bool)
    count = int(np.clip(np.arange(rows) + k + is_lower, 0, below.shape[1]).sum())
    return td.unstack(
        call("td_nonzero_padded", *((below, count) if is_lower else (~below, below.size - count)))
    )


def _sides(operation: str, arr: ArrayLike) -> tuple[int, ...]:
    if np.ndim(arr) != 2:
        raise errors.ShapeError(f"{operation}: the array must be 2-d, not of shape {np.shape(arr)}")
    return np.shape(arr)


@array_function
def tril_indices(n: int, k: int = 0, m: int | None = None) -> tuple[Array, ...]:
    return _triangle(n, k, m, True)


@array_function
def triu_indices(n: int, k: int = 0, m: int | None = None) -> tuple[Array, ...]:
    return _triangle(n, k, m, False)


@array_function
def tril_indices_from(arr: ArrayLike, k: int = 0) -> tuple[Array, ...]:
    rows, columns = _sides("tril_indices_from", arr)
    return tril_indices(rows, k, columns)


@array_function
def triu_indices_from(arr: ArrayLike, k: int = 0) -> tuple[Array, ...]:
    rows, columns = _sides("triu_indices_from", arr)
    return triu_indices(rows, k, columns)


@array_function
def mask_indices(n: int, mask_func: Callable[[Any, int], Any], k: int = 0) -> tuple[Array, ...]:
    return nonzero(mask_func(td.numpy.ones((n, n), int), k))


def _steps(operation: str, shape: Sequence[int], order: str) -> list[int]:
    is_fortran = _layout.checked_order(operation, order, "C", "CF") == "F"
    return [math.prod(shape[:axis] if is_fortran else shape[axis + 1 :]) for axis in range(len(shape))]


@function
def ravel_multi_index(multi_index: Any, dims: Shape, mode: Any = "raise", order: str = "C") -> Array:
    name, shape = "ravel_multi_index", as_integers("ravel_multi_index", dims)
    modes = [mode] * len(shape) if isinstance(mode, str) else mode
    if not len(multi_index) == len(modes) == len(shape):
        raise errors.ArgumentError(f"{name}: needs an index and a mode for each axis of {shape}")
    result = as_dtype(0, np.int64)
    for index, length, step, rule in zip(multi_index, shape, _steps(name, shape, order), modes, strict=True):
        result = result + _in_mode(name, index, length, "clip" if rule == "raise" else rule) * step
        if rule == "raise":
            result = require(result, _is_within(index, length), f"{name}: invalid entry in coordinates array")
    return result


@function
def unravel_index(indices: ArrayLike, shape: Shape, order: str = "C") -> tuple[Array, ...]:
    name, lengths = "unravel_index", as_integers("unravel_index", shape)
    places, size = as_dtype(as_indices(name, indices), np.int64), math.prod(lengths)
    places = require(places, _is_within(indices, size), f"{name}: an index is out of bounds for the shape")
    return tuple(
        places // step % length for step, length in zip(_steps(name, lengths, order), lengths, strict=True)
    )
