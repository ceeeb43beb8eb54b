"""Running a NumPy function on the host, for what the device cannot do, and saying so."""

import os
import sys
import warnings
from collections.abc import Callable
from typing import Any, Literal, get_args

import numpy as np
import numpy.typing as npt

from . import _dtypes, _transfer, _views, errors
from ._array import Array
from ._call import call

__all__ = ["set_host_fallback"]

Policy = Literal["warn", "error", "allow"]

_policy: str | None = None
_reported: set[str] = set()


def _checked(setting: str, policy: str) -> str:
    if policy not in get_args(Policy):
        raise errors.ArgumentError(f"{setting} takes 'warn', 'error' or 'allow', not {policy!r}")
    return policy


def set_host_fallback(policy: Policy) -> None:
    """Says what a NumPy function does when it has to leave the device: warn once, raise, or go quietly.

    The default is TREADLE_HOST_FALLBACK, or else "warn". Functions that have warned will warn once more.
    """
    global _policy
    _policy = _checked("set_host_fallback", policy)
    _reported.clear()


def _depth_of_caller() -> int:
    frame, depth = sys._getframe(1), 1
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in ("treadle", "numpy"):
        frame, depth = frame.f_back, depth + 1
    return depth


def report(name: str, reason: str) -> None:
    policy = _policy or _checked("TREADLE_HOST_FALLBACK", os.environ.get("TREADLE_HOST_FALLBACK") or "warn")
    message = f"{name} runs on the host: {reason}"
    if policy == "error":
        raise errors.HostFallbackError(message)
    if policy == "warn" and name not in _reported:
        warnings.warn(message, errors.HostFallbackWarning, _depth_of_caller())
        _reported.add(name)


def map_nested(function: Callable[[Any], Any], value: Any) -> Any:
    """Applies `function` to the leaves of lists, tuples and dicts."""
    if type(value) is dict:
        return {name: map_nested(function, item) for name, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map_nested(function, item) for item in value)
    if isinstance(value, tuple) and hasattr(value, "_make"):
        return value._make(map_nested(function, item) for item in value)
    return function(value)


def _address(values: npt.NDArray[Any]) -> int:
    return int(values.__array_interface__["data"][0])


class Mirror:
    """Host copies of a call's arrays, which have their strides and overlap one another as they do."""

    def __init__(self) -> None:
        self._storages: dict[tuple[int, _dtypes.DType], tuple[Array, npt.NDArray[Any]]] = {}
        self._arrays: list[tuple[Array, npt.NDArray[Any], bytes]] = []

    def to_host(self, x: Any) -> Any:
        if not isinstance(x, Array):
            return x
        if x._is_scalar:
            return _transfer.download(x)[()]
        if x._storage is None or x.quantization or not x.size:
            host = _transfer.download(x)
        else:
            key = (id(x._storage), x.dtype)
            if key not in self._storages:
                self._storages[key] = x, _transfer.download(call("td_storage", x))
            strides, offset = _views.placement(x)
            steps = [stride * x.itemsize for stride in strides]
            host = np.lib.stride_tricks.as_strided(self._storages[key][1][offset:], x.shape, steps)
        if not x._writable or x.quantization:
            host.flags.writeable = False
        self._arrays.append((x, host, host.tobytes()))
        return host

    def write_back(self) -> None:
        for x, host, before in self._arrays:
            if host.tobytes() != before:
                _views.assign(x, _transfer.upload(host, x.device))

    def _argument_viewed(self, result: npt.NDArray[Any]) -> tuple[Array, npt.NDArray[Any]] | None:
        return next(((x, host) for x, host, _ in self._arrays if np.may_share_memory(host, result)), None)

    def to_device(self, result: Any) -> Any:
        """An array for a numeric result: the argument or the view of one that it is, or else a copy."""
        if type(result) is not np.ndarray or not _dtypes.is_supported(result.dtype):
            return result
        for x, host, _ in self._arrays:
            if result is host:
                return x
        viewed = self._argument_viewed(result)
        if viewed is None or viewed[0].dtype != result.dtype or viewed[0].quantization:
            copy = _transfer.upload(result, self._arrays[0][0].device if self._arrays else None)
            return copy if viewed is None and result.flags.writeable else _views.read_only(copy)
        x, host = viewed
        _views.share(x)
        offset = _views.placement(x)[1] + (_address(result) - _address(host)) // x.itemsize
        strides = [stride // x.itemsize for stride in result.strides]
        view = _views.view("td_as_strided", x, result.shape, strides, offset)
        return view if result.flags.writeable else _views.read_only(view)

    def on_host(self, result: Any) -> Any:
        """A result as NumPy gave it. A view of a copy is read-only, since a write would reach no argument."""
        if not isinstance(result, np.ndarray):
            return result
        if self._argument_viewed(result):
            result = result.view()
            result.flags.writeable = False
        return result


def run(function: Callable[..., Any], arguments: Any, options: dict[str, Any], *, upload: bool) -> Any:
    """Calls `function` on host copies, and assigns what it changes in them to the arrays themselves."""
    mirror = Mirror()
    result = function(*map_nested(mirror.to_host, tuple(arguments)), **map_nested(mirror.to_host, options))
    mirror.write_back()
    given = [*arguments, *options.values()]
    given += [item for value in given if type(value) is tuple for item in value]

    def convert(value: Any) -> Any:
        if any(value is argument for argument in given):
            return value
        return mirror.to_device(value) if upload else mirror.on_host(value)

    return map_nested(convert, result)
