"""NumPy's indexing: a key becomes a view, and then perhaps a gather or a scatter on that view."""

import operator
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from . import _views, errors
from ._array import Array, Operand
from ._c import c, choice
from ._call import call, saturated
from ._creation import asarray
from ._searching import nonzero
from ._waiting import counted

__all__ = ["scatter", "scatter_add", "scatter_along_axis", "segment_sum", "take", "take_along_axis"]

_Mode: TypeAlias = Literal["set", "add", "multiply", "maximum", "minimum"]


class _Selection(NamedTuple):
    """What is left of a key once its slices, new axes and (without arrays) integers are applied."""

    view: Array
    arrays: dict[int, Array]  # By the first axis of `view` that each indexes.
    is_adjacent: bool  # Whether nothing stood between the arrays in the key.


def _parse(item: Any, x: Array) -> Any:
    """An integer, a slice, None, Ellipsis, or an array of integers or bools."""
    if item is None or item is Ellipsis or type(item) is int or isinstance(item, slice):
        return item
    if not isinstance(item, Array | bool | np.bool) and hasattr(item, "__index__") and not np.ndim(item):
        try:
            return operator.index(item)
        except TypeError:
            pass
    try:
        array = asarray(item, device=None if isinstance(item, Array) else x.device)
    except (errors.UnsupportedError, errors.ArgumentError) as cause:
        raise errors.IndexingError(f"a {type(item).__name__} like this cannot be an index") from cause
    if isinstance(item, list | tuple) and not array.size:
        return array.astype("int64")
    if array.dtype.kind not in "biu":
        raise errors.IndexingError(f"an index must be of integers or bools, not of {array.dtype}")
    return array


def _axes_taken(item: Any) -> int:
    if isinstance(item, Array):
        return item.ndim if item.dtype.kind == "b" else 1
    return 0 if item is None or item is Ellipsis else 1


def _slice(x: Array, axis: int, item: slice) -> Array:
    start, stop, step = (None if n is None else saturated(n) for n in (item.start, item.stop, item.step))
    if start is None and stop is None and step in (None, 1):
        return x
    ends = (c.TD_OPEN if end is None else end for end in (start, stop))
    return _views.view("td_slice", x, axis, *ends, 1 if step is None else step)


def _select(x: Array, items: list[Any]) -> _Selection:
    spare = x.ndim - sum(map(_axes_taken, items))
    if spare < 0:
        raise errors.IndexingError(f"{x.ndim - spare} indices are too many for shape {x.shape}")
    if sum(item is Ellipsis for item in items) > 1:
        raise errors.IndexingError("an index can have only one ellipsis")
    view, axis, arrays = x, 0, {}
    for item in items:
        if item is Ellipsis:
            axis += spare
        elif isinstance(item, slice):
            view, axis = _slice(view, axis, item), axis + 1
        elif isinstance(item, int):
            view = _views.view("td_select", view, axis, saturated(item))
        elif item is None:
            view, axis = _views.view("td_expand_dims", view, axis), axis + 1
        else:
            if not _axes_taken(item):  # A lone bool is a mask over a new axis.
                view, item = _views.view("td_expand_dims", view, axis), item[None]
            lengths = zip(item.shape, view.shape[axis:], strict=False)
            if item.dtype.kind == "b" and not all(ours in (0, theirs) for ours, theirs in lengths):
                raise errors.IndexingError(f"a mask of shape {item.shape} does not fit the shape {x.shape}")
            arrays[axis] = item
            axis += _axes_taken(item)
    places = [place for place, item in enumerate(items) if isinstance(item, Array | int)]
    return _Selection(view, arrays, not places or places[-1] - places[0] < len(places))


def _items(x: Array, key: Any) -> list[Any]:
    return [_parse(item, x) for item in (key if isinstance(key, tuple) else (key,))]


def get_item(x: Array, key: Any) -> Array:
    items = _items(x, key)
    if len(items) == x.ndim and all(isinstance(item, int) for item in items):
        # NumPy gives a scalar here, not a view, and a copy lets the array go.
        return call("td_copy", _select(x if x._storage else call("td_snapshot", x), items).view)
    selection = _select(x, items)
    if selection.arrays:
        return _gather(selection)
    return _views.alias(x) if selection.view is x else selection.view


