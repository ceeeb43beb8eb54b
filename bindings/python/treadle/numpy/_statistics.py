"""Averages, order statistics and correlations."""

import math
from typing import Any

import numpy as np

import treadle as td

from .. import errors
from .._array import Array, Axes
from .._c import choice
from .._call import call
from .._checks import require
from ._reductions import mean
from ._registry import array_function, function
from ._shapes import atleast_2d
from ._support import (
    ArrayLike,
    DTypeLike,
    Out,
    as_array,
    as_dtype,
    as_operand,
    checked_axes,
    flat,
    into,
    is_inexact,
    part,
    shaped,
    spread,
)  # fmt: skip


def _weights_for(operation: str, x: Array, weights: ArrayLike, axis: Axes) -> Array:
    """Weights of the shape of `x`, or of its `axis`, broadcast to it."""
    w = as_array(weights)
    if w.shape == x.shape:
        return w
    if axis is None:
        raise errors.DTypeError(
            f"{operation}: axis must be given when the shapes {x.shape} and {w.shape} differ"
        )
    axes = checked_axes(operation, axis, x.ndim)
    if w.shape != tuple(x.shape[one] for one in axes):
        raise errors.ShapeError(
            f"{operation}: weights of shape {w.shape} do not fit axis {axis} of {x.shape}"
        )
    w = shaped(w, w.shape + (1,) * (x.ndim - w.ndim))
    return spread(call("td_moveaxis", w, range(len(axes)), axes), x.shape)


@function
def average(
    a: ArrayLike,
    axis: Axes = None,
    weights: ArrayLike = None,
    returned: bool = False,
    *,
    keepdims: bool = False,
) -> Any:
    x = as_array(a)
    if weights is None:
        result = mean(x, axis, keepdims=keepdims)
        return (
            (result, td.full(result.shape, x.size / max(result.size, 1), dtype=result.dtype))
            if returned
            else result
        )
    w = _weights_for("average", x, weights, axis)
    w = as_dtype(w, td.result_type(x, w, 1.0 if is_inexact(x) else np.float64))
    total = td.sum(w, axis=axis, keepdims=keepdims)
    message = "average: weights sum to zero, and cannot be normalized"
    if not isinstance(weights, Array) and np.size(weights) and not np.any(weights):
        raise ZeroDivisionError(message)
    result = require(td.sum(x * w, axis=axis, keepdims=keepdims) / total, total != 0, message)
    return (result, total) if returned else result


@function
def median(
    a: ArrayLike, axis: Axes = None, out: Out = None, overwrite_input: bool = False, keepdims: bool = False
) -> Any:
    return into("median", out, call("td_median", as_array(a), axis, keepdims))


@function
def nanmedian(
    a: ArrayLike, axis: Axes = None, out: Out = None, overwrite_input: bool = False, keepdims: bool = False
) -> Any:
    return into("nanmedian", out, call("td_nanmedian", as_array(a), axis, keepdims))


def _weighted_quantile(
    name: str, x: Array, q: Array, axis: Axes, weights: ArrayLike, keepdims: bool
) -> Array:
    """The first element at which the weights so far reach their share."""
    axes = checked_axes(name, axis, x.ndim)
    kept = [1 if one in axes else length for one, length in enumerate(x.shape) if keepdims or one not in axes]
    rows, w = (
        shaped(call("td_moveaxis", values, axes, range(-len(axes), 0)), (math.prod(kept), -1))
        for values in (x, as_dtype(_weights_for(name, x, weights, axis), np.float64))
    )
    order = td.argsort(rows)
    rows, w = td.take_along_axis(rows, order), td.take_along_axis(w, order)
    sums = td.cumulative_sum(td.where(td.isnan(rows), 0, w) if name.startswith("nan") else w, axis=1)
    shares = as_dtype(sums / part(sums, 1, -1), q.dtype if is_inexact(q) else np.float64)
    places = td.count_nonzero((shares < shaped(q, (q.size, 1, 1))) | (shares == 0), axis=2)
    result = td.take_along_axis(rows, td.minimum(places, rows.shape[1] - 1).T)
    if not name.startswith("nan"):
        result = td.where(td.isnan(part(rows, 1, -1)), part(rows, 1, -1), result)
    result = require(shaped(result.T, (*q.shape, *kept)), w >= 0, f"{name}: weights must be non-negative")
    return require(result, (q >= 0) & (q <= 1), f"{name}: q is out of range")


