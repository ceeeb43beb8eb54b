"""The classes of `treadle.numpy`'s values. Both are arrays to the rest of Treadle."""

from __future__ import annotations

import operator
import pickle
import types
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

import numpy as np

import treadle as td

from .. import _dispatch, _host, _indexing, _layout, _transfer, _views, errors
from .._array import API_VERSIONS, Array
from .._call import as_integers, call
from .._tracing import is_tracing
from . import _traps
from ._attributes import flagsobj, flatiter
from ._support import as_array, flat, shaped

_LONGEST_LAZY_ITERATION = 32  # Enough for unpacking parameters. A longer loop does its work in Python.

# A scalar's own `__class__` gives NumPy's.
set_class: Callable[[Array, type], None] = vars(object)["__class__"].__set__


def _public(name: str) -> Any:
    return getattr(td.numpy, name)


def _value(fresh: Array) -> Any:
    set_class(fresh, ndarray if fresh.shape else scalar)
    return fresh


def _array(fresh: Array) -> Any:
    set_class(fresh, ndarray)
    return fresh


def in_order_of(operands: Iterable[Any], result: Array) -> Array:
    """An elementwise result, which NumPy lays out as its operands lie."""
    arrays = [x for x in operands if isinstance(x, Array)]
    if not any(map(_layout.may_be_permuted, arrays)) or result.ndim < 2:
        return result
    return _layout.arranged(result, _layout.common_axes(arrays, result.ndim))


def _with_foreign(name: str, x: Array, other: Any) -> Any:
    """An operator whose other operand is no array or number."""
    if isinstance(other, range):
        return getattr(x, name)(as_array(other))
    if name in ("__eq__", "__ne__") and (other is None or isinstance(other, str)):
        return _value(td.full(x.shape, name == "__ne__", device=x.device))
    if hasattr(other, "__pandas_priority__"):
        return _operator_on_host(name, x, other, "pandas has no equivalent on a device")
    if _transfer.is_special(other):
        _host.report(f"numpy.ndarray.{name}", f"a {type(other).__name__} has no equivalent on a device")
    return NotImplemented


def _operator_on_host(name: str, x: Array, other: Any, why: str) -> Any:
    def apply(left: Any, right: Any) -> Any:
        operation = name.strip("_")
        if operation[1:] in _ARITHMETIC and operation[0] == "r":
            return getattr(operator, f"__{operation[1:]}__")(right, left)
        return getattr(operator, name)(left, right)

    return td.numpy._registry.run_on_host(f"numpy.ndarray.{name}", apply, (x, other), {}, why)


def _binary(name: str) -> Any:
    plain, is_elementwise = getattr(Array, name), "matmul" not in name

    def method(x: Array, other: Any, /) -> Any:
        try:
            if _traps.may_be_set:
                _traps.check()
            result = plain(x, other)
        except errors.UnsupportedError as cause:
            return _operator_on_host(name, x, other, str(cause))
        if result is NotImplemented:
            return _with_foreign(name, x, other)
        storage, others = x._storage, getattr(other, "_storage", None)
        if is_elementwise and ((storage and storage.is_permuted) or (others and others.is_permuted)):
            result = in_order_of((x, other), result)
        set_class(result, ndarray if result.shape else scalar)
        return result

    return method


def _in_place(name: str) -> Any:
    plain = getattr(Array, name)

    def method(x: Array, other: Any, /) -> Any:
        try:
            _traps.check()
            return plain(x, as_array(other) if isinstance(other, range) else other)
        except errors.UnsupportedError as cause:
            return _operator_on_host(name, x, other, str(cause))

    return method


def _unary(name: str) -> Any:
    plain = getattr(Array, name)
    return lambda x: _value(in_order_of((x,), plain(x)))


def _method(name: str) -> Any:
    """A method that is the function of its name."""

    def method(x: Array, /, *arguments: Any, **options: Any) -> Any:
        result = None if _traps.may_be_set else _dispatch.plain_reduction(name, x, arguments, options)
        return _public(name)(x, *arguments, **options) if result is None else _value(result)

    method.__name__, method.__doc__ = name, getattr(np.ndarray, name).__doc__
    return method


