"""Reductions and running totals, and the forms of them that leave NaN out."""

import math
from typing import Any

import numpy as np

import treadle as td

from .. import errors
from .._array import Array, Axes
from .._call import call
from .._checks import require
from .._layout import reduced_in_order
from ._registry import function
from ._support import (
    UNSET,
    ArrayLike,
    Axis,
    DTypeLike,
    Out,
    as_array,
    as_dtype,
    as_inexact,
    as_operand,
    checked_axes,
    into,
    is_inexact,
    spread,
    with_axis,
)  # fmt: skip
from ._ufuncs import of


def _total(original: np.ufunc, name: str, instead_of_nan: float | None = None) -> Any:
    def total(
        a: ArrayLike, axis: Axes = None, dtype: DTypeLike = None, out: Out = None, keepdims: bool = False,
        initial: Any = UNSET, where: ArrayLike = True,
    ) -> Any:  # fmt: skip
        x = as_array(a) if instead_of_nan is None else _replacing_nan(a, instead_of_nan)
        return of(original)._reduce(x, axis, dtype, out, keepdims, initial, where)

    total.__name__ = name
    return function(total)


def _extreme(original: np.ufunc, name: str) -> Any:
    def extreme(
        a: ArrayLike, axis: Axes = None, out: Out = None, keepdims: bool = False, initial: Any = UNSET,
        where: ArrayLike = True,
    ) -> Any:  # fmt: skip
        return of(original)._reduce(a, axis, None, out, keepdims, initial, where)

    extreme.__name__ = name
    return function(extreme)


def _extreme_of_numbers(original: np.ufunc, name: str, worst: float) -> Any:
    def extreme(
        a: ArrayLike, axis: Axes = None, out: Out = None, keepdims: bool = False, initial: Any = UNSET,
        where: ArrayLike = True,
    ) -> Any:  # fmt: skip
        x = as_array(a)
        result = of(original)._reduce(_replacing_nan(x, worst), axis, None, None, keepdims, initial, where)
        if is_inexact(x) and initial is UNSET:
            result = td.where(td.all(td.isnan(x), axis=axis, keepdims=keepdims), math.nan, result)
        return into(name, out, result)

    extreme.__name__ = name
    return function(extreme)


def _truth(original: np.ufunc, name: str) -> Any:
    def truth(
        a: ArrayLike, axis: Axes = None, out: Out = None, keepdims: bool = False, *, where: ArrayLike = True
    ) -> Any:
        return into(name, out, of(original)._reduce(a, axis, bool, None, keepdims, UNSET, where))

    truth.__name__ = name
    return function(truth)


def _position(operation: str, name: str, worst: float | None = None) -> Any:
    def position(a: ArrayLike, axis: Axis = None, out: Out = None, *, keepdims: bool = False) -> Any:
        x = as_array(a)
        axis = None if not x.ndim and axis in (0, -1) else axis
        if isinstance(axis, tuple | list):
            raise errors.DTypeError(f"{name}: takes one axis, not {axis}")
        result = call(operation, x if worst is None else _replacing_nan(x, worst), axis, keepdims)
        if worst is not None and is_inexact(x):
            result = require(result, td.any(~td.isnan(x), axis=axis), f"{name}: All-NaN slice encountered")
        return into(name, out, result, "safe")

    position.__name__ = name
    return function(position)


def _running(operation: str, name: str, instead_of_nan: float | None = None) -> Any:
    def running(a: ArrayLike, axis: Axis = None, dtype: DTypeLike = None, out: Out = None) -> Any:
        x, axis = with_axis(name, a if instead_of_nan is None else _replacing_nan(a, instead_of_nan), axis)
        return into(name, out, reduced_in_order(x, axis, call(operation, x, axis, dtype, False)))

    running.__name__ = name
    return function(running)


def _replacing_nan(a: ArrayLike, value: float) -> Array:
    x = as_array(a)
    return td.where(td.isnan(x), value, x) if is_inexact(x) else x


sum_ = _total(np.add, "sum")
_total(np.multiply, "prod")
_total(np.add, "nansum", 0)
_total(np.multiply, "nanprod", 1)
max_ = _extreme(np.maximum, "max")
min_ = _extreme(np.minimum, "min")
_extreme(np.maximum, "amax")
_extreme(np.minimum, "amin")
_extreme_of_numbers(np.maximum, "nanmax", -math.inf)
_extreme_of_numbers(np.minimum, "nanmin", math.inf)
_truth(np.logical_and, "all")
_truth(np.logical_or, "any")
_position("td_argmax", "argmax")
_position("td_argmin", "argmin")
_position("td_argmax", "nanargmax", -math.inf)
_position("td_argmin", "nanargmin", math.inf)
_running("td_cumulative_sum", "cumsum")
_running("td_cumulative_prod", "cumprod")
_running("td_cumulative_sum", "nancumsum", 0)
_running("td_cumulative_prod", "nancumprod", 1)


