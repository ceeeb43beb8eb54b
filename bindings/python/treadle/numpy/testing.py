"""`numpy.testing`, whose functions read their arguments back."""

import functools
import inspect
from typing import Any

import numpy as np

from .. import _host


def __getattr__(name: str) -> Any:
    if name.startswith("__") and name != "__all__":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = getattr(np.testing, name)
    if not name.startswith("assert_") or not inspect.isfunction(value):
        return value
    return functools.wraps(value)(
        lambda *arguments, **options: _host.run(value, arguments, options, upload=False)
    )
