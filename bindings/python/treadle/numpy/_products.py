"""Products of vectors, matrices and tensors."""

from typing import Any

import numpy as np

import treadle as td

from .. import _layout, _views, errors
from .._array import Array
from .._call import call
from ._registry import array_function, function, scalar_or_view_function
from ._shapes import diagonal
from ._support import (
    ArrayLike,
    Axis,
    DTypeLike,
    Out,
    as_array,
    check_cast,
    flat,
    into,
    shaped,
)  # fmt: skip


@function
def dot(a: ArrayLike, b: ArrayLike, out: Out = None) -> Any:
    x, y = as_array(a), as_array(b)
    if not x.ndim or not y.ndim:
        return into("dot", out, x * y, "no")
    return into("dot", out, td.matmul(x, y) if y.ndim <= 2 else td.tensordot(x, y, axes=([-1], [-2])), "no")


@function
def vdot(a: ArrayLike, b: ArrayLike, /) -> Array:
    x = flat(a)
    return (td.conj(x) if x.dtype.kind == "c" else x) @ flat(b)


@function
def inner(a: ArrayLike, b: ArrayLike, /) -> Array:
    x, y = as_array(a), as_array(b)
    return td.tensordot(x, y, axes=([-1], [-1])) if x.ndim and y.ndim else x * y


@function
def outer(a: ArrayLike, b: ArrayLike, out: Out = None) -> Any:
    x = flat(a)
    return into("outer", out, shaped(x, (x.size, 1)) * flat(b), "same_kind")


@array_function
def tensordot(a: ArrayLike, b: ArrayLike, axes: Any = 2) -> Array:
    return td.tensordot(as_array(a), as_array(b), axes=axes)


@function
def kron(a: ArrayLike, b: ArrayLike) -> Array:
    x, y = as_array(a), as_array(b)
    rank = max(x.ndim, y.ndim)
    sides = list(zip(*((1,) * (rank - one.ndim) + one.shape for one in (x, y)), strict=True))
    product = shaped(x, [n for outer, _ in sides for n in (outer, 1)]) * shaped(
        y, [n for _, inner in sides for n in (1, inner)]
    )
    return shaped(product, [outer * inner for outer, inner in sides])


@array_function
def cross(
    a: ArrayLike, b: ArrayLike, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: Axis = None
) -> Array:
    if axis is not None:
        axisa = axisb = axisc = axis
    x, y = call("td_moveaxis", as_array(a), axisa, -1), call("td_moveaxis", as_array(b), axisb, -1)
    if not {x.shape[-1], y.shape[-1]} <= {2, 3}:
        raise errors.ShapeError(
            f"cross: the vectors must have 2 or 3 elements, not {x.shape[-1]} and {y.shape[-1]}"
        )
    if x.shape[-1] == y.shape[-1] == 2:
        return x[..., 0] * y[..., 1] - x[..., 1] * y[..., 0]
    x, y = (
        td.pad(one, [(0, 0)] * (one.ndim - 1) + [(0, 1)]) if one.shape[-1] == 2 else one for one in (x, y)
    )
    return call("td_moveaxis", td.linalg.cross(x, y), -1, axisc)


@function
def trace(
    a: ArrayLike, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: DTypeLike = None, out: Out = None
) -> Any:
    return into("trace", out, td.sum(diagonal(a, offset, axis1, axis2), axis=-1, dtype=dtype))


def _as_view(arguments: list[Any], place: int) -> Array | None:
    """The result of an einsum of one operand, if it sums nothing."""
    x = arguments[place]
    # Each axis of the probe has a stride with a bit of its own.
    probe = np.zeros((2,) * x.ndim, np.uint8)
    seen = np.einsum(*arguments[:place], probe, *arguments[place + 1 :])
    if not x.ndim or not np.may_share_memory(seen, probe):
        return None
    _views.share(x)
    strides, offset = _views.placement(x)
    sources = [[axis for axis in range(x.ndim) if stride & probe.strides[axis]] for stride in seen.strides]
    steps = [sum(strides[axis] for axis in axes) for axes in sources]
    return _views.view("td_as_strided", x, [x.shape[axes[0]] for axes in sources], steps, offset)


@scalar_or_view_function
def einsum(
    *operands: Any,
    out: Out = None,
    optimize: Any = False,
    dtype: DTypeLike = None,
    order: str = "K",
    casting: str = "safe",
) -> Any:
    """The order of contraction is always chosen by cost."""
    arguments = list(operands)
    places = (
        range(1, len(arguments))
        if operands and isinstance(operands[0], str)
        else range(0, len(arguments) - 1, 2)
    )
    dtype = out.dtype if dtype is None and out is not None and casting == "safe" else dtype
    for place in places:
        arguments[place] = as_array(arguments[place])
        if dtype is not None:
            check_cast("einsum", arguments[place].dtype, np.dtype(dtype), casting)
    result = td.einsum(*arguments, dtype=dtype)
    if (
        len(places) == 1
        and out is None
        and dtype is None
        and (view := _as_view(arguments, places[0])) is not None
    ):
        return view
    result = call("td_snapshot", result)
    if _layout.checked_order("einsum", order, "K") == "F":
        result = _layout.arranged(result, range(result.ndim)[::-1])
    return into("einsum", out, result, casting)
