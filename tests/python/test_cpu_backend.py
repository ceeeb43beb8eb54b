"""What is particular to the CPU backend: its blocks, its order of summing, and its own roundings."""

import numpy as np
import pytest

import treadle as td
from support import assert_same, check, sample

pytestmark = pytest.mark.runs_on("cpu")


@pytest.mark.parametrize("shape", [(1, 1), (3, 257), (257, 3), (300, 300), (2, 1025)])
@pytest.mark.parametrize("axis", [0, 1])
def test_dependent_reductions_hold_along_and_across_blocks(shape, axis):
    def centred_twice(xp, x):
        once = x - xp.max(x, axis=axis, keepdims=True)
        return once - xp.sum(once, axis=axis, keepdims=True), xp.min(once, axis=axis)

    check(centred_twice, sample(shape, "int32"))


@pytest.mark.parametrize("dtype", ["bool", "int16", "float32", "float64", "complex128"])
def test_a_block_may_span_rows_of_any_strides(dtype):
    check(
        lambda xp, x: xp.where(x[::-1, 1:, ::2] != 0, x[:, :-1, 1::2], x[0, :1, :3]),
        sample((31, 8, 6), dtype),
    )


def test_long_sums_are_pairwise():
    """Added one by one, these would be out by more than 100,000 units in the last place."""
    tenths = np.full((1 << 21, 2), 0.1, "float32")
    x, total = td.asarray(tenths), np.float32([float(tenths[0, 0]) * len(tenths)] * 2)
    assert_same(td.sum(x, axis=0), total, ulps=1)
    assert_same(td.sum(x), total.sum(), ulps=1)
    assert_same(td.ones(len(tenths), dtype=td.float32) @ x, total, ulps=16)


@pytest.mark.parametrize(
    "dtype", ["bool", "int32", "uint64", "float32", "float64", "complex64", "complex128"]
)
def test_matmul_crosses_the_edges_of_its_tiles(dtype):
    a, b = (
        (sample(shape, "int8", seed) % 50 == 0).astype(dtype)
        for seed, shape in enumerate([(129, 515), (131, 515)])
    )
    if a.dtype.kind == "c":
        a, b = a * (1 + 2j), b * (3 - 1j)
    check(lambda xp, a, b: a @ b.mT, a, b, ulps=0)


def test_a_double_rounds_to_a_half_once():
    halves = np.arange(0x7C00, dtype="uint16").view("float16").astype("float64")
    ties = (halves[1:] + halves[:-1]) / 2
    near_ties = np.stack([np.nextafter(ties, 0), ties, np.nextafter(ties, np.inf)])
    check(lambda xp, x: xp.astype(x, xp.float16), near_ties, ulps=0)


def test_a_long_integer_rounds_to_bfloat16_once():
    """Through float32 or float64, the last bit is lost and the tie goes down."""
    just_past_tie = 2**62 + 2**54 + 1
    got = td.astype(td.asarray([just_past_tie, -just_past_tie]), td.bfloat16)
    assert np.asarray(got).astype("float64").tolist() == [2.0**62 + 2.0**55, -(2.0**62) - 2.0**55]
