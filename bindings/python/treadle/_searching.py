"""Sorting, searching and sets. A result whose shape depends on the data waits for a count."""

from typing import Literal, NamedTuple

from . import errors
from ._array import Array, Operand
from ._call import call, call_many
from ._manipulation import unstack
from ._waiting import counted

__all__ = [
    "argsort", "nonzero", "searchsorted", "sort", "top_k", "unique_all", "unique_counts", "unique_inverse",
    "unique_values",
]  # fmt: skip


class TopK(NamedTuple):
    values: Array
    indices: Array


class UniqueAll(NamedTuple):
    values: Array
    indices: Array
    inverse_indices: Array
    counts: Array


class UniqueCounts(NamedTuple):
    values: Array
    counts: Array


class UniqueInverse(NamedTuple):
    values: Array
    inverse_indices: Array


def sort(x: Array, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Array:
    """Always stable, with NaN last."""
    return call("td_sort", x, axis, descending)


def argsort(x: Array, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Array:
    """Always stable, with NaN last."""
    return call("td_argsort", x, axis, descending)


def top_k(x: Array, k: int, /, *, axis: int = -1, largest: bool = True) -> TopK:
    """The `k` largest or smallest elements along `axis`, in that order, and their positions."""
    return TopK(*call_many("td_top_k", x, k, axis, largest))


def searchsorted(
    x1: Array, x2: Operand, /, *, side: Literal["left", "right"] = "left", sorter: Array | None = None
) -> Array:
    """Where each of `x2` would go in the ascending vector `x1`: before its equals, or with "right" after them."""
    if side not in ("left", "right"):
        raise errors.ArgumentError(f"searchsorted: side is 'left' or 'right', not {side!r}")
    ascending = x1 if sorter is None else call("td_take", x1, sorter, 0)
    return call("td_searchsorted", ascending, x2, side == "right")


def nonzero(x: Array, /) -> tuple[Array, ...]:
    """For each axis, the coordinates of the elements that are not zero. Waits for their number."""
    coordinates = counted(call, "td_nonzero", x)
    if not len(coordinates):
        raise errors.ShapeError("nonzero: an array of rank 0 has no coordinates")
    return unstack(coordinates)


def unique_all(x: Array, /) -> UniqueAll:
    """The different values in order, where each first occurs, which each element is, and their counts."""
    return UniqueAll(*counted(call_many, "td_unique", x))


def unique_counts(x: Array, /) -> UniqueCounts:
    """The different values in order, and how often each occurs."""
    found = unique_all(x)
    return UniqueCounts(found.values, found.counts)


def unique_inverse(x: Array, /) -> UniqueInverse:
    """The different values in order, and which of them each element is."""
    found = unique_all(x)
    return UniqueInverse(found.values, found.inverse_indices)


def unique_values(x: Array, /) -> Array:
    """The different values in order. Each NaN counts as one."""
    return counted(call, "td_unique", x)