def _host_method(name: str) -> Any:
    def method(x: Array, /, *arguments: Any, **options: Any) -> Any:
        run, original = td.numpy._registry.run_on_host, getattr(np.ndarray, name)
        return run(
            f"numpy.ndarray.{name}", original, (as_array(x), *arguments), options, "it has no device form"
        )

    method.__name__, method.__doc__ = name, getattr(np.ndarray, name).__doc__
    return method


class _Value(Array):
    """What arrays and scalars have in common."""

    __slots__ = ()

    def _adopt(self, fresh: Array) -> Array:
        return _value(fresh) if self._is_scalar or self.shape else _array(fresh)  # type: ignore[no-any-return]

    def _same_kind(self, result: Array) -> Any:
        """For a method that rearranges or copies."""
        if result is self:
            return self
        return _value(result) if self._is_scalar else _array(result)

    def __array_namespace__(self, /, *, api_version: str | None = None) -> ModuleType:
        if api_version is not None and api_version not in API_VERSIONS:
            raise errors.ArgumentError(f"api_version {api_version!r} is none of {', '.join(API_VERSIONS)}")
        namespace: ModuleType = td.numpy
        return namespace

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, /, *inputs: Any, **options: Any) -> Any:
        registry = td.numpy._registry
        if ufunc in registry.UFUNCS:
            return getattr(registry.UFUNCS[ufunc], method)(*inputs, **registry.without_unset(options))
        if _dispatch.has_foreign_operand(inputs, options):
            return NotImplemented
        return registry.run_on_host(
            ufunc.__name__, getattr(ufunc, method), inputs, options, "it has no device form"
        )

    def __array_function__(
        self, function: Any, types: Iterable[type], arguments: Sequence[Any], options: dict[str, Any]
    ) -> Any:
        if not all(issubclass(kind, Array | np.ndarray) for kind in types):
            return NotImplemented
        registry = td.numpy._registry
        ours = registry.PUBLIC.get(function) or registry.host_form(function)
        return ours(*arguments, **registry.without_unset(options))

    def __divmod__(self, other: Any, /) -> Any:
        return _public("divmod")(self, other)

    def __rdivmod__(self, other: Any, /) -> Any:
        return _public("divmod")(other, self)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (_transfer.download(self), self._is_scalar)

    @property
    def T(self) -> Any:
        """A view with the axes reversed."""
        return self.transpose()

    @property
    def mT(self) -> Any:
        """A view with the last two axes exchanged."""
        return _public("matrix_transpose")(self)

    @property
    def real(self) -> Any:
        """The real parts: a view, or the array itself if it is real."""
        return self if self.dtype.kind != "c" else self._same_kind(td.real(as_array(self)))

    @real.setter
    def real(self, values: Any) -> None:
        self.real[...] = values

    @property
    def imag(self) -> Any:
        """The imaginary parts: a view, or read-only zeros if the array is real."""
        return self._same_kind(td.imag(as_array(self)))

    @imag.setter
    def imag(self, values: Any) -> None:
        vars(Array)["imag"].fset(self, values)

    @property
    def strides(self) -> tuple[int, ...]:
        """The bytes from one element to the next along each axis."""
        return _layout.byte_placement(self)[0]

    @property
    def flags(self) -> flagsobj:
        """How the array lies in memory, and whether it can be assigned to."""
        return flagsobj(self)

    @property
    def flat(self) -> flatiter:
        """The elements in row-major order, to iterate over, index and assign to."""
        return flatiter(self)

    @flat.setter
    def flat(self, values: Any) -> None:
        self.flat[:] = values

    @property
    def base(self) -> Any:
        """The array that this one views, or its elements as a vector if it is gone; None for no view."""
        storage = _layout.root_storage(self)
        owner = storage.owner() if storage else self
        if owner is self:
            return None
        if storage and not isinstance(owner, ndarray):
            storage.own(owner := _array(_views.view("td_storage", self)))
        return owner

    def item(self, *index: Any) -> Any:
        """One element, as a Python number."""
        key = index[0] if len(index) == 1 else index
        return Array.item((self[key] if isinstance(key, tuple) else self.flat[key]) if index else self)

    def astype(  # type: ignore[override]
        self, dtype: Any, order: str = "K", casting: str = "unsafe", subok: bool = True, copy: bool = True
    ) -> Any:
        """The elements as another dtype. A float outside an integer's range saturates."""
        try:
            return self._same_kind(td.numpy._creation.cast(self, dtype, order, casting, subok, copy))
        except errors.UnsupportedError as cause:
            arguments = (as_array(self), dtype, order, casting)
            return td.numpy._registry.run_on_host(
                "numpy.ndarray.astype", np.ndarray.astype, arguments, {}, str(cause)
            )

    def copy(self, order: str = "C") -> Any:
        """An array of its own. The elements are copied only if one of the two is assigned to."""
        return self._same_kind(_layout.copy(self, order))

    def to_device(self, device: Any, /, *, stream: None = None) -> Any:
        """The array on another `treadle.Device`, by way of the host."""
        return self._same_kind(
            Array.to_device(self, td.numpy._creation.device_of(device, self), stream=stream)
        )

    def view(self, dtype: Any = None, type: Any = None) -> Any:
        """The same bytes, as the same dtype or another."""
        x = as_array(self)
        if dtype in (None, ndarray) and type in (None, ndarray):
            return self._same_kind(_views.alias(x))
        if type not in (None, ndarray) or not td._dtypes.is_supported(np.dtype(dtype)):
            return _host_method("view")(x, *(given for given in (dtype, type) if given is not None))
        if (
            np.dtype(dtype).itemsize != x.itemsize
            and x.size
            and x.shape[-1:] != (1,)
            and self.strides[-1:] != (x.itemsize,)
        ):
            raise errors.ShapeError("view: for a dtype of another size, the last axis must be contiguous")
        return self._same_kind(_views.reinterpret(x, np.dtype(dtype)))

    def reshape(self, *shape: Any, order: str = "C", copy: bool | None = None) -> Any:
        """The elements in another shape: a view if strides can express it, and else a copy."""
        return self._same_kind(
            _layout.reshape(as_array(self), shape[0] if len(shape) == 1 else shape, order, copy)
        )

    def ravel(self, order: str = "C") -> Any:
        """The elements along one axis: a view if they are contiguous in that order, and else a copy."""
        return _array(_layout.ravel(as_array(self), order))

    def flatten(self, order: str = "C") -> Any:
        """A copy of the elements along one axis."""
        return _array(_layout.flatten(self, order))

    def transpose(self, *axes: Any) -> Any:
        """A view with the axes in that order, or reversed."""
        return self._same_kind(Array.transpose(as_array(self), *axes))

    def conj(self) -> Any:
        """The complex conjugates; the array itself if it is real."""
        return _public("conjugate")(self) if self.dtype.kind == "c" else self

    conjugate = conj

    def clip(self, min: Any = None, max: Any = None, out: Any = None, **options: Any) -> Any:
        """The elements, limited to the range from `min` to `max`."""
        return _public("clip")(self, min, max, out, **options)

    def compress(self, condition: Any, axis: int | None = None, out: Any = None) -> Any:
        """The parts along `axis` where `condition` is true."""
        return _public("compress")(condition, self, axis, out)

    def choose(self, *choices: Any, **options: Any) -> Any:
        """From each of `choices`, the elements where this array holds its number."""
        return _public("choose")(self, choices[0] if len(choices) == 1 else choices, **options)

    def put(self, indices: Any, values: Any, /, mode: str = "raise") -> None:
        """Sets the elements at those row-major positions."""
        _public("put")(self, indices, values, mode)

    def byteswap(self, inplace: bool = False) -> Any:
        """The elements with their bytes reversed."""
        width = self.itemsize // (2 if self.dtype.kind == "c" else 1)
        swapped = td.flip(shaped(call("td_bitcast", flat(self), np.uint8), (-1, width)), axis=1)
        result = shaped(call("td_bitcast", flat(swapped), self.dtype), self.shape)
        if inplace:
            self[...] = result
        return self if inplace else self._same_kind(result)

    def tobytes(self, order: str = "C") -> bytes:
        """The elements' bytes."""
        return np.asarray(_layout.flatten(self, "C" if order == "K" else order)).tobytes()

    def tofile(self, fid: Any, /, sep: str = "", format: str = "%s") -> None:
        """Writes the elements to a file, as bytes or as text."""
        np.asarray(self).tofile(fid, sep, format)

    def dumps(self) -> bytes:
        """The array's pickle."""
        return pickle.dumps(self)

    def dump(self, file: Any) -> None:
        """Writes the array's pickle to a path or a file."""
        (file.write if hasattr(file, "write") else Path(file).write_bytes)(self.dumps())

    def setflags(self, write: bool | None = None, align: bool | None = None, uic: bool | None = None) -> None:
        """Sets whether the array can be assigned to."""
        if uic or align is False:
            raise errors.ArgumentError(
                "setflags: an array on a device is aligned, and is no copy to write back"
            )
        if write is not None:
            self.flags.writeable = write

    getfield = _host_method("getfield")
    setfield = _host_method("setfield")


