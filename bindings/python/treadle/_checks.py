"""Checks of values, which wait for nothing if the values are on a device."""

from typing import Any, TypeVar

import numpy as np

from . import errors
from ._array import Array
from ._call import call

_Result = TypeVar("_Result")


def require(result: _Result, is_sound: Any, message: str) -> _Result:
    """`result`, if all of `is_sound` is true. Else `ArgumentError`: at once, or for an array at the read."""
    if not np.all(
        np.asarray(call("td_all", is_sound, None, False)) if isinstance(is_sound, Array) else is_sound
    ):
        raise errors.ArgumentError(message)
    return result
