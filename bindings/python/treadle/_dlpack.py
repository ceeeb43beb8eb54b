"""DLPack, through the host. NumPy makes and takes the capsules, but knows no bfloat16: that crosses as
uint16, with the type code in the capsule changed on the way.
"""

import ctypes
from typing import Any

import numpy as np
import numpy.typing as npt

from . import _dtypes, errors

_UNSIGNED, _BFLOAT = 1, 4  # DLDataTypeCode


class _Tensor(ctypes.Structure):
    """The start of a DLTensor."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("rank", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
    )


class _VersionedTensor(ctypes.Structure):
    _fields_ = (
        ("version", ctypes.c_uint32 * 2),
        ("manager", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", _Tensor),
    )


_name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _tensor_in(capsule: Any) -> Any:
    name = _name_of(capsule)
    if name == b"dltensor":
        return _Tensor.from_address(_pointer_of(capsule, name))
    return _VersionedTensor.from_address(_pointer_of(capsule, b"dltensor_versioned")).tensor


def export(values: npt.NDArray[Any], **options: Any) -> Any:
    with errors.translated("DLPack"):
        if values.dtype != _dtypes.bfloat16:
            return values.__dlpack__(**options)
        capsule = values.view(np.uint16).__dlpack__(**options)
    _tensor_in(capsule).code = _BFLOAT
    return capsule


class _Producer:
    """Stands between NumPy and the real producer."""

    def __init__(self, source: Any) -> None:
        self.source, self.is_bfloat16 = source, False

    def __dlpack__(self, **options: Any) -> Any:
        capsule = self.source.__dlpack__(**options)
        tensor = _tensor_in(capsule)
        if (tensor.code, tensor.bits) == (_BFLOAT, 16):
            tensor.code, self.is_bfloat16 = _UNSIGNED, True
        return capsule


def receive(source: Any) -> npt.NDArray[Any]:
    is_on_host = source.__dlpack_device__() == np.empty(0).__dlpack_device__()
    producer: Any = _Producer(source)
    try:
        values = np.from_dlpack(producer) if is_on_host else np.from_dlpack(producer, device="cpu")
    except (BufferError, RuntimeError, TypeError, ValueError) as cause:
        raise errors.ExchangeError(f"from_dlpack: {cause}") from cause
    return values.view(_dtypes.bfloat16) if producer.is_bfloat16 else values
