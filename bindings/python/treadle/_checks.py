"""Checks of values, which wait for nothing if the values are on a device."""

from typing import Any

import numpy as np

from . import errors
from ._array import Array
from ._c import c
from ._call import call


def require(result: Any, is_sound: Any, message: str) -> Any:
    """`result`, if all of `is_sound` is true. Else `ArgumentError`: at once, or for an array at the read.

    The device keeps each `message`, so it must hold no values.
    """
    if isinstance(is_sound, Array):
        return call("td_require", result, call("td_all", is_sound, None, False), c.TD_ERROR_ARGUMENT, message)
    if not np.all(is_sound):
        raise errors.ArgumentError(message)
    return result
