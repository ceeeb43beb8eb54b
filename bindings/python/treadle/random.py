"""Counter-based random numbers, made on the device. A seed gives one stream on every backend.

The methods are those of `numpy.random.Generator`; the stream is Treadle's own.
"""

import secrets

from . import _dtypes
from ._array import Array, Shape
from ._call import call
from ._device import Device
from ._dtypes import DTypeLike
from ._program import variable

__all__ = ["Generator", "default_rng"]


class Generator:
    """Counts its draws in a variable, so each run of a recorded program draws new numbers."""

    def __init__(self, seed: int | None = None, *, device: Device | None = None) -> None:
        self.seed = secrets.randbits(64) if seed is None else seed
        self._counter = variable(0, device=device)

    def _draw(self, name: str, dtype: DTypeLike, size: Shape | None, *bounds: int) -> Array:
        with self._counter.device._context:
            values = call(name, self.seed, self._counter, dtype, () if size is None else size, *bounds)
            self._counter += 1
        return values

    def random(self, size: Shape | None = None, dtype: DTypeLike = _dtypes.float64) -> Array:
        """Uniform in [0, 1)."""
        return self._draw("td_random_uniform", dtype, size)

    def standard_normal(self, size: Shape | None = None, dtype: DTypeLike = _dtypes.float64) -> Array:
        return self._draw("td_random_normal", dtype, size)

    def uniform(
        self,
        low: float = 0.0,
        high: float = 1.0,
        size: Shape | None = None,
        dtype: DTypeLike = _dtypes.float64,
    ) -> Array:
        return self.random(size, dtype) * (high - low) + low

    def normal(
        self,
        loc: float = 0.0,
        scale: float = 1.0,
        size: Shape | None = None,
        dtype: DTypeLike = _dtypes.float64,
    ) -> Array:
        return self.standard_normal(size, dtype) * scale + loc

    def integers(
        self, low: int, high: int | None = None, size: Shape | None = None, dtype: DTypeLike = _dtypes.int64
    ) -> Array:
        """From `low` up to but without `high`; from 0 up to `low` if there is no `high`."""
        return self._draw("td_random_integers", dtype, size, *((0, low) if high is None else (low, high)))

    def bits(self, size: Shape | None = None, dtype: DTypeLike = _dtypes.uint32) -> Array:
        """Uniform over all values of an integer dtype or bool."""
        return self._draw("td_random_bits", dtype, size)


def default_rng(seed: int | None = None, *, device: Device | None = None) -> Generator:
    return Generator(seed, device=device)
