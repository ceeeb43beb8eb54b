"""Functions that call the program's own, which get arrays on the device."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import treadle as td

from .. import errors
from .._array import Array, Shape
from .._call import as_integers, call
from ._registry import array_function, run_on_host, view_function
from ._support import UNSET, ArrayLike, DTypeLike, as_array, checked_axis, shaped


@array_function
def apply_along_axis(
    func1d: Callable[..., Any], axis: int, arr: ArrayLike, *args: Any, **kwargs: Any
) -> Array:
    x = as_array(arr)
    axis = checked_axis("apply_along_axis", axis, x.ndim)
    lines = td.numpy.moveaxis(x, axis, -1)
    if 0 in lines.shape[:-1]:
        raise errors.ArgumentError(f"apply_along_axis: shape {x.shape} has no line along axis {axis}")
    results = [as_array(func1d(lines[index], *args, **kwargs)) for index in np.ndindex(lines.shape[:-1])]
    first = results[0]
    joined = shaped(td.stack([as_array(one, first.dtype) for one in results]), lines.shape[:-1] + first.shape)
    return call("td_moveaxis", joined, range(-first.ndim, 0), range(axis, axis + first.ndim))


@view_function
def apply_over_axes(func: Callable[[Any, int], Any], a: ArrayLike, axes: Shape) -> Any:
    x = td.numpy.asarray(as_array(a))
    for axis in as_integers("apply_over_axes", axes):
        result = func(x, axis % x.ndim)
        if result.ndim not in (x.ndim, x.ndim - 1):
            raise errors.ShapeError(f"apply_over_axes: the function made shape {result.shape} of {x.shape}")
        x = result if result.ndim == x.ndim else td.numpy.expand_dims(result, axis)
    return x


@view_function
def fromfunction(
    function: Callable[..., Any],
    shape: Sequence[int],
    *,
    dtype: DTypeLike = float,
    like: Any = None,
    **kwargs: Any,
) -> Any:
    return function(*td.numpy.indices(shape, dtype), **kwargs)


@array_function
def piecewise(x: ArrayLike, condlist: Any, funclist: Sequence[Any], *args: Any, **kw: Any) -> Array:
    """Waits for the number of elements that each function gets."""
    values = td.numpy.asarray(as_array(x))
    conditions = as_array(condlist, bool)
    conditions = conditions[None] if conditions.ndim <= values.ndim else conditions
    if len(funclist) == len(conditions) + 1:
        conditions = td.concat([conditions, ~td.any(conditions, axis=0, keepdims=True)])
    if len(funclist) != len(conditions):
        raise errors.ArgumentError(
            f"piecewise: {len(funclist)} functions do not fit {len(conditions)} conditions"
        )
    result = td.zeros_like(values)
    for condition, piece in zip(conditions, funclist, strict=True):
        if not callable(piece):
            result[condition] = piece
        elif (chosen := values[condition]).size:
            result[condition] = piece(chosen, *args, **kw)
    return result


class vectorize(np.vectorize):
    """As NumPy's. It calls a Python function for each element, so it runs on the host."""

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        if self.pyfunc is UNSET:  # As a decorator with options.
            return super().__call__(*arguments, **options)
        why = "it calls a Python function for each element"
        return run_on_host("numpy.vectorize", super().__call__, arguments, options, why)
