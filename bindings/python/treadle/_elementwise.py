"""Elementwise functions, with NumPy's broadcasting and promotion. Chains of them fuse into one kernel."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from . import _dtypes, _views
from ._array import Array, Operand
from ._call import call
from ._creation import asarray

__all__ = [
    "abs",
    "acos",
    "acosh",
    "add",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "bitwise_and",
    "bitwise_invert",
    "bitwise_left_shift",
    "bitwise_or",
    "bitwise_right_shift",
    "bitwise_xor",
    "ceil",
    "clip",
    "conj",
    "copysign",
    "cos",
    "cosh",
    "divide",
    "equal",
    "erf",
    "erfc",
    "exp",
    "exp2",
    "expm1",
    "floor",
    "floor_divide",
    "greater",
    "greater_equal",
    "hypot",
    "imag",
    "isfinite",
    "isinf",
    "isnan",
    "less",
    "less_equal",
    "log",
    "log1p",
    "log2",
    "log10",
    "logaddexp",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "maximum",
    "minimum",
    "multiply",
    "negative",
    "nextafter",
    "not_equal",
    "positive",
    "pow",
    "real",
    "reciprocal",
    "remainder",
    "round",
    "rsqrt",
    "sigmoid",
    "sign",
    "signbit",
    "sin",
    "sinh",
    "sqrt",
    "square",
    "subtract",
    "tan",
    "tanh",
    "trunc",
    "where",
]  # fmt: skip


def _named(name: str, function: Any) -> None:
    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"`{name}` of each element, as `td_{name}` computes it."


def _unary(name: str) -> Callable[[Operand], Array]:
    def function(x: Operand, /) -> Array:
        return call(c_name, x)

    c_name = f"td_{name}"
    _named(name, function)
    return function


def _binary(name: str) -> Callable[[Operand, Operand], Array]:
    def function(x1: Operand, x2: Operand, /) -> Array:
        return call(c_name, x1, x2)

    c_name = f"td_{name}"
    _named(name, function)
    return function


abs = _unary("abs")
acos = _unary("acos")
acosh = _unary("acosh")
asin = _unary("asin")
asinh = _unary("asinh")
atan = _unary("atan")
atanh = _unary("atanh")
bitwise_invert = _unary("bitwise_invert")
ceil = _unary("ceil")
conj = _unary("conj")
cos = _unary("cos")
cosh = _unary("cosh")
erf = _unary("erf")
erfc = _unary("erfc")
exp = _unary("exp")
exp2 = _unary("exp2")
expm1 = _unary("expm1")
floor = _unary("floor")
isfinite = _unary("isfinite")
isinf = _unary("isinf")
isnan = _unary("isnan")
log = _unary("log")
log10 = _unary("log10")
log1p = _unary("log1p")
log2 = _unary("log2")
logical_not = _unary("logical_not")
negative = _unary("negative")
positive = _unary("positive")
reciprocal = _unary("reciprocal")
round = _unary("round")
rsqrt = _unary("rsqrt")
sigmoid = _unary("sigmoid")
sign = _unary("sign")
signbit = _unary("signbit")
sin = _unary("sin")
sinh = _unary("sinh")
sqrt = _unary("sqrt")
square = _unary("square")
tan = _unary("tan")
tanh = _unary("tanh")
trunc = _unary("trunc")

add = _binary("add")
atan2 = _binary("atan2")
bitwise_and = _binary("bitwise_and")
bitwise_left_shift = _binary("bitwise_left_shift")
bitwise_or = _binary("bitwise_or")
bitwise_right_shift = _binary("bitwise_right_shift")
bitwise_xor = _binary("bitwise_xor")
copysign = _binary("copysign")
divide = _binary("divide")
equal = _binary("equal")
floor_divide = _binary("floor_divide")
greater = _binary("greater")
greater_equal = _binary("greater_equal")
hypot = _binary("hypot")
less = _binary("less")
less_equal = _binary("less_equal")
logaddexp = _binary("logaddexp")
logical_and = _binary("logical_and")
logical_or = _binary("logical_or")
logical_xor = _binary("logical_xor")
maximum = _binary("maximum")
minimum = _binary("minimum")
multiply = _binary("multiply")
nextafter = _binary("nextafter")
not_equal = _binary("not_equal")
pow = _binary("pow")
remainder = _binary("remainder")
subtract = _binary("subtract")


def real(x: Operand, /) -> Array:
    """The real parts: `x` itself if it is real, else a view."""
    x = asarray(x)
    return _views.complex_part(x, 0) if x.dtype.kind == "c" else x


def imag(x: Operand, /) -> Array:
    """The imaginary parts: a view, or read-only zeros if `x` is real."""
    x = asarray(x)
    return _views.complex_part(x, 1) if x.dtype.kind == "c" else _views.read_only(call("td_imag", x))


def where(condition: Operand, x1: Operand, x2: Operand, /) -> Array:
    """`x1` where `condition` is true, and `x2` elsewhere."""
    return call("td_where", condition, x1, x2)


def _bound(x: Array, bound: Operand | None, end: str) -> Operand | None:
    """As in NumPy, a Python integer past that end of an integer dtype bounds nothing."""
    if type(bound) is int and x.dtype in _dtypes.KINDS["integral"]:
        limits = np.iinfo(x.dtype)
        if bound <= limits.min if end == "min" else bound >= limits.max:
            return None
    return bound


def clip(x: Operand, /, min: Operand | None = None, max: Operand | None = None) -> Array:
    """Each element, limited to the range from `min` to `max`. None leaves that side open."""
    x = asarray(x)
    low, high = _bound(x, min, "min"), _bound(x, max, "max")
    if x.dtype in _dtypes.KINDS["real floating"] and (low is None) != (high is None):
        # Unlike maximum and minimum, this has PyTorch's derivative at the bound.
        return call("td_clip", x, -math.inf if low is None else low, math.inf if high is None else high)
    if low is None:
        return x.copy() if high is None else minimum(x, high)
    return maximum(x, low) if high is None else call("td_clip", x, low, high)
