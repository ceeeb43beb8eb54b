"""Tensors of 1 GiB under baseline limits, where each is eight bindings in as many buffers."""

import numpy as np
import pytest

import treadle as td
from support import assert_same

pytestmark = [pytest.mark.slow, pytest.mark.runs_on("baseline")]
SIDE = 1 << 14

# Small whole numbers, so that every sum is exact in any order.
CASES = {
    "transfer": lambda xp, x: x,
    "views": lambda xp, x: x[::-1031, 5::7].T,
    "map": lambda xp, x: x * 2 - x[-1],
    "sum of columns": lambda xp, x: xp.sum(x, axis=0),
    "few long columns": lambda xp, x: xp.max(xp.reshape(x, (16, -1))[:, ::4099], axis=0),
    "take": lambda xp, x: xp.take(x, xp.asarray([SIDE - 1, 0, 9001, -4100]), axis=0),
    "concat": lambda xp, x: xp.concat([x[:3], x])[::1021],
    "matmul along rows": lambda xp, x: x @ x[-1],
    "matmul down columns": lambda xp, x: x[:, 7] @ x[:, :64],
}


@pytest.fixture(scope="module")
def both(configuration):
    host = np.random.default_rng(0).integers(-8, 9, (SIDE, SIDE), np.int8).astype(np.float32)
    with td.Device() as device, td.using(device):
        yield td.asarray(host), host


@pytest.mark.parametrize("name", CASES)
def test_a_gibibyte_gives_numpys_answers(both, name):
    assert np.array_equal(np.asarray(CASES[name](td, both[0])), CASES[name](np, both[1]))


def test_a_gibibyte_goes_through_a_file(both, tmp_path):
    td.save(tmp_path / "x.npy", both[0])
    assert np.array_equal(np.load(tmp_path / "x.npy", mmap_mode="r"), both[1])
    assert_same(td.load(tmp_path / "x.npy")[::127, ::113], both[1][::127, ::113], ulps=0)
    (tmp_path / "x.npy").unlink()


def test_scatters_take_more_values_than_a_binding_holds(both):
    ours, host = (x[:2100].reshape(-1) for x in both)
    our_bins, bins = ours.astype(td.int32) + 8, host.astype(np.int32) + 8
    assert_same(td.numpy.bincount(our_bins), np.bincount(bins))
    sums = td.scatter_add(td.zeros(17, dtype=td.float32), our_bins, ours)
    assert_same(sums, np.bincount(bins, host).astype(np.float32), ulps=0)
    last, expected = td.zeros(17, dtype=td.int32), np.zeros(17, np.int32)
    last[our_bins], expected[bins] = td.arange(len(bins), dtype=td.int32), np.arange(len(bins))
    assert_same(last, expected)
