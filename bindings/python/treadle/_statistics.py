"""Reductions and cumulative sums. `axis=None` means every axis."""

from . import errors
from ._array import Array, Axes, Operand
from ._call import call
from ._creation import asarray
from ._dtypes import DTypeLike

__all__ = [
    "all", "any", "argmax", "argmin", "count_nonzero", "cumulative_max", "cumulative_min", "cumulative_prod",
    "cumulative_sum", "diff", "logsumexp", "max", "mean", "min", "prod", "std", "sum", "var",
]  # fmt: skip


def _in_dtype(name: str, x: Array, axis: Axes, dtype: DTypeLike | None, keepdims: bool) -> Array:
    if dtype is None:
        return call(name, x, axis, keepdims)
    return call("td_astype", call(name, call("td_astype", x, dtype), axis, keepdims), dtype)


def sum(x: Array, /, *, axis: Axes = None, dtype: DTypeLike | None = None, keepdims: bool = False) -> Array:
    """The sum along `axis`. Without `dtype`, integers and bools are widened to 64 bits."""
    return _in_dtype("td_sum", x, axis, dtype, keepdims)


def prod(x: Array, /, *, axis: Axes = None, dtype: DTypeLike | None = None, keepdims: bool = False) -> Array:
    """The product along `axis`. Without `dtype`, integers and bools are widened to 64 bits."""
    return _in_dtype("td_prod", x, axis, dtype, keepdims)


def mean(x: Array, /, *, axis: Axes = None, dtype: DTypeLike | None = None, keepdims: bool = False) -> Array:
    """The mean along `axis`. Integers give float64."""
    return _in_dtype("td_mean", x, axis, dtype, keepdims)


def max(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """The greatest element along `axis`, or NaN if there is one."""
    return call("td_max", x, axis, keepdims)


def min(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """The least element along `axis`, or NaN if there is one."""
    return call("td_min", x, axis, keepdims)


def argmax(x: Array, /, *, axis: int | None = None, keepdims: bool = False) -> Array:
    """The position of the first greatest element along `axis`, or of the first NaN."""
    return call("td_argmax", x, axis, keepdims)


def argmin(x: Array, /, *, axis: int | None = None, keepdims: bool = False) -> Array:
    """The position of the first least element along `axis`, or of the first NaN."""
    return call("td_argmin", x, axis, keepdims)


def all(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """Whether every element along `axis` is true."""
    return call("td_all", x, axis, keepdims)


def any(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """Whether some element along `axis` is true."""
    return call("td_any", x, axis, keepdims)


def count_nonzero(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """How many elements along `axis` are not zero."""
    return call("td_count_nonzero", x, axis, keepdims)


def var(x: Array, /, *, axis: Axes = None, correction: float = 0.0, keepdims: bool = False) -> Array:
    """The sum of squared deviations along `axis`, divided by their number less `correction`."""
    return call("td_var", x, axis, correction, keepdims)


def std(x: Array, /, *, axis: Axes = None, correction: float = 0.0, keepdims: bool = False) -> Array:
    """The square root of `var`."""
    return call("td_std", x, axis, correction, keepdims)


def logsumexp(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """`log(sum(exp(x)))`, without overflow."""
    return call("td_logsumexp", x, axis, keepdims)


def _scan(name: str, x: Array, axis: int | None, *options: object) -> Array:
    x = asarray(x)
    if axis is None and x.ndim > 1:
        raise errors.ArgumentError(f"{name}: an array of shape {x.shape} needs an axis")
    return call(f"td_{name}", x if x.ndim else x[None], axis or 0, *options)


def cumulative_sum(
    x: Array, /, *, axis: int | None = None, dtype: DTypeLike | None = None, include_initial: bool = False
) -> Array:
    """The running sum along `axis`; `include_initial` starts it with 0."""
    return _scan("cumulative_sum", x, axis, dtype, include_initial)


def cumulative_prod(
    x: Array, /, *, axis: int | None = None, dtype: DTypeLike | None = None, include_initial: bool = False
) -> Array:
    """The running product along `axis`; `include_initial` starts it with 1."""
    return _scan("cumulative_prod", x, axis, dtype, include_initial)


def cumulative_max(x: Array, /, *, axis: int | None = None) -> Array:
    """The running maximum along `axis`."""
    return _scan("cumulative_max", x, axis)


def cumulative_min(x: Array, /, *, axis: int | None = None) -> Array:
    """The running minimum along `axis`."""
    return _scan("cumulative_min", x, axis)


def diff(
    x: Array, /, *, axis: int = -1, n: int = 1, prepend: Operand | None = None, append: Operand | None = None
) -> Array:
    """The differences of neighbours along `axis`, taken `n` times, after `prepend` and `append` are joined on."""
    x = asarray(x)
    ends = [None if end is None else asarray(end, device=x.device) for end in (prepend, append)]
    return call("td_diff", x, n, axis, *ends)