def _quantiles(name: str, whole: int) -> Any:
    def quantiles(
        a: ArrayLike, q: ArrayLike, axis: Axes = None, out: Out = None, overwrite_input: bool = False,
        method: str = "linear", keepdims: bool = False, *, weights: ArrayLike = None,
    ) -> Any:  # fmt: skip
        x = as_array(a)
        if not isinstance(q, Array) and not np.all((np.asarray(q) >= 0) & (np.asarray(q) <= whole)):
            raise errors.ArgumentError(f"{name}: q must be in the range [0, {whole}], not {q}")
        q = as_operand(q) if whole == 1 else as_operand(q) / whole
        if weights is not None:
            if method != "inverted_cdf":
                raise errors.ArgumentError(
                    f"{name}: only method 'inverted_cdf' takes weights, not {method!r}"
                )
            return into(name, out, _weighted_quantile(name, x, as_array(q), axis, weights, keepdims))
        if method == "linear" and not is_inexact(as_array(q)):
            method = "lower"  # The least and the greatest keep their dtype.
        operation = "td_nanquantile" if name.startswith("nan") else "td_quantile"
        return into(name, out, call(operation, x, q, axis, choice("TD_QUANTILE_", method), keepdims))

    quantiles.__name__ = name
    return function(quantiles)


_quantiles("quantile", 1)
_quantiles("nanquantile", 1)
_quantiles("percentile", 100)
_quantiles("nanpercentile", 100)


def _variables(m: ArrayLike, rowvar: bool, dtype: Any) -> Array:
    x = as_array(m, dtype)
    if x.ndim > 2:
        raise errors.ShapeError(f"cov: shape {x.shape} has more than 2 dimensions")
    rows: Array = atleast_2d(x)
    return rows if rowvar or x.ndim < 2 else rows.T


def _observation_weights(name: str, weights: ArrayLike, count: int) -> Array:
    w = as_array(weights, np.float64)
    if w.shape != (count,):
        raise RuntimeError(f"cov: {name} of shape {w.shape} do not fit {count} observations")
    given = w if isinstance(weights, Array) else np.asarray(weights)
    if name == "fweights":
        w = require(w, given % 1 == 0, "cov: fweights must be integers")
    return require(w, given >= 0, f"cov: {name} cannot be negative")


@array_function
def cov(
    m: ArrayLike,
    y: ArrayLike = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: ArrayLike = None,
    aweights: ArrayLike = None,
    *,
    dtype: DTypeLike = None,
) -> Any:
    if ddof is not None and ddof != int(ddof):
        raise errors.ArgumentError(f"cov: ddof must be an integer, not {ddof}")
    given = [as_array(values) for values in (m, y) if values is not None]
    dtype = td.result_type(*given, np.float64) if dtype is None else dtype
    x = td.concat([_variables(values, rowvar, dtype) for values in given])
    count, ddof = x.shape[1], int(not bias) if ddof is None else ddof
    frequencies = 1.0 if fweights is None else _observation_weights("fweights", fweights, count)
    trust = 1.0 if aweights is None else _observation_weights("aweights", aweights, count)
    w: Any = frequencies * trust
    if isinstance(w, Array):
        total = td.sum(w)
        x = as_dtype(x - td.sum(x * w, axis=1, keepdims=True) / total, dtype)
        weighted, freedom = x * w, td.maximum(total - ddof * td.sum(w * trust) / total, 0)
    else:
        weighted = x = x - td.mean(x, axis=1, keepdims=True)
        freedom = as_dtype(max(count - ddof, 0), td.finfo(x).dtype)
    return call("td_squeeze", x @ td.conj(weighted).T / freedom, None)


@function
def corrcoef(x: ArrayLike, y: ArrayLike = None, rowvar: bool = True, *, dtype: DTypeLike = None) -> Any:
    c = cov(x, y, rowvar, dtype=dtype)
    if not c.ndim:
        return c / c
    deviations = td.sqrt(call("td_real", call("td_diagonal", c, 0)))
    c = c / shaped(deviations, (-1, 1)) / flat(deviations)
    if c.dtype.kind != "c":
        return td.clip(c, -1, 1)
    return call("td_complex", td.clip(call("td_real", c), -1, 1), td.clip(call("td_imag", c), -1, 1))