_ARITHMETIC = "add sub mul truediv floordiv mod pow matmul and or xor lshift rshift".split()  # noqa: SIM905
for _name in (*_ARITHMETIC, *(f"r{name}" for name in _ARITHMETIC), "lt", "le", "gt", "ge", "eq", "ne"):
    setattr(_Value, f"__{_name}__", _binary(f"__{_name}__"))
for _name in ("neg", "pos", "abs", "invert"):
    setattr(_Value, f"__{_name}__", _unary(f"__{_name}__"))
for (
    _name
) in """all any argmax argmin argpartition argsort cumprod cumsum diagonal dot max mean min nonzero prod
    repeat round searchsorted squeeze std sum swapaxes take trace var""".split():  # noqa: SIM905
    setattr(_Value, _name, _method(_name))


def _unpickled(values: Any, is_scalar: bool) -> Any:
    return (_value if is_scalar else _array)(_transfer.upload(values))


def _is_position(item: Any) -> bool:
    return type(item) is scalar and item.dtype.kind in "iu"


def _at_lazy_positions(x: Array, key: tuple[Any, ...]) -> Array:
    """`x[key]` for a basic key with scalars in it. It is a view, but reads them only if that comes to matter."""

    def resolve(base: Array) -> Array:
        return _indexing.get_item(base, tuple(int(item) if _is_position(item) else item for item in key))

    result = _indexing.get_item(x, key)
    if not result.shape or not result.size or x._device._context.recording:
        return call("td_snapshot", result)
    example = _indexing.get_item(x, tuple(0 if _is_position(item) else item for item in key))
    line = _views.view("td_reshape", example, -1)
    step = _layout.byte_placement(line)[0][0] if line.size > 1 else x.itemsize
    if x._is_variable or line._storage is not x._storage or step <= 0 or not x._writable:
        return resolve(x)
    return _views.deferred_view(x, result, step, resolve)


