"""Sorting, searching and running totals, against NumPy."""

import numpy as np
import pytest

import treadle as td
from support import DTYPES, assert_same, check, sample
from tuned import tuned

# These kernels are the same under full limits.
pytestmark = pytest.mark.runs_on("baseline", "cpu")

SPECIALS = [np.nan, 0.0, -0.0, np.inf, -np.inf, -np.nan, 1e-42, -1e-42, 1.0]


def awkward(shape, dtype):
    """Many equal values, among them the extremes of the dtype."""
    random, dtype = np.random.default_rng(1), np.dtype(dtype)
    if dtype.kind == "b":
        return sample(shape, dtype)
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        pool = np.concat(
            [np.array([limits.min, limits.max], dtype), random.integers(limits.min, limits.max, 50, dtype)]
        )
        return random.choice(pool, shape)
    pool = np.array([*SPECIALS, *random.standard_normal(20)])
    values = np.empty(shape, np.complex128)
    values.real, values.imag = random.choice(pool, shape), random.choice(pool, shape)
    return (values if dtype.kind == "c" else values.real).astype(dtype)


def stable_order(x, axis, descending):
    x = x.astype(np.float32) if x.dtype == td.bfloat16 else x
    reversed_keys = ~x if x.dtype.kind in "biu" else -x
    return np.argsort(reversed_keys if descending else x, axis, stable=True)


def check_sorting(x, axis=-1, descending=False):
    order = stable_order(x, axis, descending)
    assert_same(td.argsort(td.asarray(x), axis=axis, descending=descending), order)
    got, expected = (
        td.sort(td.asarray(x), axis=axis, descending=descending),
        np.take_along_axis(x, order, axis),
    )
    assert_same(got, expected, ulps=0)
    if x.dtype.kind == "f":
        zeros = expected == 0
        np.testing.assert_array_equal(np.signbit(np.asarray(got)[zeros]), np.signbit(expected[zeros]))


@pytest.mark.parametrize("length", [0, 1, 2, 7, 9, 1025, 2048, 2049, 4097, 6151, 20011])
def test_sort_is_stable_at_any_length(length):
    check_sorting(awkward(length, "float32"))


def test_descending_sort_is_stable_with_nan_last():
    check_sorting(awkward(2311, "float32"), descending=True)


@pytest.mark.parametrize(
    ("shape", "axis"), [((301, 3), 1), ((67, 37), 1), ((3, 2053), 1), ((5, 13, 3), 1), ((0, 3), 1)]
)
def test_sort_keeps_lines_apart(shape, axis):
    check_sorting(awkward(shape, "float32"), axis)


def test_sort_takes_ordered_and_reversed_runs():
    ramp = np.arange(10007, dtype=np.float32)
    for x in (ramp, ramp[::-1].copy(), ramp % 2048, ramp * 0):
        check_sorting(x)


@pytest.mark.parametrize(("length", "k"), [(9, 0), (9, 9), (2311, 5), (20011, 40), (20011, 3000)])
def test_top_k_takes_the_first_of_equals(length, k):
    x = awkward((2, length), "float32")
    order = stable_order(x, 1, True)[:, :k]
    values, positions = td.top_k(td.asarray(x), k)
    assert_same(positions, order)
    assert_same(values, np.take_along_axis(x, order, 1), ulps=0)


@pytest.mark.parametrize("side", ["left", "right"])
def test_searchsorted_matches_numpy(side):
    for length in [0, 1, 301]:
        check(
            lambda xp, x, v: xp.searchsorted(x, v, side=side),
            np.sort(awkward(length, "float32")),
            awkward((9, 31), "float32"),
        )


def test_searchsorted_compares_in_the_promoted_dtype():
    check(lambda xp, x: (xp.searchsorted(x, 300), xp.searchsorted(x, 1.5)), np.int8([1, 2, 127]))


