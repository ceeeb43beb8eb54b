"""NumPy's mutable views, on tensors that are immutable until they have to be otherwise.

Arrays that view one another share a `Storage`. The first assignment to any of them puts a variable
there, and each becomes the same view of that variable when it is next used. An array that has no
views is assigned by giving it a new tensor, so `x += 1` stays lazy and fuses. Such an array counts as
row-major, whatever strides its tensor has.
"""

import weakref
from collections.abc import Callable, Sequence
from typing import Any

from . import _dtypes, errors
from ._array import Array, Storage
from ._c import c
from ._call import call, from_dims, invoke, run
from ._extension import shortcut

_PERMUTING = ("td_permute", "td_transpose", "td_swapaxes", "td_moveaxis", "td_diagonal", "td_as_strided")


def placement(x: Array) -> tuple[tuple[int, ...], int]:
    """The strides and the offset of the tensor in its storage, in elements."""
    with x._device._context:
        return from_dims(c.td_strides(x._tensor())), c.td_offset(x._handle)


def is_row_major(shape: Sequence[int], strides: Sequence[int], step: int = 1) -> bool:
    for length, stride in zip(reversed(shape), reversed(strides), strict=True):
        if length != 1 and stride != step:
            return 0 in shape
        step *= length
    return True


def share(x: Array) -> Storage:
    """Prepares `x` to be viewed."""
    with x._device._context:
        if x._storage is None:
            storage = Storage(x)
            if not is_row_major(x.shape, placement(x)[0]):
                # An op may give a view or a broadcast of its operand, where NumPy gives a new array.
                if x._is_variable or x.quantization:
                    storage.is_permuted = storage.is_owner_permuted = True
                else:
                    x._replace(call("td_copy", x))
            x._storage = storage
        return x._storage


def _tie(result: Array, x: Array, storage: Storage) -> Array:
    result._storage, result._writable, result._recording = storage, x._writable, x._recording
    return result


def _following(name: str, *arguments: Any) -> Array:
    return invoke(name, arguments, follows=True)[1][0]


@shortcut("view", _PERMUTING)
def view(name: str, x: Any, *arguments: Any) -> Array:
    """Calls a C function that may return a view of `x`, and ties the two together if it does."""
    if not isinstance(x, Array):
        x = call("td_snapshot", x)
    with x._device._context:
        storage = x._storage or share(x)
        result = _following(name, x, *arguments)
        if not c.td_shares_storage(x._handle, result._handle):
            return result
        if name in _PERMUTING:
            storage.is_permuted = True
        return _tie(result, x, storage)


def alias(x: Array) -> Array:
    """Another array for the same elements."""
    return view("td_flip", x, ())


def _window(flat: Array, shape: Sequence[int], strides: Sequence[int], offset: int) -> Array:
    """The view that counts its strides and offset in elements of the vector `flat`."""
    (step,), start = placement(flat)
    return _following("td_as_strided", flat, shape, [s * step for s in strides], start + offset * step)


