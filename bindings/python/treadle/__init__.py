"""Lazy arrays with NumPy's semantics and kernel fusion, on WebGPU: an Array API namespace."""

from math import e as e
from math import inf as inf
from math import nan as nan
from math import pi as pi

from . import _array, _c, _call, _dispatch, _indexing, _transfer, _views  # noqa: F401 (Array uses them)
from . import debug as debug
from . import errors as errors
from . import fft as fft
from . import interop as interop
from . import linalg as linalg
from . import nn as nn
from . import random as random
from ._array import *
from ._creation import *
from ._custom import *
from ._device import *
from ._dtypes import *
from ._einsum import *
from ._elementwise import *
from ._files import *
from ._indexing import *
from ._manipulation import *
from ._program import *
from ._searching import *
from ._statistics import *
from ._types import *
from .errors import Error as Error

newaxis = None
__array_api_version__ = _array.API_VERSIONS[-1]
__version__: str = _c.c.td_version().decode()
