"""`numpy.random`, with arrays drawn on the device.

A generator keeps NumPy's bit generator as its whole state, so seeds, spawning and pickles work as there. A
single number comes straight from it. An array takes 64 bits from it to choose a stream of the device's, so it
has NumPy's distribution but not NumPy's values.
"""

import functools
import inspect
from collections.abc import Callable
from typing import Any, Self

import numpy as np

import treadle as td

from .. import errors
from .._array import Array
from .._call import call
from .._checks import require
from .._device import Device
from .._distributions import Size
from .._dtypes import DTypeLike
from . import _registry
from ._support import as_array, check_word, holds_arrays, into


def _count_recorded_draws(device: Device) -> None:
    """A recorded step's 64 bits are fixed, so it adds a count that rises with each run."""
    if device._recorded_draws is None:
        device._recorded_draws = td.variable(0, dtype=np.uint64, device=device)


td._program.PREPARATIONS.append(_count_recorded_draws)


class _Stream(td.random.Generator):
    """Draws on the default device, with NumPy's signatures."""

    def __init__(self, bit_generator: np.random.BitGenerator) -> None:
        self._bit_generator = bit_generator

    @property
    def _device(self) -> Device:  # type: ignore[override]
        return td.default_device()

    def _draw(self, name: str, dtype: DTypeLike, size: Size, *bounds: Any) -> Array:
        high, low = map(int, self._bit_generator.random_raw(2))  # Some bit generators give only 32 bits.
        counter = call("td_full", np.uint64, (), (high << 32 ^ low) % 2**64)
        if self._device._context.recording:
            counter = counter + self._device._recorded_draws
            self._device._recorded_draws += 1
        return call(name, 0, counter, dtype, () if size is None else size, *bounds)

    def _filling(self, name: str, size: Size, dtype: DTypeLike, out: Any, *parameters: Any) -> Any:
        if np.dtype(dtype) not in (np.float32, np.float64):
            raise errors.DTypeError(f"{name}: cannot draw {np.dtype(dtype)} values")
        size = out.shape if size is None and out is not None else size
        return into(name, out, getattr(td.random.Generator, name)(self, *parameters, size, dtype), "no")

    def random(self, size: Size = None, dtype: DTypeLike = np.float64, out: Any = None) -> Any:
        return self._filling("random", size, dtype, out)

    def standard_normal(self, size: Size = None, dtype: DTypeLike = np.float64, out: Any = None) -> Any:
        return self._filling("standard_normal", size, dtype, out)

    def standard_exponential(
        self, size: Size = None, dtype: DTypeLike = np.float64, method: str = "zig", out: Any = None
    ) -> Any:
        check_word("standard_exponential", "method", method, ("zig", "inv"))
        return self._filling("standard_exponential", size, dtype, out)

    def standard_gamma(
        self, shape: Any, size: Size = None, dtype: DTypeLike = np.float64, out: Any = None
    ) -> Any:
        return self._filling("standard_gamma", size, dtype, out, shape)

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Size = None) -> Array:  # type: ignore[override]
        return require(super().uniform(low, high, size), ~np.less(high, low), "uniform: high - low < 0")

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Size = None) -> Array:  # type: ignore[override]
        return super().normal(loc, scale, size)

    def shuffle(self, x: Any, axis: int = 0) -> None:
        if isinstance(x, Array):
            super().shuffle(x, axis)
        else:
            np.random.Generator(self._bit_generator).shuffle(x, axis)


class _LegacyStream(_Stream):
    """With the signatures of `RandomState`."""

    def rand(self, *lengths: int) -> Any:
        return self.random(lengths)

    def randn(self, *lengths: int) -> Any:
        return self.standard_normal(lengths)

    def random_sample(self, size: Size = None) -> Any:
        return self.random(size)

    def randint(self, low: Any, high: Any = None, size: Size = None, dtype: DTypeLike = int) -> Array:
        return self.integers(low, high, size, dtype)

    def random_integers(self, low: Any, high: Any = None, size: Size = None) -> Array:
        low, high = (1, low) if high is None else (low, high)
        return self.integers(low, high, size, endpoint=True)

    def tomaxint(self, size: Size = None) -> Array:
        return self.integers(2**63, size=size)

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Size = None) -> Array:  # type: ignore[override]
        return td.random.Generator.uniform(self, low, high, size)

    def choice(self, a: Any, size: Size = None, replace: bool = True, p: Any = None) -> Array:  # type: ignore[override]
        if np.ndim(a) > 1:
            raise errors.ArgumentError(f"choice: a must be 1-dimensional, not of shape {np.shape(a)}")
        return super().choice(a, size, replace, p)


