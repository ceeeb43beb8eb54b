"""Functions of each element that are no ufuncs, comparisons, and bits."""

import math
import operator
from typing import Any

import numpy as np

import treadle as td

from .. import _views, errors
from .._array import Array
from .._call import call
from ._ndarray import in_order_of
from ._registry import array_function, function, view_function
from ._support import (
    UNSET,
    ArrayLike,
    Axis,
    Out,
    along,
    as_array,
    as_dtype,
    as_inexact,
    as_operand,
    check_word,
    into,
    is_inexact,
    part,
    shaped,
    with_axis,
)  # fmt: skip
from ._ufuncs import of


def _on_each_part(x: Array, compute: Any) -> Array:
    if x.dtype.kind == "c":
        return call("td_complex", compute(call("td_real", x)), compute(call("td_imag", x)))
    result: Array = compute(x)
    return result


@function
def round_(a: ArrayLike, decimals: int = 0, out: Out = None) -> Any:
    x, decimals = as_array(a), operator.index(decimals)
    scale = 10.0 ** abs(decimals) if abs(decimals) <= 308 else math.inf
    if x.dtype.kind in "iu" and decimals >= 0:
        result = call("td_snapshot", x)
    elif decimals == 0:
        result = of(np.rint).apply(x)
    elif decimals > 0:
        result = _on_each_part(x, lambda values: td.round(values * scale) / scale)
    else:
        result = as_dtype(_on_each_part(x, lambda values: td.round(values / scale) * scale), x.dtype)
    return into("round", out, in_order_of([x], result), "same_kind")


@function
def around(a: ArrayLike, decimals: int = 0, out: Out = None) -> Any:
    return round_(a, decimals, out)


@function
def fix(x: ArrayLike, out: Out = None) -> Any:
    return of(np.trunc).apply(x, out=out)


@function
def clip(
    a: ArrayLike,
    a_min: Any = UNSET,
    a_max: Any = UNSET,
    out: Out = None,
    *,
    min: Any = None,
    max: Any = None,
    **kwargs: Any,
) -> Any:
    if (a_min is not UNSET or a_max is not UNSET) and (min is not None or max is not None):
        raise errors.ArgumentError("clip: takes a_min and a_max, or min and max, but not both")
    bounds = [min if a_min is UNSET else a_min, max if a_max is UNSET else a_max]
    low, high = (None if bound is None else as_operand(bound) for bound in bounds)
    x = as_array(a)
    result = in_order_of([x, low, high], td.clip(x, low, high))
    if out is None and not kwargs:
        return result
    return of(np.maximum).apply(result, result, out=out, **kwargs)  # For a ufunc's handling of the options.


@function
def angle(z: ArrayLike, deg: bool = False) -> Array:
    x = as_array(z)
    radians = td.atan2(call("td_imag", x), call("td_real", x)) if x.dtype.kind == "c" else td.atan2(0, x)
    return radians * (180 / math.pi) if deg else radians


@function
def sinc(x: ArrayLike) -> Array:
    turned = as_array(x) * math.pi
    turned = td.where(turned == 0, td.finfo(turned).eps, turned)
    return td.sin(turned) / turned


@array_function
def i0(x: ArrayLike) -> Array:
    given = as_inexact(x)
    if given.dtype.kind == "c":
        raise errors.DTypeError("i0: takes real numbers")
    size = td.abs(as_dtype(given, td.result_type(given, np.float32)))
    # The power series up to 20, and the asymptotic one from there; both by Horner's rule, to float64's precision.
    quarter_square, inverse = size * size / 4, 1 / (8 * td.maximum(size, 20))
    near = far = td.ones_like(size)
    for k in range(36, 0, -1):
        near = 1 + near * quarter_square / k**2
    for k in range(24, 0, -1):
        far = 1 + far * inverse * ((2 * k - 1) ** 2 / k)
    return as_dtype(
        td.where(size <= 20, near, td.exp(size) * far * td.sqrt(inverse * (4 / math.pi))), given.dtype
    )


