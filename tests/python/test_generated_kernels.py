"""Each form of map and reduction kernel, at sizes that fill no vector or workgroup."""

import numpy as np
import pytest

import treadle as td
from support import assert_same, check, counting, sample
from tuned import tuned

pytestmark = pytest.mark.runs_on("gpu", "baseline")

SUMS = {"ulps": 8, "of_largest": True}
WIDE = "nvidia,small_elements=0"


def softmax(xp, x, axis=-1):
    weights = xp.exp(x - xp.max(x, axis=axis, keepdims=True))
    return weights / xp.sum(weights, axis=axis, keepdims=True)


def rms_norm(xp, x, weight):
    return x / xp.sqrt(xp.mean(x * x, axis=-1, keepdims=True) + 1e-5) * weight


@pytest.mark.parametrize("dtype", ["int8", "float16", "float32", "int64"])
def test_wide_maps_reach_the_last_element(dtype):
    with tuned(WIDE):
        check(lambda xp, a, b: a + b, sample(2051, dtype), sample(2051, dtype, 1))


def test_wide_maps_take_broadcasts_offsets_and_other_dtypes():
    with tuned(WIDE):
        check(lambda xp, a, row, column: a * row > column, sample((37, 36)), sample(36), sample((37, 1)))
        check(lambda xp, a, row: a[:, 1:] - row[::-1], sample((37, 36)), sample(35, "int16"))


def test_wide_stores_leave_their_neighbours_alone():
    def assign(xp, x, start):
        x[start:1031] = 7
        return x

    with tuned(WIDE):
        check(lambda xp, x: assign(xp, x, 8), sample(1040, "uint8"))
        check(lambda xp, x: assign(xp, x, 4), sample(1040))


@pytest.mark.parametrize("shape", [(68, 45), (3, 35, 41)])
def test_transposing_maps_cover_partial_tiles(shape):
    with tuned(WIDE):
        assert "line_length" in td.debug.wgsl(td.asarray(sample(shape)).mT + 1)
        check(lambda xp, x: x.mT + 1, sample(shape))


def test_more_workgroups_than_an_axis_takes_are_folded():
    with tuned("software", limits={"workgroups_per_axis": 7}):
        check(lambda xp, x: x + 1, sample(2000))
        check(lambda xp, x: xp.sum(x, axis=1), sample((45, 70)), **SUMS)


@pytest.mark.parametrize("tuning", [WIDE, WIDE + ",row_registers=0,row_lanes=32"], ids=["registers", "loops"])
def test_rows_take_several_passes_in_one_dispatch(tuning):
    with tuned(tuning + ",row_elements=4"):
        x = td.asarray(sample((5, 260)))
        with counting() as counts:
            td.eval(softmax(td, x))
        assert counts["dispatches"] == 1
        check(softmax, sample((5, 260)), ulps=16)


def test_reductions_run_across_rows_that_lie_side_by_side():
    with tuned(WIDE + ",row_elements=2"):
        check(lambda xp, x: xp.sum(x, axis=0), sample((301, 45)), **SUMS)


def test_a_long_sum_is_accurate_and_the_same_each_time():
    values = np.abs(sample((2, 60_001)))
    x = td.asarray(values)
    first = np.asarray(td.sum(x, axis=1))
    assert_same(first, values.sum(axis=1, dtype=np.float64).astype(np.float32))
    assert np.asarray(td.sum(x, axis=1)).tobytes() == first.tobytes()


def growth_in_kernels(compute, start):
    with counting() as counts:
        for size in range(start + 1, 2 * start + 1, max(1, start // 8 - 1)):
            td.eval(compute(size))
    return counts["kernels_compiled"]


def test_a_size_that_doubles_compiles_at_most_two_kernels():
    with tuned(WIDE + ",row_elements=4"):
        x = td.asarray(sample(4096))
        assert growth_in_kernels(lambda size: x[:size] * 2, 1024) <= 2
        assert growth_in_kernels(lambda size: td.sum(td.reshape(x[: 3 * size], (3, size)), axis=1), 64) <= 2


@pytest.mark.slow
@pytest.mark.parametrize("tuning", ["nvidia", WIDE])
@pytest.mark.parametrize("shape", [(300, 3), (33, 100), (3, 4100), (2, 33_001)])
def test_a_gpus_rows_agree_with_numpy(tuning, shape):
    with tuned(tuning):
        check(rms_norm, sample(shape), sample(shape[1], seed=1), **SUMS)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["bool", "int8", "float16", "uint64", "float64", "complex128"])
def test_a_gpus_reductions_take_every_size_of_element(dtype):
    with tuned(WIDE + ",row_elements=8"):
        check(lambda xp, x: xp.max(x, axis=1), sample((9, 520), dtype))
        check(lambda xp, x: xp.min(x, axis=0), sample((70, 41), dtype))


@pytest.mark.slow
def test_a_gpus_softmax_runs_down_columns():
    with tuned(WIDE):
        check(lambda xp, x: softmax(xp, x, 0), sample((70, 41)), ulps=16)
