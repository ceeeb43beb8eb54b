"""NumPy's functions that the standard lacks, or spells another way, with NumPy's arguments."""

from collections.abc import Sequence
from typing import Any

import treadle as td

from ._array import Array, Axes, Shape
from ._dtypes import DTypeLike

__all__ = [
    "argsort", "clip", "concatenate", "copy", "cumprod", "cumsum", "dot", "empty_like", "full_like",
    "iscomplexobj", "isrealobj", "ndim", "ones_like", "outer", "ravel", "shape", "size", "sort", "std",
    "swapaxes", "transpose", "var", "zeros_like",
]  # fmt: skip


def shape(a: Array) -> tuple[int, ...]:
    return a.shape


def ndim(a: Array) -> int:
    return a.ndim


def size(a: Array, axis: int | None = None) -> int:
    return a.size if axis is None else a.shape[axis]


def iscomplexobj(x: Array) -> bool:
    return x.dtype.kind == "c"


def isrealobj(x: Array) -> bool:
    return not iscomplexobj(x)


def copy(a: Array) -> Array:
    return a.copy()


def ravel(a: Array) -> Array:
    return a.ravel()


def transpose(a: Array, axes: Sequence[int] | None = None) -> Array:
    return a.transpose(axes)


def swapaxes(a: Array, axis1: int, axis2: int) -> Array:
    return a.swapaxes(axis1, axis2)


def concatenate(arrays: Sequence[Array], axis: int | None = 0) -> Array:
    return td.concat(arrays, axis=axis)


def full_like(
    a: Array, fill_value: Any, dtype: DTypeLike | None = None, *, shape: Shape | None = None
) -> Array:
    dtype = a.dtype if dtype is None else dtype
    return td.full(a.shape if shape is None else shape, fill_value, dtype=dtype, device=a.device)


def zeros_like(a: Array, dtype: DTypeLike | None = None, *, shape: Shape | None = None) -> Array:
    return full_like(a, 0, dtype, shape=shape)


def ones_like(a: Array, dtype: DTypeLike | None = None, *, shape: Shape | None = None) -> Array:
    return full_like(a, 1, dtype, shape=shape)


empty_like = zeros_like


def clip(a: Array, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Array:
    return td.clip(a, min if a_min is None else a_min, max if a_max is None else a_max)


def _along(a: Array, axis: int | None) -> tuple[Array, int]:
    """To NumPy no axis means the flattened array."""
    return (a.ravel(), 0) if axis is None else (a, axis)


def cumsum(a: Array, axis: int | None = None, dtype: DTypeLike | None = None) -> Array:
    a, axis = _along(a, axis)
    return td.cumulative_sum(a, axis=axis, dtype=dtype)


def cumprod(a: Array, axis: int | None = None, dtype: DTypeLike | None = None) -> Array:
    a, axis = _along(a, axis)
    return td.cumulative_prod(a, axis=axis, dtype=dtype)


def sort(a: Array, axis: int | None = -1, kind: str | None = None, *, stable: bool | None = None) -> Array:
    a, axis = _along(a, axis)
    return td.sort(a, axis=axis)


def argsort(a: Array, axis: int | None = -1, kind: str | None = None, *, stable: bool | None = None) -> Array:
    a, axis = _along(a, axis)
    return td.argsort(a, axis=axis)


def var(
    a: Array, axis: Axes = None, *, ddof: float = 0, correction: float = 0, keepdims: bool = False
) -> Array:
    return td.var(a, axis=axis, correction=ddof or correction, keepdims=keepdims)


def std(
    a: Array, axis: Axes = None, *, ddof: float = 0, correction: float = 0, keepdims: bool = False
) -> Array:
    return td.std(a, axis=axis, correction=ddof or correction, keepdims=keepdims)


def dot(a: Array, b: Array) -> Array:
    a, b = td.asarray(a), td.asarray(b)
    if not a.ndim or not b.ndim:
        return a * b
    return a @ b if b.ndim <= 2 else td.tensordot(a, b, axes=([-1], [-2]))


def outer(a: Array, b: Array) -> Array:
    return td.reshape(a, (-1, 1)) * td.reshape(b, -1)