@function
def nan_to_num(
    x: ArrayLike, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Array:
    given = as_array(x)

    def replaced(values: Array) -> Array:
        largest = td.finfo(values).max
        for is_odd, instead in (
            (td.isnan(values), nan),
            (values == math.inf, largest if posinf is None else posinf),
            (values == -math.inf, -largest if neginf is None else neginf),
        ):
            values = td.where(is_odd, as_dtype(as_operand(instead), values.dtype), values)
        return values

    result = _on_each_part(given, replaced) if is_inexact(given) else call("td_snapshot", given)
    if not copy and given is x:
        _views.assign(given, result)
    return given if not copy and given is x else in_order_of([given], result)


@view_function
def real_if_close(a: ArrayLike, tol: float = 100) -> Array:
    """Waits for the answer, which decides the dtype."""
    x = as_array(a)
    if x.dtype.kind != "c":
        return x
    return td.real(x) if td.all(td.abs(td.imag(x)) < (tol * td.finfo(x).eps if tol > 1 else tol)) else x


@function
def iscomplex(x: ArrayLike) -> Array:
    return call("td_imag", as_array(x)) != 0


@function
def isreal(x: ArrayLike) -> Array:
    return call("td_imag", as_array(x)) == 0


def _is_infinity(name: str, x: ArrayLike, infinity: float, out: Out) -> Any:
    values = as_array(x)
    if values.dtype.kind == "c":
        raise errors.DTypeError(f"{name}: a complex infinity has no sign")
    return into(name, out, values == infinity)


@function
def isposinf(x: ArrayLike, out: Out = None) -> Any:
    return _is_infinity("isposinf", x, math.inf, out)


@function
def isneginf(x: ArrayLike, out: Out = None) -> Any:
    return _is_infinity("isneginf", x, -math.inf, out)


@function
def isclose(
    a: ArrayLike, b: ArrayLike, rtol: Any = 1e-05, atol: Any = 1e-08, equal_nan: bool = False
) -> Array:
    x, y = as_operand(a), as_operand(b)
    y = as_inexact(y) if isinstance(y, Array) else y + 0.0
    result: Array = (td.abs(td.subtract(x, y)) <= as_operand(atol) + as_operand(rtol) * abs(y)) & td.isfinite(
        y
    )
    result = result | td.equal(x, y)
    return result | td.isnan(x) & td.isnan(y) if equal_nan else result


@function
def allclose(
    a: ArrayLike, b: ArrayLike, rtol: Any = 1e-05, atol: Any = 1e-08, equal_nan: bool = False
) -> bool:
    """Waits for the answer."""
    return bool(td.all(isclose(a, b, rtol, atol, equal_nan)))


@function
def array_equal(a1: ArrayLike, a2: ArrayLike, equal_nan: bool = False) -> bool:
    """Waits for the answer."""
    x, y = as_array(a1), as_array(a2)
    return x.shape == y.shape and bool(td.all((x == y) | td.isnan(x) & td.isnan(y) if equal_nan else x == y))


@function
def array_equiv(a1: ArrayLike, a2: ArrayLike) -> bool:
    """Waits for the answer."""
    try:
        return bool(td.all(as_array(a1) == as_array(a2)))
    except errors.ShapeError:
        return False


def _bit_places(operation: str, bitorder: str, axis: int, rank: int) -> Array:
    check_word(operation, "bitorder", bitorder, ("big", "little"))
    places = td.arange(8, dtype=np.uint8)
    return along(7 - places if bitorder == "big" else places, axis, rank)


@function
def packbits(a: ArrayLike, /, axis: Axis = None, bitorder: str = "big") -> Array:
    x, axis = with_axis("packbits", a, axis)
    if is_inexact(x):
        raise errors.DTypeError(f"packbits: takes integers or bools, not {x.dtype}")
    widths = [(0, -length % 8 * (one == axis)) for one, length in enumerate(x.shape)]
    bits = td.pad(as_dtype(x != 0, np.uint8), widths)
    bits = shaped(bits, (*x.shape[:axis], bits.shape[axis] // 8, 8, *x.shape[axis + 1 :]))
    return td.sum(
        bits << _bit_places("packbits", bitorder, axis + 1, bits.ndim), axis=axis + 1, dtype=np.uint8
    )


@function
def unpackbits(a: ArrayLike, /, axis: Axis = None, count: int | None = None, bitorder: str = "big") -> Array:
    x, axis = with_axis("unpackbits", a, axis)
    if x.dtype != np.uint8:
        raise errors.DTypeError(f"unpackbits: takes uint8, not {x.dtype}")
    length = 8 * x.shape[axis]
    if count is not None and count < -length:
        raise errors.ArgumentError(f"unpackbits: cannot leave out {-count} of {length} bits")
    bits = (
        call("td_expand_dims", x, axis + 1) >> _bit_places("unpackbits", bitorder, axis + 1, x.ndim + 1) & 1
    )
    bits = shaped(bits, (*x.shape[:axis], length, *x.shape[axis + 1 :]))
    widths = [(0, max((count or 0) - length, 0) * (one == axis)) for one in range(x.ndim)]
    return part(td.pad(bits, widths), axis, 0, count)