@function
def cumulative_sum(
    x: ArrayLike,
    /,
    *,
    axis: Axis = None,
    dtype: DTypeLike = None,
    out: Out = None,
    include_initial: bool = False,
) -> Any:
    result = td.cumulative_sum(as_array(x), axis=axis, dtype=dtype, include_initial=include_initial)
    return into("cumulative_sum", out, result)


@function
def cumulative_prod(
    x: ArrayLike,
    /,
    *,
    axis: Axis = None,
    dtype: DTypeLike = None,
    out: Out = None,
    include_initial: bool = False,
) -> Any:
    result = td.cumulative_prod(as_array(x), axis=axis, dtype=dtype, include_initial=include_initial)
    return into("cumulative_prod", out, result)


@function
def count_nonzero(a: ArrayLike, axis: Axes = None, *, keepdims: bool = False) -> Array:
    return td.count_nonzero(as_array(a), axis=axis, keepdims=keepdims)


@function
def ptp(a: ArrayLike, axis: Axes = None, out: Out = None, keepdims: bool = False) -> Any:
    x = as_array(a)
    return into("ptp", out, max_(x, axis, None, keepdims) - min_(x, axis, None, keepdims), "same_kind")


def _count(x: Array, axis: Axes, keepdims: bool, where: ArrayLike) -> Any:
    if where is True:
        return math.prod(x.shape[one] for one in checked_axes("mean", axis, x.ndim))
    return td.count_nonzero(spread(as_array(where), x.shape), axis=axis, keepdims=keepdims)


def _quotient(total: Array, count: Any) -> Array:
    """In the dtype of `total`, if that is inexact."""
    return total / (as_dtype(count, td.finfo(total).dtype) if is_inexact(total) else count)


def _accumulator(x: Array, dtype: DTypeLike) -> Array:
    return as_dtype(x, dtype) if dtype is not None else as_dtype(x, np.float32) if x.itemsize == 2 else x


@function
def mean(
    a: ArrayLike,
    axis: Axes = None,
    dtype: DTypeLike = None,
    out: Out = None,
    keepdims: bool = False,
    *,
    where: ArrayLike = True,
) -> Any:
    x = as_array(a)
    if where is True and dtype is None:
        return into("mean", out, reduced_in_order(x, axis, call("td_mean", x, axis, keepdims)))
    x = as_inexact(x) if dtype is None else x
    terms = _accumulator(x, dtype)
    total = sum_(terms, axis, terms.dtype, None, keepdims, where=where)
    result = _quotient(total, _count(x, axis, keepdims, where))
    return into("mean", out, as_dtype(result, x.dtype if dtype is None else dtype))


def _numbers(x: Array, where: ArrayLike) -> Any:
    """`where`, less the NaNs."""
    if not is_inexact(x):
        return where
    return ~td.isnan(x) if where is True else ~td.isnan(x) & as_array(where)


@function
def nanmean(
    a: ArrayLike,
    axis: Axes = None,
    dtype: DTypeLike = None,
    out: Out = None,
    keepdims: bool = False,
    *,
    where: ArrayLike = True,
) -> Any:
    x = as_array(a)
    return mean(x, axis, dtype, out, keepdims, where=_numbers(x, where))


def _variance(
    x: Array, axis: Axes, dtype: DTypeLike, ddof: float, keepdims: bool, where: Any, centre: Any
) -> Array:
    if where is True and dtype is None and centre is UNSET:
        return reduced_in_order(x, axis, call("td_var", x, axis, ddof, keepdims))
    x = as_inexact(x) if dtype is None else x
    terms = _accumulator(x, dtype)
    deviations = x - (
        mean(terms, axis, dtype, None, True, where=where) if centre is UNSET else as_operand(centre)
    )
    squares = td.square(td.abs(deviations) if deviations.dtype.kind == "c" else deviations)
    total = sum_(squares, axis, dtype, None, keepdims, where=where)
    result = _quotient(total, td.maximum(_count(x, axis, keepdims, where) - ddof, 0))
    return as_dtype(result, td.finfo(x).dtype if dtype is None else dtype)


def _dispersion(name: str) -> Any:
    def dispersion(
        a: ArrayLike, axis: Axes = None, dtype: DTypeLike = None, out: Out = None, ddof: float = 0,
        keepdims: bool = False, *, where: ArrayLike = True, mean: Any = UNSET, correction: Any = UNSET,
    ) -> Any:  # fmt: skip
        if correction is not UNSET and ddof != 0:
            raise errors.ArgumentError(f"{name}: takes ddof or correction, but not both")
        x, ddof = as_array(a), ddof if correction is UNSET else correction
        skips_nan = name.startswith("nan") and is_inexact(x)
        where = _numbers(x, where) if skips_nan else where
        result = _variance(x, axis, dtype, ddof, keepdims, where, mean)
        if skips_nan:
            result = td.where(_count(x, axis, keepdims, where) > ddof, result, math.nan)
        return into(name, out, as_dtype(td.sqrt(result), result.dtype) if name.endswith("std") else result)

    dispersion.__name__ = name
    return function(dispersion)


for _name in ("var", "std", "nanvar", "nanstd"):
    _dispersion(_name)
