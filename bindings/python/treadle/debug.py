"""Seeing what happens: storage, the pending graph, generated code, and time."""

import contextlib
import dataclasses
from collections.abc import Iterator
from typing import Any

from ._array import Array
from ._c import c
from ._call import run
from ._device import Device, as_device

__all__ = ["Profile", "describe", "dot", "profile", "wgsl"]


def _text(name: str, *arguments: Any, device: Device | None = None) -> str:
    text = run(name, *arguments, device=device)
    try:
        return str(c.td_text_string(text).decode(errors="replace"))
    finally:
        c.td_text_destroy(text)


def describe(x: Array) -> str:
    """One line on the dtype, shape, strides and buffers of `x`. Evaluates nothing."""
    return _text("td_describe", x)


def dot(*arrays: Array) -> str:
    """The work that `eval` would start for these arrays, as Graphviz DOT with a cluster for each kernel."""
    return _text("td_graph_dot", arrays)


def wgsl(*arrays: Array) -> str:
    """The kernels that `eval` would run for these arrays."""
    return _text("td_graph_wgsl", arrays)


@dataclasses.dataclass
class Profile:
    """The time of each dispatch: a table of kernels, and JSON for Perfetto. Empty until its block ends."""

    table: str = ""
    trace: str = ""


@contextlib.contextmanager
def profile(device: Device | None = None) -> Iterator[Profile]:
    """Times the dispatches that are submitted within a `with` block."""
    device, result = as_device(device), Profile()
    run("td_profile_begin", device=device)
    try:
        yield result
    finally:
        handle = run("td_profile_end", device=device)
        try:
            result.table = _text("td_profile_table", handle, device=device)
            result.trace = _text("td_profile_trace", handle, device=device)
        finally:
            c.td_profile_destroy(handle)
