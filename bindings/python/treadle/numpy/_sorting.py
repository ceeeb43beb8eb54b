"""Sorting, searching and sets. A result whose shape depends on the data waits for a count."""

import math
from typing import Any, NamedTuple

import numpy as np

import treadle as td

from .. import _layout, errors
from .._array import Array
from .._call import call
from ._registry import array_function, function
from ._support import (
    ArrayLike,
    Axis,
    as_array,
    as_dtype,
    as_indices,
    check_word,
    checked_axis,
    flat,
    is_inexact,
    refuse_fields,
    shaped,
    with_axis,
)  # fmt: skip


def _to_sort(
    operation: str, a: ArrayLike, axis: Axis, kind: str | None, order: Any, stable: Any
) -> tuple[Array, int]:
    refuse_fields(operation, order)
    check_word(operation, "kind", kind, (None, "quicksort", "mergesort", "heapsort", "stable"))
    if kind is not None and stable is not None:
        raise errors.ArgumentError(f"{operation}: takes kind or stable, but not both")
    return with_axis(operation, a, axis)


@function
def sort(
    a: ArrayLike, axis: Axis = -1, kind: str | None = None, order: Any = None, *, stable: bool | None = None
) -> Array:
    """Every kind is stable."""
    x, axis = _to_sort("sort", a, axis, kind, order, stable)
    return _layout.arranged(td.sort(x, axis=axis), _layout.axes_in_order(x, "K"))


@function
def argsort(
    a: ArrayLike, axis: Axis = -1, kind: str | None = None, order: Any = None, *, stable: bool | None = None
) -> Array:
    """Every kind is stable."""
    x, axis = _to_sort("argsort", a, axis, kind, order, stable)
    return td.argsort(x, axis=axis)


def _to_partition(
    operation: str, a: ArrayLike, kth: Any, axis: Axis, kind: str, order: Any
) -> tuple[Array, int]:
    refuse_fields(operation, order)
    check_word(operation, "kind", kind, ("introselect",))
    x, axis = with_axis(operation, a, axis)
    places = np.asarray(kth)
    if places.dtype.kind not in "iu":
        raise errors.DTypeError(f"{operation}: kth must be integers, not {places.dtype}")
    if x.size and np.any((places < -x.shape[axis]) | (places >= x.shape[axis])):
        raise errors.ArgumentError(f"{operation}: kth {kth} is out of bounds for length {x.shape[axis]}")
    return x, axis


@function
def partition(
    a: ArrayLike, kth: ArrayLike, axis: Axis = -1, kind: str = "introselect", order: Any = None
) -> Array:
    """Sorts, so both sides are in order too."""
    return sort(*_to_partition("partition", a, kth, axis, kind, order))


@function
def argpartition(
    a: ArrayLike, kth: ArrayLike, axis: Axis = -1, kind: str = "introselect", order: Any = None
) -> Array:
    """Sorts, so both sides are in order too."""
    return argsort(*_to_partition("argpartition", a, kth, axis, kind, order))


@function
def sort_complex(a: ArrayLike) -> Array:
    x = sort(a)
    is_narrow = x.dtype.kind in "iu" and x.itemsize <= 2
    return x if x.dtype.kind == "c" else as_dtype(x, np.complex64 if is_narrow else np.complex128)


@function
def lexsort(keys: ArrayLike, axis: int = -1) -> Array:
    lines = [as_array(key) for key in keys]
    if not lines or len({line.shape for line in lines}) > 1:
        raise errors.ArgumentError("lexsort: needs at least one key, and all of one shape")
    if not lines[0].ndim:
        return as_dtype(0, np.int64)
    order = td.argsort(lines[0], axis=axis)
    for line in lines[1:]:
        order = td.take_along_axis(
            order, td.argsort(td.take_along_axis(line, order, axis=axis), axis=axis), axis=axis
        )
    return order


@function
def searchsorted(a: ArrayLike, v: ArrayLike, side: Any = "left", sorter: ArrayLike = None) -> Array:
    order = None if sorter is None else as_indices("searchsorted", sorter)
    return td.searchsorted(as_array(a), as_array(v), side=side, sorter=order)


def _unique_elements(x: Array, equal_nan: bool) -> list[Array]:
    values, first, inverse, counts = td.unique_all(x)
    if equal_nan and is_inexact(x) and (repeats := int(td.count_nonzero(td.isnan(values))) - 1) > 0:
        last = values.size - repeats - 1
        counts = td.concat([counts[:last], td.full(1, repeats + 1)])
        values, first, inverse = values[: last + 1], first[: last + 1], td.minimum(inverse, last)
    return [values, first, inverse, counts]


