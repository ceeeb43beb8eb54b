"""Treadle arrays as the chunks of `dask.array`. Importing this module registers them with Dask."""

from collections.abc import Sequence
from typing import Any

import dask.array
import numpy as np
from dask.callbacks import Callback
from dask.sizeof import sizeof
from distributed import WorkerPlugin

import treadle as td

__all__ = ["DevicePlugin", "from_host", "to_host"]


def _settled_size(x: td.Array) -> int:
    """Starts the work too: a pending chunk holds all its inputs, which Dask takes to be freed."""
    td.eval(x)
    return x.nbytes


def _after_local_task(key: Any, result: Any, *_: Any) -> None:
    sizeof(result)  # As the workers of a cluster do; it finds the chunks within tuples and dicts.


dask.array.register_chunk_type(td.Array)
sizeof.register(td.Array, _settled_size)
Callback(posttask=_after_local_task).register()


def from_host(x: dask.array.Array) -> dask.array.Array:
    """The same array with Treadle chunks, each on the default device of the worker that makes it."""
    return x.map_blocks(td.asarray, meta=td.empty((0,) * x.ndim, dtype=x.dtype))


def to_host(x: dask.array.Array) -> dask.array.Array:
    """The same array with NumPy chunks."""
    return x.map_blocks(np.asarray, meta=np.empty((0,) * x.ndim, x.dtype))


class DevicePlugin(WorkerPlugin):  # type: ignore[misc]
    """Gives each worker its default device: `client.register_plugin(DevicePlugin(["nvidia", "amd"]))`.

    Workers that are named by numbers, as those of a `LocalCluster` are, take the `adapters` in turn.
    Without any, each worker's TREADLE_ADAPTER chooses. The `options` are those of `treadle.Device`.
    """

    name = "treadle-device"

    def __init__(self, adapters: Sequence[str] = (), **options: Any) -> None:
        self.adapters, self.options = list(adapters), options

    def setup(self, worker: Any) -> None:
        if self.adapters and not str(worker.name).isdigit():
            raise td.errors.ArgumentError(f"the worker {worker.name!r} has no number to pick an adapter by")
        adapter = self.adapters[int(worker.name) % len(self.adapters)] if self.adapters else None
        td.set_default_device(td.Device(adapter=adapter, **self.options))
