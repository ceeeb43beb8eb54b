"""Questions about dtypes and the namespace, and casts."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import ml_dtypes
import numpy as np

from . import _dtypes, errors
from ._array import Array, Scalar
from ._c import c
from ._call import call
from ._creation import asarray
from ._device import Device, as_device, default_device
from ._dtypes import DType, DTypeLike

__all__ = [
    "__array_namespace_info__", "astype", "can_cast", "finfo", "iinfo", "isdtype", "quantize", "result_type",
]  # fmt: skip


@dataclasses.dataclass(frozen=True)
class FloatInfo:
    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: DType


@dataclasses.dataclass(frozen=True)
class IntegerInfo:
    bits: int
    max: int
    min: int
    dtype: DType


def _dtype_of(value: Any) -> DType:
    return _dtypes.as_dtype(value.dtype if isinstance(value, Array | np.ndarray | np.generic) else value)


def finfo(type: DTypeLike | Array, /) -> FloatInfo:
    """The size, precision and range of a float dtype, or of the parts of a complex one."""
    with errors.translated("finfo"):
        info: Any = ml_dtypes.finfo(_dtype_of(type))  # type: ignore[no-untyped-call]
    limits = (info.eps, info.max, info.min, info.smallest_normal)
    eps, largest, smallest, smallest_normal = map(float, limits)
    return FloatInfo(info.bits, eps, largest, smallest, smallest_normal, info.dtype)


def iinfo(type: DTypeLike | Array, /) -> IntegerInfo:
    """The size and range of an integer dtype."""
    with errors.translated("iinfo"):
        info = np.iinfo(_dtype_of(type))
    return IntegerInfo(info.bits, info.max, info.min, info.dtype)


def isdtype(dtype: DType, kind: DType | str | tuple[DType | str, ...]) -> bool:
    """Whether `dtype` is `kind`, or is of a kind such as "integral" or "real floating", or of one in a tuple."""
    if isinstance(kind, tuple):
        return any([isdtype(dtype, one) for one in kind])  # noqa: C419 (a bad kind raises wherever it is)
    if not isinstance(kind, str):
        return _dtypes.as_dtype(dtype) == _dtypes.as_dtype(kind)
    if kind not in _dtypes.KINDS:
        raise errors.ArgumentError(f"isdtype: {kind!r} is not one of {', '.join(map(repr, _dtypes.KINDS))}")
    return _dtypes.as_dtype(dtype) in _dtypes.KINDS[kind]


def _promote(a: DType, b: DType) -> DType:
    return _dtypes.from_code(c.td_promote_types(_dtypes.to_code(a), _dtypes.to_code(b)))


def _promote_weak(dtype: DType, number: Scalar) -> DType:
    if isinstance(number, complex) and dtype in _dtypes.INEXACT:
        return _promote(dtype, _dtypes.complex64)
    return dtype if dtype in _dtypes.INEXACT else np.result_type(dtype, number)


def result_type(*arrays_and_dtypes: Array | DTypeLike | Scalar) -> DType:
    """NumPy 2's promotion, in which Python's numbers are weak."""
    numbers: list[Any] = [value for value in arrays_and_dtypes if type(value) in (bool, int, float, complex)]
    dtypes = [
        _dtype_of(value) for value in arrays_and_dtypes if type(value) not in (bool, int, float, complex)
    ]
    if not arrays_and_dtypes:
        raise errors.ArgumentError("result_type: at least one array or dtype is needed")
    # Promotion is not associative: NumPy takes int8 and uint8 to float16 each, not to int16 first.
    result, *others = sorted(dtypes, key=lambda dtype: dtype not in _dtypes.INEXACT) or [_dtypes.bool]
    for dtype in others:
        result = _promote(result, dtype)
    for number in numbers:
        result = _promote_weak(result, number)
    return result


def can_cast(from_: DTypeLike | Array, to: DTypeLike, /) -> bool:
    """Whether promotion leads from one dtype to the other."""
    target = _dtypes.as_dtype(to)
    return _promote(_dtype_of(from_), target) == target


def astype(x: Array, dtype: DTypeLike, /, *, copy: bool = True, device: Device | None = None) -> Array:
    """Converts as NumPy does, except that a float outside an integer's range saturates."""
    x = asarray(x, device=device)
    dtype = _dtypes.as_dtype(dtype)
    return call("td_astype", x, dtype) if copy or dtype != x.dtype or x.quantization else x


def quantize(x: Array, quantization: str, /) -> Array:
    """Packs the last axis into blocks of a format such as "q8_0" or "q4_k". The result acts as its float32 values."""
    code = c.td_dtype_from_name(str(quantization).encode())
    if not code:
        raise errors.UnsupportedError(f"quantize: there is no format {quantization!r}")
    return call("td_quantize", x, code)


class __array_namespace_info__:
    """What the namespace can do, as the Array API standard asks it."""

    def capabilities(self) -> dict[str, Any]:
        """The optional parts of the standard that work, and the greatest rank."""
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": c.TD_MAX_RANK}

    def default_device(self) -> Device:
        """Where new arrays go."""
        return default_device()

    def devices(self) -> Sequence[Device]:
        """The default device. `Device` opens others."""
        return [default_device()]

    def default_dtypes(self, *, device: Device | None = None) -> dict[str, DType]:
        """The dtype that each kind of number gets, which is the same on every device."""
        as_device(device)
        return {
            "real floating": _dtypes.float64,
            "complex floating": _dtypes.complex128,
            "integral": _dtypes.int64,
            "indexing": _dtypes.int64,
        }

    def dtypes(
        self, *, device: Device | None = None, kind: str | tuple[str, ...] | None = None
    ) -> dict[str, DType]:
        """The standard's dtypes, which every device has; it has no names for the 16-bit floats."""
        as_device(device)
        every = (_dtypes.bool, *_dtypes.KINDS["numeric"])
        standard = [dtype for dtype in every if dtype not in (_dtypes.float16, _dtypes.bfloat16)]
        return {dtype.name: dtype for dtype in standard if kind is None or isdtype(dtype, kind)}
