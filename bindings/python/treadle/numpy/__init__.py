"""NumPy's namespace on the device: `import treadle.numpy as np`.

Dtypes, constants and other names that hold no array are NumPy's own. A function that the device cannot
run gives NumPy's result from the host, and warns; see `treadle.set_host_fallback`.
"""

import numpy as _numpy

from . import (  # noqa: F401 (each registers its functions)
    _creation,
    _functional,
    _histograms,
    _indexing,
    _inquiry,
    _joining,
    _math,
    _padding,
    _polynomials,
    _products,
    _reductions,
    _registry,
    _shapes,
    _signal,
    _sorting,
    _statistics,
    _ufuncs,
)
from . import emath as emath
from . import fft as fft
from . import lib as lib
from . import linalg as linalg
from . import random as random
from . import testing as testing
from ._attributes import flatiter as flatiter
from ._functional import vectorize as vectorize
from ._index_tricks import c_ as c_
from ._index_tricks import mgrid as mgrid
from ._index_tricks import ogrid as ogrid
from ._index_tricks import r_ as r_
from ._inquiry import broadcast as broadcast
from ._ndarray import ndarray as ndarray
from ._traps import errstate as errstate
from ._traps import seterr as seterr
from ._ufunc import ufunc as ufunc

__version__ = _numpy.__version__
__getattr__ = _registry.publish(globals(), _numpy)
