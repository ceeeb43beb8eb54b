"""What a row of the benchmark is, and the inputs that rows share."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from libraries import Host, NumPy

Compute = Callable[..., Any]

# The norm of the error over that of the float64 result. TF32 would give 3e-4, and a wrong element more.
TOLERANCE = 5e-5


@dataclasses.dataclass(frozen=True)
class Case:
    name: str
    inputs: Callable[[], list[Host]]
    prepare: Callable[[NumPy], Compute]  # Gives the work, as a function of the inputs, for one library.
    operations: float = 0  # If the arithmetic bounds it, not the bytes of its inputs and result.
    compiles: bool = False  # torch.compile is timed too.
    tolerance: float = TOLERANCE


@functools.cache
def _normal_block(seed: int) -> Host:
    """Large inputs repeat this, which is quicker than drawing them. Its length is a prime."""
    return np.random.default_rng(seed).standard_normal(4_194_301, np.float32)


def normal(*shape: int, seed: int = 0, dtype: Any = np.float32) -> Host:
    return np.resize(_normal_block(seed), math.prod(shape)).reshape(shape).astype(dtype, copy=False)


def normals(*shapes: tuple[int, ...], dtype: Any = np.float32) -> Callable[[], list[Host]]:
    return lambda: [normal(*shape, seed=seed, dtype=dtype) for seed, shape in enumerate(shapes)]


def indices(below: int, count: int) -> Host:
    return np.random.default_rng(0).integers(0, below, count)


def positive_definite(*shape: int) -> Host:
    a = normal(*shape)
    return np.asarray(a @ a.swapaxes(-1, -2) / shape[-1] + np.eye(shape[-1]), np.float32)
