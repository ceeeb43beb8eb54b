"""Fits a small network on a Dask cluster. Each worker keeps a shard of the data on its own device, and gives the
gradient there; the client adds those up and steps.

pip install "dask[distributed]"
python examples/training/data_parallel.py --workers 2
"""

import argparse

import numpy as np
from distributed import Client, LocalCluster

import treadle as td
import treadle.dask

POINTS = 4096
Weights = list[td.Array]


def shard(index: int, count: int) -> tuple[td.Array, td.Array]:
    points = td.random.default_rng(0).uniform(-2, 2, (POINTS, 2), td.float32)[index::count].copy()
    return points, td.sin(points[:, :1] * points[:, 1:])


def loss(weights: Weights, points: td.Array, values: td.Array) -> td.Array:
    """This shard's part of the mean over all points."""
    hidden = td.tanh(td.nn.linear(points, weights[0], weights[1]))
    return td.nn.mse_loss(td.nn.linear(hidden, weights[2]), values, reduction="sum") / POINTS


def shard_gradient(weights: Weights, data: tuple[td.Array, td.Array]) -> tuple[td.Array, Weights]:
    value, gradients = td.value_and_grad(loss)(weights, *data)
    return value, gradients


def train(client: Client, steps: int) -> list[float]:
    workers = list(client.nthreads())
    shards = [
        client.submit(shard, index, len(workers), workers=[worker]) for index, worker in enumerate(workers)
    ]
    random = td.random.default_rng(1)
    weights = [
        td.variable(random.normal(0, scale, shape, td.float32))
        for scale, shape in [(1, (32, 2)), (1, (32,)), (0.1, (1, 32))]
    ]
    optimizer, losses = td.optim.AdamW(weights, lr=0.03), []
    for _ in range(steps):
        tasks = [
            client.submit(shard_gradient, weights, data, workers=[worker], pure=False)
            for data, worker in zip(shards, workers, strict=True)
        ]
        values, gradients = zip(*client.gather(tasks), strict=True)
        optimizer.step([sum(parts) for parts in zip(*gradients, strict=True)])
        losses.append(float(sum(values)))
    return losses


def main() -> None:
    parser = argparse.ArgumentParser(description="Trains on a local Dask cluster.")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--steps", type=int, default=100)
    options = parser.parse_args()
    cluster = LocalCluster(
        n_workers=options.workers, threads_per_worker=1, dashboard_address=None, host="127.0.0.1"
    )
    with cluster, Client(cluster) as client:
        client.register_plugin(treadle.dask.DevicePlugin())
        print("losses:", *np.array(train(client, options.steps), np.float32))


if __name__ == "__main__":
    main()
