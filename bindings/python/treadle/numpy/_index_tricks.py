"""The objects that build arrays from the syntax of an index: `r_`, `c_`, `mgrid` and `ogrid`."""

from typing import Any

import numpy as np

import treadle as td

from .. import errors
from .._array import Array
from ._creation import arange, linspace
from ._registry import public_form
from ._support import PYTHON_NUMBERS, along, as_array, as_dtype, shaped, spread


def _range(key: slice) -> Array:
    """An imaginary step is a number of points, with both ends."""
    start, step = key.start or 0, 1 if key.step is None else key.step
    line: Array = (
        linspace(start, key.stop, int(abs(step))) if np.iscomplexobj(step) else arange(start, key.stop, step)
    )
    return line


class _Grid:
    def __init__(self, original: Any, name: str) -> None:
        self.sparse, self.__doc__ = original.sparse, type(original).__doc__
        self._public = public_form(self._build, original.__getitem__, f"numpy.{name}")

    def __getitem__(self, key: Any) -> Any:
        return self._public(key)

    def _build(self, key: Any) -> Any:
        if isinstance(key, slice):
            return _range(key)
        lines = [_range(item) for item in key]
        dtype = td.result_type(*lines)
        grids = tuple(along(as_dtype(line, dtype), axis, len(lines)) for axis, line in enumerate(lines))
        return (
            grids
            if self.sparse
            else td.stack([spread(grid, [line.size for line in lines]) for grid in grids])
        )


class _Concatenator:
    def __init__(self, original: Any, name: str) -> None:
        self._settings, self.__doc__ = (
            (original.axis, original.ndmin, original.trans1d),
            type(original).__doc__,
        )
        self._public = public_form(self._build, original.__getitem__, f"numpy.{name}")

    def __getitem__(self, key: Any) -> Any:
        return self._public(key)

    def _read_directive(self, directive: str) -> list[int]:
        """The axis, the least rank, and where the axes of an array of a lower rank go."""
        if directive in ("r", "c"):
            raise errors.UnsupportedError("a matrix has no equivalent on a device")
        with errors.translated("a directive of r_ or c_"):
            given = [int(number) for number in directive.split(",")]
        return [*given, *self._settings[len(given) :]]

    def _build(self, key: Any) -> Array:
        items = list(key) if isinstance(key, tuple) else [key]
        axis, rank, position = (
            self._read_directive(items.pop(0)) if items and isinstance(items[0], str) else self._settings
        )
        arrays = [_range(item) if isinstance(item, slice) else as_array(item) for item in items]
        dtype = td.result_type(
            *(item if type(item) in PYTHON_NUMBERS else x for item, x in zip(items, arrays, strict=True))
        )
        parts = []
        for x in arrays:
            missing = max(rank - x.ndim, 0)
            before = position + missing + 1 if position < 0 else min(position, missing)
            parts.append(shaped(as_dtype(x, dtype), (1,) * before + x.shape + (1,) * (missing - before)))
        return td.concat(parts, axis=axis)


mgrid, ogrid = _Grid(np.mgrid, "mgrid"), _Grid(np.ogrid, "ogrid")
r_, c_ = _Concatenator(np.r_, "r_"), _Concatenator(np.c_, "c_")
