"""The caller's own WGSL, in the lazy graph and in recorded programs. The CPU backend runs none."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from . import _dtypes, errors
from ._array import Array, Operand, Shape
from ._c import c
from ._call import as_integers, call, call_many
from ._device import Device
from ._dtypes import DTypeLike

__all__ = ["Output", "custom", "expression"]


class Output(NamedTuple):
    """A result of a custom kernel. Elements that the kernel does not store are zero."""

    shape: Shape
    dtype: DTypeLike = _dtypes.float32
    stored_once: bool = False
    """The kernel stores each element exactly once and loads none, so later ops may fuse into it."""
    atomic: bool = False
    """Declares `atomic_add_NAME(index, value)` and its like, for int32 and uint32."""


def expression(wgsl: str, /, *operands: Operand, dtype: DTypeLike | None = None) -> Array:
    """An elementwise op that fuses like a built-in: one WGSL expression in `x0`, `x1`, ..."""
    return call("td_expression", wgsl, dtype, operands)


def custom(
    wgsl: str,
    /,
    inputs: Mapping[str, Operand],
    outputs: Mapping[str, Output],
    *,
    grid: Sequence[int] = (),
    name: str | None = None,
    device: Device | None = None,
) -> tuple[Array, ...]:
    """Runs a kernel that reads `load_NAME(index)` and writes `store_NAME(index, value)`; gives its outputs.

    With a `grid` of workgroups, `wgsl` declares `@compute @workgroup_size(...) fn main(...)`. Without
    one it declares `fn element(index: u32)`, which is called for each element of the first output.
    """
    if not all(isinstance(output, Output) for output in outputs.values()):
        raise errors.DTypeError("custom: each output must be a treadle.Output")
    kernel = {
        "name": name,
        "wgsl": wgsl,
        "inputs": [{"name": key, "tensor": value} for key, value in inputs.items()],
        "input_count": len(inputs),
        "outputs": [
            {
                "name": key,
                "dtype": output.dtype,
                "shape": as_integers("custom", output.shape),
                "flags": c.TD_OUTPUT_STORED_ONCE * output.stored_once | c.TD_OUTPUT_ATOMIC * output.atomic,
            }
            for key, output in outputs.items()
        ],
        "output_count": len(outputs),
        "grid": as_integers("custom", grid),
    }
    return tuple(call_many("td_custom", kernel, device=device, places=max(1, len(outputs)))[1:])
