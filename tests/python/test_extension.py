"""The compiled shortcuts do what their Python definitions do, and keep no reference."""

import inspect
import os
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import treadle as td
from treadle import _call, _extension, _views

pytestmark = pytest.mark.runs_on("cpu")

VALUES = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
FAR = [2**31, -(2**31) - 1, 2**63 - 1, -(2**63), 2**63, 2**70, -(2**70)]
ODD = [0, 1, -1, 5, *FAR, 1.5, float("nan"), True, 1j, None, "1", (), (0,), [1, 0], range(2), np.int64(1), {}]


def outcome(function, *arguments):
    try:
        result = function(*arguments)
        if result is NotImplemented:
            return result
        return result.dtype, result.shape, np.asarray(result).tobytes(), result._writable
    except Exception as error:
        return type(error), str(error)


def assert_same(shortcut, *arguments):
    assert outcome(shortcut, *arguments) == outcome(shortcut.__wrapped__, *arguments), arguments


def test_the_build_has_the_extension():
    assert isinstance(_call.call, _extension.module.Shortcut)
    assert list(inspect.signature(td.Array.__getitem__).parameters) == ["self", "key"]


@pytest.mark.parametrize("dtype", ["float32", "int8", "bool"])
@pytest.mark.parametrize("method", ["add", "rsub", "pow", "rmod", "matmul", "and", "lt", "eq"])
def test_operators_agree_with_their_definitions(method, dtype):
    x, elsewhere = td.asarray(VALUES.astype(dtype)), td.asarray(VALUES, device=td.Device("cpu"))
    for other in [*ODD, x, x[0], x[:, :2], VALUES, elsewhere]:
        assert_same(getattr(td.Array, f"__{method}__"), x, other)


def test_calls_agree_with_their_definitions():
    x = td.asarray(VALUES)
    for odd in ODD:
        for shortcut, *arguments in [
            (_call.call, "td_sum", x, odd, False),
            (_call.call, "td_sum", x, 0, odd),
            (_call.call, "td_astype", x, odd),
            (_call.call, "td_exp", odd),
            (_call.call, "td_concat", [x, x], odd),
            (_call.call, "td_concat", [x, odd], 0),
            (_call.call, "td_layer_norm", x, -1, None, None, odd),
            (_call.call, "td_attention", x, x, x, {"scale": odd}),
            (_views.view, "td_reshape", x, odd),
            (_views.view, "td_swapaxes", x, 0, odd),
        ]:
            assert_same(shortcut, *arguments)


@pytest.mark.parametrize("make", [td.asarray, td.variable])
def test_keys_agree_with_their_definition(make):
    ends = [None, 0, -1, 2, 1.0, *FAR]
    slices = [slice(a, b, step) for a in ends for b in ends for step in (None, -1, 0, -(2**63), 2**63)]
    x = make(VALUES)
    for key in [*ODD, *slices, ..., (..., ...), (0, 0, 0, 0), (1, 2, 3), (1, ..., 2, 3), (None,) * 9]:
        assert_same(td.Array.__getitem__, x, key)


@pytest.mark.parametrize("make", [td.asarray, td.variable])
def test_views_follow_their_base_and_elements_do_not(make):
    def steps(x):
        taken = [x[1], x[:], x[..., ::-2], x.reshape(6, 4), x.swapaxes(0, 2), x[1, 2, 3], x + 1]
        x[1] = -1
        taken[3][0] = 7
        return [x, *taken, taken[0][2, 3]]

    for ours, theirs in zip(steps(make(VALUES)), steps(VALUES.copy()), strict=True):
        np.testing.assert_array_equal(ours, theirs)


def test_a_closed_device_raises():
    with td.Device("cpu") as device:
        x = td.asarray(VALUES, device=device)
    for use in (lambda: x + x, lambda: x[0], lambda: x.reshape(-1), lambda: td.eval(x)):
        with pytest.raises(td.errors.StateError, match="closed"):
            use()


def test_threads_share_a_device():
    x = td.asarray(VALUES)

    def work(number):
        return sum(float((x + number)[1, 2:].reshape(-1)[3]) for _ in range(100))

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(4))) == [100 * (23 + number) for number in range(4)]


def test_nothing_leaks():
    x, wide = td.asarray(VALUES), td.ones(5)

    def work():
        for _ in range(500):
            assert (2.5 - x * x)[1, ::2].swapaxes(0, 1).shape == (4, 2)
            td.eval(td.nn.layer_norm(td.concat([x, x]), 4)[0, 0, 0])
            assert outcome(x.__add__, wide)[0] is td.errors.ShapeError
        references = [sys.getrefcount(each) for each in (x, x.device, x.device._context)]
        return references, tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        (references, size), (later_references, later_size) = work(), work()
    finally:
        tracemalloc.stop()
    assert later_references == references
    assert later_size - size < 500 * 8


@pytest.mark.slow
def test_the_package_works_without_the_extension():
    tests = [Path(__file__).with_name(f"test_{name}.py") for name in ("array", "indexing_keys", "device")]
    command = [sys.executable, "-m", "pytest", "-q", "--on=cpu", "-m", "not slow", *tests]
    subprocess.run(command, env=os.environ | {"TREADLE_PYTHON_EXTENSION": "0"}, check=True)
