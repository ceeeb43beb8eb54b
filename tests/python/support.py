"""What the tests share: sample data, and comparison with NumPy."""

import contextlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

import treadle as td

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("TREADLE_BUILD", "build")

INTEGERS = [td.int8, td.int16, td.int32, td.int64, td.uint8, td.uint16, td.uint32, td.uint64]
FLOATS = [td.float16, td.bfloat16, td.float32, td.float64]
COMPLEXES = [td.complex64, td.complex128]
DTYPES = [td.bool, *INTEGERS, *FLOATS, *COMPLEXES]

ULPS = 4

# A process inherits its parent's peak memory, which libFuzzer would count against its limit once earlier
# tests have loaded models. A shell that forks starts it afresh.
FUZZ = ["sh", "-c", './fuzz "$@"; exit $?', "fuzz"]


def sample(shape: int | tuple[int, ...], dtype: Any = "float32", seed: int = 0) -> npt.NDArray[Any]:
    """Seeded values: standard normal floats, integers of at most 100 in size, or fair bools."""
    random, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind in "biu":
        low, high = {"b": (0, 2), "i": (-100, 101), "u": (0, 101)}[dtype.kind]
        return np.asarray(random.integers(low, high, shape), dtype)
    values = random.standard_normal(shape)
    return np.asarray(values + 1j * random.standard_normal(shape) if dtype.kind == "c" else values, dtype)


def assert_same(got: Any, expected: Any, *, ulps: float = ULPS, of_largest: bool = False) -> None:
    """Shape and dtype are equal, integers are exact, and floats are within `ulps`.

    With `of_largest`, as suits sums, an ULP is that of the largest expected value, not of each.
    """
    got, expected = np.asarray(got), np.asarray(expected)
    assert (got.shape, got.dtype) == (expected.shape, expected.dtype)
    if expected.dtype.kind in "biu":
        np.testing.assert_array_equal(got, expected)
        return
    tolerance = ulps * td.finfo(expected.dtype).eps
    wide = np.complex128 if expected.dtype.kind == "c" else np.float64
    got, expected = got.astype(wide), expected.astype(wide)
    largest = np.max(np.abs(expected), where=np.isfinite(expected), initial=0) if of_largest else 0
    np.testing.assert_allclose(got, expected, rtol=tolerance, atol=tolerance * largest)


def check(function: Callable[..., Any], *arrays: Any, **tolerance: Any) -> None:
    """`function(xp, *arrays)` gives the same array, or arrays, in Treadle as in NumPy."""
    with np.errstate(all="ignore"):
        expected = function(np, *(np.array(x) for x in arrays))
    got = function(td, *(td.asarray(x) for x in arrays))
    if not isinstance(expected, tuple | list):
        got, expected = [got], [expected]
    for ours, theirs in zip(got, expected, strict=True):
        assert isinstance(ours, td.Array)
        assert_same(ours, theirs, **tolerance)


@contextlib.contextmanager
def counting() -> Iterator[dict[str, int]]:
    """Gives a dict that holds, after the block, how much each of `td.stats()` grew within it."""
    td.synchronize()
    before, growth = td.stats(), dict[str, int]()
    yield growth
    td.synchronize()
    growth.update({name: count - before[name] for name, count in td.stats().items()})