def _is_host_work(name: str, given: dict[str, Any]) -> bool:
    """Whether the call asks for one number, or picks among items that a device cannot hold."""
    values = list(given.values())[1:]
    if td.default_device()._context.recording or any(map(holds_arrays, values)):
        return False
    if name in ("choice", "permutation", "permuted") and not td._dtypes.is_supported(
        np.asarray(values[0]).dtype
    ):
        return True
    if name == "choice":
        return given.get("size") is None and np.ndim(values[0]) < 2
    return (
        name != "permutation"
        and given.get("size") is None
        and "lengths" not in given
        and not any(map(np.ndim, values))
    )


def _method(stream: type, original: type, name: str) -> Callable[..., Any]:
    implementation = getattr(stream, name)
    signature = inspect.signature(implementation)

    def method(self: Any, /, *arguments: Any, **options: Any) -> Any:
        on_host = getattr(self._host, name)
        given = signature.bind(self, *arguments, **options).arguments
        if name == "bytes" or _is_host_work(name, given):
            return on_host(*arguments, **options)
        bound = functools.partial(implementation, self._stream)
        public = _registry.public_form(
            bound, on_host, f"numpy.random.{name}", gives_scalars=given.get("size") is None
        )
        return public(*arguments, **options)

    method.__name__, method.__doc__ = name, getattr(original, name).__doc__
    method.__signature__ = signature  # type: ignore[attr-defined]
    return method


class Generator:
    """NumPy's `Generator` over one of its bit generators, with arrays drawn on the device."""

    def __init__(self, bit_generator: np.random.BitGenerator) -> None:
        self.bit_generator = bit_generator
        self._host, self._stream = np.random.Generator(bit_generator), _Stream(bit_generator)

    def spawn(self, n_children: int) -> list[Self]:
        """New generators with independent streams."""
        return [type(self)(child) for child in self.bit_generator.spawn(n_children)]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.bit_generator,)

    def __repr__(self) -> str:
        return repr(self._host)


class RandomState:
    """NumPy's older generator, with arrays drawn on the device."""

    def __init__(self, seed: Any = None) -> None:
        self._host = np.random.RandomState(_on_host(seed))

    @property
    def _stream(self) -> _LegacyStream:
        return _LegacyStream(self._host._bit_generator)

    def seed(self, seed: Any = None) -> None:
        """Starts the stream of `seed`."""
        self._host.seed(_on_host(seed))

    def get_state(self, legacy: bool = True) -> Any:
        """The state, from which `set_state` repeats the draws that follow."""
        return self._host.get_state(legacy)  # type: ignore[call-overload]

    def set_state(self, state: Any) -> None:
        """Goes back to what `get_state` gave."""
        self._host.set_state(state)

    def __repr__(self) -> str:
        return repr(self._host)


def _on_host(seed: Any) -> Any:
    return as_array(seed).tolist() if holds_arrays(seed) else seed


def default_rng(seed: Any = None) -> Generator:
    """A `Generator`, from whatever NumPy's takes as a seed."""
    return (
        seed
        if isinstance(seed, Generator)
        else Generator(np.random.default_rng(_on_host(seed)).bit_generator)
    )


for _class, _stream, _original in (
    (Generator, _Stream, np.random.Generator),
    (RandomState, _LegacyStream, np.random.RandomState),
):
    for _name in vars(_original):
        if _name[0] != "_" and hasattr(_stream, _name) and not hasattr(_class, _name):
            setattr(_class, _name, _method(_stream, _original, _name))

# The functions share their state with NumPy's own, so that a seed also reaches the libraries that use those.
_shared = RandomState()
_shared._host = np.random.mtrand._rand
globals().update({name: getattr(_shared, name) for name in np.random.__all__ if hasattr(_shared, name)})
ranf = sample = _shared.random_sample  # type: ignore[attr-defined]
__getattr__ = _registry.publish(globals(), np.random)
