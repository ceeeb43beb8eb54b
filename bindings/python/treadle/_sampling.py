"""What the distributions share: parameters, and rejection sampling with no loop."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

import treadle as td

from . import _dtypes, errors
from ._array import Array, Shape
from ._call import as_integers, call
from ._checks import require
from ._device import Device
from ._dtypes import DTypeLike

_ROUND_BITS = 5
_INVERSION_MEAN, _INVERSION_TERMS = 10, 48  # Below that mean, the terms hold all but 1e-17 of the mass.
_DISCRETE_ROUNDS = 24  # Each is accepted with a probability of at least 0.6.

CONDITIONS: dict[str, Callable[[Any], Any]] = {
    "real": lambda x: True,
    "positive": lambda x: np.logical_not(x <= 0),
    "non-negative": lambda x: np.logical_not(x < 0),
    "from 0 to 1": lambda x: (x >= 0) & (x <= 1),
    "above 0 and at most 1": lambda x: (x > 0) & (x <= 1),
    "from 0 and below 1": lambda x: (x >= 0) & (x < 1),
    "above 1": lambda x: x > 1,
    "a count": lambda x: (x >= 0) & (x < 9.2e18),
}


def checked(operation: str, name: str, value: Any, condition: str) -> Any:
    """A parameter, if it meets one of the CONDITIONS. Python's numbers stay weak."""
    if not isinstance(value, Array | int | float):
        value = td.asarray(value) if td.numpy._support.holds_arrays(value) else np.asarray(value)
        if value.dtype.kind not in "biuf":
            raise errors.DTypeError(f"{operation}: {name} must be real numbers, not {value.dtype}")
    return require(value, CONDITIONS[condition](value), f"{operation}: {name} must be {condition}")


def shape_of_draw(operation: str, size: Shape | None, *parameters: Any) -> tuple[int, ...]:
    """`size`, to which the parameters must broadcast; without one, their own shape."""
    shapes = [getattr(parameter, "shape", ()) for parameter in parameters]
    if size is None:
        return td.broadcast_shapes(*shapes)
    shape = as_integers(operation, size)
    if any(shapes) and td.broadcast_shapes(shape, *shapes) != shape:
        raise errors.ShapeError(f"{operation}: parameters of shapes {shapes} do not fit the size {shape}")
    return shape


def leading_index(count: int, rank: int, device: Device) -> Array:
    """0 to `count` - 1, along an axis that comes before `rank` others."""
    return call("td_iota", _dtypes.uint64, (count, *[1] * rank), device=device)


def first_accepted(candidates: Array, is_accepted: Array) -> Array:
    """Along the first axis, of float64 that is not negative. The result has 48 bits after the point.

    The round's number goes above the candidate's bits, so one fused reduction makes the choice and no
    candidate is stored. Callers take enough rounds for all to be rejected less than once in 1e9 draws.
    """
    rounds = leading_index(len(candidates), candidates.ndim - 1, candidates.device)
    rank = td.where(is_accepted, rounds, 2**_ROUND_BITS - 1) << 64 - _ROUND_BITS
    keys = rank | call("td_bitcast", td.abs(candidates), _dtypes.uint64) >> _ROUND_BITS - 1
    return call("td_bitcast", td.min(keys, axis=0) << _ROUND_BITS >> 1, _dtypes.float64)


def log_factorial(k: Array) -> Array:
    """Stirling's series, taken at k + 7, where it is good to 1e-11."""
    z = k + 7
    square = 1 / (z * z)
    series = (1 / 12 - square * (1 / 360 - square * (1 / 1260 - square / 1680))) / z
    skipped = (k + 1) * (k + 2) * (k + 3) * (k + 4) * (k + 5) * (k + 6)
    return (z - 0.5) * td.log(z) - z + math.log(2 * math.pi) / 2 + series - td.log(skipped)


def times_log(k: Array, x: Array) -> Array:
    """`k * log(x)`, which is 0 wherever `k` is."""
    return td.where(k == 0, 0, k * td.log(x))


