"""Polynomials as vectors of coefficients, from the highest power down."""

from typing import Any

import numpy as np

import treadle as td

from .. import errors
from .._array import Array
from .._call import call, call_many
from ._creation import vander
from ._linalg import lstsq
from ._registry import function
from ._shapes import atleast_1d, trim_zeros
from ._signal import convolve
from ._support import ArrayLike, as_array, as_dtype, as_inexact, as_operand, flat, shaped


def _aligned(a1: ArrayLike, a2: ArrayLike) -> list[Array]:
    pair = atleast_1d(a1, a2)
    return [td.pad(x, (max(map(len, pair)) - len(x), 0)) for x in pair]


@function
def polyadd(a1: ArrayLike, a2: ArrayLike) -> Array:
    return td.add(*_aligned(a1, a2))


@function
def polysub(a1: ArrayLike, a2: ArrayLike) -> Array:
    return td.subtract(*_aligned(a1, a2))


def _without_leading_zeros(x: Array) -> Array:
    trimmed: Array = trim_zeros(x, "f")
    return trimmed if trimmed.size else td.zeros(1, dtype=x.dtype)


@function
def polymul(a1: ArrayLike, a2: ArrayLike) -> Array:
    """Waits for the number of leading zeros, which are dropped."""
    first, second = map(_without_leading_zeros, atleast_1d(a1, a2))
    return convolve(first, second)


@function
def polydiv(u: ArrayLike, v: ArrayLike) -> tuple[Array, Array]:
    """Waits for the remainder's degree."""
    rest, divisor = (as_inexact(x) for x in atleast_1d(u, v))
    rest, terms = as_dtype(rest, td.result_type(rest, divisor)), []
    for done in range(len(rest) - len(divisor) + 1):
        terms.append(rest[done] / divisor[0])
        rest = rest - td.pad(terms[-1] * divisor, (done, len(rest) - len(divisor) - done))
    counts = td.concat([td.abs(rest[:-1]) > 1e-8, td.ones(1, dtype=bool)])
    return td.stack(terms) if terms else td.zeros(1, dtype=rest.dtype), rest[int(td.argmax(counts)) :]


@function
def polyder(p: ArrayLike, m: int = 1) -> Array:
    if m < 0:
        raise errors.ArgumentError(f"polyder: the order of the derivative must be positive, not {m}")
    x = call("td_snapshot", as_array(p))
    for _ in range(int(m)):
        x = x[:-1] * td.arange(len(x) - 1, 0, -1)
    return x


@function
def polyint(p: ArrayLike, m: int = 1, k: ArrayLike = None) -> Array:
    x, constants = call("td_snapshot", as_array(p)), flat(0.0 if k is None else k)
    if m < 0 or 1 != constants.size < m:
        raise errors.ArgumentError(
            f"polyint: needs an order from 0, and one constant or {m}, not {constants.size}"
        )
    for step in range(int(m)):
        x = td.concat([x / td.arange(len(x), 0, -1), constants[step % constants.size][None]])
    return x


@function
def polyval(p: ArrayLike, x: ArrayLike) -> Array:
    places = as_array(x)
    result = td.zeros_like(places)
    for coefficient in as_array(p) if isinstance(p, Array) else np.asarray(p):
        result = result * places + as_operand(coefficient)
    return result


@function
def poly(seq_of_zeros: ArrayLike) -> Any:
    """Waits to see whether complex roots come in pairs. A matrix's eigenvalues are found on the host."""
    roots = as_inexact(atleast_1d(seq_of_zeros))
    if roots.ndim != 1:
        raise errors.UnsupportedError("the eigenvalues of a general matrix have no device form")
    if not roots.size:
        return 1.0
    result = td.ones(1, dtype=np.float64 if roots.itemsize == 2 else roots.dtype)
    for root in roots:
        result = td.pad(result, (0, 1)) - root * td.pad(result, (1, 0))
    is_real = roots.dtype.kind == "c" and td.all(td.sort(roots) == td.sort(td.conj(roots)))
    return call("td_real", result) if is_real else result


@function
def polyfit(
    x: ArrayLike,
    y: ArrayLike,
    deg: int,
    rcond: float | None = None,
    full: bool = False,
    w: ArrayLike = None,
    cov: Any = False,
) -> Any:
    """Gives no RankWarning, since it does not wait for the rank unless `full` asks for it."""
    places, values, terms = as_inexact(x), as_inexact(y), int(deg) + 1
    if deg < 0:
        raise errors.ArgumentError(f"polyfit: expected deg >= 0, not {deg}")
    if places.ndim != 1 or not places.size or values.ndim not in (1, 2) or len(values) != len(places):
        raise errors.DTypeError(
            f"polyfit: x of shape {places.shape} and y of shape {values.shape} do not fit"
        )
    rcond = len(places) * np.finfo(places.dtype).eps if rcond is None else rcond
    powers, trailing = vander(places, terms), (1,) * (values.ndim - 1)
    if w is not None:
        weights = as_inexact(w)
        if weights.shape != places.shape:
            raise errors.DTypeError(
                f"polyfit: w of shape {weights.shape} does not fit x of shape {places.shape}"
            )
        powers, values = powers * shaped(weights, (-1, 1)), values * shaped(weights, (-1, *trailing))
    scales = td.linalg.vector_norm(powers, axis=0)
    powers = powers / scales
    if full:
        scaled, *others = lstsq(powers, values, rcond)
        return (scaled / shaped(scales, (-1, *trailing)), *others, rcond)
    scaled, residuals, *_ = call_many("td_lstsq", powers, values, rcond)
    coefficients = scaled / shaped(scales, (-1, *trailing))
    if not cov:
        return coefficients
    if cov != "unscaled" and len(places) <= terms:
        raise errors.ArgumentError(
            "polyfit: the number of data points must exceed order to scale the covariance"
        )
    unscaled = shaped(
        td.linalg.inv(powers.T @ powers) / td.linalg.outer(scales, scales), (terms, terms, *trailing)
    )
    return coefficients, unscaled if cov == "unscaled" else unscaled * residuals / (len(places) - terms)
