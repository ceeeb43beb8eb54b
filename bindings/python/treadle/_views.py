"""NumPy's mutable views, on tensors that are immutable until they have to be otherwise.

Arrays that view one another share a `Storage`. The first assignment to any of them puts a variable
there, and each becomes the same view of that variable when it is next used. An array that has no
views is assigned by giving it a new tensor, so `x += 1` stays lazy and fuses.
"""

from typing import Any

from . import _dtypes, errors
from ._array import Array, Storage
from ._c import c
from ._call import call, from_dims, invoke, run
from ._extension import shortcut

_PERMUTING = ("td_permute", "td_transpose", "td_swapaxes", "td_moveaxis", "td_diagonal", "td_as_strided")


def _repeats_elements(x: Array) -> bool:
    strides = from_dims(c.td_strides(x._tensor()))
    return 0 in strides and any(s == 0 and length > 1 for s, length in zip(strides, x.shape, strict=True))


@shortcut("view", _PERMUTING)
def view(name: str, x: Any, *arguments: Any) -> Array:
    """Calls a C function that may return a view of `x`, and ties the two together if it does."""
    if not isinstance(x, Array):
        x = call("td_snapshot", x)
    with x._device._context:
        if x._storage is None and not x._is_variable:
            # An op may give a broadcast where NumPy gives an array, each element of which is its own.
            if _repeats_elements(x):
                x._replace(call("td_copy", x))
            x._storage = Storage(x)
        (result,) = invoke(name, (x, *arguments), follows=True)[1]
        if c.td_shares_storage(x._handle, result._handle):
            result._storage, result._writable, result._recording = x._storage, x._writable, x._recording
        return result


def read_only(x: Array) -> Array:
    """Marks a new array that NumPy would refuse to assign through, or whose base we could not reach."""
    x._writable = False
    return x


def may_share(result: Array, x: Array) -> bool:
    """Whether an op may have given a view of `x`, or the snapshot of one."""
    with x._device._context:
        return bool(c.td_shares_storage(x._tensor(), result._tensor())) or x._is_variable


def follow_variable(x: Array, variable: Array) -> None:
    """Makes `x` the view of `variable` that it was of the storage which `variable` copied."""
    strides, offset = from_dims(c.td_strides(x._handle)), c.td_offset(x._handle)
    x._replace(invoke("td_as_strided", (variable, x.shape, strides, offset), follows=True)[1][0])


def variable(initial: Any) -> Array:
    return invoke("td_variable", (initial,), follows=True)[1][0]


def _check_writable(x: Array) -> None:
    if not x._writable or x.quantization:
        raise errors.ArgumentError("assignment destination is read-only; assign to a copy of it")
    recording = x._device._context.recording
    if recording and not x._is_variable and x._recording is not recording:
        raise errors.StateError("a recorded step can change only variables; make this array with td.variable")


def _without_leading_ones(value: Any, rank: int) -> Any:
    """NumPy assigns a value of shape (1, 3) to a target of shape (3,)."""
    if isinstance(value, Array) and value.ndim > rank and set(value.shape[: value.ndim - rank]) == {1}:
        return call("td_reshape", value, value.shape[value.ndim - rank :])
    return value


def assign(target: Array, value: Any) -> None:
    """`target[...] = value`."""
    value = _without_leading_ones(value, target.ndim)
    with target._device._context:
        target._tensor()
        _check_writable(target)
        if target._is_variable:
            run("td_assign", target, value)
        elif target._storage is None:
            target._replace(call("td_full", target.dtype, target.shape, value, device=target._device))
        else:
            target._storage.variable = variable(call("td_storage", target))
            run("td_assign", target, value)


def _kind_rank(dtype: _dtypes.DType) -> int:
    return "buifc".index("f" if dtype == _dtypes.bfloat16 else dtype.kind)


def store(operation: str, target: Array, result: Array) -> None:
    """Assigns the result of an in-place operation, by NumPy's "same_kind" rule."""
    if _kind_rank(result.dtype) > _kind_rank(target.dtype):
        raise errors.DTypeError(f"{operation}: cannot store {result.dtype} in place in {target.dtype}")
    if result.shape != target.shape:
        raise errors.ShapeError(f"{operation}: cannot store shape {result.shape} in place in {target.shape}")
    assign(target, result)


def update(name: str, target: Array, operand: Any) -> Array:
    """`target += operand` and its like, as one step to other threads."""
    with target._device._context:
        store(name.removeprefix("td_"), target, call(name, target, operand))
    return target
