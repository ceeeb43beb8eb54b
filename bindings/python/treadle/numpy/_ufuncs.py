"""The ufuncs: those that the C library has, and the others as compositions."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

import treadle as td

from .. import errors
from .._array import Array
from .._call import call
from .._tracing import is_tracing
from ._support import as_dtype, is_inexact, shaped
from ._ufunc import ufunc

# The standard's names, which NumPy has too.
_NATIVE = """abs acos acosh add asin asinh atan atan2 atanh bitwise_and bitwise_invert bitwise_left_shift bitwise_or
    bitwise_right_shift bitwise_xor ceil conj copysign cos cosh divide equal exp expm1 floor floor_divide greater
    greater_equal hypot isfinite isinf isnan less less_equal log log10 log1p log2 logaddexp logical_and logical_not
    logical_or logical_xor maximum minimum multiply negative nextafter not_equal positive pow reciprocal remainder
    sign signbit sin sinh sqrt square subtract tan tanh trunc"""
for _name in _NATIVE.split():
    ufunc(getattr(np, _name), functools.partial(call, f"td_{_name}"), promotes=True)


def _composed(compute: Callable[..., Any]) -> Callable[..., Any]:
    """Registers a function whose operands have the dtypes of one of NumPy's loops."""
    if original := getattr(np, compute.__name__.removesuffix("_"), None):
        ufunc(original, compute, promotes=False)
    return compute


def _at_least_single(x: Array) -> Array:
    return as_dtype(x, np.float32) if x.itemsize == 2 else x


@_composed
def deg2rad(x: Array) -> Array:
    return _at_least_single(x) * (math.pi / 180)


@_composed
def rad2deg(x: Array) -> Array:
    return _at_least_single(x) * (180 / math.pi)


ufunc(np.radians, deg2rad, promotes=False)
ufunc(np.degrees, rad2deg, promotes=False)
ufunc(np.fabs, td.abs, promotes=False)
ufunc(np.rint, td.round, promotes=False)
ufunc(np.float_power, td.pow, promotes=False)


@_composed
def exp2(x: Array) -> Array:
    return td.exp(x * math.log(2)) if x.dtype.kind == "c" else td.exp2(x)


@_composed
def cbrt(x: Array) -> Array:
    x = _at_least_single(x)
    root = td.copysign(td.pow(td.abs(x), 1 / 3), x)
    # A step of Newton's method makes up for the exponent, which is not quite a third.
    return td.where(td.isfinite(x) & (root != 0), root - (root - x / (root * root)) / 3, x)


@_composed
def logaddexp2(a: Array, b: Array) -> Array:
    a, b = _at_least_single(a), _at_least_single(b)
    return td.where(a == b, a + 1, td.maximum(a, b) + td.log1p(td.exp2(-td.abs(a - b))) / math.log(2))


@_composed
def fmax(a: Array, b: Array) -> Array:
    return td.where(td.isnan(b) | (a >= b), a, b)


@_composed
def fmin(a: Array, b: Array) -> Array:
    return td.where(td.isnan(b) | (a <= b), a, b)


@_composed
def fmod(a: Array, b: Array) -> Array:
    if is_inexact(a):
        return td.copysign(td.abs(a) % td.abs(b), a)
    rest = a % b
    return td.where((rest != 0) & ((a < 0) != (b < 0)), rest - b, rest)


@_composed
def divmod_(a: Array, b: Array) -> tuple[Array, Array]:
    return a // b, a % b


@_composed
def modf(x: Array) -> tuple[Array, Array]:
    whole = td.trunc(x)
    return td.copysign(td.where(td.isinf(x), 0, x - whole), x), whole


@_composed
def heaviside(x: Array, at_zero: Array) -> Array:
    return td.where(x == 0, at_zero, td.where(td.isnan(x), x, x > 0))


@_composed
def spacing(x: Array) -> Array:
    outwards = td.where((x < 0) & (x.itemsize > 2), -math.inf, math.inf)  # NumPy's float16 always goes up.
    return td.where(td.isinf(x), math.nan, td.nextafter(x, as_dtype(outwards, x.dtype)) - x)


