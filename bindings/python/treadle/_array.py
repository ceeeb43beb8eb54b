"""The array object."""

from __future__ import annotations

import math
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from types import ModuleType
from typing import Any, ClassVar, NoReturn, TypeAlias

import numpy as np
import numpy.typing as npt

import treadle as td

from . import _dtypes, errors
from ._c import c
from ._device import Device
from ._dtypes import DType, DTypeLike

__all__ = ["Array"]

Scalar: TypeAlias = bool | int | float | complex
Axes: TypeAlias = int | Sequence[int] | None
Shape: TypeAlias = int | Sequence[int]
_Operator: TypeAlias = "Callable[[Array, Operand], Array]"

API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12")


class Storage:
    """What the arrays that view one another have in common; see `_views`."""

    variable: Array | None = None
    is_permuted = False  # Whether any view's strides may rise from one axis to the next.
    is_owner_permuted = False
    derived: weakref.WeakSet[Storage] | None = None  # Those of views as another dtype.

    # In such a derived storage: the array that it views, how to make its variable from the one of that
    # array, and in bytes where its elements lie in the base. A step of 0 means that they are packed.
    source: Array | None = None
    convert: Callable[[Array], Array]
    start = step = 0

    def __init__(self, owner: Array) -> None:
        self.owner = weakref.ref(owner)

    def own(self, owner: Array) -> None:
        """Names another `base` for the other arrays, which may lie in any order."""
        self.owner, self.is_owner_permuted = weakref.ref(owner), True


def _takes(operand: object) -> bool:
    """False for another library's object, whose own operator then gets its turn."""
    return isinstance(operand, _OPERAND_TYPES) and not td._transfer.is_special(operand)


def _operator(name: str) -> _Operator:
    return lambda x, other: td._call.call(name, x, other) if _takes(other) else NotImplemented


def _operators(name: str) -> tuple[_Operator, _Operator, _Operator]:
    """The plain, the reflected and the in-place form."""
    return (
        _operator(name),
        lambda x, other: td._call.call(name, other, x) if _takes(other) else NotImplemented,
        # A masked operand's own operator would rebind the name, and leave the array as it was.
        lambda x, other: (
            td._views.update(name, x, other) if isinstance(other, _OPERAND_TYPES) else NotImplemented
        ),
    )


def _method(name: str) -> Callable[..., Array]:
    def method(x: Array, /, *arguments: Any, **options: Any) -> Array:
        result: Array = td._dispatch.call_method(name, x, arguments, options)
        return result

    method.__name__, method.__doc__ = name, f"As `numpy.{name}`, on the device."
    return method


