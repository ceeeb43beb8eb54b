"""The work that is timed beside PyTorch, and the speed that each is meant to reach."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from libraries import Host, NumPy, resnet

Compute = Callable[..., Any]


@dataclasses.dataclass(frozen=True)
class Case:
    name: str
    target: float | None  # Times PyTorch's speed.
    shapes: list[tuple[int, ...]]
    prepare: Callable[[NumPy], Compute]
    operations: float = 0  # If the arithmetic bounds it, not the bytes of its inputs and result.
    compiles: bool = False  # torch.compile is timed too.


@functools.lru_cache(maxsize=4)
def _normal(count: int, seed: int) -> Host:
    return np.random.default_rng(seed).standard_normal(count, np.float32)


def inputs(case: Case) -> list[Host]:
    return [_normal(math.prod(shape), seed).reshape(shape) for seed, shape in enumerate(case.shapes)]


def fused_gelu(library: NumPy) -> Compute:
    tanh = library.xp.tanh

    def compute(a: Any, b: Any) -> Any:
        v = a * b + 1
        return 0.5 * v * (1 + tanh(0.7978845608 * (v + 0.044715 * v * v * v)))

    return compute


def matmul(
    target: float, rows: int, depth: int, columns: int, batch: int = 1, transposed: bool = False
) -> Case:
    lead = (batch,) if batch > 1 else ()
    shapes = [(*lead, rows, depth), (*lead, columns, depth) if transposed else (*lead, depth, columns)]
    name = "matmul " + " @ ".join("x".join(map(str, shape)) for shape in shapes) + ".T" * transposed
    operations = 2.0 * rows * depth * columns if batch == 1 else 0
    return Case(name, target, shapes, lambda _: lambda a, b: a @ (b.T if transposed else b), operations)


def resnet_case(target: float, batch: int, side: int) -> Case:
    operations = 3.63e9 * batch * (side / 224) ** 2
    shapes = [(batch, 3, side, side)]
    return Case(
        f"ResNet-18, batch {batch}",
        target,
        list(shapes),
        lambda on: on.resnet(resnet.random_weights()),
        operations,
    )


def cases(shrink: int = 1) -> list[Case]:
    """`shrink` divides each side of a matrix."""
    rows, columns, side = 16384 // shrink, 4096 // shrink, 8192 // shrink
    flat: tuple[int, ...] = (rows * columns,)
    matrix: tuple[int, ...] = (rows, columns)
    quarter: tuple[int, ...] = (rows * columns // 4,)
    image = 224 if shrink == 1 else 32
    return [
        Case("add", 0.92, [flat, flat], lambda _: lambda a, b: a + b),
        Case("a*b + 1, then GELU written out", 8, [flat, flat], fused_gelu, compiles=True),
        Case("softmax", 1.1, [matrix], lambda on: on.softmax),
        Case("layer norm", 1.2, [matrix, (columns,), (columns,)], lambda on: on.layer_norm),
        Case("sum of all", 0.9, [matrix], lambda _: lambda x: x.sum()),
        Case("sum of rows", 0.9, [matrix], lambda _: lambda x: x.sum(axis=1)),
        Case("sum of columns", 0.9, [matrix], lambda _: lambda x: x.sum(axis=0)),
        Case("transposed copy", 2, [(side, side)], lambda _: lambda x: x.T.reshape(-1)),
        matmul(0.8, columns, columns, columns),
        matmul(0.65, 3001 // shrink, 2500 // shrink, 1777 // shrink, transposed=True),
        matmul(1, 4, 4, 4, batch=100_000 // shrink),
        resnet_case(1.5, 1, image),
        resnet_case(0.5, 32 if shrink == 1 else 2, image),
        Case("sort", 0.5, [quarter], lambda on: on.sort),
        Case("cumulative sum", 0.5, [quarter], lambda on: on.cumulative_sum),
    ]
