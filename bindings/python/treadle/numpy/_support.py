"""What the implementations share: their operands, axes, `out` and checks."""

import operator
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

import treadle as td

from .. import _dtypes, _transfer, _views, errors
from .._array import Array
from .._call import as_integers, call

ArrayLike: TypeAlias = Any
Out: TypeAlias = Any
"""None, or an array on either side, which takes the result and is returned."""
Axis: TypeAlias = int | None
DTypeLike: TypeAlias = Any

UNSET: Any = np._NoValue
PYTHON_NUMBERS = (bool, int, float, complex)


def holds_arrays(values: Any, depth: int = 32) -> bool:
    if not isinstance(values, list | tuple):
        return isinstance(values, Array)
    if not depth or set(map(type, values)).issubset(PYTHON_NUMBERS):
        return False
    return any(holds_arrays(item, depth - 1) for item in values)


def converted(x: ArrayLike, dtype: DTypeLike = None) -> Array:
    """An array from anything that has elements, as a conversion that the program asked for."""
    if isinstance(x, Array):
        x = call("td_snapshot", x) if x._is_scalar else x
        return x if dtype is None else as_dtype(x, dtype)
    if type(x) in (bool, float, complex) and dtype is None:
        return call("td_full", np.dtype(type(x)), (), x)
    if holds_arrays(x):
        return call("td_stack", [converted(item, dtype) for item in x], 0)
    return td.asarray(x, dtype=dtype)


def as_array(x: ArrayLike, dtype: DTypeLike = None) -> Array:
    """An operand as an array. One with rules of its own, such as a mask or an index, is left to NumPy."""
    if isinstance(x, Array):
        return x if dtype is None and not x._is_scalar else converted(x, dtype)
    is_foreign = not isinstance(x, np.ndarray) and hasattr(x, "__array_ufunc__")
    if is_foreign or _transfer.is_special(x) or isinstance(x, np.poly1d):
        raise errors.UnsupportedError(f"a {type(x).__name__} has no equivalent on a device")
    return converted(x, dtype)


def as_arrays(values: Iterable[ArrayLike]) -> list[Array]:
    return [as_array(x) for x in values]


def as_operand(x: ArrayLike) -> Any:
    """As `as_array`, but Python's numbers stay weak."""
    return x if type(x) in PYTHON_NUMBERS or isinstance(x, Array) else as_array(x)


def as_target(x: Any) -> Array:
    """An argument that is changed in place."""
    if isinstance(x, np.ndarray):
        raise errors.UnsupportedError("the array to change is on the host")
    if not isinstance(x, Array) or x._is_scalar:
        raise errors.DTypeError(f"can change only an array in place, not {type(x).__name__}")
    return x


def as_dtype(x: Any, dtype: DTypeLike) -> Array:
    """An array or a number as `dtype`; `x` itself if it has that."""
    dtype = _dtypes.as_dtype(dtype)
    return x if isinstance(x, Array) and x.dtype == dtype else call("td_astype", x, dtype)


def as_indices(operation: str, x: ArrayLike) -> Array:
    indices = as_array(x)
    if indices.dtype.kind in "iu":
        return indices
    if indices.dtype.kind != "b" and (indices.size or hasattr(x, "dtype")):
        raise errors.DTypeError(f"{operation}: indices must be integers, not {indices.dtype}")
    return as_dtype(indices, np.int64)


def is_inexact(x: Array) -> bool:
    return x.dtype.kind not in "biu"


def as_inexact(x: ArrayLike) -> Array:
    x = as_array(x)
    return x if is_inexact(x) else as_dtype(x, np.float64)


def flat(x: ArrayLike) -> Array:
    """The elements in row-major order, to be read."""
    return call("td_reshape", as_array(x), -1)


def shaped(x: Array, shape: Sequence[int]) -> Array:
    """The elements in another shape, to be read."""
    return call("td_reshape", x, tuple(shape))


def spread(x: Any, shape: Sequence[int]) -> Array:
    """The elements broadcast to a shape, to be read."""
    return call("td_broadcast_to", x, tuple(shape))


def part(x: Array, axis: int, start: int | None = None, stop: int | None = None, step: int = 1) -> Array:
    """A slice along one axis, to be read."""
    first, last = (td._c.c.TD_OPEN if end is None else end for end in (start, stop))
    return call("td_slice", x, axis, first, last, step)


def along(vector: Array, axis: int, rank: int) -> Array:
    """A vector that broadcasts along `axis` of an array of that rank."""
    return shaped(vector, [vector.size if other == axis % rank else 1 for other in range(rank)])


def checked_axis(operation: str, axis: Any, rank: int) -> int:
    with errors.translated(operation):
        number = operator.index(axis)
    if not -rank <= number < rank:
        raise errors.AxisError(
            f"{operation}: axis {number} is out of bounds for an array of dimension {rank}"
        )
    return number % rank


def checked_axes(operation: str, axes: Any, rank: int) -> tuple[int, ...]:
    """None means all of them."""
    if axes is None:
        return tuple(range(rank))
    numbers = tuple(checked_axis(operation, axis, rank) for axis in as_integers(operation, axes))
    if len(set(numbers)) < len(numbers):
        raise errors.ArgumentError(f"{operation}: repeated axis in {axes}")
    return numbers


def with_axis(operation: str, x: ArrayLike, axis: Axis) -> tuple[Array, int]:
    """To NumPy no axis means the flattened array."""
    x = as_array(x)
    if axis is None or not x.ndim:
        x, axis = flat(x), axis or 0
    return x, checked_axis(operation, axis, x.ndim)


def check_word(operation: str, name: str, word: Any, words: Sequence[Any]) -> None:
    if not isinstance(word, str | None) or word not in words:
        raise errors.ArgumentError(f"{operation}: {name} must be one of {list(words)}, not {word!r}")


def check_cast(operation: str, source: Any, target: Any, casting: str) -> None:
    # NumPy knows no kind for bfloat16.
    dtypes = [np.float32 if casting == "same_kind" and d == _dtypes.bfloat16 else d for d in (source, target)]
    if not np.can_cast(dtypes[0], dtypes[1], casting):  # type: ignore[arg-type]
        raise errors.DTypeError(f"{operation}: cannot cast from {source} to {target} by the rule {casting!r}")


def into(operation: str, out: Out, result: Array, casting: str = "unsafe") -> Any:
    """The result, or `out` with the result in it."""
    if out is None:
        return result
    if type(out) is tuple and len(out) == 1:
        return into(operation, out[0], result, casting)
    if type(out) is not np.ndarray:
        as_target(out)
    check_cast(operation, result.dtype, out.dtype, casting)
    if out.shape != result.shape:
        raise errors.ShapeError(f"{operation}: out has shape {out.shape}, but the result {result.shape}")
    if isinstance(out, Array):
        _views.assign(out, result)
    else:
        np.copyto(out, np.asarray(result), casting="unsafe")
    return out


def refuse_fields(operation: str, order: Any) -> None:
    if order is not None:
        raise errors.ArgumentError(f"{operation}: cannot take an order for an array that has no fields")
