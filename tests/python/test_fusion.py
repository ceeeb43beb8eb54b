"""How many kernels and buffers a computation takes. These counts hold on any adapter."""

import numpy as np
import pytest

import treadle as td
from support import assert_same, check, counting, sample
from tuned import tuned


def softmax(xp, x, axis=-1):
    weights = xp.exp(x - xp.max(x, axis=axis, keepdims=True))
    return weights / xp.sum(weights, axis=axis, keepdims=True)


def gelu(xp, x):
    return 0.5 * x * (1 + xp.tanh(0.79788456 * (x + 0.044715 * x**3)))


def layer_norm(xp, x, w):
    centred = x - xp.mean(x, axis=-1, keepdims=True)
    return centred / xp.sqrt(xp.var(x, axis=-1, keepdims=True) + 1e-5) * w[0] + w[1]


# Each takes x (12, 33) and w (33, 33).
DISPATCHES = {
    "chain": (1, lambda xp, x, w: gelu(xp, x * w[0] + 1)),
    "views of a chain": (1, lambda xp, x, w: xp.reshape((x + w[0]).T, (-1,))[::-1] * 2),
    "map into a reduction": (1, lambda xp, x, w: xp.sum((x - w[1]) ** 2, axis=0)),
    "map out of a reduction": (1, lambda xp, x, w: xp.sqrt(xp.sum(x * x, axis=1) + 1)),
    "softmax": (1, lambda xp, x, w: softmax(xp, x * 0.5)),
    "softmax down columns": (1, lambda xp, x, w: softmax(xp, x, 0)),
    "rms norm": (1, lambda xp, x, w: x / xp.sqrt(xp.mean(x * x, axis=-1, keepdims=True) + 1e-5) * w[0]),
    "layer norm": (1, layer_norm),
    "argmax of a map": (1, lambda xp, x, w: xp.argmax(xp.abs(x), axis=1)),
    "bias, activation and residual": (1, lambda xp, x, w: gelu(xp, x @ w + w[0]) + x),
    "prologue": (1, lambda xp, x, w: xp.maximum(x + 1, 0) @ (w.T * 2)),
    "transposed epilogue": (1, lambda xp, x, w: (x @ w).T + x.T),
    "gather into a map": (1, lambda xp, x, w: xp.take(w, xp.arange(12) * 2, axis=0) + x),
    "two layers": (2, lambda xp, x, w: xp.tanh(xp.tanh(x @ w) @ w)),
    "softmax of a product": (2, lambda xp, x, w: softmax(xp, x @ w / 8)),
    "a residual used twice": (3, lambda xp, x, w: (lambda h: h + softmax(xp, h) @ w)(x + x @ w / 8)),
}


@pytest.mark.parametrize("name", DISPATCHES)
def test_fused_work_takes_few_dispatches(name):
    dispatches, function = DISPATCHES[name]
    x, w = sample((12, 33)), sample((33, 33), seed=1)
    arrays = td.asarray(x), td.asarray(w)
    with counting() as grown:
        result = function(td, *arrays)
        td.eval(result)
    assert grown["dispatches"] == dispatches
    assert_same(result, function(np, x, w), ulps=32, of_largest=True)


def test_a_living_handle_forces_no_buffer():
    x = td.asarray(sample(512))
    with counting() as grown:
        distances = (x[:, None] - x) ** 2
        for _ in range(3):
            total = td.sum(distances, axis=1)
            td.eval(total)
    assert grown["dispatches"] == 3
    assert grown["bytes_live"] <= 4096


def test_new_values_of_constants_need_no_new_plan():
    x = td.asarray(sample(7))
    td.eval(x * 0.5 + 1)
    with counting() as grown:
        results = [np.asarray(x * factor + 1) for factor in (0.25, 4.0, -1.0)]
    assert (grown["plans_built"], grown["kernels_compiled"]) == (0, 0)
    assert_same(results[2], 1 - sample(7))


def test_a_value_that_grows_in_a_loop_is_not_computed_from_its_start_each_time():
    x, totals = td.asarray(np.zeros(5, np.float32)), []
    with counting() as grown:
        for _ in range(60):
            x = x + 1
            totals.append(float(td.sum(x)))
    assert totals == [5.0 * step for step in range(1, 61)]
    assert grown["plans_built"] <= 4


def test_more_inputs_than_a_kernel_can_bind_take_a_few_kernels():
    parts = [sample(9, seed=seed) for seed in range(40)]
    arrays = [td.asarray(part) for part in parts]
    with counting() as grown:
        assert_same(sum(arrays[1:], arrays[0]), sum(parts[1:], parts[0]), ulps=0)
    assert grown["dispatches"] <= 7


@pytest.mark.runs_on("gpu", "baseline")
def test_each_layer_of_a_deep_residual_network_is_one_kernel():
    layers, width = 20, 64
    x, gain, matrix = sample((1, width)), sample(width, seed=1), sample((width, width), seed=2) / width
    with tuned("nvidia"):
        y, our_gain, our_matrix = map(td.asarray, (x, gain, matrix))
        for _ in range(layers):
            x = x + x / np.sqrt(np.mean(x * x) + 1e-5) * gain @ matrix.T
            y = y + td.nn.rms_norm(y, width, our_gain, eps=1e-5) @ our_matrix.T
        with counting() as grown:
            assert_same(y, x, ulps=64, of_largest=True)
    assert grown["dispatches"] == layers


def test_intermediate_results_share_buffers():
    with td.Device(fusion=False) as device, td.using(device):
        x = td.asarray(sample(1 << 14))
        with counting() as grown:
            for _ in range(30):
                x = -x
            td.eval(x)
        assert grown["dispatches"] == 30
        assert grown["bytes_peak"] <= 2 * 4 * (1 << 14)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_a_large_map_overwrites_a_temporary_unless_it_reads_other_elements(dtype):
    size = 64 << 20
    x = (np.arange(size // np.dtype(dtype).itemsize, dtype=np.int32) % 251).astype(dtype).reshape(-1, 4096)
    for second, buffers in [(lambda y: y * 2, 1), (lambda y: y + y[::-1], 2)]:
        with td.Device(fusion=False) as device, td.using(device):
            result = second(td.asarray(x) + 1)
            live = device.stats()["bytes_live"]
            td.eval(result)
            assert (device.stats()["bytes_peak"] - live) // size <= buffers
            np.testing.assert_array_equal(np.asarray(result), second(x + 1))


def test_a_reused_buffer_leaks_nothing_into_zeros():
    td.eval(td.asarray(sample(1000)) + 1)
    assert_same(td.variable(td.zeros(1000, dtype=td.float32)), np.zeros(1000, np.float32))


LOOPING = {
    "into a reduction": lambda xp, x, y: xp.sum(x**y, axis=0),
    "out of a reduction": lambda xp, x, y: (x - xp.max(x, axis=0)) ** y,
    "into a matmul": lambda xp, x, y: (x**y).T @ y,
}


@pytest.mark.parametrize("name", LOOPING)
def test_ops_with_loops_inside_stay_right_along_long_axes(name):
    """Mesa 22 ends an invocation's loops after 65,535 turns, and an int64 power takes up to 64."""
    x, y = sample((16384, 2), "int64") | 1, np.full((16384, 2), 2**62 + 1)
    check(LOOPING[name], x, y)
