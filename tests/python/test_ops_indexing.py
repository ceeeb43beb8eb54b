"""Gathers, scatters and the ops whose shape depends on the data, against NumPy."""

import numpy as np
import pytest

import treadle as td
from support import DTYPES, assert_same, check, sample

UFUNCS = {"add": np.add, "multiply": np.multiply, "maximum": np.maximum, "minimum": np.minimum}


def indices(shape, length, seed=0):
    return np.random.default_rng(seed).integers(-length, length, shape)


def scattered(x, key, values, mode):
    result = x.copy()
    if mode == "set":
        result[key] = values
    else:
        UFUNCS[mode].at(result, key, values)
    return result


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_take_follows_negative_strides_and_indices(axis):
    check(lambda xp, x, i: xp.take(x[::-1, :, ::-2], i, axis=axis), sample((3, 5, 7)), indices((2, 4), 3))


def test_take_from_a_broadcast_and_from_nothing():
    check(lambda xp, x, i: xp.take(xp.broadcast_to(x, (4, 3)), i, axis=0), sample(3), indices(5, 4))
    check(lambda xp, x, i: xp.take(x, i, axis=0), sample((0, 3)), indices(0, 1))
    check(lambda xp, x, i: xp.take(x, i, axis=0), sample((2, 0)), indices(3, 2))


def test_take_reads_quantized_rows_and_columns():
    packed = td.quantize(td.asarray(sample((5, 64))), "q8_0")
    for axis in (0, 1):
        assert_same(
            td.take(packed, td.asarray([4, 0, -2]), axis=axis),
            np.take(np.asarray(packed), [4, 0, -2], axis),
            ulps=0,
        )


@pytest.mark.parametrize("index", [np.int64(3), np.int64(-4), np.int64(2**32), np.uint64(2**64 - 1)], ids=str)
@pytest.mark.parametrize("columns", [2, 0])
def test_an_index_out_of_range_fails_the_read(index, columns):
    x = td.asarray(sample((3, columns)))
    with pytest.raises(IndexError, match="take"):
        np.asarray(td.take(x, td.asarray(np.array([0, index], index.dtype)), axis=0))


@pytest.mark.parametrize("shape", [(3,), (3, 0)], ids=str)
def test_a_scatter_out_of_range_fails_the_read(shape):
    with pytest.raises(IndexError, match=r"scatter.* 3"):
        np.asarray(td.scatter_add(td.asarray(sample(shape)), td.asarray([0, 3]), 1.0))


def test_take_along_axis_broadcasts_the_other_axes():
    check(lambda xp, x, i: xp.take_along_axis(x, i, axis=1), sample((3, 5, 1)), indices((1, 7, 2), 5))


def test_index_arrays_go_in_place_if_adjacent_and_else_first():
    arrays = sample((3, 4, 5, 2)), indices((2, 1), 3), indices(3, 2)
    check(lambda xp, x, i, j: (x[:, i, j], x[i, :, j], x[i, ..., j]), *arrays)


@pytest.mark.parametrize("mode", ["set", *UFUNCS])
def test_scatter_combines_repeated_indices(mode):
    for count in [0, 1, 7, 2500]:
        x, at, values = sample(11, "int32"), indices(count, 9), sample(count, "int32", 1) | 1
        assert_same(
            td.scatter(td.asarray(x), td.asarray(at), td.asarray(values), mode=mode),
            scattered(x, at, values, mode),
        )


@pytest.mark.parametrize("mode", ["set", "add"])
def test_scatter_takes_several_axes_and_keeps_the_rest(mode):
    x, i, j = sample((2, 3, 4, 5), "int32"), indices((9, 1), 3), indices(11, 4, 1)
    values = sample((2, 9, 11, 1), "int32", 2)
    got = td.scatter(td.asarray(x), (td.asarray(i), td.asarray(j)), td.asarray(values), axis=1, mode=mode)
    assert_same(got, scattered(x, (slice(None), i, j), values, mode))


def test_scatter_add_of_floats_is_accurate_and_repeats_bit_for_bit():
    at, values = indices(70001, 2), np.abs(sample(70001))
    first, second = (
        np.asarray(td.scatter_add(td.zeros(2, dtype=td.float32), td.asarray(at), td.asarray(values)))
        for _ in range(2)
    )
    assert first.tobytes() == second.tobytes()
    assert_same(first, np.bincount(at % 2, values).astype(np.float32))


def test_scatter_along_axis_matches_numpy():
    x, at, values = sample((3, 5), "int32"), indices((3, 8), 5), sample((3, 8), "int32", 1)
    got = td.scatter_along_axis(td.asarray(x), td.asarray(at), td.asarray(values), mode="add")
    assert_same(got, scattered(x, (np.arange(3)[:, None], at), values, "add"))