@pytest.mark.parametrize("length", [0, 1, 7, 9, 2048, 2049, 10007])
def test_cumulative_sum_at_any_length(length):
    check(lambda xp, x: xp.cumulative_sum(x, dtype=xp.int32), sample(length, "int32"))


@pytest.mark.parametrize(
    ("shape", "axis"), [((301, 3), 1), ((3, 2053), 1), ((4099, 3), 0), ((2, 67, 37), 1), ((3, 0), 0)]
)
def test_cumulative_sum_keeps_lines_apart(shape, axis):
    check(lambda xp, x: xp.cumulative_sum(x[::-1], axis=axis, dtype=xp.int32), sample(shape, "int32"))


def test_cumulative_ops_widen_integers_and_add_an_initial_value():
    check(lambda xp, x: xp.cumulative_sum(x, include_initial=True), np.full(5, 2**31 - 1, np.int32))
    check(lambda xp, x: xp.cumulative_prod(x, include_initial=True), np.full(7, 255, np.uint8))
    check(lambda xp, x: xp.cumulative_prod(x, axis=0, include_initial=True), sample((0, 2)))


def test_a_long_float_sum_does_not_drift():
    x = np.full(300_007, 0.1, np.float32)
    assert_same(td.cumulative_sum(td.asarray(x)), np.cumsum(x, dtype=np.float64).astype(np.float32))


def test_nan_and_infinity_reach_only_later_totals():
    x = np.float32([-0.0, 1, np.inf, 2, -np.inf, 3, 4, 5, 6, 7])
    check(lambda xp, x: xp.cumulative_sum(x), x)
    x[4] = np.nan
    assert_same(td.cumulative_max(td.asarray(x)), np.maximum.accumulate(x))


@pytest.mark.runs_on("cpu")
def test_bad_arguments_name_their_cause():
    x = td.asarray(sample((2, 3)))
    with pytest.raises(ValueError, match="k is 4, but axis 1 has length 3"):
        td.top_k(x, 4)
    with pytest.raises(np.exceptions.AxisError, match="argsort"):
        td.argsort(x, axis=2)
    with pytest.raises(ValueError, match="needs a vector"):
        td.searchsorted(x, 1.0)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_dtype_sorts(dtype):
    check_sorting(awkward(2311, dtype), descending=np.dtype(dtype).itemsize in (2, 16))


@pytest.mark.slow
@pytest.mark.runs_on("gpu")
@pytest.mark.parametrize("dtype", ["int64", "float64", "complex128"])
def test_native_wide_dtypes_sort(dtype):
    check_sorting(awkward(2311, dtype))


@pytest.mark.slow
@pytest.mark.runs_on("gpu", "baseline", "cpu")
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_dtype_accumulates(dtype):
    x = sample(2311, dtype)
    extended, double = (np.clongdouble, complex) if x.dtype.kind == "c" else (np.longdouble, float)
    exact = np.cumsum(x.astype(double), dtype=extended).astype(double)
    expected = np.cumsum(x) if x.dtype.kind in "biu" else exact.astype(dtype)
    assert_same(td.cumulative_sum(td.asarray(x)), expected, of_largest=True)


@pytest.mark.slow
@pytest.mark.runs_on("baseline")
def test_the_tiles_of_hardware_sort_and_accumulate():
    with tuned("nvidia"):
        for x in (
            awkward(20011, "float32"),
            -np.arange(12289, dtype=np.float32),
            awkward((3, 4099), "int64"),
        ):
            check_sorting(x)
        for length in (4097, 8193):
            check(lambda xp, x: xp.cumulative_sum(x, dtype=xp.int32), sample(length, "int32"))


@pytest.mark.slow
def test_millions_of_values_sort_and_accumulate():
    x = sample(2048 * 2048 + 2049, "int32")
    check(lambda xp, x: xp.cumulative_sum(x, dtype=xp.int32), x)
    check(lambda xp, x: xp.argsort(x, stable=True), x[:1_000_003])
