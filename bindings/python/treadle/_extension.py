"""The compiled shortcuts (bindings/python/extension), if the build has them.

A shortcut handles the plain cases of a Python function, and calls that function for the rest. Without the
extension, or with TREADLE_PYTHON_EXTENSION=0, the Python functions do everything, with the same results.
"""

import ctypes
import importlib.util
import os
import types
from collections.abc import Callable
from typing import Any, TypeVar

from . import _dtypes, errors
from ._array import Array, Storage
from ._c import LIBRARY_FOLDER, c, exception
from ._device import Device, default_device

_Function = TypeVar("_Function", bound=Callable[..., Any])

_ARITHMETIC = {
    "add": "add", "sub": "subtract", "mul": "multiply", "truediv": "divide", "floordiv": "floor_divide",
    "mod": "remainder", "pow": "pow", "matmul": "matmul", "and": "bitwise_and", "or": "bitwise_or",
    "xor": "bitwise_xor", "lshift": "bitwise_left_shift", "rshift": "bitwise_right_shift",
}  # fmt: skip
_COMPARISONS = {
    "lt": "less", "le": "less_equal", "gt": "greater", "ge": "greater_equal", "eq": "equal", "ne": "not_equal",
}  # fmt: skip


def _load() -> Any:
    setting = os.environ.get("TREADLE_PYTHON_EXTENSION") or "1"
    if setting not in ("0", "1"):
        raise errors.ArgumentError(f"TREADLE_PYTHON_EXTENSION is 0 or 1, not {setting!r}")
    path = LIBRARY_FOLDER / "_treadle.abi3.so"
    specification = importlib.util.spec_from_file_location("_treadle", path)
    if setting == "0" or not path.exists() or specification is None:
        return None
    extension = importlib.util.module_from_spec(specification)
    objects = types.SimpleNamespace(
        Array=Array,
        Device=Device,
        MethodType=types.MethodType,
        Storage=Storage,
        address_of=lambda name: ctypes.cast(getattr(c, name), ctypes.c_void_p).value,
        default_device=default_device,
        dtype_codes={None: c.TD_DTYPE_DEFAULT}
        | {d: _dtypes.to_code(d) for d in (_dtypes.bool, *_dtypes.KINDS["numeric"])},
        exception=lambda error: exception(c.td_error.from_buffer_copy(error)),
        release=c.td_release,
    )
    extension.configure(objects)
    return extension


module = _load()


def shortcut(kind: str, detail: object = None) -> Callable[[_Function], _Function]:
    """A decorator. extension/module.c lists the kinds, each of which repeats one Python function."""
    return lambda definition: module.Shortcut(kind, definition, detail) if module else definition


def _shorten(method: str, kind: str, c_function: str | None = None) -> None:
    setattr(Array, method, shortcut(kind, c_function)(getattr(Array, method)))


for _name, _op in (_ARITHMETIC | _COMPARISONS).items():
    _shorten(f"__{_name}__", "operator", f"td_{_op}")
for _name, _op in _ARITHMETIC.items():
    _shorten(f"__r{_name}__", "reflected operator", f"td_{_op}")
_shorten("__getitem__", "get item")
_shorten("__del__", "finalize")
_shorten("_describe", "describe")