def test_masks_read_and_assign():
    def assign(xp, x, mask):
        rows = x[mask]
        x[mask] = rows[::-1] * 2
        x[~mask] = -1
        return rows, x

    for mask in [sample((5, 7), "bool"), np.zeros((5, 7), bool), np.ones(5, bool), np.array(True)]:
        check(assign, sample((5, 7, 2)), mask)


def test_a_mask_assignment_of_the_wrong_length_fails():
    x = td.asarray(sample(4))
    with pytest.raises(ValueError, match="picks 2 rows, but 3"):
        x[td.asarray([True, False, True, False])] = td.asarray(sample(3))
        np.asarray(x)


@pytest.mark.parametrize("shape", [(0,), (1,), (2053,), (7, 0, 2), (7, 5, 3)], ids=str)
def test_nonzero_matches_numpy(shape):
    check(lambda xp, x: xp.nonzero(x), np.where(sample(shape, "bool"), np.nan, -0.0).astype(np.float32))


def test_repeat_by_counts_matches_numpy():
    for counts in [[2, 0, 3], [0, 0, 0], [4]]:
        check(lambda xp, x, counts: xp.repeat(x, counts, axis=1), sample((2, 3)), np.array(counts))
    with pytest.raises(ValueError, match="a count is -1"):
        td.repeat(td.asarray(sample(2)), td.asarray([3, -1]))


@pytest.mark.parametrize("shape", [(), (0,), (1,), (7, 3), (2311,)], ids=str)
def test_unique_matches_numpy(shape):
    check(lambda xp, x: xp.unique_all(x), sample(shape, "int32"))


def test_unique_keeps_each_nan_and_one_zero():
    check(lambda xp, x: xp.unique_all(x), np.float32([np.nan, 0, 2, -0.0, np.nan, 2, -np.inf]))


def test_a_shape_that_depends_on_data_is_refused_while_recording():
    x = td.variable(sample(3))
    with pytest.raises(td.errors.StateError, match="nonzero"):
        td.record(lambda: td.nonzero(x))


@pytest.mark.runs_on("cpu")
@pytest.mark.parametrize(
    ("call", "kind", "words"),
    [
        (lambda x: td.take(x, x, axis=0), TypeError, "must be integers"),
        (lambda x: td.take(x[:0], td.asarray([0]), axis=0), IndexError, "no index is in range"),
        (lambda x: td.take_along_axis(x, td.asarray([0]), axis=0), ValueError, "do not fit"),
        (lambda x: x[td.asarray([0, 1]), td.asarray([0, 1, 2])], IndexError, "broadcast"),
        (lambda x: td.scatter(x, td.asarray([0]), x), ValueError, "do not broadcast"),
        (lambda x: td.repeat(x, td.asarray([1, 2]), axis=1), ValueError, "do not match"),
        (lambda x: td.nonzero(x[0, 0]), ValueError, "no axes"),
    ],
)
def test_bad_arguments_name_their_cause(call, kind, words):
    with pytest.raises(kind, match=words):
        call(td.asarray(sample((2, 3))))


@pytest.mark.slow
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_dtype_scatters(dtype):
    x, at, values = (
        (sample(5, "int8") % 4).astype(dtype),
        indices(13, 5),
        (sample(13, "int8", 1) % 4).astype(dtype),
    )
    for mode in ["set", "add"]:
        assert_same(
            td.scatter(td.asarray(x), td.asarray(at), td.asarray(values), mode=mode),
            scattered(x, at, values, mode),
        )


@pytest.mark.slow
@pytest.mark.runs_on("baseline")
def test_ops_reach_across_more_segments_than_a_kernel_binds():
    with td.Device(limits={"binding_bytes": 1 << 16}) as device, td.using(device):
        x, at = sample(170_003, "int32"), indices(301, 170_003)
        check(lambda xp, x, at: (xp.take(x[::-1], at), xp.concat([x, x[::2]])), x, at)
        check(lambda xp, x: (xp.cumulative_sum(x, dtype=xp.int32), xp.cumulative_sum(x[::9])), x)
        check(lambda xp, x, at: xp.searchsorted(x, at), np.sort(x), at.astype(np.int32) % 100)
        assert_same(td.scatter_add(td.asarray(x), td.asarray(at), 5), scattered(x, at, 5, "add"))
        check(lambda xp, x: xp.argsort(x, axis=0, stable=True), x[:170_000].reshape(-1, 20))
        check(lambda xp, x: xp.unique_all(x), x[:70_001])
        assert_same(td.argsort(td.asarray(x), descending=True), np.argsort(-x, stable=True))
