"""Traced functions (treadle/transform.h), with arrays in and out."""

import ctypes
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from . import _program, errors
from ._array import Array
from ._c import c, exception
from ._call import adopt
from ._creation import asarray
from ._device import Device, as_device

NUMBERS = (int, float, complex)


def is_numeric(leaf: object) -> bool:
    return isinstance(leaf, (Array, np.ndarray, np.generic, *NUMBERS))


def device_of(name: str, leaves: Sequence[Any]) -> Device:
    devices = {x._device for x in leaves if isinstance(x, Array)}
    if len(devices) > 1:
        raise errors.ArgumentError(f"{name}: the arrays are on different devices; use to_device")
    return devices.pop() if devices else as_device(None)


def as_array(leaf: Any, device: Device) -> Array:
    return leaf if isinstance(leaf, Array) else asarray(leaf, device=device)


def is_tracing(device: Device) -> bool:
    with device._context as context:
        return bool(c.td_is_tracing(context))


def _handles(arrays: Sequence[Array | None]) -> Any:
    return (ctypes.c_void_p * (len(arrays) + 1))(*[None if x is None else x._tensor() for x in arrays])


def _filled(device: Device, count: int, fill: Callable[[Any, Any], Any]) -> tuple[Any, list[Array]]:
    """Calls `fill(tensors, error)`, a C function that gives `count` tensors."""
    tensors: Any = (ctypes.c_void_p * (count + 1))()
    error = c.td_error()
    with device._context as context:
        scope = c.td_scope_begin(context)
        try:
            result = fill(tensors, error)
            if error.status:
                raise exception(error)
            return result, [adopt(device, tensor) for tensor in tensors[:count]]
        finally:
            c.td_scope_end(scope, None)


class Function:
    """Calls `body` on arrays that stand for the arguments; it returns the results."""

    def __init__(
        self,
        device: Device,
        tracing: int,
        arguments: Sequence[Array],
        body: Callable[[list[Array]], Sequence[Array]],
    ) -> None:
        self.device = device
        has_values = tracing == c.TD_TRACE_VALUES
        with device._context as handle:
            context, outer = device._context, device._context.recording
            if not has_values:
                for prepare in _program.PREPARATIONS:
                    prepare(device)
                # As in a recorded step, an outer array that is no variable cannot be assigned to.
                context.recording = object()
            self._destroy: Callable[[], object] = lambda: None
            try:
                self._handle, parameters = _filled(
                    device,
                    len(arguments),
                    lambda tensors, error: c.td_function_begin(
                        handle, tracing, _handles(arguments), len(arguments), tensors, error
                    ),
                )
                self._destroy = weakref.finalize(
                    self, context.garbage.append, (c.td_function_destroy, self._handle)
                )
                results = body([x._adopt(p) for x, p in zip(arguments, parameters, strict=True)])
                if c.td_function_end(self._handle, _handles(results), len(results), error := c.td_error()):
                    raise exception(error)
            except BaseException:
                self.close()
                raise
            finally:
                context.recording = outer

    def apply(self, c_function: Any, arrays: Sequence[Array | None], count: int) -> list[Array]:
        """Calls `td_function_vjp` or its like, which gives `count` arrays."""
        return _filled(
            self.device,
            count,
            lambda out, error: c_function(self._handle, _handles(arrays), len(arrays), out, error),
        )[1]

    def derive(self, inputs: Sequence[Array], outputs: Sequence[Array]) -> list[Array]:
        """The outputs, with this function as their derivative."""
        return _filled(
            self.device,
            len(outputs),
            lambda out, error: c.td_with_derivative(
                self._handle, _handles(inputs), len(inputs), _handles(outputs), len(outputs), out, error
            ),
        )[1]

    def close(self) -> None:
        self._destroy()
        with self.device._context:  # Entering frees it.
            pass

    def __enter__(self) -> "Function":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
