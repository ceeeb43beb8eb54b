"""Rearranging, joining and repeating arrays. What is a view in NumPy is a view here."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from . import _layout, errors
from ._array import Array, Axes, Operand, Shape
from ._c import choice
from ._call import as_integers, call
from ._creation import asarray
from ._views import read_only, view
from ._waiting import counted

__all__ = [
    "broadcast_arrays", "broadcast_shapes", "broadcast_to", "concat", "expand_dims", "flip", "matmul",
    "matrix_transpose", "moveaxis", "pad", "permute_dims", "repeat", "reshape", "roll", "squeeze", "stack",
    "tile", "unstack",
]  # fmt: skip


def reshape(x: Array, /, shape: Shape, *, copy: bool | None = None) -> Array:
    """The elements in another shape, of which one length may be -1: a view if strides can express it."""
    return _layout.reshape(asarray(x), shape, "C", copy)


def permute_dims(x: Array, /, axes: Sequence[int]) -> Array:
    """A view with the axes in that order."""
    return view("td_permute", x, as_integers("permute_dims", axes))


def matrix_transpose(x: Array, /) -> Array:
    """A view with the last two axes exchanged."""
    return view("td_transpose", x)


def moveaxis(x: Array, source: int | Sequence[int], destination: int | Sequence[int], /) -> Array:
    """A view with the axes `source` at the positions `destination`."""
    return view("td_moveaxis", x, as_integers("moveaxis", source), as_integers("moveaxis", destination))


def flip(x: Array, /, *, axis: Axes = None) -> Array:
    """A view that runs backwards along `axis`, or along every axis."""
    return view("td_flip", x, axis)


def squeeze(x: Array, /, axis: Axes = None) -> Array:
    """A view without those axes of length 1, or without all such axes."""
    return view("td_squeeze", x, axis)


def expand_dims(x: Array, /, axis: int | Sequence[int] = 0) -> Array:
    """A view with an axis of length 1 at each of the positions `axis`."""
    x = asarray(x)
    axes = as_integers("expand_dims", axis)
    rank = x.ndim + len(axes)
    if not all(-rank <= one < rank for one in axes):
        raise errors.AxisError(f"expand_dims: axis {axis} is out of range for a result of rank {rank}")
    places = sorted({one % rank for one in axes})
    if len(places) < len(axes):
        raise errors.ArgumentError(f"expand_dims: {axes} repeats an axis")
    for place in places:
        x = view("td_expand_dims", x, place)
    return x


def broadcast_to(x: Array, /, shape: Shape) -> Array:
    """A read-only view."""
    return read_only(view("td_broadcast_to", x, as_integers("broadcast_to", shape)))


def broadcast_shapes(*shapes: Shape) -> tuple[int, ...]:
    """The shape to which all of `shapes` broadcast."""
    try:
        return np.broadcast_shapes(*(as_integers("broadcast_shapes", shape) for shape in shapes))
    except ValueError as cause:
        raise errors.ShapeError(f"the shapes {', '.join(map(str, shapes))} do not broadcast") from cause


def broadcast_arrays(*arrays: Array) -> list[Array]:
    """The arrays in their common shape. One that had to be broadcast is a read-only view."""
    parts = [asarray(x) for x in arrays]
    shape = broadcast_shapes(*(x.shape for x in parts))
    return [x if x.shape == shape else broadcast_to(x, shape) for x in parts]


def _parts(operation: str, arrays: Sequence[Array]) -> list[Array]:
    with errors.translated(operation):
        return list(arrays)


def concat(arrays: Sequence[Array], /, *, axis: int | None = 0) -> Array:
    """The arrays joined along `axis`, or flattened and joined if it is None."""
    parts = _parts("concat", arrays)
    if axis is None:
        return call("td_concat", [call("td_reshape", x, -1) for x in parts], 0)
    return call("td_concat", parts, axis)


def stack(arrays: Sequence[Array], /, *, axis: int = 0) -> Array:
    """Arrays of one shape, joined along a new axis."""
    return call("td_stack", _parts("stack", arrays), axis)


def unstack(x: Array, /, *, axis: int = 0) -> tuple[Array, ...]:
    """A view of each part along `axis`."""
    return tuple(view("td_select", x, axis, index) for index in range(len(moveaxis(x, axis, 0))))


def tile(x: Array, repetitions: Shape, /) -> Array:
    """`x` repeated whole along each axis."""
    return call("td_tile", x, as_integers("tile", repetitions))


def repeat(x: Array, repeats: int | Array | Sequence[int], /, *, axis: int | None = None) -> Array:
    """With an array of counts, the length depends on the data, so this waits for it."""
    if axis is None:
        x, axis = call("td_reshape", x, -1), 0
    if isinstance(repeats, int | np.integer):
        return call("td_repeat", x, repeats, axis)
    return counted(call, "td_repeat_by", x, repeats, axis)


def roll(x: Array, /, shift: int | Sequence[int], *, axis: Axes = None) -> Array:
    """The elements moved cyclically by `shift` along `axis`, or along the flattened array."""
    return call("td_roll", x, as_integers("roll", shift), axis)


def pad(
    x: Array,
    /,
    pad_width: int | Sequence[int] | Sequence[Sequence[int]],
    mode: Literal["constant", "edge", "reflect", "symmetric", "wrap"] = "constant",
    *,
    constant_values: Operand = 0,
) -> Array:
    """As `numpy.pad`: a width for all sides, a (before, after) pair, or a pair for each axis."""
    x = asarray(x)
    with errors.translated("pad"):
        before, after = np.broadcast_to(pad_width, (x.ndim, 2)).T
    return call("td_pad", x, before, after, choice("TD_PAD_", mode), constant_values)


def matmul(x1: Array, x2: Array, /) -> Array:
    """The matrix product over the last two axes. Batches broadcast, and a vector counts as a row or a column."""
    return call("td_matmul", x1, x2)
