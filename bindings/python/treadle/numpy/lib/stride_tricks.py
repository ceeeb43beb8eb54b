"""Views with any strides."""

import numpy.lib.stride_tricks as _original

from .. import _registry, _stride_tricks  # noqa: F401 (it registers its functions)

__getattr__ = _registry.publish(globals(), _original)