@_composed
def frexp(x: Array) -> tuple[Array, Array]:
    x = _at_least_single(x)
    info, whole = np.finfo(x.dtype), f"i{x.itemsize}"
    fraction_mask, half = 2**info.nmant - 1, info.maxexp - 2
    magnitude = call("td_bitcast", x, whole) & np.iinfo(whole).max
    # A GPU flushes subnormal numbers in arithmetic, so their bits are converted as an integer.
    is_subnormal = magnitude <= fraction_mask
    bits = td.where(is_subnormal, call("td_bitcast", as_dtype(magnitude, x.dtype), whole), magnitude)
    exponent = (bits >> info.nmant) - half + td.where(is_subnormal, info.minexp - info.nmant, 0)
    fraction = call("td_bitcast", bits & fraction_mask | half << info.nmant, x.dtype)
    is_ordinary = td.isfinite(x) & (magnitude != 0)
    return td.where(is_ordinary, td.copysign(fraction, x), x), td.where(is_ordinary, exponent, 0)


@_composed
def ldexp(x: Array, exponent: Array) -> Array:
    x = _at_least_single(x)
    info = np.finfo(x.dtype)
    # Three factors span more than the dtype's range, and each is a normal number.
    reach = 3 * (info.maxexp - 4)
    total = as_dtype(td.clip(exponent, -reach, reach), f"i{x.itemsize}")
    for step in (total // 3, (total + 1) // 3, (total + 2) // 3):
        x = x * call("td_bitcast", (step + (info.maxexp - 1)) << info.nmant, x.dtype)
    return x


def _magnitude(x: Array) -> Array:
    return as_dtype(td.abs(x), f"u{x.itemsize}")


@_composed
def gcd(a: Array, b: Array) -> Array:
    larger, smaller = _magnitude(a), _magnitude(b)
    # Taking the nearer multiple, Euclid's remainders shrink by a factor of 1 + sqrt(2) a step, at worst.
    for _ in range(math.ceil(8 * a.itemsize / math.log2(1 + math.sqrt(2))) + 1):
        rest = larger % smaller
        larger, smaller = td.where(smaller == 0, larger, smaller), td.minimum(rest, smaller - rest)
        if not is_tracing(
            a.device
        ):  # One small kernel serves every step. All of them fused take long to compile.
            td.eval(larger, smaller)
    return larger


@_composed
def lcm(a: Array, b: Array) -> Array:
    multiple: Array = _magnitude(a) // gcd(a, b) * _magnitude(b)
    return multiple


@_composed
def bitwise_count(x: Array) -> Array:
    bits = _magnitude(x)
    ones: int = (2 ** (8 * x.itemsize) - 1) // 0xFF  # A one in each byte.
    bits = bits - (bits >> 1 & 0x55 * ones)
    bits = (bits & 0x33 * ones) + (bits >> 2 & 0x33 * ones)
    return (bits + (bits >> 4) & 0x0F * ones) * ones >> 8 * (x.itemsize - 1)


def _refuse_axes(axes: Any) -> None:
    if axes is not None:
        raise errors.UnsupportedError("the device takes no list of core axes")


def _matmul(a: Array, b: Array, *, axes: Any = None) -> Array:
    _refuse_axes(axes)
    return td.matmul(a, b)


def _vecdot(a: Array, b: Array, *, axis: int = -1, keepdims: bool = False, axes: Any = None) -> Array:
    _refuse_axes(axes)
    # Each operand counts a positive axis from its own first.
    result = td.vecdot(*(call("td_moveaxis", x, axis, -1) for x in (a, b)))
    return call("td_expand_dims", result, axis) if keepdims else result


ufunc(np.matmul, _matmul, promotes=True)
ufunc(np.vecdot, _vecdot, promotes=True)


def _check_ranks(operation: str, matrix: Array, vector: Array) -> None:
    if matrix.ndim < 2 or vector.ndim < 1:
        raise errors.ShapeError(f"{operation}: {matrix.shape} is no matrix, or {vector.shape} is no vector")


@_composed
def matvec(matrix: Array, vector: Array, *, axes: Any = None) -> Array:
    _check_ranks("matvec", matrix, vector)
    return call("td_select", _matmul(matrix, shaped(vector, (*vector.shape, 1)), axes=axes), -1, 0)


@_composed
def vecmat(vector: Array, matrix: Array, *, axes: Any = None) -> Array:
    _check_ranks("vecmat", matrix, vector)
    row = call("td_expand_dims", td.conj(vector) if vector.dtype.kind == "c" else vector, -2)
    return call("td_select", _matmul(row, matrix, axes=axes), -2, 0)


def of(original: np.ufunc) -> ufunc:
    ours: ufunc = td.numpy._registry.UFUNCS[original]
    return ours
