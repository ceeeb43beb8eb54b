"""`numpy.lib.stride_tricks`."""

from collections.abc import Sequence

from .. import _layout, _views, errors
from .._array import Array, Axes, Shape
from .._call import as_integers
from ._registry import view_function
from ._support import ArrayLike, as_array, checked_axis


def _strided(x: Array, shape: Sequence[int], strides: Sequence[int], writeable: bool) -> Array:
    view = _views.view("td_as_strided", x, shape, strides, _views.placement(x)[1])
    return view if writeable else _views.read_only(view)


@view_function
def as_strided(
    x: ArrayLike,
    shape: Shape | None = None,
    strides: Shape | None = None,
    subok: bool = False,
    writeable: bool = True,
) -> Array:
    """A view that reaches outside its base raises, and so does an assignment to elements that overlap."""
    base = as_array(x)
    storage = _views.share(base)
    steps = _layout.byte_placement(base)[0] if strides is None else as_integers("as_strided", strides)
    unit = base.itemsize if base._is_variable else storage.step or base.itemsize
    if any(step % unit for step in steps):
        raise errors.ArgumentError(f"as_strided: the strides {steps} must be multiples of {unit} bytes")
    lengths = base.shape if shape is None else as_integers("as_strided", shape)
    return _strided(base, lengths, [step // unit for step in steps], writeable)


@view_function
def sliding_window_view(
    x: ArrayLike, window_shape: Shape, axis: Axes = None, *, subok: bool = False, writeable: bool = False
) -> Array:
    name, base = "sliding_window_view", as_array(x)
    widths = as_integers(name, window_shape)
    axes = (
        range(base.ndim)
        if axis is None
        else [checked_axis(name, one, base.ndim) for one in as_integers(name, axis)]
    )
    if len(widths) != len(axes):
        raise errors.ArgumentError(f"{name}: the window {widths} needs a width for each of {len(axes)} axes")
    _views.share(base)
    shape, strides = list(base.shape), _views.placement(base)[0]
    for one, width in zip(axes, widths, strict=True):
        if not 0 <= width <= shape[one]:
            raise errors.ShapeError(f"{name}: the window {widths} does not fit in shape {base.shape}")
        shape[one] -= width - 1
    return _strided(base, [*shape, *widths], [*strides, *(strides[one] for one in axes)], writeable)
