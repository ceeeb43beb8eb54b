"""The standard's `fft` extension: discrete Fourier transforms of any length."""

import operator
from collections.abc import Sequence
from typing import Literal

from . import errors
from ._array import Array, Axes
from ._c import c
from ._call import call
from ._device import Device
from ._dtypes import DTypeLike

__all__ = [
    "fft", "fft2", "fftfreq", "fftn", "fftshift", "hfft", "ifft", "ifft2", "ifftn", "ifftshift", "ihfft",
    "irfft", "irfft2", "irfftn", "rfft", "rfft2", "rfftfreq", "rfftn",
]  # fmt: skip

_Norm = Literal["backward", "ortho", "forward"] | None
_Sizes = Sequence[int] | None


def _norm(name: str, norm: _Norm) -> int:
    if norm not in (None, "backward", "ortho", "forward"):
        raise errors.ArgumentError(f'{name}: norm must be "backward", "ortho" or "forward", not {norm!r}')
    return int(getattr(c, f"TD_FFT_{(norm or 'backward').upper()}"))


def _along_axis(name: str, x: Array, n: int | None, axis: int, norm: _Norm) -> Array:
    with errors.translated(name):
        if n is not None and operator.index(n) < 1:
            raise ValueError(f"the length must be at least 1, not {n}")
    return call(f"td_{name}", x, -1 if n is None else n, axis, _norm(name, norm))


def _along_axes(name: str, x: Array, s: _Sizes, axes: _Sizes, norm: _Norm) -> Array:
    return call(f"td_{name}", x, () if s is None else s, axes, _norm(name, norm))


def fft(x: Array, /, *, n: int | None = None, axis: int = -1, norm: _Norm = "backward") -> Array:
    """The discrete Fourier transform along `axis`, which is first cut or padded with zeros to length `n`."""
    return _along_axis("fft", x, n, axis, norm)


def ifft(x: Array, /, *, n: int | None = None, axis: int = -1, norm: _Norm = "backward") -> Array:
    """The inverse of `fft`."""
    return _along_axis("ifft", x, n, axis, norm)


def rfft(x: Array, /, *, n: int | None = None, axis: int = -1, norm: _Norm = "backward") -> Array:
    """The `fft` of real values: the `n // 2 + 1` frequencies that are not negative."""
    return _along_axis("rfft", x, n, axis, norm)


def irfft(x: Array, /, *, n: int | None = None, axis: int = -1, norm: _Norm = "backward") -> Array:
    """The inverse of `rfft`: `n` real values, by default an even number."""
    return _along_axis("irfft", x, n, axis, norm)


def hfft(x: Array, /, *, n: int | None = None, axis: int = -1, norm: _Norm = "backward") -> Array:
    """The real spectrum of a Hermitian signal, of which `x` is the first half."""
    return _along_axis("hfft", x, n, axis, norm)


def ihfft(x: Array, /, *, n: int | None = None, axis: int = -1, norm: _Norm = "backward") -> Array:
    """The inverse of `hfft`."""
    return _along_axis("ihfft", x, n, axis, norm)


def fftn(x: Array, /, *, s: _Sizes = None, axes: _Sizes = None, norm: _Norm = "backward") -> Array:
    """`fft` along each of `axes`, with the lengths `s`."""
    return _along_axes("fftn", x, s, axes, norm)


def ifftn(x: Array, /, *, s: _Sizes = None, axes: _Sizes = None, norm: _Norm = "backward") -> Array:
    """The inverse of `fftn`."""
    return _along_axes("ifftn", x, s, axes, norm)


def rfftn(x: Array, /, *, s: _Sizes = None, axes: _Sizes = None, norm: _Norm = "backward") -> Array:
    """`rfft` along the last of `axes`, and `fft` along the others."""
    return _along_axes("rfftn", x, s, axes, norm)


def irfftn(x: Array, /, *, s: _Sizes = None, axes: _Sizes = None, norm: _Norm = "backward") -> Array:
    """The inverse of `rfftn`."""
    return _along_axes("irfftn", x, s, axes, norm)


def fft2(x: Array, /, *, s: _Sizes = None, axes: _Sizes = (-2, -1), norm: _Norm = "backward") -> Array:
    """`fftn` over the last two axes."""
    return _along_axes("fftn", x, s, axes, norm)


def ifft2(x: Array, /, *, s: _Sizes = None, axes: _Sizes = (-2, -1), norm: _Norm = "backward") -> Array:
    """The inverse of `fft2`."""
    return _along_axes("ifftn", x, s, axes, norm)


def rfft2(x: Array, /, *, s: _Sizes = None, axes: _Sizes = (-2, -1), norm: _Norm = "backward") -> Array:
    """`rfftn` over the last two axes."""
    return _along_axes("rfftn", x, s, axes, norm)


def irfft2(x: Array, /, *, s: _Sizes = None, axes: _Sizes = (-2, -1), norm: _Norm = "backward") -> Array:
    """The inverse of `rfft2`."""
    return _along_axes("irfftn", x, s, axes, norm)


def fftfreq(
    n: int, /, *, d: float = 1.0, dtype: DTypeLike | None = None, device: Device | None = None
) -> Array:
    """The frequency of each element of an `fft` of `n` samples that lie `d` apart."""
    return call("td_fftfreq", dtype, n, d, device=device)


def rfftfreq(
    n: int, /, *, d: float = 1.0, dtype: DTypeLike | None = None, device: Device | None = None
) -> Array:
    """The frequency of each element of an `rfft` of `n` samples that lie `d` apart."""
    return call("td_rfftfreq", dtype, n, d, device=device)


def fftshift(x: Array, /, *, axes: Axes = None) -> Array:
    """A spectrum with frequency zero moved to the middle of `axes`."""
    return call("td_fftshift", x, axes)


def ifftshift(x: Array, /, *, axes: Axes = None) -> Array:
    """The inverse of `fftshift`."""
    return call("td_ifftshift", x, axes)
