"""NumPy's functions on Treadle arrays."""

import numpy as np
import pytest

import treadle as td
from support import assert_same, counting, sample

pytestmark = pytest.mark.runs_on("cpu")
HOST = sample((3, 4), "float64")


@pytest.mark.parametrize(
    "expression",
    [
        "np.arctan2(x, 2)", "host + x", "host @ x.T", "np.add.reduce(x)", "np.multiply(x, x, dtype='c16')",
        "np.sum(x, 0)", "np.sum(x, 1, 'f4', None, True)", "np.var(x, axis=1, ddof=1)", "np.amax(x)",
        "np.concatenate([x, host], 1)", "np.where(x > 0, x, 0)", "np.transpose(x)", "np.cumsum(x)",
        "np.zeros_like(x, shape=(2,), order='C')", "np.diff(x, 2)", "np.clip(x, a_min=0, a_max=None)",
        "np.dot(x, x[0])", "np.sort(x, None)", "np.pad(x, (1, 2), 'edge')", "np.reshape(x, (2, 6), order='C')",
        "x.sum(1)", "x.std(ddof=1)", "x.reshape(2, 6).argmax(0)", "x.transpose(1, 0).ravel()", "x.round()",
    ],
)  # fmt: skip
def test_a_function_with_a_counterpart_stays_on_the_device(expression: str) -> None:
    with counting() as grown:
        got = eval(expression, {"np": np, "x": td.asarray(HOST), "host": HOST})
    assert isinstance(got, td.Array)
    assert grown["bytes_downloaded"] == 0
    assert_same(got, eval(expression, {"np": np, "x": HOST, "host": HOST}), of_largest=True)


@pytest.mark.parametrize(
    "expression",
    [
        "np.median(x)",
        "np.cbrt(x)",
        "np.reshape(x, 12, order='F')",
        "np.sum(x, where=x > 0)",
        "np.round(x, 2)",
    ],
)
def test_any_other_function_gives_numpys_result_and_warns(expression: str) -> None:
    td.set_host_fallback("warn")
    with pytest.warns(td.errors.HostFallbackWarning):
        got = eval(expression, {"np": np, "x": td.asarray(HOST)})
    assert isinstance(got, np.ndarray | np.generic)
    assert_same(got, eval(expression, {"np": np, "x": HOST}), ulps=0)


@pytest.mark.parametrize(
    "call",
    ["arange(3", "asarray([1, 2]", "empty(0", "eye(2", "full(2, 1.5", "ones((2, 1)", "zeros(2, np.int8"],
)
def test_a_new_array_like_a_plain_one_is_plain(call: str) -> None:
    result = eval(f"np.{call}, like=td.ones(1))")
    assert type(result) is td.Array
    assert_same(result, eval(f"np.{call})"))


def test_out_is_written_on_either_side() -> None:
    x, host = td.zeros((3, 4)), np.zeros((3, 4))
    np.add(HOST, 1, out=x)
    host += x
    assert_same(x, HOST + 1)
    assert_same(host, HOST + 1)


@pytest.mark.parametrize(
    "statement", ["np.copyto(x, 1)", "np.add.at(x, 0, 1)", "np.fabs(x, out=x)", "np.fill_diagonal(x, 0)"]
)
def test_a_function_that_changes_its_argument_changes_the_array(statement: str) -> None:
    x, expected = td.asarray(HOST), HOST.copy()
    for target in (x, expected):
        eval(statement, {"np": np, "x": target})
    assert_same(x, expected, ulps=0)
