"""NumPy's discrete Fourier transforms, on the device."""

import numpy.fft as _original

from . import _fft, _registry  # noqa: F401 (it registers its functions)

__getattr__ = _registry.publish(globals(), _original)
