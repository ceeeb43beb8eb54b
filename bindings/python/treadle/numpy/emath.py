"""NumPy's functions that give complex numbers outside their real domains, on the device."""

import numpy.lib.scimath as _original

from . import _emath, _registry  # noqa: F401 (it registers its functions)

__getattr__ = _registry.publish(globals(), _original)
