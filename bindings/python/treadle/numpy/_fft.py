"""`numpy.fft`."""

from collections.abc import Sequence
from typing import Any

import treadle as td

from .._array import Array, Axes
from .._call import call
from ._creation import device_of
from ._registry import function
from ._support import ArrayLike, Out, as_array, into

_Sizes = Sequence[int] | None


def _along_axis(name: str) -> None:
    def transform(
        a: ArrayLike, n: int | None = None, axis: int = -1, norm: str | None = None, out: Out = None
    ) -> Any:
        return into(name, out, getattr(td.fft, name)(as_array(a), n=n, axis=axis, norm=norm), "same_kind")

    transform.__name__ = name
    function(transform)


def _along_axes(name: str, usual: _Sizes) -> None:
    def transform(
        a: ArrayLike, s: _Sizes = None, axes: _Sizes = usual, norm: str | None = None, out: Out = None
    ) -> Any:
        x, general = as_array(a), getattr(td.fft, name[:-1] + "n")
        if axes is None or len(set(axes)) == len(axes) or "r" in name:
            return into(name, out, general(x, s=s, axes=axes, norm=norm), "same_kind")
        for place, axis in reversed(list(enumerate(axes))):  # An axis that repeats is transformed again.
            x = general(x, s=s and [s[place]], axes=[axis], norm=norm)
        return into(name, out, x, "same_kind")

    transform.__name__ = name
    function(transform)


for _name in ("fft", "ifft", "rfft", "irfft", "hfft", "ihfft"):
    _along_axis(_name)
for _name in ("fft", "ifft", "rfft", "irfft"):
    _along_axes(f"{_name}2", (-2, -1))
    _along_axes(f"{_name}n", None)


def _frequencies(name: str, n: int, d: Any, device: Any) -> Array:
    if isinstance(d, Array):
        return call(name, None, n, 1.0, device=d.device) / d
    return call(name, None, n, d, device=device_of(device))


@function
def fftfreq(n: int, d: Any = 1.0, device: Any = None) -> Array:
    return _frequencies("td_fftfreq", n, d, device)


@function
def rfftfreq(n: int, d: Any = 1.0, device: Any = None) -> Array:
    return _frequencies("td_rfftfreq", n, d, device)


@function
def fftshift(x: ArrayLike, axes: Axes = None) -> Array:
    return td.fft.fftshift(as_array(x), axes=axes)


@function
def ifftshift(x: ArrayLike, axes: Axes = None) -> Array:
    return td.fft.ifftshift(as_array(x), axes=axes)
