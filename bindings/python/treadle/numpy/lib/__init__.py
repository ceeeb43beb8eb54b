"""`numpy.lib`: `stride_tricks` and `scimath` on the device, and NumPy's own for the rest."""

import numpy.lib as _original

from .. import _registry
from .. import emath as scimath  # noqa: F401
from . import stride_tricks as stride_tricks

__getattr__ = _registry.publish(globals(), _original)