class Sampler:
    """Draws of any distribution, from the uniform and the normal ones of a subclass."""

    _device: Device

    def _draw(self, name: str, dtype: DTypeLike, size: Shape | None, *bounds: Any) -> Array:
        raise NotImplementedError

    def _uniform(self, shape: Shape) -> Array:
        return self._draw("td_random_uniform", _dtypes.float64, shape)

    def _open_uniform(self, shape: Shape) -> Array:
        """Never 0 or 1."""
        return td.maximum(self._uniform(shape), 2.0**-54)

    def _normal(self, shape: Shape) -> Array:
        return self._draw("td_random_normal", _dtypes.float64, shape)

    def _exponential(self, shape: Shape) -> Array:
        return -td.log(self._open_uniform(shape))

    def _parameters(
        self, operation: str, size: Shape | None, **given: tuple[Any, str]
    ) -> tuple[tuple[int, ...], list[Array]]:
        """The shape of the draw, and each (value, condition) as an array of float64."""
        values = [checked(operation, name, *pair) for name, pair in given.items()]
        arrays = [call("td_astype", value, _dtypes.float64, device=self._device) for value in values]
        return shape_of_draw(operation, size, *arrays), arrays

    def _log_gamma(self, order: Array, shape: tuple[int, ...]) -> Array:
        """By Marsaglia and Tsang's method. As a logarithm, since a small order gives tiny values."""
        rounds = (8, *shape)  # Each is accepted with a probability of at least 0.95.
        d = td.where(order < 1, order + 1, order) - 1 / 3
        x = self._normal(rounds)
        root = 1 + x / td.sqrt(9 * d)
        v = root * root * root
        is_accepted = (v > 0) & (-self._exponential(rounds) < x * x / 2 + d * (1 - v + td.log(v)))
        boost = td.where(order < 1, self._exponential(shape) / order, 0)
        return td.log(d * first_accepted(v, is_accepted)) - boost

    def _gamma(self, order: Array, shape: tuple[int, ...]) -> Array:
        return td.exp(self._log_gamma(order, shape))

    def _log_concave(
        self,
        log_mass: Callable[[Array], Array],
        moments: tuple[Array, ...],
        last: Any,
        shape: tuple[int, ...],
    ) -> Array:
        """Whole numbers from 0 to `last`, given their unnormalised mass, and their mean, variance and mode.

        Small means go by inversion, and the others by Stadlober's ratio of uniforms.
        """
        mean, variance, mode = moments
        peak = log_mass(mode)
        k = leading_index(_INVERSION_TERMS, len(shape), self._device).astype(_dtypes.float64)
        totals = td.cumulative_sum(td.where(k <= last, td.exp(log_mass(k) - peak), 0), axis=0)
        inverted = td.count_nonzero(totals < self._open_uniform(shape) * totals[-1], axis=0)

        rounds = (_DISCRETE_ROUNDS, *shape)
        width = 2 * math.sqrt(2 / math.e) * td.sqrt(variance + 0.5) + 3 - 2 * math.sqrt(3 / math.e)
        u = self._open_uniform(rounds)
        k = td.floor(mean + 0.5 + width * (self._uniform(rounds) - 0.5) / u)
        is_inside = (k >= 0) & (k <= last)
        k = td.where(is_inside, k, mode)
        accepted = first_accepted(k, is_inside & (2 * td.log(u) <= log_mass(k) - peak))
        return td.where(mean < _INVERSION_MEAN, inverted, accepted)

    def _poisson(self, mean: Array, shape: tuple[int, ...]) -> Array:
        def log_mass(k: Array) -> Array:
            return times_log(k, mean) - log_factorial(k)

        return self._log_concave(log_mass, (mean, mean, td.floor(mean)), math.inf, shape)

    def _binomial(self, n: Array, p: Array, shape: tuple[int, ...]) -> Array:
        rare = td.minimum(p, 1 - p)

        def log_mass(k: Array) -> Array:
            return times_log(k, rare / (1 - rare)) - log_factorial(k) - log_factorial(n - k)

        moments = n * rare, n * rare * (1 - rare), td.floor((n + 1) * rare)
        count = self._log_concave(log_mass, moments, n, shape)
        return td.where(p > 0.5, n - count, count)

    def _hypergeometric(self, good: Array, bad: Array, taken: Array, shape: tuple[int, ...]) -> Array:
        total, few, many = good + bad, td.minimum(good, bad), td.maximum(good, bad)
        n, share = td.minimum(taken, total - taken), few / td.maximum(total, 1)

        def log_mass(k: Array) -> Array:
            of_few = log_factorial(k) + log_factorial(few - k)
            return -of_few - log_factorial(n - k) - log_factorial(many - n + k)

        variance = n * share * (1 - share) * (total - n) / td.maximum(total - 1, 1)
        moments = n * share, variance, td.floor((n + 1) * (few + 1) / (total + 2))
        count = self._log_concave(log_mass, moments, td.minimum(n, few), shape)
        count = td.where(good > bad, n - count, count)
        return td.where(n < taken, good - count, count)

    def _allot(self, counts: Array, weights: Array, divide: Callable[[Array, Array, Array], Array]) -> Array:
        """Shares `counts` out along the last axis of `weights`, between halves and then halves of those.

        `divide(counts, left, right)` draws how many go to the left.
        """
        *batch, length = weights.shape
        levels = (length - 1).bit_length()
        weights = td.pad(weights, [(0, 0)] * len(batch) + [(0, 2**levels - length)])
        counts = counts[..., None]
        for level in range(levels):
            halves = td.sum(weights.reshape(*batch, 2**level, 2, 2 ** (levels - level - 1)), axis=-1)
            left = divide(counts, halves[..., 0], halves[..., 1])
            counts = td.stack([left, counts - left], axis=-1).reshape(*left.shape[:-1], 2 ** (level + 1))
        return counts[..., :length].astype(_dtypes.int64)
