"""The kernels of scatters, gathers, masks, argmax and top-k, each against NumPy at ragged sizes."""

import numpy as np
import pytest

import treadle as td
from support import assert_same, counting, sample
from tuned import tuned

pytestmark = pytest.mark.runs_on("baseline")

UFUNCS = {"add": np.add, "multiply": np.multiply, "maximum": np.maximum, "minimum": np.minimum}


def scattered(x, rows, values, mode):
    expected = x.astype(np.float64) if x.dtype.kind == "f" else x.copy()
    with np.errstate(all="ignore"):
        UFUNCS[mode].at(expected, rows, values)
        return expected.astype(x.dtype)


def scatter(x, rows, values, mode, kernel):
    result = td.scatter(*map(td.asarray, (x, rows, values)), mode=mode)
    assert f"// ==== {kernel}\n" in td.debug.wgsl(result)
    return result


def skewed_rows(destinations, count):
    """Half of them name one destination, and the last destination is never named."""
    rows = np.random.default_rng(0).integers(0, destinations - 1, count)
    rows[::2] = 3
    return rows


@pytest.mark.parametrize(
    ("mode", "dtype", "destinations"),
    [
        ("add", "float32", 37),
        ("add", "int64", 1501),
        ("minimum", "float32", 1501),
        pytest.param("add", "float16", 1501, marks=pytest.mark.slow),
        pytest.param("add", "uint8", 37, marks=pytest.mark.slow),
        pytest.param("maximum", "float32", 37, marks=pytest.mark.slow),
        pytest.param("maximum", "uint32", 37, marks=pytest.mark.slow),
        pytest.param("minimum", "int16", 37, marks=pytest.mark.slow),
    ],
)
def test_narrow_rows_combine_by_atomics(mode, dtype, destinations):
    x, values = sample((destinations, 3), dtype), sample((2003, 3), dtype, 1)
    if dtype == "int64":
        values <<= 29
    rows = skewed_rows(destinations, len(values))
    got = scatter(x, rows, values, mode, "scatter_atomic")
    assert_same(got, scattered(x, rows, values, mode), ulps=1, of_largest=True)


def test_each_bin_of_a_float_sum_has_its_own_scale_and_special_values():
    terms = [[1e30, 3e30], [1e-30, 3e-30], [np.inf, 1], [-np.inf, -np.inf], [np.inf, -np.inf], [np.nan, 1]]
    values = np.array([*terms, [3e38, 3e38], [2.5, -2.5], [2e-38, 2e-38]], np.float32)
    x, rows = np.zeros(len(values) + 1, np.float32), np.arange(len(values)).repeat(2)
    x[-1] = 1e-42
    got = scatter(x, rows, values.ravel(), "add", "scatter_atomic")
    assert_same(got, scattered(x, rows, values.ravel(), "add"), ulps=1)


@pytest.mark.parametrize(
    ("mode", "dtype", "width"),
    [
        ("add", "float32", 20),
        pytest.param("maximum", "int32", 17, marks=pytest.mark.slow),
        pytest.param("multiply", "int32", 1, marks=pytest.mark.slow),
        pytest.param("add", "float64", 2, marks=pytest.mark.slow),
    ],
)
def test_wide_rows_combine_by_runs_of_any_length(mode, dtype, width):
    x, values = sample((301, width), dtype), sample((1203, width), dtype, 1)
    rows = skewed_rows(len(x), len(values))
    with tuned("sort_rank_searches=65536"):
        got = scatter(x, rows, values, mode, "scatter_runs")
        assert_same(got, scattered(x, rows, values, mode), of_largest=True)


def test_a_few_picks_in_a_large_variable_leave_the_rest_alone():
    x, rows, values = sample((30011, 3)), np.array([7, 30010, 7]), sample((3, 3), seed=1)
    variable = td.variable(td.asarray(x))
    variable[...] = td.scatter_add(variable, td.asarray(rows), td.asarray(values))
    assert_same(variable, scattered(x, rows, values, "add"))


@pytest.mark.parametrize(("dtype", "width"), [("float32", 12), ("float16", 24), ("float32", 7)])
def test_whole_rows_are_gathered_as_vectors_where_they_align(dtype, width):
    table, rows = sample((53, width), dtype), np.random.default_rng(0).integers(-53, 53, 101)
    with tuned("nvidia,small_elements=0"):
        picked = td.asarray(table)[td.asarray(rows)]
        assert ("_vector = select(" in td.debug.wgsl(picked)) == (width != 7)
        assert_same(picked, table[rows], ulps=0)
        columns = np.arange(4 * width) % width
        assert_same(td.asarray(table)[:, td.asarray(columns)], table[:, columns], ulps=0)


@pytest.mark.runs_on("baseline", "cpu")
@pytest.mark.parametrize("shape", [(16384,), (131, 127)])
def test_a_long_mask_is_packed(shape):
    x = sample(shape)
    on_device = td.asarray(x)
    with counting() as counts:
        assert_same(on_device[on_device > 0], x[x > 0], ulps=0)
    assert counts["dispatches"] <= 7
    assert_same(td.stack(td.nonzero(on_device > 2)), np.stack(np.nonzero(x > 2)))
    assert on_device[on_device > 9].shape == (0,)


@pytest.mark.parametrize(("shape", "axis"), [((5, 1028), 1), ((3, 7, 301), 2), ((2, 35003), None)])
def test_argmax_takes_the_first_of_equals_and_nan(shape, axis):
    x = np.round(sample(shape))
    x[1, ..., -2:] = np.nan
    x[0] = -np.inf if axis == 1 else x[0]
    with tuned("argmax_length=256,small_elements=0,argmax_steps=2"):
        found = td.argmax(td.asarray(x), axis=axis)
        assert "// ==== argmax\n" in td.debug.wgsl(found)
        assert_same(found, np.argmax(x, axis=axis))
        assert_same(td.argmin(td.asarray(x[:1]), axis=axis), np.argmin(x[:1], axis=axis))


@pytest.mark.runs_on("baseline", "cpu")
@pytest.mark.parametrize(
    ("dtype", "largest"),
    [
        ("float32", True),
        pytest.param("int16", True, marks=pytest.mark.slow),
        pytest.param("float64", False, marks=pytest.mark.slow),
    ],
)
def test_top_k_by_groups_keeps_ties_in_order_and_nan_last(dtype, largest):
    x = np.round(sample((3, 4099), dtype))
    x[0, -1] = 101 if largest else -101
    if x.dtype.kind == "f":
        x[1, :4090], x[1, 4090:], x[2] = np.nan, -np.inf if largest else np.inf, np.copysign(0, x[2])
    order = np.argsort(-x if largest else x, kind="stable")[:, :21]
    values, places = td.top_k(td.asarray(x), 21, largest=largest)
    assert_same(places, order)
    assert_same(values, np.take_along_axis(x, order, 1), ulps=0)


@pytest.mark.parametrize("tuning", ["", pytest.param("nvidia,", marks=pytest.mark.slow)])
def test_a_few_tiles_merge_by_rank(tuning):
    x = np.round(4 * sample((2, 10007)))
    x[0, ::97] = np.nan
    with tuned(tuning + "sort_rank_searches=1048576"):
        order = td.argsort(td.asarray(x))
        assert "// ==== sort_rank\n" in td.debug.wgsl(order)
        assert_same(order, np.argsort(x, kind="stable"))
