"""Counter-based random numbers, made on the device. A seed gives one stream on every backend.

The methods are those of `numpy.random.Generator`; the stream is Treadle's own.
"""

import math
import operator
import secrets
from typing import Any, TypeAlias

import numpy as np

import treadle as td

from . import _dtypes, errors
from ._array import Array
from ._call import call
from ._checks import require
from ._device import Device, as_device
from ._distributions import Distributions, Size
from ._dtypes import DTypeLike
from ._program import PREPARATIONS, variable
from ._sampling import checked, shape_of_draw

__all__ = ["Generator", "default_generator", "default_rng", "seed"]

Parameter: TypeAlias = Any
"""A number, or an array or a sequence of them."""

_SPARSE = 64  # A sample counts as sparse if the population is this many times as large.


class Generator(Distributions):
    """Counts its draws in a variable, so each run of a recorded program draws new numbers."""

    def __init__(self, seed: int | None = None, *, device: Device | None = None) -> None:
        self.seed = secrets.randbits(64) if seed is None else seed
        self._counter = variable(0, device=device)
        self._device = self._counter.device

    def _draw(self, name: str, dtype: DTypeLike, size: Size, *bounds: Any) -> Array:
        with self._device._context:
            values = call(name, self.seed, self._counter, dtype, () if size is None else size, *bounds)
            self._counter += 1
        return values

    def random(self, size: Size = None, dtype: DTypeLike = _dtypes.float64) -> Array:
        """Uniform in [0, 1)."""
        return self._draw("td_random_uniform", dtype, size)

    def standard_normal(self, size: Size = None, dtype: DTypeLike = _dtypes.float64) -> Array:
        """Normal, with mean 0 and standard deviation 1."""
        return self._draw("td_random_normal", dtype, size)

    def uniform(
        self,
        low: Parameter = 0.0,
        high: Parameter = 1.0,
        size: Size = None,
        dtype: DTypeLike = _dtypes.float64,
    ) -> Array:
        """Uniform from `low` up to `high`."""
        low, high = checked("uniform", "low", low, "real"), checked("uniform", "high", high, "real")
        values = self.random(shape_of_draw("uniform", size, low, high), dtype)
        return td.astype(values * (high * 1.0 - low) + low, dtype, copy=False)

    def normal(
        self,
        loc: Parameter = 0.0,
        scale: Parameter = 1.0,
        size: Size = None,
        dtype: DTypeLike = _dtypes.float64,
    ) -> Array:
        """Normal, with mean `loc` and standard deviation `scale`."""
        loc, scale = checked("normal", "loc", loc, "real"), checked("normal", "scale", scale, "non-negative")
        values = self.standard_normal(shape_of_draw("normal", size, loc, scale), dtype)
        return td.astype(values * scale + loc, dtype, copy=False)

    def integers(
        self,
        low: Parameter,
        high: Parameter = None,
        size: Size = None,
        dtype: DTypeLike = _dtypes.int64,
        endpoint: bool = False,
    ) -> Array:
        """From `low` up to `high`, which only `endpoint` includes; from 0 up to `low` if there is no `high`."""
        dtype = _dtypes.as_dtype(dtype)
        if dtype.kind not in "biu":
            raise errors.DTypeError(f"integers: cannot draw {dtype} values")
        ends = [x if isinstance(x, Array) else _whole(x) for x in ((0, low) if high is None else (low, high))]
        shape, least, greatest = shape_of_draw("integers", size, *ends), ends[0], ends[1] - (not endpoint)
        first, last = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        if not math.prod(shape):
            return td.zeros(shape, dtype=dtype, device=self._device)
        if type(least) is type(greatest) is int and least <= greatest < 2**63 - 1 and dtype.kind != "b":
            if least < first or greatest > last:
                raise errors.BoundsError(f"integers: {least} to {greatest} is out of bounds for {dtype}")
            return self._draw("td_random_integers", dtype, shape, least, greatest + 1)
        wide = _dtypes.int64 if dtype.kind == "i" else _dtypes.uint64
        message = f"integers: a bound is out of range for {dtype}, or the range is empty"
        least, greatest = (
            require(least, least >= first, message),
            require(greatest, greatest <= last, message),
        )
        if not isinstance(least, Array) and not isinstance(greatest, Array):
            require(None, least <= greatest, message)
        elif not endpoint:
            greatest = require(greatest, ends[1] > first, message)
        bounds = [td.asarray(x, dtype=wide, device=self._device) for x in (least, greatest)]
        return self._draw("td_random_between", wide, shape, *bounds).astype(dtype)

    def bits(self, size: Size = None, dtype: DTypeLike = _dtypes.uint32) -> Array:
        """Uniform over all values of an integer dtype or bool."""
        return self._draw("td_random_bits", dtype, size)

    def bytes(self, length: int) -> bytes:
        """That many random bytes, on the host."""
        return np.asarray(self.bits(length, _dtypes.uint8)).tobytes()

    def _order(self, shape: Any, axis: int = -1) -> Array:
        return td.argsort(self.bits(shape, _dtypes.uint64), axis=axis)

    def _population(self, operation: str, x: Any, axis: int) -> tuple[Array | None, int]:
        """The items to pick from and their number; None for the integers below a number."""
        if not isinstance(x, list | tuple) and not np.ndim(x):
            try:
                return None, operator.index(x)
            except TypeError:
                raise errors.ArgumentError(f"{operation}: takes an array or an integer, not {x!r}") from None
        items = td.numpy._support.as_array(x) if isinstance(x, Array) else td.asarray(x, device=self._device)
        return items, items.shape[td.numpy._support.checked_axis(operation, axis, items.ndim)]

    def permutation(self, x: Any, axis: int = 0) -> Array:
        """A copy of `x` with its parts along `axis` in a random order; for an integer, of `arange(x)`."""
        items, count = self._population("permutation", x, axis)
        order = self._order(max(count, 0))
        return order if items is None else td.take(items, order, axis=axis)

    def shuffle(self, x: Any, axis: int = 0) -> None:
        """Puts the parts of an array along `axis`, or the items of a list, in a random order, in place."""
        if isinstance(x, Array):
            if not x.ndim:
                raise errors.DTypeError("shuffle: an array of rank 0 has nothing to reorder")
            x[...] = self.permutation(x, axis)
        else:
            np.random.default_rng(np.asarray(self.bits(4))).shuffle(x, axis)

    def permuted(self, x: Any, *, axis: int | None = None, out: Any = None) -> Array:
        """Each line of `x` along `axis` in a random order of its own; without an axis, all the elements."""
        items = td.asarray(x, device=self._device)
        order = self._order(items.size) if axis is None else self._order(items.shape, axis)
        result: Array = td.take_along_axis(items, order, axis=axis).reshape(items.shape)
        return result if out is None else td.numpy._support.into("permuted", out, result, "safe")

    def choice(
        self,
        a: Any,
        size: Size = None,
        replace: bool = True,
        p: Parameter = None,
        axis: int = 0,
        shuffle: bool = True,
    ) -> Array:
        """Parts of `a` along `axis`, or integers below `a`, with probabilities `p`. Their order is always random."""
        (items, count), shape = self._population("choice", a, axis), shape_of_draw("choice", size)
        wanted = math.prod(shape)
        if wanted and (count < 1 or (wanted > count and not replace)):
            raise errors.ArgumentError(f"choice: cannot take {wanted} from a population of {count}")
        if p is not None:
            places = self._weighted_places(p, count, wanted, replace)
        elif replace or wanted == 1:
            places = self.integers(count, size=wanted)
        elif count > _SPARSE * max(wanted, _SPARSE):
            places = self._distinct_places(count, wanted)
        else:
            places = self._order(count)[:wanted]
        places = call("td_reshape", places, shape)
        return places if items is None else td.take(items, places, axis=axis)

    def _distinct_places(self, count: int, wanted: int) -> Array:
        """Of a population too large to permute: the first different ones among more draws than could repeat."""
        draws = self.integers(count, size=wanted + wanted // 8 + _SPARSE)
        order = td.argsort(draws)
        repeats = td.diff(td.take(draws, order), prepend=-1) == 0
        return td.take(draws, td.sort(order + repeats * draws.size)[:wanted])

    def _weighted_places(self, p: Parameter, count: int, wanted: int, replace: bool) -> Array:
        given = checked("choice", "p", p, "non-negative")
        if np.shape(given) != (count,):
            raise errors.ShapeError(
                f"choice: p of shape {np.shape(given)} does not fit a population of {count}"
            )
        tolerance = math.sqrt(td.finfo(td.result_type(given, 1.0)).eps)
        given = require(given, abs(given.sum(dtype=float) - 1) <= tolerance, "choice: p does not sum to 1")
        if not replace:
            given = require(
                given, (given > 0).sum() >= wanted, "choice: p has fewer non-zero entries than size"
            )
        weights = td.asarray(given, dtype=_dtypes.float64, device=self._device)
        if not replace:  # The order in which exponential clocks with these rates ring.
            return td.argsort(self._exponential(count) / weights)[:wanted]
        # A parallel sum may wobble where a weight is 0, which would give that item a chance.
        totals = td.cumulative_max(td.where(weights > 0, td.cumulative_sum(weights), 0))
        return td.searchsorted(totals / totals[-1], self._uniform(wanted), side="right")


def _whole(bound: Any) -> Any:
    """Python's integers, which reach past either 64-bit dtype; an array of them if there are several."""
    with errors.translated("integers"):
        return np.frompyfunc(int, 1, 1)(np.asarray(bound, object))


def default_rng(seed: int | None = None, *, device: Device | None = None) -> Generator:
    """A generator for the stream of `seed`, or for an unpredictable one."""
    return Generator(seed, device=device)


def default_generator(device: Device | None = None) -> Generator:
    """The one that `treadle.nn.dropout` uses. Until `seed` is called its stream is unpredictable."""
    device = as_device(device)
    with device._context:
        if "_generator" not in vars(device):
            generator = vars(device)["_generator"] = Generator(0, device=device)
            generator._counter[...] = secrets.randbits(62)
        found: Generator = vars(device)["_generator"]
        return found


def seed(number: int, /, *, device: Device | None = None) -> None:
    """Restarts the default generator, also for functions that have been traced or recorded."""
    with errors.translated("seed"):
        default_generator(device)._counter[...] = int(
            np.random.SeedSequence(number).generate_state(1, np.uint64)[0] >> 2
        )


PREPARATIONS.append(default_generator)