class Array:
    """A lazy n-dimensional array on a device. Make one with `asarray` or another creation function.

    Nothing is computed until a value is needed on the host, or `treadle.eval` asks for it.
    """

    __slots__ = (
        "__weakref__", "_code", "_device", "_handle", "_is_variable", "_recording", "_shape", "_storage",
        "_writable",
    )  # fmt: skip
    _code: int
    _device: Device
    _handle: int
    _is_variable: bool
    _recording: object
    _shape: tuple[int, ...] | None
    _storage: Storage | None
    _writable: bool

    _is_scalar: ClassVar[bool] = False
    __array_priority__ = 100  # Above NumPy's, for libraries that choose among chunks by it.

    def __new__(cls, *_: object, **__: object) -> Array:
        raise errors.DTypeError("make an array with treadle.asarray, not with Array()")

    @staticmethod
    def _own(device: Device, handle: int, is_variable: bool) -> Array:
        """Takes over one reference to a tensor."""
        x = object.__new__(Array)
        x._device, x._handle, x._is_variable = device, handle, is_variable
        x._code, x._shape, x._storage, x._writable = 0, None, None, True
        x._recording = device._context.recording
        return x

    def __del__(self, release: Any = c.td_release) -> None:
        self._device._context.garbage.append((release, self._handle))

    def _tensor(self) -> int:
        """The td_tensor, which is valid while the caller holds the device's lock."""
        if self._storage and self._storage.variable is not None and not self._is_variable:
            td._views.follow_variable(self, self._storage.variable)
        return self._handle

    def _replace(self, new: Array) -> None:
        """Trades tensors with `new`, a temporary of the same shape and dtype."""
        self._handle, new._handle = new._handle, self._handle
        self._is_variable, new._is_variable = new._is_variable, self._is_variable

    def _adopt(self, fresh: Array) -> Array:
        """Gives a new array the kind of this one, which may be that of `treadle.numpy`."""
        return fresh

    def _describe(self) -> tuple[int, ...]:
        with self._device._context:
            self._code = c.td_dtype_of(self._handle)
            self._shape = td._call.from_dims(c.td_shape(self._handle))
            return self._shape

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each axis."""
        return self._describe() if self._shape is None else self._shape

    @property
    def dtype(self) -> DType:
        """A NumPy dtype; float32 for a quantized array."""
        if self._shape is None:
            self._describe()
        return _dtypes.from_code(self._code)

    @property
    def quantization(self) -> str | None:
        """The block format, such as "q4_0", if the array is stored in one."""
        if self._shape is None:
            self._describe()
        return str(c.td_dtype_name(self._code).decode()) if _dtypes.is_quantized(self._code) else None

    @property
    def device(self) -> Device:
        """The device that holds the array."""
        return self._device

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    @property
    def itemsize(self) -> int:
        """The bytes in one element of the dtype."""
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        """The bytes that the elements take on the device, once they are computed."""
        return self.size * int(c.td_dtype_size(self._code)) // int(c.td_dtype_block(self._code))

    @property
    def T(self) -> Array:
        """A view with the axes reversed."""
        return self.transpose()

    @property
    def mT(self) -> Array:
        """A view with the last two axes exchanged."""
        return td.matrix_transpose(self)

    @property
    def real(self) -> Array:
        """The real parts: a view, or the array itself if it is real."""
        return td.real(self)

    @real.setter
    def real(self, values: Any) -> None:
        td.real(self)[...] = values

    @property
    def imag(self) -> Array:
        """The imaginary parts: a view, or read-only zeros if the array is real."""
        return td.imag(self)

    @imag.setter
    def imag(self, values: Any) -> None:
        if self.dtype.kind != "c":
            raise errors.DTypeError(f"an array of {self.dtype} has no imaginary parts to set")
        td.imag(self)[...] = values

    __add__, __radd__, __iadd__ = _operators("td_add")
    __sub__, __rsub__, __isub__ = _operators("td_subtract")
    __mul__, __rmul__, __imul__ = _operators("td_multiply")
    __truediv__, __rtruediv__, __itruediv__ = _operators("td_divide")
    __floordiv__, __rfloordiv__, __ifloordiv__ = _operators("td_floor_divide")
    __mod__, __rmod__, __imod__ = _operators("td_remainder")
    __pow__, __rpow__, __ipow__ = _operators("td_pow")
    __matmul__, __rmatmul__, __imatmul__ = _operators("td_matmul")
    __and__, __rand__, __iand__ = _operators("td_bitwise_and")
    __or__, __ror__, __ior__ = _operators("td_bitwise_or")
    __xor__, __rxor__, __ixor__ = _operators("td_bitwise_xor")
    __lshift__, __rlshift__, __ilshift__ = _operators("td_bitwise_left_shift")
    __rshift__, __rrshift__, __irshift__ = _operators("td_bitwise_right_shift")
    __lt__ = _operator("td_less")
    __le__ = _operator("td_less_equal")
    __gt__ = _operator("td_greater")
    __ge__ = _operator("td_greater_equal")
    __eq__ = _operator("td_equal")  # type: ignore[assignment]
    __ne__ = _operator("td_not_equal")  # type: ignore[assignment]
    __hash__ = None  # type: ignore[assignment]

    def __divmod__(self, other: Operand, /) -> tuple[Array, Array]:
        return self // other, self % other

    def __rdivmod__(self, other: Operand, /) -> tuple[Array, Array]:
        return td.floor_divide(other, self), td.remainder(other, self)

    def __neg__(self) -> Array:
        return td.negative(self)

    def __pos__(self) -> Array:
        return td.positive(self)

    def __abs__(self) -> Array:
        return td.abs(self)

    def __invert__(self) -> Array:
        return td.bitwise_invert(self)

    def __getitem__(self, key: Any, /) -> Array:
        return td._indexing.get_item(self, key)

    def __setitem__(self, key: Any, value: Any, /) -> None:
        td._indexing.set_item(self, key, value)

    def __delitem__(self, key: Any, /) -> NoReturn:
        raise errors.ArgumentError("cannot delete array elements")

    def __len__(self) -> int:
        if not self.shape:
            raise errors.DTypeError("an array of rank 0 has no length, and nothing to iterate over")
        return self.shape[0]

    def __iter__(self) -> Iterator[Array]:
        return (self[index] for index in range(len(self)))

    def __contains__(self, value: Operand, /) -> bool:
        return bool(td.any(td.equal(self, value)))

    def item(self) -> Any:
        """The one element, as a Python number."""
        if self.size != 1:
            raise errors.ArgumentError(f"item: an array of shape {self.shape} is not one number")
        return np.asarray(self).item()

    def tolist(self) -> Any:
        """The elements, as nested lists of Python numbers."""
        return np.asarray(self).tolist()

    def _as_number(self, kind: Callable[[Any], Any]) -> Any:
        if self.size != 1:
            raise errors.DTypeError(f"an array of shape {self.shape} is not one number")
        with errors.translated(kind.__name__):
            return kind(self.item())

    def __bool__(self) -> bool:
        if self.size != 1:
            raise errors.ArgumentError(f"the truth of {self.size} elements is ambiguous; use any() or all()")
        return bool(self.item())

    def __int__(self) -> int:
        return int(self._as_number(int))

    def __float__(self) -> float:
        return float(self._as_number(float))

    def __complex__(self) -> complex:
        return complex(self._as_number(complex))

    def __index__(self) -> int:
        if self.shape or self.dtype.kind not in "iu":
            raise errors.DTypeError(f"an array of {self.dtype} and shape {self.shape} is not an integer")
        return int(self)

    def __sizeof__(self) -> int:
        return object.__sizeof__(self) + self.nbytes

    def __repr__(self) -> str:
        return td._transfer.describe(self)

    def __str__(self) -> str:
        return td._transfer.show(self)

    def __format__(self, specification: str, /) -> str:
        with errors.translated("format"):
            return format(self._as_number(lambda value: value), specification) if specification else str(self)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> npt.NDArray[Any]:
        if copy is False:
            raise errors.ArgumentError("an array on a device cannot become a NumPy array without a copy")
        values = td._transfer.download(self)
        return values if dtype is None else values.astype(dtype, copy=False)

    def __array_namespace__(self, /, *, api_version: str | None = None) -> ModuleType:
        if api_version is not None and api_version not in API_VERSIONS:
            raise errors.ArgumentError(f"api_version {api_version!r} is none of {', '.join(API_VERSIONS)}")
        return td

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, /, *inputs: Any, **options: Any) -> Any:
        return td._dispatch.apply_ufunc(ufunc, method, inputs, options)

    def __array_function__(
        self, function: Any, types: Iterable[type], arguments: Sequence[Any], options: dict[str, Any]
    ) -> Any:
        return td._dispatch.apply_function(function, types, arguments, options)

    def __dlpack__(
        self,
        /,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """A capsule that holds a copy in host memory."""
        if copy is False:
            raise errors.ExchangeError("DLPack goes through the host, so it always copies")
        if stream is not None:
            raise errors.ArgumentError(f"DLPack goes through the host, which has no stream {stream!r}")
        return td._dlpack.export(np.asarray(self), max_version=max_version, dl_device=dl_device)

    def __dlpack_device__(self) -> tuple[int, int]:
        """The host, where the capsule's memory is."""
        return np.empty(0).__dlpack_device__()

    def __reduce__(self) -> tuple[Any, ...]:
        return td._transfer.pickled(self)

    def __copy__(self) -> Array:
        return self.copy("K")

    def __deepcopy__(self, memo: object) -> Array:
        return self.__copy__()

    def copy(self, order: str = "C") -> Array:
        """An array of its own. The elements are copied only if one of the two is assigned to."""
        return td._layout.copy(self, order)

    def to_device(self, device: Device, /, *, stream: None = None) -> Array:
        """The array on another device, by way of the host."""
        if stream is not None:
            raise errors.ArgumentError(f"to_device: devices have no stream {stream!r}")
        return td.asarray(self, device=device)

    def astype(self, dtype: DTypeLike, *, copy: bool = True, **options: Any) -> Array:
        """As `treadle.astype`, with NumPy's `order` and `casting` too."""
        if not options and not td._layout.may_be_permuted(self):
            return td.astype(self, dtype, copy=copy)
        result: Array = td.numpy._creation.cast(self, dtype, copy=copy, **options)
        return result

    def view(self, dtype: DTypeLike) -> Array:
        """The same bytes as another dtype. uint8 gives a quantized array's blocks, read-only."""
        return td._views.reinterpret(self, _dtypes.as_dtype(dtype))

    def reshape(self, *shape: Any, order: str = "C", copy: bool | None = None) -> Array:
        """The elements in another shape: a view if strides can express it, and else a copy."""
        return td._layout.reshape(self, shape[0] if len(shape) == 1 else shape, order, copy)

    def ravel(self, order: str = "C") -> Array:
        """The elements along one axis: a view if they are contiguous in that order, and else a copy."""
        return td._layout.ravel(self, order)

    def flatten(self, order: str = "C") -> Array:
        """A copy of the elements along one axis."""
        return td._layout.flatten(self, order)

    def transpose(self, *axes: Any) -> Array:
        """A view with the axes in that order, or reversed."""
        order = axes[0] if len(axes) == 1 else axes or None
        return td.permute_dims(self, range(self.ndim)[::-1] if order is None else order)

    def swapaxes(self, first: int, second: int, /) -> Array:
        """A view with two axes exchanged."""
        return td._views.view("td_swapaxes", self, first, second)

    def conj(self) -> Array:
        """The complex conjugates."""
        return td.conj(self)

    all = _method("all")
    any = _method("any")
    argmax = _method("argmax")
    argmin = _method("argmin")
    argsort = _method("argsort")
    clip = _method("clip")
    cumprod = _method("cumprod")
    cumsum = _method("cumsum")
    dot = _method("dot")
    max = _method("max")
    mean = _method("mean")
    min = _method("min")
    prod = _method("prod")
    round = _method("round")
    squeeze = _method("squeeze")
    std = _method("std")
    sum = _method("sum")
    var = _method("var")


Operand: TypeAlias = Array | Scalar | np.generic | npt.NDArray[Any]
_OPERAND_TYPES = (Array, float, int, complex, np.generic, np.ndarray, list, tuple)
