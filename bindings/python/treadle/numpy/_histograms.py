"""Counting into bins."""

import math
import operator
from typing import Any

import numpy as np

import treadle as td

from .. import errors
from .._array import Array
from .._c import c
from .._call import call
from .._checks import require
from ._creation import linspace
from ._registry import function
from ._support import (
    ArrayLike,
    along,
    as_array,
    as_dtype,
    as_indices,
    as_inexact,
    check_word,
    flat,
    holds_arrays,
    is_inexact,
    part,
    shaped,
)  # fmt: skip

_ESTIMATORS = ("auto", "doane", "fd", "rice", "scott", "sqrt", "stone", "sturges")


@function
def bincount(x: ArrayLike, /, weights: ArrayLike = None, minlength: int = 0) -> Array:
    """Waits for the largest value, which decides the length. In a recorded step, `minlength` must cover it."""
    values = as_indices("bincount", x)
    if values.ndim != 1 or (length := operator.index(minlength)) < 0:
        raise errors.ArgumentError(
            f"bincount: needs a vector and a minlength from 0: {values.shape}, {minlength}"
        )
    if values.size and not values._device._context.recording:
        least, greatest = td.stack([td.min(values), td.max(values)]).tolist()
        if least < 0:
            raise errors.ArgumentError(
                f"bincount: the values must have no negative elements, but have {least}"
            )
        length = max(length, greatest + 1)
    if weights is not None and as_array(weights).dtype.kind == "c":
        raise errors.DTypeError("bincount: the weights must be real")
    return call("td_bincount", values, None if weights is None else as_array(weights, np.float64), length)


@function
def digitize(x: ArrayLike, bins: ArrayLike, right: bool = False) -> Array:
    values, edges = as_array(x), as_array(bins)
    if "c" in (values.dtype.kind, edges.dtype.kind):
        raise errors.DTypeError("digitize: takes real numbers")
    if edges.ndim != 1:
        raise errors.ShapeError(f"digitize: bins must be a vector, not of shape {edges.shape}")
    if edges.size < 2:
        return call("td_searchsorted", edges, values, not right)
    given: Any = edges if isinstance(bins, Array) else np.asarray(bins)
    is_monotonic = ~(given[1:] < given[:-1]).any() | ~(given[1:] > given[:-1]).any()
    falls = edges[-1] < edges[0]
    places = call("td_searchsorted", td.where(falls, edges[::-1], edges), values, not right)
    return require(
        td.where(falls, edges.size - places, places), is_monotonic, "digitize: bins must be monotonic"
    )


def _outer_edges(x: Array, limits: Any) -> tuple[Any, Any]:
    """Numbers if they are known, and else arrays."""
    if limits is None and not x.size:
        limits = (0, 1)
    if limits is not None and not holds_arrays(limits):
        low, high = limits
        if not -math.inf < low <= high < math.inf:
            raise errors.ArgumentError(f"histogram: the range [{low}, {high}] must be finite, and ascend")
        return (low - 0.5, high + 0.5) if low == high else (low, high)
    low, high = (as_inexact(end) for end in ((td.min(x), td.max(x)) if limits is None else limits))
    is_sound = td.isfinite(low) & td.isfinite(high) & (low <= high)
    margin = require(
        as_dtype(low == high, low.dtype) / 2, is_sound, "histogram: the range is not finite, or descends"
    )
    return low - margin, high + margin


def _even_edges(low: Any, high: Any, count: Any, dtype: Any) -> Array:
    with errors.translated("histogram"):
        count = operator.index(count)
    if count < 1:
        raise errors.ArgumentError(f"histogram: the number of bins must be positive, not {count}")
    # Where the ends are known, NumPy's own rounding decides the bin of a value that lies on an edge.
    return as_array((linspace if isinstance(low, Array) else np.linspace)(low, high, count + 1, dtype=dtype))


def _bin_width(x: Array, estimator: str) -> float:
    if estimator == "stone":
        raise errors.UnsupportedError("Stone's estimator tries every number of bins")
    size, x = x.size, as_inexact(x)
    extent = float(td.max(x) - td.min(x))
    by_size: dict[str, float] = {
        "sqrt": math.sqrt(size),
        "sturges": math.log2(size) + 1,
        "rice": 2 * size ** (1 / 3),
    }
    if estimator in by_size:
        return extent / by_size[estimator]
    if estimator == "scott":
        return float((24 * math.sqrt(math.pi) / size) ** (1 / 3) * float(td.std(x)))
    if estimator == "doane":
        if size < 3 or not (deviation := float(td.std(x))):
            return 0
        skewness = float(td.mean(((x - td.mean(x)) / deviation) ** 3))
        error = math.sqrt(6 * (size - 2) / ((size + 1) * (size + 3)))
        return extent / (by_size["sturges"] + math.log2(1 + abs(skewness) / error))
    lower, upper = call("td_quantile", x, [0.25, 0.75], None, c.TD_QUANTILE_LINEAR, False).tolist()
    width: float = 2 * (upper - lower) * size ** (-1 / 3)
    return (
        width
        if estimator == "fd"
        else min(max(width, extent / by_size["sqrt"] / 2), extent / by_size["sturges"])
    )


