"""`pad`. The axes are padded one after another, so that each corner comes from the axis before it."""

from typing import Any

import numpy as np

import treadle as td

from .. import _layout, errors
from .._array import Array
from .._call import call
from ._creation import linspace
from ._registry import array_function
from ._support import ArrayLike, as_array, as_dtype, check_word, is_inexact, part, spread

_STATISTICS = {"maximum": "td_max", "minimum": "td_min", "mean": "td_mean", "median": "td_median"}
_OPTIONS = {
    "constant": "constant_values", "linear_ramp": "end_values", "reflect": "reflect_type",
    "symmetric": "reflect_type", "edge": None, "wrap": None, "empty": None,
} | dict.fromkeys(_STATISTICS, "stat_length")  # fmt: skip


def _pairs(values: Any, rank: int) -> Any:
    if isinstance(values, Array):
        return spread(values, (rank, 2))
    with errors.translated("pad"):
        return np.broadcast_to(values, (rank, 2))


def _widths(pad_width: Any, rank: int) -> list[list[int]]:
    if isinstance(pad_width, dict):
        pairs = [(0, 0)] * rank
        for axis, width in pad_width.items():
            pairs[axis] = width if isinstance(width, tuple) else (width, width)
        pad_width = pairs
    widths = np.asarray(pad_width)
    if widths.dtype.kind not in "iu":
        raise errors.DTypeError(f"pad: pad_width must be of integral type, not {widths.dtype}")
    if np.any(widths < 0):
        raise errors.ArgumentError(f"pad: a width cannot be negative: {pad_width}")
    result: list[list[int]] = _pairs(widths, rank).tolist()
    return result


def _border(x: Array, axis: int, width: int, mode: str, value: Any) -> Array:
    """What goes before `x` along `axis`."""
    if mode == "linear_ramp":
        edge = call("td_select", x, axis, 0)
        ramp: Array = linspace(
            value if isinstance(value, Array) else value.item(), edge, width, False, dtype=x.dtype, axis=axis
        )
        return ramp
    if mode == "constant":
        filling = as_dtype(as_array(value), x.dtype)
    else:
        if value is not None and value < 1:
            raise errors.ArgumentError(f"pad: a stat_length of {value} yields no value for padding")
        filling = call(
            _STATISTICS[mode], part(x, axis, 0, None if value is None else round(value)), axis, True
        )
        filling = as_dtype(
            td.round(filling) if is_inexact(filling) and not is_inexact(x) else filling, x.dtype
        )
    return spread(filling, (*x.shape[:axis], width, *x.shape[axis + 1 :]))


def _odd_reflection(x: Array, axis: int, width: int, mode: str) -> Array:
    """What goes before `x`: its mirror image through the edge, then that of the whole, and so on."""
    skipped, length = int(mode == "reflect" and x.shape[axis] > 1), x.shape[axis]
    while (missing := width + length - x.shape[axis]) > 0:
        image = 2 * part(x, axis, 0, 1) - part(part(x, axis, skipped, skipped + missing), axis, step=-1)
        x = td.concat([as_dtype(image, x.dtype), x], axis=axis)
    return part(x, axis, 0, width)


def _padded(x: Array, widths: list[list[int]], mode: Any, option: Any) -> Array:
    if mode in ("edge", "wrap") or (mode in ("reflect", "symmetric") and option != "odd"):
        return td.pad(x, widths, mode)
    if mode in ("constant", "empty") and not np.ndim(option):
        return td.pad(x, widths, constant_values=as_dtype(as_array(option), x.dtype))
    values = _pairs(option, x.ndim)
    for axis, pair in enumerate(widths):
        parts = [x]
        for side, step in enumerate((1, -1)):
            if pair[side]:
                facing = part(x, axis, step=step)
                if _OPTIONS[mode] == "reflect_type":
                    border = _odd_reflection(facing, axis, pair[side], mode)
                else:
                    border = _border(facing, axis, pair[side], mode, values[axis, side])
                parts.insert(side * len(parts), part(border, axis, step=step))
        x = td.concat(parts, axis=axis)
    return x


@array_function
def pad(array: ArrayLike, pad_width: Any, mode: Any = "constant", **kwargs: Any) -> Array:
    if callable(mode):
        raise errors.UnsupportedError("a function that pads in place needs the elements")
    check_word("pad", "mode", mode, list(_OPTIONS))
    if unknown := set(kwargs) - {_OPTIONS[mode]}:
        raise errors.ArgumentError(f"pad: unsupported keyword arguments for mode {mode!r}: {unknown}")
    x = as_array(array)
    widths = _widths(pad_width, x.ndim)
    if mode not in ("constant", "empty") and not x.size:
        if any(any(pair) and not length for pair, length in zip(widths, x.shape, strict=True)):
            raise errors.ArgumentError(f"pad: cannot extend an empty axis of {x.shape} in mode {mode!r}")
        mode, kwargs = "empty", {}
    option = next(iter(kwargs.values()), None if mode in _STATISTICS else 0)
    if "reflect_type" in kwargs:
        check_word("pad", "reflect_type", option, ("even", "odd"))
    result = _padded(x, widths, mode, option) if x.ndim else call("td_snapshot", x)
    return _layout.arranged(result, _layout.axes_in_order(x, "A"))
