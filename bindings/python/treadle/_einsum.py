"""Sums of products over named axes."""

import operator
from collections.abc import Iterable, Sequence
from typing import Any, SupportsIndex

from . import errors
from ._array import Array
from ._call import as_integers, call
from ._creation import asarray
from ._dtypes import DTypeLike
from ._views import may_share, read_only

__all__ = ["einsum", "tensordot", "vecdot"]


def _labels(sublist: Iterable[Any], covered: int) -> list[int]:
    """The axes under an ellipsis count back from -1, as they broadcast."""
    labels: list[int] = []
    for item in sublist:
        if item is not Ellipsis and operator.index(item) < 0:
            raise ValueError(f"labels must not be negative: {item}")
        labels += range(-covered, 0) if item is Ellipsis else [operator.index(item)]
    return labels


def _einsum_of_lists(operands: Sequence[Array], lists: Sequence[Any]) -> Array:
    """`lists` has the labels of each operand, then maybe those of the output."""
    with errors.translated("einsum"):
        labels = [_labels(own, x.ndim - len(own) + 1) for x, own in zip(operands, lists, strict=False)]
        every = [label for own in labels for label in own]
        once = sorted(label for label in every if label >= 0 and every.count(label) == 1)
        output = lists[-1] if len(lists) > len(operands) else [Ellipsis, *once]
        output = _labels(output, -min([0, *every]))
    return call("td_einsum_labels", operands, labels, output)


def einsum(*arguments: Any, dtype: DTypeLike | None = None, optimize: object = True) -> Array:
    """NumPy's einsum: `einsum("ij,jk->ik", a, b)`, or `einsum(a, [0, 1], b, [1, 2], [0, 2])` with any labels.

    The order of contraction is always chosen by cost, whatever `optimize` is.
    """
    if len(arguments) < 2:
        raise errors.ArgumentError("einsum: needs subscripts and at least one operand")
    has_letters = isinstance(arguments[0], str)
    given = arguments[1:] if has_letters else arguments[:-1:2]
    device = next((x.device for x in given if isinstance(x, Array)), None)
    operands = [asarray(x, dtype=dtype, device=None if isinstance(x, Array) else device) for x in given]
    if has_letters:
        result = call("td_einsum", arguments[0], operands)
    else:
        result = _einsum_of_lists(operands, [*arguments[1::2], *arguments[2 * len(operands) :]])
    # Where it sums nothing NumPy gives a view, through which an assignment would reach the operand.
    return read_only(result) if len(operands) == 1 and may_share(result, operands[0]) else result


def tensordot(x1: Array, x2: Array, /, *, axes: int | Sequence[int | Sequence[int]] = 2) -> Array:
    """Sums of products over pairs of axes: two lists, or a number of the last of `x1` and the first of `x2`."""
    with errors.translated("tensordot"):
        if isinstance(axes, SupportsIndex):
            if (count := operator.index(axes)) < 0:
                raise ValueError(f"the number of axes is negative: {count}")
            axes = (range(-count, 0), range(count))
        first, second = axes
    return call("td_tensordot", x1, x2, as_integers("tensordot", first), as_integers("tensordot", second))


def vecdot(x1: Array, x2: Array, /, *, axis: int = -1) -> Array:
    """The dot product along `axis`, with `x1` conjugated."""
    return call("td_vecdot", x1, x2, axis)