def set_item(x: Array, key: Any, value: Any) -> None:
    selection = _select(x, _items(x, key))
    if value is None:
        raise errors.DTypeError("cannot assign None to an array")
    if not isinstance(value, Array) and type(value) not in (bool, int, float):
        value = asarray(value, dtype=x.dtype, device=x.device)
    if selection.arrays:
        _scatter(selection, value)
    else:
        _views.assign(selection.view, value)


def combine_at(x: Array, key: Any, values: Array, mode: _Mode) -> bool:
    """As `set_item`, but combines with every value that lands on an element. False if `key` has no array."""
    selection = _select(x, _items(x, key))
    if selection.arrays:
        view, indices, axes = _coordinates(selection)
        _views.assign(view, call("td_scatter", view, indices, axes, values, choice("TD_SCATTER_", mode)))
    return bool(selection.arrays)


def _only_mask(selection: _Selection) -> Array | None:
    """The key's one array, if it is a mask over the leading axes: that needs no coordinates."""
    mask = selection.arrays.get(0)
    if len(selection.arrays) > 1 or mask is None or mask.dtype.kind != "b":
        return None
    return mask if mask.shape == selection.view.shape[: mask.ndim] else None


def _coordinates(selection: _Selection) -> tuple[Array, list[Array], list[int]]:
    """The view, its integer indices and their axes, placed so that td_index orders axes as NumPy does."""
    indices: dict[int, Array] = {}
    for axis, array in selection.arrays.items():
        indices.update(enumerate(nonzero(array) if array.dtype.kind == "b" else [array], axis))
    view, axes = selection.view, list(indices)
    if not selection.is_adjacent:
        view, axes = _views.view("td_moveaxis", view, axes, range(len(axes))), list(range(len(axes)))
    return view, list(indices.values()), axes


def _gather(selection: _Selection) -> Array:
    if (mask := _only_mask(selection)) is not None:
        return counted(call, "td_compress", selection.view, mask)
    try:
        return call("td_index", *_coordinates(selection))
    except errors.ShapeError as cause:
        raise errors.IndexingError(str(cause)) from None


def _scatter(selection: _Selection, value: Any) -> None:
    with selection.view._device._context:
        if (mask := _only_mask(selection)) is not None:
            _views.assign(selection.view, call("td_scatter_mask", selection.view, mask, value))
        else:
            view, indices, axes = _coordinates(selection)
            _views.assign(view, call("td_scatter", view, indices, axes, value, c.TD_SCATTER_SET))


def take(x: Array, indices: Array, /, *, axis: int | None = None) -> Array:
    """The parts of `x` at `indices` along `axis`, or of the flattened `x` without one."""
    if axis is None:
        return call("td_take", call("td_reshape", x, -1), indices, 0)
    return call("td_take", x, indices, axis)


def take_along_axis(x: Array, indices: Array, /, *, axis: int | None = -1) -> Array:
    """From each line of `x` along `axis`, the elements at that line of `indices`."""
    if axis is None:
        x, axis = call("td_reshape", x, -1), 0
    return call("td_take_along_axis", x, indices, axis)


def scatter(
    x: Array, indices: Array | tuple[Array, ...], values: Operand, /, *, axis: int = 0, mode: _Mode = "set"
) -> Array:
    """A copy of `x` in which the parts at `indices` along `axis` are combined with `values`.

    A tuple of indices indexes `axis` and the axes after it. Indices may repeat; of values that are
    set at one place, the last wins.
    """
    arrays = indices if isinstance(indices, tuple) else (indices,)
    axes = [axis + offset for offset in range(len(arrays))]
    return call("td_scatter", x, arrays, axes, values, choice("TD_SCATTER_", mode))


def scatter_add(x: Array, indices: Array | tuple[Array, ...], values: Operand, /, *, axis: int = 0) -> Array:
    """What `numpy.add.at` would make of `x`."""
    return scatter(x, indices, values, axis=axis, mode="add")


def scatter_along_axis(
    x: Array, indices: Array, values: Operand, /, *, axis: int = -1, mode: _Mode = "set"
) -> Array:
    """As `scatter`, for the elements that `take_along_axis` would pick."""
    return call("td_scatter_along_axis", x, indices, axis, values, choice("TD_SCATTER_", mode))


def segment_sum(x: Array, segments: Array, count: int, /) -> Array:
    """For each of `count` segments, the sum of the parts of `x` along its leading axes that `segments` puts there."""
    return call("td_segment_sum", x, segments, count)
