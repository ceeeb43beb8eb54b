"""Tensors larger than a binding or a buffer, on a device whose limits are tiny."""

import numpy as np
import pytest

import treadle as td
from support import assert_same, check, sample

pytestmark = pytest.mark.runs_on("baseline")
BINDING = 1 << 14

# x has 13 segments, and two of them would fit a buffer.
CASES = {
    "transfer": lambda xp, x: x,
    "part of the middle": lambda xp, x: x[70:150],
    "views": lambda xp, x: x[::-3, 5::2],
    "map": lambda xp, x: xp.where(x > 0, x * x[0], x[::-1]),
    "narrow result": lambda xp, x: xp.astype(x * 20, xp.int8)[:, 1:],
    "transposed copy": lambda xp, x: x.T + 1,
    "sum of rows": lambda xp, x: xp.sum(x, axis=1),
    "sum of columns": lambda xp, x: xp.sum(x, axis=0),
    "sum of all": lambda xp, x: xp.sum(xp.abs(x)),
    "argmax": lambda xp, x: xp.argmax(x),
    "centred columns": lambda xp, x: x - xp.mean(x, axis=0),
    "take": lambda xp, x: xp.take(x, xp.asarray([0, 200, 77, -1]), axis=0),
    "concat": lambda xp, x: xp.concat([x, x[:, :7]], axis=1),
    "matmul by rows": lambda xp, x: x @ x[:3].T,
    "matmul by depth": lambda xp, x: x[:, :3].T @ x,
    "matmul of both": lambda xp, x: x[::20] @ x[::-20].T,
}


@pytest.fixture(scope="module")
def small_device(configuration):
    with td.Device(limits={"binding_bytes": BINDING, "buffer_bytes": 2 * BINDING}) as device:
        yield device


@pytest.mark.parametrize("name", CASES)
def test_ops_span_segments(small_device, name):
    with td.using(small_device):
        check(CASES[name], sample((203, 257)), ulps=16, of_largest=True)


def test_a_variable_spans_segments(small_device):
    host = sample((203, 257))
    with td.using(small_device):
        x = td.variable(host)
        before = x + 0
        x[1:] = x[:-1]
        td.write(x[100:150], host[:50])
        expected = np.concatenate([host[:1], host[:99], host[:50], host[149:-1]])
        assert_same(x, expected)
        assert_same(before, host)
