"""Lazy arrays with NumPy's semantics and kernel fusion, on WebGPU: an Array API namespace."""

import importlib as _importlib
import importlib.util as _importlib_util
from math import e as e
from math import inf as inf
from math import nan as nan
from math import pi as pi
from typing import TYPE_CHECKING as _TYPE_CHECKING
from typing import Any as _Any

# Array uses these.
from . import _array, _c, _call, _dispatch, _dlpack, _indexing, _layout, _transfer, _views  # noqa: F401
from . import debug as debug
from . import errors as errors
from . import fft as fft
from . import interop as interop
from . import linalg as linalg
from . import nn as nn
from . import onnx as onnx
from . import random as random
from ._array import *
from ._creation import *
from ._custom import *
from ._derivatives import *
from ._device import *
from ._dtypes import *
from ._einsum import *
from ._elementwise import *
from ._files import *
from ._host import *
from ._indexing import *
from ._manipulation import *
from ._program import *
from ._searching import *
from ._staging import *
from ._statistics import *
from ._types import *
from .errors import Error as Error

if _TYPE_CHECKING:
    from . import numpy as numpy

newaxis = None
__array_api_version__ = _array.API_VERSIONS[-1]
__version__: str = _c.c.td_version().decode()

# Imported on first use. xarray looks for `lib.stride_tricks` in an array's namespace.
_LAZY_MODULES = {"lib": ".numpy.lib", "llm": ".llm", "numpy": ".numpy", "onnx": ".onnx", "optim": ".optim"}

if _importlib_util.find_spec("einops"):
    _importlib.import_module("._einops", __name__)


def __getattr__(name: str) -> _Any:
    if name not in _LAZY_MODULES or not _importlib_util.find_spec(_LAZY_MODULES[name], __name__):
        raise AttributeError(f"module 'treadle' has no attribute {name!r}")
    return _importlib.import_module(_LAZY_MODULES[name], __name__)
