"""NumPy's linear algebra, on the device."""

import numpy.linalg as _original

from . import _linalg, _registry  # noqa: F401 (it registers its functions)

__getattr__ = _registry.publish(globals(), _original)
