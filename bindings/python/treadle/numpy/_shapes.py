"""Views: new shapes, orders of axes, and pieces."""

import itertools
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

import treadle as td

from .. import _layout, _views, errors
from .._array import Array, Axes, Shape
from ._creation import diagflat
from ._registry import scalar_or_view_function, view_function
from ._support import ArrayLike, as_array, as_arrays, checked_axes, checked_axis


@view_function
def reshape(a: ArrayLike, /, shape: Shape, order: str = "C", *, copy: bool | None = None) -> Array:
    return _layout.reshape(as_array(a), shape, order, copy)


@view_function
def ravel(a: ArrayLike, order: str = "C") -> Array:
    return _layout.ravel(as_array(a), order)


@view_function
def transpose(a: ArrayLike, axes: Sequence[int] | None = None) -> Array:
    return Array.transpose(as_array(a), axes)


@view_function
def matrix_transpose(x: ArrayLike, /) -> Array:
    return td.matrix_transpose(_of_rank("matrix_transpose", x, 2))


@view_function
def swapaxes(a: ArrayLike, axis1: int, axis2: int) -> Array:
    return Array.swapaxes(as_array(a), axis1, axis2)


@view_function
def moveaxis(a: ArrayLike, source: Shape, destination: Shape) -> Array:
    return td.moveaxis(as_array(a), source, destination)


@view_function
def rollaxis(a: ArrayLike, axis: int, start: int = 0) -> Array:
    x = as_array(a)
    axis = checked_axis("rollaxis", axis, x.ndim)
    start = start if start == x.ndim else checked_axis("rollaxis", start, x.ndim)
    return td.moveaxis(x, axis, start - (axis < start))


@view_function
def squeeze(a: ArrayLike, axis: Axes = None) -> Array:
    x = as_array(a)
    return x if not x.ndim and axis in (0, -1) else td.squeeze(x, axis)


@view_function
def expand_dims(a: ArrayLike, axis: Shape) -> Array:
    return _views.alias(td.expand_dims(as_array(a), axis))


@view_function
def flip(m: ArrayLike, axis: Axes = None) -> Array:
    return td.flip(as_array(m), axis=axis)


def _of_rank(operation: str, x: ArrayLike, least: int) -> Array:
    array = as_array(x)
    if array.ndim < least:
        raise errors.ShapeError(f"{operation}: needs at least {least} axes, not shape {array.shape}")
    return array


@view_function
def fliplr(m: ArrayLike) -> Array:
    return flip(_of_rank("fliplr", m, 2), 1)


@view_function
def flipud(m: ArrayLike) -> Array:
    return flip(_of_rank("flipud", m, 1), 0)


@view_function
def rot90(m: ArrayLike, k: int = 1, axes: Sequence[int] = (0, 1)) -> Array:
    x = as_array(m)
    first, second = checked_axes("rot90", axes, x.ndim)
    flipped = td.flip(x, axis=[[], [second], [first, second], [first]][k % 4])
    return swapaxes(flipped, first, second) if k % 2 else flipped


@view_function
def broadcast_to(array: ArrayLike, shape: Shape, subok: bool = False) -> Array:
    return td.broadcast_to(as_array(array), shape)


@view_function
def broadcast_arrays(*args: ArrayLike, subok: bool = False) -> tuple[Array, ...]:
    """An array that had to be broadcast is read-only."""
    return tuple(td.broadcast_arrays(*as_arrays(args)))


def _at_least(arrays: Sequence[ArrayLike], keys: Sequence[Any]) -> Any:
    """`keys` indexes an array of each rank that is too low."""
    results = tuple(x[keys[x.ndim]] if x.ndim < len(keys) else x for x in as_arrays(arrays))
    return results[0] if len(results) == 1 else results


@view_function
def atleast_1d(*arys: ArrayLike) -> Any:
    return _at_least(arys, [None])


@view_function
def atleast_2d(*arys: ArrayLike) -> Any:
    return _at_least(arys, [(None, None), None])


