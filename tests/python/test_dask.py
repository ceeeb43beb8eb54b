"""Treadle arrays as Dask chunks, in one process and on a cluster of two."""

import os
import signal
from collections.abc import Iterator
from typing import Any

import numpy as np
import pytest

import treadle as td
from support import assert_same, counting, sample

pytestmark = pytest.mark.slow
BUDGET = 32 << 20


@pytest.fixture(scope="module")
def da() -> Any:
    import dask.array

    import treadle.dask  # noqa: F401

    return dask.array


@pytest.mark.runs_on("gpu", "cpu")
@pytest.mark.parametrize(
    "expression",
    [
        "np.exp(x) * 2 + x[:1]", "np.where(x > 0, x, 0).astype('f8')", "x.sum()", "x.sum(axis=0)", "x.max(axis=1)",
        "x.mean(axis=0)", "x.std()", "(x > 2).any(axis=0)", "x.argmax(axis=1)", "np.cumsum(x, axis=0)",
        "np.concatenate([x, x.T[:3, :10].T @ x[:3]])", "np.stack([x, -x], axis=1)", "x @ x.T",
        "np.tensordot(x, x, axes=(0, 0))", "x[::-2, 3:9].reshape(-1)", "x[[7, 0, 3]]",
    ],
)  # fmt: skip
def test_chunks_stay_on_the_device(da: Any, expression: str) -> None:
    host = sample((10, 12))
    x = td.dask.from_host(da.from_array(host, chunks=(5, 6)))
    with counting() as grown:
        result = eval(expression, {"np": np, "x": x}).compute()
    assert isinstance(result, td.Array)
    assert grown["bytes_downloaded"] <= 256
    assert_same(result, eval(expression, {"np": np, "x": host}), ulps=16, of_largest=True)


def eight_budgets(da: Any) -> tuple[Any, int]:
    """The sum of an array eight times as large as the budget, and its value."""
    count = 8 * BUDGET // 4
    x = td.dask.from_host(da.arange(count, chunks=1 << 19, dtype="int32"))
    return (x % 4).sum(), count // 4 * 6


@pytest.mark.runs_on("gpu")
def test_one_process_sums_more_than_its_budget(da: Any) -> None:
    with td.Device(memory_budget=BUDGET) as device, td.using(device):
        total, expected = eight_budgets(da)
        assert int(total.compute(scheduler="synchronous")) == expected
        assert device.stats()["bytes_uploaded"] >= 8 * BUDGET


@pytest.fixture(scope="module")
def client(da: Any, configuration: str) -> Iterator[Any]:
    import distributed

    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with distributed.LocalCluster(n_workers=2, **options) as cluster, distributed.Client(cluster) as client:
        adapter = td.default_device().info()["name"]
        client.register_plugin(td.dask.DevicePlugin([adapter], memory_budget=BUDGET))
        yield client


@pytest.mark.runs_on("gpu")
def test_two_workers_sum_more_than_their_budgets(da: Any, client: Any) -> None:
    total, expected = eight_budgets(da)
    assert int(total.compute()) == expected
    for stats in client.run(td.stats).values():
        assert stats["bytes_peak"] <= BUDGET < stats["bytes_uploaded"]


@pytest.mark.runs_on("gpu")
def test_a_matmul_survives_the_death_of_a_worker(da: Any, client: Any) -> None:
    import distributed

    host, reached, resume = sample((256, 256)), distributed.Event(), distributed.Event()

    def pause(chunk: td.Array) -> td.Array:
        reached.set()
        resume.wait(120)
        return chunk

    x = td.dask.from_host(da.from_array(host, chunks=64)).persist()
    distributed.wait(x)
    assert sum(client.nbytes(summary=True).values()) >= host.nbytes
    victim = next(worker for worker, keys in client.has_what().items() if keys)
    process = client.run(os.getpid)[victim]

    product = client.compute(x.map_blocks(pause, meta=x._meta) @ x)
    assert reached.wait(120)
    os.kill(process, signal.SIGKILL)
    resume.set()
    result = product.result(timeout=240)
    assert isinstance(result, td.Array)
    assert_same(result, host @ host, ulps=16, of_largest=True)
