"""Universal functions: NumPy chooses the dtypes, and the device computes."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import treadle as td

from .. import _indexing, _layout, _views, errors
from .._array import Array, Axes
from .._call import call
from . import _registry, _traps
from ._ndarray import _value, in_order_of
from ._support import (
    PYTHON_NUMBERS,
    UNSET,
    ArrayLike,
    DTypeLike,
    Out,
    as_array,
    as_dtype,
    as_indices,
    as_operand,
    as_target,
    checked_axes,
    checked_axis,
    flat,
    into,
    part,
    shaped,
    spread,
)  # fmt: skip

# The device's own reduction, running total and scatter, where it has them.
_REDUCTIONS = {
    "add": "td_sum", "multiply": "td_prod", "maximum": "td_max", "minimum": "td_min", "logical_and": "td_all",
    "logical_or": "td_any", "logaddexp": "td_logsumexp",
}  # fmt: skip
_SCANS: dict[str, Callable[..., Array]] = {
    "add": td.cumulative_sum, "multiply": td.cumulative_prod, "maximum": td.cumulative_max,
    "minimum": td.cumulative_min,
}  # fmt: skip
_SCATTERS: tuple[Any, ...] = ("add", "multiply", "maximum", "minimum")
_ASSOCIATIVE = (
    *_REDUCTIONS, "bitwise_and", "bitwise_or", "bitwise_xor", "fmax", "fmin", "gcd", "hypot", "lcm",
    "logaddexp2", "logical_xor",
)  # fmt: skip
_MOST_STEPS = 1024  # Of work that cannot be done in parallel; past them the host is faster.
_METHODS = ("__call__", "reduce", "accumulate", "reduceat", "outer", "at")


@functools.lru_cache(maxsize=1024, typed=True)
def _resolve(original: np.ufunc, dtypes: tuple[Any, ...], **options: Any) -> tuple[Any, ...]:
    try:
        return original.resolve_dtypes(dtypes, **options)
    except TypeError as cause:
        raise errors.translate(original.__name__, cause) from cause


def _dtype_or_weak(x: Any) -> Any:
    return np.dtype(bool) if type(x) is bool else type(x) if type(x) in PYTHON_NUMBERS else x.dtype


class ufunc:
    """A function of each element, or of each vector or matrix, with the methods of NumPy's."""

    def __init__(self, original: np.ufunc, compute: Callable[..., Any], *, promotes: bool) -> None:
        """If `compute` `promotes`, it takes operands of any dtypes; else those of one of NumPy's loops."""
        self._original, self._compute, self._promotes = original, compute, promotes
        self.__name__, self.__doc__ = original.__name__, original.__doc__
        self.nin, self.nout, self.signature = original.nin, original.nout, original.signature
        self._public = {
            method: _registry.public_form(
                self.implementation(method), getattr(original, method), f"numpy.{self.__name__}"
            )
            for method in _METHODS
        }
        self.reduce, self.accumulate, self.reduceat, self.outer, self.at = (
            self._public[m] for m in _METHODS[1:]
        )
        _registry.UFUNCS[original] = _registry.PUBLIC[original] = self

    def implementation(self, method: str) -> Callable[..., Any]:
        """The same for any of NumPy's methods, by name."""
        function: Callable[..., Any] = self.apply if method == "__call__" else getattr(self, f"_{method}")
        return function

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        if not options and self._is_direct(arguments):
            return _value(self._compute(*arguments))
        # Arithmetic on a program's parameters, such as sqrt(2), is no work for a device.
        if (
            all(issubclass(type(x), int | float | complex | np.generic) for x in arguments)
            and "out" not in options
        ):
            return self._original(*arguments, **options)
        return self._public["__call__"](*arguments, **options)

    def _is_direct(self, arguments: Sequence[Any]) -> bool:
        """Whether the C function does all that NumPy asks for, as in most calls."""
        has_array = False
        for x in arguments:
            if isinstance(x, Array) and not _layout.may_be_permuted(x):
                has_array = True
            elif type(x) is not float and type(x) is not int:
                return False
        return has_array and self._promotes and len(arguments) == self.nin and not _traps.may_be_set

    def __getattr__(self, name: str) -> Any:
        if name not in ("identity", "nargs", "ntypes", "resolve_dtypes", "types"):
            raise AttributeError(f"a ufunc has no attribute {name!r}")
        return getattr(self._original, name)

    def __repr__(self) -> str:
        return repr(self._original)

    def __reduce__(self) -> str:
        return self.__name__

    __module__ = "treadle.numpy"

    def _results(
        self, operands: list[Any], dtype: Any, signature: Any, casting: str, **core: Any
    ) -> list[Array]:
        _traps.check()
        if self._promotes and dtype is None and signature is None and casting == "same_kind":
            return [self._compute(*operands, **core)]
        if dtype is not None:
            signature = (None,) * self.nin + (np.dtype(dtype),) * self.nout
        chosen = {} if signature is None else {"signature": signature}
        given = (*map(_dtype_or_weak, operands), *[None] * self.nout)
        dtypes = _resolve(self._original, given, casting=casting, **chosen)
        results = self._compute(*map(as_dtype, operands, dtypes), **core)
        return list(map(as_dtype, results if self.nout > 1 else [results], dtypes[self.nin :]))

    def apply(
        self,
        *arguments: Any,
        out: Out = None,
        where: ArrayLike = True,
        casting: str = "same_kind",
        order: str | None = "K",
        dtype: DTypeLike = None,
        subok: bool = True,
        signature: Any = None,
        **core: Any,
    ) -> Any:
        """The call itself, without the classes of results and the fallback to the host."""
        name, nin, nout = self.__name__, self.nin, self.nout
        if not nin <= len(arguments) <= nin + (nout if out is None else 0):
            raise errors.DTypeError(
                f"{name}: takes {nin} operands, and {nout} to store in; not {len(arguments)}"
            )
        if core and not self.signature:
            raise errors.DTypeError(f"{name}: takes no argument {next(iter(core))!r}")
        operands = [as_operand(x) for x in arguments[:nin]]
        results = self._results(operands, dtype, signature, casting, **core)
        outs = [*(out if type(out) is tuple else arguments[nin:] or [out]), *[None] * nout]
        for place, (result, target) in enumerate(zip(results, outs, strict=False)):
            if where is not True:
                result = self._masked(result, as_array(where), target, casting)
            if target is None:
                results[place] = self._laid_out(result, operands, order)
            else:
                fitted = result if self.signature else spread(result, np.shape(target))
                results[place] = into(name, target, fitted, casting)
        return results[0] if nout == 1 else tuple(results)

    def _masked(self, result: Array, where: Array, target: Out, casting: str) -> Array:
        if where.dtype.kind != "b":
            raise errors.DTypeError(f"{self.__name__}: where must be of bools, not {where.dtype}")
        if target is None:
            return td.where(where, result, as_dtype(0, result.dtype))
        present = as_array(target)
        td.numpy._support.check_cast(self.__name__, result.dtype, present.dtype, casting)
        return td.where(where, as_dtype(result, present.dtype), present)

    def _laid_out(self, result: Array, operands: Sequence[Any], order: str | None) -> Array:
        if any(result is x for x in operands):
            result = call("td_snapshot", result)
        if order == "K":
            return result if self.signature else in_order_of(operands, result)
        letter = _layout.checked_order(self.__name__, order, "C")
        arrays = [x for x in operands if isinstance(x, Array)]
        is_fortran = letter == "F" or (letter == "A" and all(_layout.is_contiguous(x, "F") for x in arrays))
        return _layout.arranged(result, range(result.ndim)[::-1]) if is_fortran else result

    def _combine(self, a: Array, b: Array) -> Array:
        return as_dtype(self._results([a, b], None, None, "same_kind")[0], a.dtype)

    def _to_reduce(self, method: str, x: ArrayLike, dtype: DTypeLike, out: Out) -> tuple[Array, Any]:
        """The operand, and the dtype in which it is combined."""
        if (self.nin, self.nout) != (2, 1) or self.signature:
            raise errors.ArgumentError(
                f"{self.__name__}.{method}: needs a function of two numbers that gives one"
            )
        _traps.check()
        x, out = as_array(x), out[0] if type(out) is tuple else out
        chosen = {} if dtype is None else {"signature": (np.dtype(dtype), None, None)}
        given = (None if out is None else out.dtype, x.dtype, None)
        return x, _resolve(self._original, given, casting="unsafe", reduction=True, **chosen)[0]

    def _fold(self, rows: Array, start: Array | None, mask: Array | None) -> list[Array]:
        """The running results along the first axis, one after another."""
        if len(rows) > _MOST_STEPS:
            raise errors.UnsupportedError(f"{len(rows)} steps of {self.__name__} cannot be done in parallel")
        totals = [call("td_select", rows, 0, 0) if start is None else spread(start, rows.shape[1:])]
        for index in range(start is None, len(rows)):
            total = self._combine(totals[-1], call("td_select", rows, 0, index))
            totals.append(total if mask is None else td.where(mask[index], total, totals[-1]))
        return totals

    def _halve(self, rows: Array) -> Array:
        while (half := len(rows) // 2) > 0:
            pairs = self._combine(part(rows, 0, 0, half), part(rows, 0, half, 2 * half))
            rows = td.concat([pairs, part(rows, 0, -1)]) if len(rows) % 2 else pairs
        return call("td_select", rows, 0, 0)

    def _reduce(
        self,
        array: ArrayLike,
        axis: Axes = 0,
        dtype: DTypeLike = None,
        out: Out = None,
        keepdims: bool = False,
        initial: Any = UNSET,
        where: ArrayLike = True,
    ) -> Any:
        name = self.__name__
        x, dtype = self._to_reduce("reduce", array, dtype, out)
        given = x
        axes = () if not x.ndim and axis in (0, -1) else checked_axes(name, axis, x.ndim)
        count = math.prod(x.shape[axis] for axis in axes)
        start = None if initial is UNSET or initial is None else shaped(as_array(initial, dtype), ())
        is_native = name in _REDUCTIONS and (count > 0 or name in ("add", "multiply"))
        neutral = start
        if self._original.identity is not None and (where is not True or not is_native):
            neutral = as_array(np.asarray(self._original.identity).astype(dtype)[()])
        if neutral is None and (where is not True or not (count or is_native)):
            raise errors.ArgumentError(
                f"{name}.reduce: has no identity, so where or no elements need an initial"
            )
        if name not in _ASSOCIATIVE and len(axes) > 1:
            raise errors.ArgumentError(f"{name}.reduce: is not reorderable, so it takes at most one axis")
        x, mask = as_dtype(x, dtype), None if where is True else spread(as_array(where, bool), x.shape)
        if mask is not None and neutral is not None and name in _ASSOCIATIVE:
            x = td.where(mask, x, neutral)
        if is_native:
            result = as_dtype(call(_REDUCTIONS[name], x, axes, keepdims), dtype)
            result = result if start is None else self._combine(result, start)
            return into(name, out, _layout.reduced_in_order(given, axes, result))

        kept = [length for axis, length in enumerate(x.shape) if axis not in axes]

        def as_rows(values: Array) -> Array:
            return shaped(call("td_moveaxis", values, axes, range(len(axes))), (count, *kept))

        if name in _ASSOCIATIVE and count:
            result, first = self._halve(as_rows(x)), neutral if start is None else start
            result = result if first is None else self._combine(result, first)
        else:
            result = self._fold(
                as_rows(x), neutral if start is None else start, None if mask is None else as_rows(mask)
            )[-1]
        ones = [1 if axis in axes else length for axis, length in enumerate(x.shape)]
        return into(name, out, shaped(result, ones if keepdims else kept))

    def _accumulate(self, array: ArrayLike, axis: int = 0, dtype: DTypeLike = None, out: Out = None) -> Any:
        name = self.__name__
        x, dtype = self._to_reduce("accumulate", array, dtype, out)
        x, axis = as_dtype(x, dtype), checked_axis(name, axis, x.ndim)
        if name in _SCANS:
            x = as_dtype(_SCANS[name](x, axis=axis), dtype)
        elif name in _ASSOCIATIVE:
            for shift in (2**power for power in range(max(x.shape[axis] - 1, 0).bit_length())):
                later = self._combine(part(x, axis, 0, -shift), part(x, axis, shift))
                x = td.concat([part(x, axis, 0, shift), later], axis=axis)
        elif x.shape[axis]:
            x = td.stack(self._fold(call("td_moveaxis", x, axis, 0), None, None), axis=axis)
        return into(name, out, call("td_snapshot", x))

    def _reduceat(
        self, array: ArrayLike, indices: ArrayLike, axis: int = 0, dtype: DTypeLike = None, out: Out = None
    ) -> Any:
        name = self.__name__
        x, dtype = self._to_reduce("reduceat", array, dtype, out)
        x, axis = as_dtype(x, dtype), checked_axis(name, axis, x.ndim)
        starts, length = np.asarray(indices, np.int64), x.shape[axis]
        if starts.ndim != 1 or np.any((starts < 0) | (starts >= length)):
            raise errors.IndexingError(
                f"{name}.reduceat: the indices must be a vector from 0 to {length - 1}"
            )
        firsts = td.take(x, as_indices(name, starts), axis=axis)
        if not starts.size:
            return into(name, out, firsts)
        if name in _SCATTERS and np.all(starts[:-1] <= starts[1:]):
            # Each segment's first element is there already, so it goes to a spare place.
            places, on_device = td.arange(length), as_array(starts)
            segments = td.searchsorted(on_device, places, side="right") - 1
            segments = td.where(td.take(on_device, segments) == places, -1, segments)
            spare = td.concat([firsts, part(firsts, axis, 0, 1)], axis=axis)
            mode: Any = name
            return into(name, out, part(td.scatter(spare, segments, x, axis=axis, mode=mode), axis, 0, -1))
        if starts.size > _MOST_STEPS:
            raise errors.UnsupportedError(f"{starts.size} segments of {name} cannot be done in parallel")
        ends = np.maximum([*starts[1:], length], starts + 1)
        totals = [
            self._reduce(part(x, axis, *bounds), axis, dtype) for bounds in zip(starts, ends, strict=True)
        ]
        return into(name, out, td.stack(totals, axis=axis))

    def _outer(self, a: ArrayLike, b: ArrayLike, /, **options: Any) -> Any:
        if self.nin != 2 or self.signature:
            raise errors.ArgumentError(f"{self.__name__}.outer: needs a function of two numbers")
        a, b = as_array(a), as_array(b)
        return self.apply(shaped(a, a.shape + (1,) * b.ndim), b, **options)

    def _at(self, a: Any, indices: Any, b: ArrayLike = None, /) -> None:
        name, target = self.__name__, as_target(a)
        others = [] if b is None else [as_array(b)]
        if len(others) != self.nin - 1 or self.nout != 1 or self.signature:
            raise errors.ArgumentError(
                f"{name}.at: needs a function that gives one number, and all its operands"
            )
        if name in (*_SCATTERS, "subtract") and np.can_cast(others[0].dtype, target.dtype, "same_kind"):
            values = as_dtype(others[0], target.dtype)
            mode: Any = "add" if name == "subtract" else name
            if _indexing.combine_at(target, indices, -values if name == "subtract" else values, mode):
                return
        picked = _indexing.get_item(shaped(td.arange(target.size), target.shape), indices)
        places, others = flat(picked), [flat(spread(x, picked.shape)) for x in others]
        # Each round applies the function once to each place that is still named.
        order = td.argsort(places)
        repeats = td.arange(places.size) - td.searchsorted(td.take(places, order), td.take(places, order))
        rounds = int(td.max(repeats)) + 1 if places.size else 0
        if rounds > _MOST_STEPS:
            raise errors.UnsupportedError(
                f"{rounds} steps of {name} on one element cannot be done in parallel"
            )
        line = flat(target)
        for number in range(rounds):
            now = order[repeats == number]
            values = self.apply(line[places[now]], *(x[now] for x in others))
            line = td.scatter(line, places[now], as_dtype(values, target.dtype))
        _views.assign(target, shaped(line, target.shape))
