"""Starting work, and recording a step to run it many times."""

import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from . import _views, _wgpu, errors
from ._array import Array
from ._c import c
from ._call import run
from ._creation import asarray
from ._device import Device, as_device
from ._dtypes import DTypeLike
from ._waiting import interruptibly

__all__ = ["Program", "eval", "record", "variable", "write"]

PREPARATIONS: list[Callable[[Device], object]] = []
"""Each is called before a step is recorded, to make the variables that the step may need."""


def eval(*arrays: Array) -> None:
    """Starts computing the arrays, fused together, and keeps their values. Does not wait."""
    by_device: dict[Device, list[Array]] = {}
    for x in arrays:
        if not isinstance(x, Array):
            raise errors.DTypeError(f"eval: takes arrays, not {type(x).__name__}")
        by_device.setdefault(x.device, []).append(x)
    for device, group in by_device.items():
        if device._context.is_host:  # There, starting is all of the work.
            interruptibly(device._context, run, "td_eval", group)
        else:
            run("td_eval", group)


def variable(initial: Any, /, *, dtype: DTypeLike | None = None, device: Device | None = None) -> Array:
    """A copy of `initial` that a recorded program can change, and whose changes it sees."""
    return _views.variable(asarray(initial, dtype=dtype, device=device))


def write(target: Array, values: Any, /) -> None:
    """Sets a variable from host values, with no kernel and no new buffer if it is contiguous."""
    if not isinstance(target, Array):
        raise errors.DTypeError(f"write: the target must be an array, not {type(target).__name__}")
    if not target._is_variable or not target._writable:
        target[...] = values
        return
    with errors.translated("write"):
        host = np.asarray(np.broadcast_to(np.asarray(values, target.dtype), target.shape), order="C")
    target._device._context.writes += 1
    run("td_write", target, host.ctypes.data, host.nbytes)


class Program:
    """A step with its kernels compiled and its buffers allocated. Make one with `record`."""

    def __init__(self, device: Device, handle: int) -> None:
        self.device = device
        self._handle = handle
        weakref.finalize(self, device._context.garbage.append, (c.td_program_destroy, handle))

    def run(self) -> None:
        """Starts one run on the variables' present values. Compiles nothing and does not wait."""
        self.device._context.writes += 1
        run("td_program_run", self._handle, device=self.device)

    __call__ = run

    def check(self) -> None:
        """Raises, once, what an earlier run met on the device, such as a bad index. Never waits: a later call tells."""
        run("td_program_check", self._handle, device=self.device)

    def encode(self, encoder: Any) -> None:
        """Adds one run to a `wgpu.GPUCommandEncoder`. Submit that before any other use of the variables.

        It starts with `check`, and adds nothing if that raises.
        """
        handle = _wgpu.handle(encoder, "GPUCommandEncoder", self.device.wgpu_device)
        run("td_program_encode", self._handle, handle, device=self.device)

    def replace_texture(self, recorded: Any, replacement: Any) -> None:
        """From now on uses `replacement` where the step named `recorded`, as for a canvas's texture of each frame."""
        handles = [
            _wgpu.handle(texture, "GPUTexture", self.device.wgpu_device)
            for texture in (recorded, replacement)
        ]
        run("td_program_replace_texture", self._handle, *handles, device=self.device)

    def __reduce__(self) -> Any:
        raise errors.UnsupportedError("a program cannot be pickled or copied; record it again")


def record(step: Callable[[], object], /, *, device: Device | None = None) -> Program:
    """Calls `step` once, and records what it assigns to variables, without changing them.

    Any other array that `step` reads is fixed at its present value. It cannot read values back.
    """
    device = as_device(device)
    context = device._context
    raised: list[BaseException] = []
    for prepare in PREPARATIONS:
        prepare(device)

    def trampoline(*_: object) -> int:
        outer, context.recording = context.recording, object()
        try:
            step()
        except BaseException as error:  # ctypes would print it and go on.
            raised.append(error)
        context.recording = outer
        return int(c.TD_ERROR_CANCELLED if raised else c.TD_OK)

    try:
        handle = run("td_record", c.td_step(trampoline), None, device=device)
    except errors.Error:
        if not raised:
            raise
    if raised:
        raise raised.pop()
    return Program(device, handle)
