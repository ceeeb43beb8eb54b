"""Checks of values, which wait for nothing if the values are on a device."""

from typing import Any, TypeVar, cast

import numpy as np

from . import errors
from ._array import Array
from ._c import c
from ._call import call

_Result = TypeVar("_Result")


def require(result: _Result, is_sound: Any, message: str) -> _Result:
    """`result`, if all of `is_sound` is true. Else `ArgumentError`: at once, or for an array at the read.

    The device keeps each `message`, so it must hold no values.
    """
    if isinstance(is_sound, Array):
        is_all_sound = call("td_all", is_sound, None, False)
        return cast(_Result, call("td_require", result, is_all_sound, c.TD_ERROR_ARGUMENT, message))
    if not np.all(is_sound):
        raise errors.ArgumentError(message)
    return result
