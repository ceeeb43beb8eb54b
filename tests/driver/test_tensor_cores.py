"""The kernels on subgroup matrices, through the wgpu driver, against NumPy in float64.

They need an adapter that has such matrices; `make test-driver` fetches a software one.
"""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import pytest

import treadle as td
from treadle._transfer import from_blocks

ROUNDING = {"float16": 2.0**-11, "bfloat16": 2.0**-8, "float32": 2.0**-11}
random = np.random.default_rng(0)


@contextlib.contextmanager
def on_cores(tuning: str = "", **flags: bool) -> Iterator[None]:
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TREADLE_TUNING", f"cores_least_side=16,cores_prepared_reuse=128,{tuning}")
        with td.Device("webgpu", driver="wgpu", **flags) as device, td.using(device):
            assert "subgroup_matrix" in device.info()["features"], device.info()["name"]
            yield


def normal(*shape: int, dtype: str = "float16") -> Any:
    x = td.astype(td.asarray(random.standard_normal(shape, np.float32)), getattr(td, dtype))
    td.eval(x)
    return x


def wide(x: Any) -> Any:
    return np.asarray(td.astype(x, td.float32)).astype(np.float64)


def assert_runs(kernel: str, result: Any, expected: Any, roundings: float, dtype: str = "float16") -> None:
    """Each row is within that many roundings of its greatest value. Few adapters have bfloat16 matrices."""
    with td.debug.profile() as profile:
        td.eval(result)
    assert kernel in profile.table or (dtype == "bfloat16" and result.device.info()["vendor_id"] != 0x10DE)
    error = np.abs(wide(result) - expected)
    assert np.all(error <= roundings * ROUNDING[dtype] * np.abs(expected).max(-1, keepdims=True))


PRODUCTS = {
    "aligned": lambda dtype: (normal(72, 96, dtype=dtype), normal(96, 136, dtype=dtype)),
    "transposed": lambda dtype: (normal(104, 72, dtype=dtype).T, normal(136, 104, dtype=dtype).T),
    "ragged": lambda dtype: (normal(35, 77, dtype=dtype), normal(77, 67, dtype=dtype)),
    "ragged and packed": lambda dtype: (normal(45, 131, dtype=dtype).T, normal(45, 130, dtype=dtype)),
    "batched": lambda dtype: (normal(2, 3, 40, 24, dtype=dtype), normal(3, 24, 132, dtype=dtype)),
    "split": lambda dtype: (normal(32, 16500, dtype=dtype), normal(32, 16500, dtype=dtype).T),
    "in strips": lambda dtype: (normal(2200, 16, dtype=dtype)[::-1], normal(16, 300, dtype=dtype)[:, ::2]),
}


@pytest.mark.parametrize("name", PRODUCTS)
@pytest.mark.parametrize(
    ("dtype", "tuning"), [("float16", "cores_buffers=2"), ("bfloat16", "cores_rows=128,cores_columns=128")]
)
def test_matmul_sums_in_f32(name: str, dtype: str, tuning: str) -> None:
    with on_cores(tuning):
        a, b = PRODUCTS[name](dtype)
        assert_runs("matmul_cores", a @ b, wide(a) @ wide(b), 1.1, dtype)


def test_work_fuses_before_and_after_a_product() -> None:
    with on_cores():
        a, b, bias = normal(40, 64), normal(48, 64), normal(48)
        expected = np.maximum(np.abs(wide(a)) @ wide(b).T + wide(bias), 0)
        before = td.stats()["dispatches"]
        result = td.nn.relu(td.nn.linear(td.abs(a), b, bias))
        td.eval(result)
        assert td.stats()["dispatches"] == before + 1
        np.testing.assert_allclose(wide(result), expected, atol=ROUNDING["float16"] * expected.max())


def test_f32_is_rounded_only_under_a_flag() -> None:
    with on_cores():
        x, weights, cache = (
            normal(64, 96, dtype="float32"),
            normal(64, 96, dtype="float32"),
            normal(1, 64, 96),
        )
        results = [
            x @ weights.T,
            td.nn.linear(x, td.quantize(weights, "q8_0")),
            td.nn.scaled_dot_product_attention(x[None], cache, cache),
            td.nn.conv2d(td.reshape(x, (1, 16, 16, 24)), td.reshape(weights, (64, 16, 2, 3))),
        ]
        with td.debug.profile() as profile:
            td.eval(*results)
        assert "cores" not in profile.table
    with on_cores(f16_matmul=True):
        a, b = normal(130, 75, dtype="float32"), normal(75, 136, dtype="float32")
        assert_runs("matmul_cores", a @ b, wide(a) @ wide(b), 2)


@pytest.mark.parametrize("format_name", ["q4_0", "q8_0", "q4_k", "q6_k"])
def test_a_quantized_product_takes_rows_far_outside_the_range_of_f16(format_name: str) -> None:
    with on_cores(int8_matmul=True):
        if format_name.endswith("_k"):
            size, scales = {"q4_k": (144, slice(0, 4)), "q6_k": (210, slice(208, 210))}[format_name]
            blocks = random.integers(0, 256, (140, size), np.uint8)
            blocks[:, scales] = 0x1C
            weights = from_blocks(blocks.reshape(70, -1), format_name)
        else:
            weights = td.quantize(normal(70, 512, dtype="float32"), format_name)
        x = normal(40, 512, dtype="float32") * td.asarray(np.logspace(-20, 19, 40, dtype=np.float32)[:, None])
        assert_runs("matmul_cores", -td.nn.linear(x, weights), -wide(x) @ wide(weights).T, 2)


