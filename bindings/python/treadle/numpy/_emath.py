"""`numpy.emath`. Each function waits to see whether it must leave the real numbers."""

from collections.abc import Callable
from typing import Any

import numpy as np

import treadle as td

from .._array import Array
from ._registry import function
from ._support import ArrayLike, as_array, as_dtype


def _in_domain(x: ArrayLike, is_outside: Callable[[Array], Array] = lambda x: x < 0) -> Array:
    values = as_array(x)
    if values.dtype.kind == "c" or not td.any(is_outside(values)):
        return values
    return as_dtype(values, np.complex64 if values.dtype.char in "fbBhH" else np.complex128)


def _extended(name: str, compute: Callable[[Array], Array], *is_outside: Any) -> None:
    def extended(x: ArrayLike) -> Array:
        return compute(_in_domain(x, *is_outside))

    extended.__name__ = name
    function(extended)


for _name in ("sqrt", "log", "log2", "log10"):
    _extended(_name, getattr(td, _name))
for _name in ("sin", "cos", "tanh"):
    _extended(f"arc{_name}", getattr(td, f"a{_name}"), lambda x: abs(x) > 1)


@function
def logn(n: ArrayLike, x: ArrayLike) -> Array:
    return td.log(_in_domain(x)) / td.log(_in_domain(n))


@function
def power(x: ArrayLike, p: ArrayLike) -> Array:
    exponent = as_array(p)
    return td.pow(
        _in_domain(x), exponent * 1.0 if exponent.dtype.kind == "i" and td.any(exponent < 0) else exponent
    )