@view_function
def atleast_3d(*arys: ArrayLike) -> Any:
    return _at_least(arys, [(None, None, None), (None, ..., None), (..., None)])


@view_function
def diagonal(a: ArrayLike, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    return td.linalg.diagonal(
        td.moveaxis(_of_rank("diagonal", a, 2), (axis1, axis2), (-2, -1)), offset=offset
    )


@view_function
def diag(v: ArrayLike, k: int = 0) -> Array:
    x = as_array(v)
    if x.ndim not in (1, 2):
        raise errors.ShapeError(f"diag: the input must be 1- or 2-d, not of shape {x.shape}")
    return diagflat(x, k) if x.ndim == 1 else diagonal(x, k)


@scalar_or_view_function
def real(val: ArrayLike) -> Any:
    return val.real if isinstance(val, Array) or np.isscalar(val) else td.real(as_array(val))  # type: ignore[union-attr]


@scalar_or_view_function
def imag(val: ArrayLike) -> Any:
    return val.imag if isinstance(val, Array) or np.isscalar(val) else td.imag(as_array(val))  # type: ignore[union-attr]


@scalar_or_view_function
def unstack(x: ArrayLike, /, *, axis: int = 0) -> tuple[Array, ...]:
    return tuple(td.moveaxis(_of_rank("unstack", x, 1), axis, 0))


@view_function
def array_split(ary: ArrayLike, indices_or_sections: ArrayLike, axis: int = 0) -> list[Array]:
    x = as_array(ary)
    axis = checked_axis("array_split", axis, x.ndim)
    if np.ndim(indices_or_sections):
        cuts = [0, *np.asarray(indices_or_sections).tolist(), x.shape[axis]]
    elif (sections := int(indices_or_sections)) > 0:
        each, longer = divmod(x.shape[axis], sections)
        cuts = [index * each + min(index, longer) for index in range(sections + 1)]
    else:
        raise errors.ArgumentError(
            f"array_split: the number of sections must be larger than 0, not {sections}"
        )
    return [x[(slice(None),) * axis + (slice(*ends),)] for ends in itertools.pairwise(cuts)]


@view_function
def split(ary: ArrayLike, indices_or_sections: ArrayLike, axis: int = 0) -> list[Array]:
    pieces = array_split(ary, indices_or_sections, axis)
    if not np.ndim(indices_or_sections) and pieces[0].shape != pieces[-1].shape:
        raise errors.ArgumentError("split: array split does not result in an equal division")
    return pieces


@view_function
def hsplit(ary: ArrayLike, indices_or_sections: ArrayLike) -> list[Array]:
    x = _of_rank("hsplit", ary, 1)
    return split(x, indices_or_sections, min(x.ndim - 1, 1))


@view_function
def vsplit(ary: ArrayLike, indices_or_sections: ArrayLike) -> list[Array]:
    return split(_of_rank("vsplit", ary, 2), indices_or_sections)


@view_function
def dsplit(ary: ArrayLike, indices_or_sections: ArrayLike) -> list[Array]:
    return split(_of_rank("dsplit", ary, 3), indices_or_sections, 2)


@view_function
def trim_zeros(filt: ArrayLike, trim: str = "fb", axis: Axes = None) -> Any:
    """Waits for the bounds."""
    x, ends = as_array(filt), trim.lower()
    if ends not in ("f", "b", "fb", "bf"):
        raise errors.ArgumentError(f"trim_zeros: trim must be 'f', 'b' or 'fb', not {trim!r}")
    key = [slice(None)] * x.ndim
    for one in checked_axes("trim_zeros", axis, x.ndim):
        is_used = td.any(x, axis=[other for other in range(x.ndim) if other != one])
        key[one] = slice(0, 0)
        if td.any(is_used):
            first, spare = (operator.index(td.argmax(line)) for line in (is_used, is_used[::-1]))
            key[one] = slice(first if "f" in ends else 0, x.shape[one] - (spare if "b" in ends else 0))
    return filt[key[0]] if isinstance(filt, list | tuple) and x.ndim == 1 else x[tuple(key)]