def _estimated_count(x: Array, estimator: str, low: float, high: float) -> int:
    inside = x[(x >= low) & (x <= high)]
    width = _bin_width(inside, estimator) if inside.size else 0
    return math.ceil((high - low) / (width if is_inexact(x) else max(width, 1))) if width else 1


def _given_edges(bins: ArrayLike) -> Array:
    edges = as_array(bins)
    if edges.ndim != 1:
        raise errors.ShapeError(f"histogram: bins must be a vector, not of shape {edges.shape}")
    given: Any = edges if holds_arrays(bins) else np.asarray(bins)
    return require(
        call("td_snapshot", edges), ~(given[1:] < given[:-1]), "histogram: bins must increase monotonically"
    )


def _sample(a: ArrayLike) -> Array:
    x = as_array(a)
    return as_dtype(x, np.uint8) if x.dtype.kind == "b" else x


@function
def histogram_bin_edges(a: ArrayLike, bins: Any = 10, range: Any = None, weights: ArrayLike = None) -> Array:
    """An estimator waits for the statistics that decide the number of bins."""
    x = flat(_sample(a))
    if not isinstance(bins, str) and np.ndim(bins):
        return _given_edges(bins)
    low, high = _outer_edges(x, range)
    if isinstance(bins, str):
        check_word("histogram", "bins", bins, _ESTIMATORS)
        if weights is not None:
            raise errors.DTypeError("histogram: the number of bins cannot be estimated for weighted data")
        bins = _estimated_count(x, bins, float(low), float(high))
    dtype = td.result_type(low, high, x)
    return _even_edges(low, high, bins, np.float64 if dtype.kind in "iu" else dtype)


@function
def histogram(
    a: ArrayLike, bins: Any = 10, range: Any = None, density: bool | None = None, weights: ArrayLike = None
) -> tuple[Array, Array]:
    x = _sample(a)
    edges = histogram_bin_edges(x, bins, range, weights)
    counts = call("td_histogram", x, edges, None if weights is None else as_array(weights))
    return (counts / as_dtype(td.diff(edges), np.float64) / td.sum(counts) if density else counts), edges


@function
def histogramdd(
    sample: ArrayLike,
    bins: Any = 10,
    range: Any = None,
    density: bool | None = None,
    weights: ArrayLike = None,
) -> tuple[Array, list[Array]]:
    points = as_array(sample)
    is_by_rows = hasattr(sample, "shape") and points.ndim == 2
    columns = list(points.T if is_by_rows else points[None] if points.ndim == 1 else points)
    each_bins = list(bins) if isinstance(bins, list | tuple) or np.ndim(bins) else [bins] * len(columns)
    each_range = [None] * len(columns) if range is None else range
    if not len(columns) == len(each_bins) == len(each_range):
        raise errors.ArgumentError(
            f"histogramdd: bins and range must have an entry for each of {len(columns)} axes"
        )
    edges = [
        _given_edges(count) if np.ndim(count) else _even_edges(*_outer_edges(x, limits), count, None)
        for x, count, limits in zip(columns, each_bins, each_range, strict=True)
    ]
    shape = [line.size - 1 for line in edges]
    cells: Any = 0
    is_inside: Any = True
    for x, line in zip(columns, edges, strict=True):
        cells = cells * (line.size - 1) + td.searchsorted(line[1:-1], x, side="right")
        is_inside = is_inside & (x >= line[0]) & (x <= line[-1])
    size, w = math.prod(shape), None if weights is None else as_array(weights, np.float64)
    counts = call("td_bincount", td.where(is_inside, cells, size), w, size + 1)
    result = shaped(as_dtype(part(counts, 0, 0, size), np.float64), shape)
    if density:
        total = td.sum(result)
        for axis, line in enumerate(edges):
            result = result / along(td.diff(line), axis, len(shape))
        result = result / total
    return result, edges


@function
def histogram2d(
    x: ArrayLike,
    y: ArrayLike,
    bins: Any = 10,
    range: Any = None,
    density: bool | None = None,
    weights: ArrayLike = None,
) -> tuple[Array, Array, Array]:
    are_edges = (isinstance(bins, list | tuple) or np.ndim(bins)) and len(bins) not in (1, 2)
    counts, (x_edges, y_edges) = histogramdd(
        [x, y], [bins, bins] if are_edges else bins, range, density, weights
    )
    return counts, x_edges, y_edges