class ndarray(_Value):
    """An array on a device, with the attributes and methods of NumPy's."""

    __slots__ = ()

    def __new__(
        cls,
        shape: Any,
        dtype: Any = float,
        buffer: Any = None,
        offset: int = 0,
        strides: Any = None,
        order: Any = None,
    ) -> Any:
        if cls is not ndarray or buffer is not None or offset or strides is not None:
            raise errors.UnsupportedError(
                "ndarray: an array on a device has no subclasses, and no host buffer"
            )
        return _public("empty")(shape, dtype, order)

    def __class_getitem__(cls, parameters: Any) -> types.GenericAlias:
        return types.GenericAlias(cls, parameters)

    def __getitem__(self, key: Any, /) -> Any:
        items = key if type(key) is tuple else (key,)
        if scalar in map(type, items) and all(
            _is_position(item) or item is None or item is Ellipsis or type(item) in (int, slice)
            for item in items
        ):
            result = _at_lazy_positions(self, items)
        else:
            result = Array.__getitem__(self, key)
        set_class(result, ndarray if result._storage or result.shape else scalar)
        return result

    def __iter__(self) -> Iterator[Any]:
        is_read = self.ndim == 1 and self.size > _LONGEST_LAZY_ITERATION and not is_tracing(self._device)
        return self._elements() if is_read else Array.__iter__(self)

    def _elements(self) -> Iterator[Any]:
        """From one read, for as long as nothing is assigned."""
        context = self._device._context
        values, writes = _transfer.download(self), context.writes
        for index, value in enumerate(values):
            yield value if context.writes == writes else self[index]

    def _set_shape(self, shape: Any) -> None:
        reshaped = _layout.reshape(self, shape)
        if reshaped._storage is not self._storage:
            raise errors.MissingProtocolError(f"the shape cannot become {shape} without a copy; use reshape")
        self._become(reshaped)

    shape = property(vars(Array)["shape"].__get__, _set_shape)

    def __repr__(self) -> str:
        if self.size <= np.get_printoptions()["threshold"] and not self._device._context.recording:
            return repr(_transfer.download(self))
        return _transfer.describe(self, "array", self.dtype not in (bool, int, float, complex))

    def _become(self, other: Array) -> None:
        with self._device._context:
            self._replace(other)
            self._storage = other._storage
            self._describe()

    def fill(self, value: Any) -> None:
        """Sets every element."""
        if np.size(value) != 1:
            raise errors.ArgumentError(f"fill: takes one number, not shape {np.shape(value)}")
        self[...] = value

    def sort(
        self, axis: int = -1, kind: str | None = None, order: Any = None, *, stable: bool | None = None
    ) -> None:
        """Sorts in place."""
        self[...] = _public("sort")(self, operator.index(axis), kind, order, stable=stable)

    def partition(self, kth: Any, axis: int = -1, kind: str = "introselect", order: Any = None) -> None:
        """Partitions in place, by sorting."""
        self[...] = _public("partition")(self, kth, operator.index(axis), kind, order)

    def resize(self, *shape: Any, refcheck: bool = True) -> None:
        """Changes the shape in place, cutting the elements short or adding zeros. Views keep the old ones."""
        lengths = as_integers("resize", shape[0] if len(shape) == 1 else shape)
        order, size = "F" if self.flags.fnc else "C", int(np.prod(lengths))
        if not self.flags.forc or (size != self.size and not self.flags.owndata):
            raise errors.ArgumentError("resize: the array must be contiguous, and own its elements")
        line = _layout.ravel(self, order)
        if size != self.size:
            line = td.pad(line[:size], (0, max(size - self.size, 0)))
        self._become(_layout.reshape(line, lengths, order))
        if line._storage and line._storage.owner() is line:
            line._storage.own(self)


