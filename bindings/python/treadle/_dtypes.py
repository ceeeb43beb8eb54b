"""Dtypes are NumPy's own objects, with bfloat16 from ml_dtypes."""

import builtins
from typing import Any, TypeAlias

import ml_dtypes
import numpy as np

from . import errors
from ._c import c

__all__ = [
    "DType", "bfloat16", "bool", "complex64", "complex128", "float16", "float32", "float64", "int8", "int16",
    "int32", "int64", "uint8", "uint16", "uint32", "uint64",
]  # fmt: skip

DType: TypeAlias = np.dtype[Any]
DTypeLike: TypeAlias = DType | type | str

bool: DType = np.dtype("bool")
int8: DType = np.dtype("int8")
int16: DType = np.dtype("int16")
int32: DType = np.dtype("int32")
int64: DType = np.dtype("int64")
uint8: DType = np.dtype("uint8")
uint16: DType = np.dtype("uint16")
uint32: DType = np.dtype("uint32")
uint64: DType = np.dtype("uint64")
float16: DType = np.dtype("float16")
bfloat16: DType = np.dtype(ml_dtypes.bfloat16)
float32: DType = np.dtype("float32")
float64: DType = np.dtype("float64")
complex64: DType = np.dtype("complex64")
complex128: DType = np.dtype("complex128")

KINDS: dict[str, tuple[DType, ...]] = {
    "bool": (bool,),
    "signed integer": (int8, int16, int32, int64),
    "unsigned integer": (uint8, uint16, uint32, uint64),
    "real floating": (float16, bfloat16, float32, float64),
    "complex floating": (complex64, complex128),
}
KINDS["integral"] = KINDS["signed integer"] + KINDS["unsigned integer"]
KINDS["numeric"] = KINDS["integral"] + KINDS["real floating"] + KINDS["complex floating"]
INEXACT = KINDS["real floating"] + KINDS["complex floating"]

_CODES: dict[DType, int] = {d: c.td_dtype_from_name(d.name.encode()) for d in (bool, *KINDS["numeric"])}
_DTYPES = {code: dtype for dtype, code in _CODES.items()}


def as_dtype(dtype: DTypeLike) -> DType:
    """The Treadle dtype that `dtype` names, in the machine's byte order."""
    if not isinstance(dtype, np.dtype):
        with errors.translated("dtype"):
            dtype = np.dtype(dtype)
    native = dtype if dtype.isnative else dtype.newbyteorder()
    if native not in _CODES:
        raise errors.UnsupportedError(f"the dtype {dtype} is not supported")
    return native


def is_supported(dtype: DType) -> builtins.bool:
    return dtype in _CODES


def to_code(dtype: DTypeLike | None) -> int:
    """The td_dtype for a dtype; None is TD_DTYPE_DEFAULT."""
    return 0 if dtype is None else _CODES[as_dtype(dtype)]


def from_code(code: int) -> DType:
    """The dtype of a td_dtype's values: the quantized ones act as float32."""
    return _DTYPES.get(code, float32)


def is_quantized(code: int) -> builtins.bool:
    return code not in _DTYPES