def _unique_parts(x: Array, axis: int) -> list[Array]:
    rows = shaped(
        call("td_moveaxis", x, axis, 0), (x.shape[axis], math.prod(x.shape) // max(x.shape[axis], 1))
    )
    order = lexsort(rows.T[::-1]) if rows.size else td.arange(len(rows))
    ordered = td.take(rows, order, axis=0)
    is_new = td.concat([td.ones(min(len(rows), 1), dtype=bool), td.any(ordered[1:] != ordered[:-1], axis=1)])
    (starts,) = td.nonzero(is_new)
    first, inverse = td.take(order, starts), td.scatter(order, order, td.cumulative_sum(is_new) - 1)
    return [td.take(x, first, axis=axis), first, inverse, td.diff(starts, append=len(rows))]


@array_function
def unique(
    ar: ArrayLike,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: Axis = None,
    *,
    equal_nan: bool = True,
    sorted: bool = True,
) -> Any:
    """Always sorted."""
    x = as_array(ar)
    axis = None if axis is None else checked_axis("unique", axis, x.ndim)
    values, *others = (
        _unique_elements(x, equal_nan) if axis is None or x.ndim == 1 else _unique_parts(x, axis)
    )
    wanted = [
        one for one, asked in zip(others, (return_index, return_inverse, return_counts), strict=True) if asked
    ]
    return (values, *wanted) if wanted else values


class UniqueAllResult(NamedTuple):
    values: Array
    indices: Array
    inverse_indices: Array
    counts: Array


class UniqueCountsResult(NamedTuple):
    values: Array
    counts: Array


class UniqueInverseResult(NamedTuple):
    values: Array
    inverse_indices: Array


@array_function
def unique_all(x: ArrayLike) -> UniqueAllResult:
    return UniqueAllResult(*td.unique_all(as_array(x)))


@array_function
def unique_counts(x: ArrayLike) -> UniqueCountsResult:
    return UniqueCountsResult(*td.unique_counts(as_array(x)))


@array_function
def unique_inverse(x: ArrayLike) -> UniqueInverseResult:
    return UniqueInverseResult(*td.unique_inverse(as_array(x)))


@array_function
def unique_values(x: ArrayLike) -> Array:
    return td.unique_values(as_array(x))


def _lookup(values: Any, table: Array) -> tuple[Array, Array]:
    """Whether each of `values` is in the ascending `table`, which is not empty, and where."""
    places = td.minimum(td.searchsorted(table, values), table.size - 1)
    return td.take(table, places) == values, places


@array_function
def isin(
    element: ArrayLike,
    test_elements: ArrayLike,
    assume_unique: bool = False,
    invert: bool = False,
    *,
    kind: str | None = None,
) -> Array:
    """Waits for nothing. Both kinds sort."""
    check_word("isin", "kind", kind, (None, "sort", "table"))
    x, table = as_array(element), flat(test_elements)
    found = _lookup(x, td.sort(table))[0] if table.size else td.zeros(x.shape, dtype=bool)
    return ~found if invert else found


def _set(values: ArrayLike, assume_unique: bool) -> Array:
    return flat(values) if assume_unique else _unique_elements(as_array(values), True)[0]


@array_function
def union1d(ar1: ArrayLike, ar2: ArrayLike) -> Array:
    return _set(td.concat([flat(ar1), flat(ar2)]), False)


@array_function
def setdiff1d(ar1: ArrayLike, ar2: ArrayLike, assume_unique: bool = False) -> Array:
    first = _set(ar1, assume_unique)
    return first[isin(first, ar2, invert=True)]


@array_function
def setxor1d(ar1: ArrayLike, ar2: ArrayLike, assume_unique: bool = False) -> Array:
    values, counts = td.unique_counts(td.concat([_set(ar1, assume_unique), _set(ar2, assume_unique)]))
    return values[counts == 1]


@array_function
def intersect1d(
    ar1: ArrayLike, ar2: ArrayLike, assume_unique: bool = False, return_indices: bool = False
) -> Any:
    first, second = td.unique_all(as_array(ar1)), td.unique_all(as_array(ar2))
    (shared,) = td.nonzero(isin(first.values, second.values))
    values = as_dtype(first.values[shared], td.result_type(first.values, second.values))
    if not return_indices:
        return values
    return values, first.indices[shared], second.indices[td.searchsorted(second.values, values)]