class scalar(_Value):
    """An immutable number on a device, where NumPy gives one of its scalars. It is read when it is needed.

    `isinstance` takes it for NumPy's scalar of its dtype.
    """

    __slots__ = ()
    _is_scalar = True
    __iter__ = __len__ = None  # type: ignore[assignment]

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        kind: type = self.dtype.type
        return kind

    def _read(self) -> Any:
        return _transfer.download(self)[()]

    def __getattr__(self, name: str) -> Any:
        if name not in ("as_integer_ratio", "bit_count", "denominator", "hex", "is_integer", "numerator"):
            raise AttributeError(f"a scalar of {self.dtype} has no attribute {name!r}")
        return getattr(self._read(), name)

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(self._read())

    def __repr__(self) -> str:
        return _transfer.describe(self) if self._device._context.recording else repr(self._read())

    def __round__(self, digits: int | None = None) -> Any:
        return round(self._read()) if digits is None else _public("round")(self, digits)

    def __trunc__(self) -> int:
        return int(self)

    def __getitem__(self, key: Any, /) -> Any:
        return _array(as_array(self))[key]

    def __setitem__(self, key: Any, value: Any, /) -> NoReturn:
        raise errors.DTypeError("a scalar cannot be assigned to")

    def __mul__(self, other: Any, /) -> Any:
        # An integer repeats a list.
        return NotImplemented if isinstance(other, list | tuple) else _Value.__mul__(self, other)

    def __rmul__(self, other: Any, /) -> Any:
        return NotImplemented if isinstance(other, list | tuple) else _Value.__rmul__(self, other)


for _name in _ARITHMETIC:
    setattr(ndarray, f"__i{_name}__", _in_place(f"__i{_name}__"))
    setattr(scalar, f"__i{_name}__", getattr(scalar, f"__{_name}__"))
