"""Sampled functions: differences, integrals, interpolation, filters and windows."""

import math
from typing import Any

import numpy as np

import treadle as td

from .. import errors
from .._array import Array, Axes
from .._c import choice
from .._call import call
from ._math import i0
from ._registry import array_function, function, view_function
from ._shapes import atleast_1d
from ._support import (
    UNSET,
    ArrayLike,
    along,
    as_array,
    as_dtype,
    as_inexact,
    as_operand,
    check_cast,
    checked_axes,
    checked_axis,
    flat,
    part,
)  # fmt: skip


@view_function
def diff(
    a: ArrayLike, n: int = 1, axis: int = -1, prepend: ArrayLike = UNSET, append: ArrayLike = UNSET
) -> Array:
    x = as_array(a)
    first, last = (None if end is UNSET or end is None else as_array(end) for end in (prepend, append))
    return x if n == 0 else td.diff(x, axis=axis, n=n, prepend=first, append=last)


@array_function
def ediff1d(ary: ArrayLike, to_end: ArrayLike = None, to_begin: ArrayLike = None) -> Array:
    x = flat(ary)
    parts = [flat([] if end is None else end) for end in (to_begin, to_end)]
    for end in parts:
        check_cast("ediff1d", end.dtype if end.size else x.dtype, x.dtype, "same_kind")
    return td.concat([as_dtype(parts[0], x.dtype), x[1:] - x[:-1], as_dtype(parts[1], x.dtype)])


def _slope(f: Array, axis: int, spacing: Any, edge_order: int) -> Array:
    """`spacing` is one number, or the coordinates along `axis`."""
    if f.shape[axis] <= edge_order:
        raise errors.ShapeError(
            f"gradient: axis {axis} of {f.shape} needs at least {edge_order + 1} elements"
        )
    rises = td.diff(f, axis=axis)
    if not np.ndim(spacing):
        slopes, inner = rises / spacing, (part(f, axis, 2) - part(f, axis, 0, -2)) / (2.0 * spacing)
    elif spacing.shape == (f.shape[axis],):
        steps = along(td.diff(as_inexact(spacing)), axis, f.ndim)
        slopes, before, after = rises / steps, part(steps, axis, 0, -1), part(steps, axis, 1)
        inner = (part(slopes, axis, 0, -1) * after + part(slopes, axis, 1) * before) / (before + after)
    else:
        raise errors.ShapeError(
            f"gradient: coordinates of shape {spacing.shape} do not fit axis {axis} of {f.shape}"
        )
    first, last = part(slopes, axis, 0, 1), part(slopes, axis, -1)
    if edge_order == 2:
        # A parabola's slope is linear, and in the middle of an interval equals that of its chord.
        first, last = 2 * first - part(inner, axis, 0, 1), 2 * last - part(inner, axis, -1)
    return as_dtype(td.concat([first, inner, last], axis=axis), f.dtype)


@function
def gradient(f: ArrayLike, *varargs: ArrayLike, axis: Axes = None, edge_order: int = 1) -> Any:
    values = as_inexact(f)
    axes = checked_axes("gradient", axis, values.ndim)
    spacings = [as_operand(spacing) for spacing in varargs] or [1.0]
    if len(spacings) == 1 and not np.ndim(spacings[0]):
        spacings *= len(axes)
    if len(spacings) != len(axes):
        raise errors.DTypeError(f"gradient: {len(spacings)} spacings do not fit {len(axes)} axes")
    if edge_order not in (1, 2):
        raise errors.ArgumentError(f"gradient: edge_order must be 1 or 2, not {edge_order}")
    slopes = tuple(_slope(values, *pair, edge_order) for pair in zip(axes, spacings, strict=True))
    return slopes[0] if len(slopes) == 1 else slopes


@function
def trapezoid(y: ArrayLike, x: ArrayLike = None, dx: Any = 1.0, axis: int = -1) -> Array:
    values, steps = as_array(y), as_operand(dx)
    axis = checked_axis("trapezoid", axis, values.ndim) - values.ndim
    if x is not None:
        places = as_array(x)
        steps = along(td.diff(places), axis, values.ndim) if places.ndim == 1 else td.diff(places, axis=axis)
    return td.sum(steps * (part(values, axis, 1) + part(values, axis, 0, -1)) / 2.0, axis=axis)


@function
def unwrap(
    p: ArrayLike, discont: float | None = None, axis: int = -1, *, period: float = 2 * math.pi
) -> Array:
    x = as_array(p)
    steps = td.diff(x, axis=axis)
    is_whole = td.result_type(steps, period).kind in "iu"
    half = period // 2 if is_whole else period / 2
    wrapped = (steps + half) % period - half
    if not is_whole or period % 2 == 0:
        wrapped = td.where((wrapped == -half) & (steps > 0), half, wrapped)
    jumps = td.where(td.abs(steps) < (period / 2 if discont is None else discont), 0, wrapped - steps)
    return x + td.cumulative_sum(jumps, axis=axis, dtype=jumps.dtype, include_initial=True)


@function
def interp(
    x: ArrayLike,
    xp: ArrayLike,
    fp: ArrayLike,
    left: Any = None,
    right: Any = None,
    period: float | None = None,
) -> Array:
    places, knots, values = (as_array(one) for one in (x, xp, fp))
    places, knots, values = (
        as_dtype(one, td.result_type(one, np.float64)) for one in (places, knots, values)
    )
    if period is not None and knots.shape == values.shape:
        if period == 0:
            raise errors.ArgumentError("interp: period must be a non-zero value")
        period, left, right = abs(period), None, None
        places, order = places % period, td.argsort(knots % period)
        knots, values = td.take(knots % period, order), td.take(values, order)
        knots = td.concat([knots[-1:] - period, knots, knots[:1] + period])
        values = td.concat([values[-1:], values, values[:1]])
    return call("td_interp", places, knots, values, left, right)


def _filter(name: str, a: ArrayLike, v: ArrayLike, mode: Any) -> Array:
    signal, taps = atleast_1d(a, v)
    if signal.ndim != 1:
        raise errors.ShapeError(f"{name}: takes vectors, not shape {signal.shape}")
    word = ("valid", "same", "full")[mode] if mode in (0, 1, 2) else mode
    return call(f"td_{name}", signal, taps, choice("TD_FILTER_", word))


@function
def convolve(a: ArrayLike, v: ArrayLike, mode: str = "full") -> Array:
    return _filter("convolve", a, v, mode)


@function
def correlate(a: ArrayLike, v: ArrayLike, mode: str = "valid") -> Array:
    return _filter("correlate", a, v, mode)


def _across(points: Any) -> Array:
    """From -1 to 1; a window of one point has it in the middle."""
    count = float(points)
    return td.arange(1 - count, count, 2) / (count - 1) if count > 1 else td.zeros(int(count == 1))


@function
def bartlett(M: int) -> Array:
    return 1 - td.abs(_across(M))


@function
def blackman(M: int) -> Array:
    angles = math.pi * _across(M)
    return 0.42 + 0.5 * td.cos(angles) + 0.08 * td.cos(2 * angles) if M != 1 else td.ones(1)


@function
def hamming(M: int) -> Array:
    return 0.54 + 0.46 * td.cos(math.pi * _across(M))


@function
def hanning(M: int) -> Array:
    return 0.5 + 0.5 * td.cos(math.pi * _across(M))


@function
def kaiser(M: int, beta: float) -> Array:
    return i0(beta * td.sqrt(1 - td.square(_across(M)))) / i0(as_array(beta, np.float64))
