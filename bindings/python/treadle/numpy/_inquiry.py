"""Questions about arrays that need none of their elements."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

import treadle as td

from .. import _layout, _views
from .._array import Array, Axes
from ._registry import function
from ._support import ArrayLike, as_array, checked_axes, holds_arrays


def stand_in(x: Any) -> Any:
    """For an array, one on the host with its shape and dtype that takes no memory."""
    if not holds_arrays(x):
        return x
    x = as_array(x)
    return np.broadcast_to(np.zeros((), x.dtype), x.shape)


@function
def shape(a: ArrayLike) -> tuple[int, ...]:
    return a.shape if isinstance(a, Array) else np.shape(stand_in(a))


@function
def ndim(a: ArrayLike) -> int:
    return len(shape(a))


@function
def size(a: ArrayLike, axis: Axes = None) -> int:
    lengths = shape(a)
    return math.prod(lengths[one] for one in checked_axes("size", axis, len(lengths)))


@function
def result_type(*arrays_and_dtypes: Any) -> Any:
    if any(getattr(x, "dtype", x) is td.bfloat16 for x in arrays_and_dtypes):
        return td.result_type(*arrays_and_dtypes)
    return np.result_type(*map(stand_in, arrays_and_dtypes))


@function
def can_cast(from_: Any, to: Any, casting: Any = "safe") -> bool:
    return np.can_cast(stand_in(from_), to, casting)


@function
def common_type(*arrays: ArrayLike) -> Any:
    return np.common_type(*map(stand_in, arrays))


@function
def min_scalar_type(a: ArrayLike, /) -> Any:
    return np.min_scalar_type(np.asarray(a) if isinstance(a, Array) and not a.ndim else stand_in(a))


@function
def iscomplexobj(x: ArrayLike) -> bool:
    return np.iscomplexobj(stand_in(x))


@function
def isrealobj(x: ArrayLike) -> bool:
    return not iscomplexobj(x)


@function
def isfortran(a: Any) -> bool:
    return bool(
        _layout.is_contiguous(a, "F") and not _layout.is_contiguous(a)
        if isinstance(a, Array)
        else a.flags.fnc
    )


@function
def einsum_path(*operands: Any, optimize: Any = "greedy", einsum_call: Any = False) -> Any:
    return np.einsum_path(*map(stand_in, operands), optimize=optimize, einsum_call=einsum_call)


def _overlap(test: Any, a: ArrayLike, b: ArrayLike, max_work: Any) -> bool:
    if not isinstance(a, Array) or not isinstance(b, Array):
        return not isinstance(a, Array) and not isinstance(b, Array) and test(a, b, max_work)
    if (
        a is b
        or a._storage is None
        or _layout.root_storage(a) is not _layout.root_storage(b)
        or not a.size * b.size
    ):
        return a is b and a.size > 0 and not a._is_scalar
    if a._storage is not b._storage:
        _views.locate(a)
        _views.locate(b)
    # NumPy solves this for arrays that lie in the same way, on pages that are never touched.
    places = [(x, *_layout.byte_placement(x)) for x in (a, b)]
    ends = [
        offset
        + x.itemsize
        + sum(max(stride, 0) * (length - 1) for stride, length in zip(strides, x.shape, strict=True))
        for x, strides, offset in places
    ]
    memory = np.empty(max(ends), np.uint8)
    first, second = (
        np.ndarray(x.shape, x.dtype, memory.data, offset, strides) for x, strides, offset in places
    )
    return bool(test(first, second, max_work))


@function
def shares_memory(a: ArrayLike, b: ArrayLike, /, max_work: Any = -1) -> bool:
    return _overlap(np.shares_memory, a, b, max_work)


@function
def may_share_memory(a: ArrayLike, b: ArrayLike, /, max_work: Any = 0) -> bool:
    return _overlap(np.may_share_memory, a, b, max_work)


class broadcast:
    """The shape to which arrays broadcast, and an iterator over their elements side by side."""

    def __init__(self, *arrays: ArrayLike) -> None:
        self.shape = np.broadcast_shapes(*map(shape, arrays))
        self.ndim = self.nd = len(self.shape)
        self.size, self.numiter = math.prod(self.shape), len(arrays)
        self.iters = tuple(td.numpy.broadcast_to(x, self.shape).flat for x in arrays)

    @property
    def index(self) -> int:
        return int(self.iters[0].index)

    def reset(self) -> None:
        """Starts the iteration again."""
        for iterator in self.iters:
            iterator.index = 0

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        return self

    def __next__(self) -> tuple[Any, ...]:
        return tuple([next(iterator) for iterator in self.iters])