def _as_dtype(flat: Array, dtype: _dtypes.DType) -> Array:
    spare = flat.size % max(dtype.itemsize // flat.itemsize, 1)
    return _following("td_bitcast", _following("td_slice", flat, 0, 0, flat.size - spare, 1), dtype)


def _derived(x: Array, convert: Callable[[Array], Array], dtype: _dtypes.DType) -> Storage:
    """The storage for a view of `x` as another dtype, whose variable `convert` makes from that of `x`."""
    parent = share(x)
    storage = Storage(x)
    storage.source, storage.convert, storage.is_permuted = x, convert, parent.is_permuted
    storage.start, storage.step = parent.start, parent.step if dtype.itemsize == x.itemsize else 0
    parent.derived = parent.derived or weakref.WeakSet()
    parent.derived.add(storage)
    return storage


def complex_part(x: Array, index: int) -> Array:
    """The real (0) or the imaginary (1) parts of a complex array, as a view."""
    name, dtype = ("td_real", "td_imag")[index], _dtypes.as_dtype(x.dtype.char.lower())

    def convert(flat: Array) -> Array:
        pairs = _following("td_bitcast", _following("td_expand_dims", flat, 1), dtype)
        return _following("td_select", pairs, 1, index)

    with x._device._context:
        parent = share(x)
        strides, offset = placement(x)
        if x._is_variable:
            return _tie(_window(convert(_following("td_storage", x)), x.shape, strides, offset), x, parent)
        # Until something is assigned the parts stay an op, which fuses and has a derivative.
        whole = call("td_storage", x)
        if whole.size == x.size and is_row_major(x.shape, strides):
            result = call("td_contiguous", call(name, x))
        else:
            result = _window(call("td_contiguous", call(name, whole)), x.shape, strides, offset)
        storage = _derived(x, convert, dtype)
        storage.start, storage.step = parent.start + index * dtype.itemsize, parent.step or x.itemsize
        return _tie(result, x, storage)


def reinterpret(x: Array, dtype: _dtypes.DType) -> Array:
    """The same bytes as another dtype: a view, or read-only where no strides express one."""
    with x._device._context:
        parent, result = share(x), call("td_bitcast", x, dtype)
        if x.quantization:
            return read_only(result)
        strides, offset = placement(x)
        places = [place * x.itemsize for place in (offset, *strides)]
        if dtype.itemsize != x.itemsize:
            places[-1] = dtype.itemsize
            is_packed = (strides[-1] == 1 or x.shape[-1] == 1) and (x._is_variable or not parent.step)
            if not is_packed or any(place % dtype.itemsize for place in places):
                return read_only(result)
        offset, *steps = (place // dtype.itemsize for place in places)
        flat = _as_dtype(_following("td_storage", x), dtype)
        if x._is_variable:
            return _tie(_window(flat, result.shape, steps, offset), x, parent)
        result = _window(call("td_contiguous", flat), result.shape, steps, offset)
        return _tie(result, x, _derived(x, lambda variable: _as_dtype(variable, dtype), dtype))


def deferred_view(x: Array, values: Array, step: int, find: Callable[[Array], Array]) -> Array:
    """A view of `x` whose `values` lie `step` bytes apart. Only `locate` makes `find` say where they start."""
    with x._device._context:
        place = placement(x)

        def convert(flat: Array) -> Array:
            return _following("td_reshape", find(_window(flat, x.shape, *place)), -1)

        storage = _derived(x, convert, x.dtype)
        storage.start, storage.step = 0, step
        return _tie(call("td_copy", values), x, storage)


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
    x._replace(_window(variable, x.shape, from_dims(c.td_strides(x._handle)), c.td_offset(x._handle)))


def variable(initial: Any) -> Array:
    return _following("td_variable", initial)


def _set_variable(storage: Storage, flat: Array) -> None:
    storage.variable = flat
    for derived in storage.derived or ():
        _set_variable(derived, derived.convert(flat))


def locate(x: Array) -> None:
    """Makes `x` and all that overlaps it views of one variable."""
    with x._device._context:
        x._tensor()
        if not x._is_variable:
            root = x
            while (source := share(root).source) is not None:
                root = source
            _set_variable(share(root), variable(call("td_storage", root)))
            x._tensor()


def _is_same_view(x: Array, other: Any) -> bool:
    is_alike = isinstance(other, Array) and (other._storage, other.shape) == (x._storage, x.shape)
    return is_alike and x._storage is not None and other.dtype == x.dtype and placement(other) == placement(x)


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
        if _is_same_view(target, value):  # `x[key] += 1` ends so.
            return
        if not target.size:
            call("td_broadcast_to", value, target.shape, device=target._device)  # It must fit all the same.
            return
        target._device._context.writes += 1
        if target._storage is None and not target._is_variable:
            target._replace(call("td_full", target.dtype, target.shape, value, device=target._device))
            return
        locate(target)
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