def attention(queries: Any, keys: Any, values: Any, mask: Any = 0.0, causal: bool = False) -> Any:
    sharing = queries.shape[-3] // keys.shape[-3]
    keys, values = (np.repeat(wide(x), sharing, -3) for x in (keys, values))
    scores = wide(queries) @ keys.swapaxes(-1, -2) / np.sqrt(queries.shape[-1]) + mask
    scores = np.where(np.tri(*scores.shape[-2:], dtype=bool) | (not causal), scores, -np.inf)
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True) @ values


@pytest.mark.parametrize(
    ("features", "columns", "dtype", "tuning"),
    [
        (64, 64, "float16", "cores_attention_rows=64,cores_attention_keys=64,cores_attention_sharers=2"),
        (32, 32, "float16", "cores_attention_sharers=1"),
        (36, 27, "float16", "attention_split_keys=32,attention_workgroups=64"),
        (80, 144, "float16", ""),
        (128, 128, "bfloat16", ""),
    ],
)
def test_causal_attention_over_shared_heads(features: int, columns: int, dtype: str, tuning: str) -> None:
    with on_cores(tuning):
        given = [normal(*s, dtype=dtype) for s in [(4, 150, features), (2, 141, features), (2, 141, columns)]]
        result = td.nn.scaled_dot_product_attention(*given, is_causal=True, enable_gqa=True)
        assert_runs("attention_cores", result, attention(*given, causal=True), 3, dtype)


def test_attention_follows_scores_that_keep_rising_and_masks_that_hide_whole_tiles() -> None:
    with on_cores():
        given = [normal(2, 70, 16), normal(2, 203, 16), normal(2, 203, 16)]
        mask = (np.linspace(-1, 1, 70)[:, None] * np.arange(203)).astype(np.float16)
        mask[::3, :130] = -np.inf
        result = td.nn.scaled_dot_product_attention(*given, td.asarray(mask))
        assert_runs("attention_cores", result, attention(*given, mask), 3)


def test_attention_gives_zeros_without_keys_and_passes_nan_on() -> None:
    with on_cores():
        queries, sees = np.ones((1, 40, 16), np.float16), np.ones((40, 90), bool)
        queries[0, 5, 3], sees[7] = np.nan, False
        cache = normal(1, 90, 16)
        result = wide(
            td.nn.scaled_dot_product_attention(td.asarray(queries), cache, cache, td.asarray(sees))
        )[0]
        assert np.isnan(result[5]).all() and not result[7].any()
        assert np.isfinite(np.delete(result, 5, 0)).all()


@pytest.mark.parametrize(
    ("shape", "weight", "stride", "padding", "dilation"),
    [
        ((2, 16, 24, 24), (24, 16, 3, 3), 1, 1, 1),
        ((3, 10, 13, 11), (34, 5, 3, 2), 2, 2, 2),
        ((2, 24, 7, 7), (17, 24, 1, 1), 1, 0, 1),
        ((2, 12, 50, 47), (32, 6, 2, 3), 2, 1, 1),
    ],
)
def test_convolution(shape: Any, weight: Any, stride: int, padding: int, dilation: int) -> None:
    with on_cores():
        x, w, bias, groups = normal(*shape), normal(*weight), normal(weight[0]), shape[1] // weight[1]
        padded = np.pad(wide(x), [(0, 0), (0, 0), (padding,) * 2, (padding,) * 2])
        reach = [(side - 1) * dilation + 1 for side in weight[2:]]
        windows = np.lib.stride_tricks.sliding_window_view(padded, reach, (2, 3))
        windows = windows[:, :, ::stride, ::stride, ::dilation, ::dilation]
        windows = windows.reshape(shape[0], groups, -1, *windows.shape[2:])
        sums = np.einsum("ngcyxij,gocij->ngoyx", windows, wide(w).reshape(groups, -1, *weight[1:]))
        expected = sums.reshape(shape[0], weight[0], -1) + wide(bias)[:, None]
        result = td.nn.conv2d(x, w, bias, stride, padding, dilation, groups)
        assert_runs("matmul_cores", td.reshape(result, expected.shape), expected, 1.1)


def test_f32_rounds_to_f16_as_in_numpy_at_every_boundary() -> None:
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    bits = halves[np.isfinite(halves)].astype(np.float32).view(np.uint32)
    exact = bits.view(np.float32)
    ties = (exact + np.copysign(np.float32(2.0**-25), exact)).view(np.uint32)
    values = np.concatenate([bits, bits + 0xFFF, bits + 0x1000, bits + 0x1001, ties, ties - 1, ties + 1])
    values = np.append(values.view(np.float32), np.float32([np.inf, -np.inf, np.nan, -np.nan, 1e38, -1e-40]))
    with on_cores(), np.errstate(over="ignore"):
        got = np.asarray(td.astype(td.asarray(values), td.float16))
        np.testing.assert_array_equal(got.view(np.uint16), values.astype(np.float16).view(np.uint16))
