"""Attention, through each kernel and through its decomposition, against its definition in NumPy."""

import numpy as np
import pytest

import treadle as td
from support import assert_same, counting, sample
from tuned import tuned


def attend(*arrays, **options):
    return td.nn.scaled_dot_product_attention(*map(td.asarray, arrays), enable_gqa=True, **options)


def expect(queries, keys, values, mask=None, position=None):
    q, k, v = (x.astype(np.float64) for x in (queries, keys, values))
    k, v = (np.repeat(x, q.shape[-3] // x.shape[-3], axis=-3) for x in (k, v))
    scores = q @ np.swapaxes(k, -1, -2) / np.sqrt(q.shape[-1])
    if mask is not None:
        scores = np.where(mask, scores, -np.inf) if mask.dtype == bool else scores + mask
    if position is not None:
        scores = np.where(np.tri(*scores.shape[-2:], position, dtype=bool), scores, -np.inf)
    weights = np.exp(scores - np.maximum(scores.max(-1, keepdims=True), -1e300))
    return (weights / np.maximum(weights.sum(-1, keepdims=True), 1e-300) @ v).astype(queries.dtype)


def operands(heads, key_heads, rows, keys, features, columns, dtype="float32"):
    shapes = [(2, heads, rows, features), (2, key_heads, keys, features), (1, key_heads, keys, columns)]
    return [sample(shape, dtype, seed) for seed, shape in enumerate(shapes)]


ROUTES = {
    "row": ("attention_tiled_rows=1024", {}),
    "wide row": ("nvidia,attention_tiled_rows=1024", {}),
    "split row": ("attention_tiled_rows=1024,attention_workgroups=4096,attention_split_keys=32", {}),
    "split tiles": ("attention_tiled_rows=1,attention_workgroups=16,attention_split_keys=32", {}),
    "decomposed": ("", {"fast_kernels": False}),
}


@pytest.mark.runs_on("gpu", "baseline")
@pytest.mark.parametrize(
    "route", [pytest.param(r, marks=[pytest.mark.slow] * ("tiles" in r)) for r in ROUTES]
)
def test_each_route_handles_ragged_sizes_masks_and_grouped_heads(route):
    tuning, options = ROUTES[route]
    q, k, v = operands(4, 2, 19, 301, 22, 71)
    mask = sample((4, 19, 301), "bool")
    mask[:, 3] = False
    with tuned(tuning, **options):
        got = attend(q, k, v, attn_mask=td.asarray(mask), is_causal=True, position=250)
        assert_same(got, expect(q, k, v, mask, 250), ulps=16, of_largest=True)


@pytest.mark.slow
@pytest.mark.runs_on("gpu")
def test_unrolled_tiles_skip_the_end_of_a_cache_and_pass_nan_on():
    q, k, v = operands(3, 1, 40, 130, 64, 64)
    q[0, 0, 1, 2] = np.nan
    expected = expect(q, k, v, position=70)
    k[..., 110:, :] = v[..., 110:, :] = np.nan
    with tuned("nvidia"):
        assert_same(attend(q, k, v, is_causal=True, position=70), expected, ulps=16, of_largest=True)


@pytest.mark.parametrize("rows", [1, 40])
def test_rows_of_a_cache_past_the_position_have_no_effect(rows):
    q, k, v = operands(3, 1, rows, 130, 64, 64)
    k, v = k.astype(np.float16), v.astype(np.float16)
    expected = expect(q, k, v, position=70)
    k[..., 70 + rows :, :] = v[..., 70 + rows :, :] = np.nan
    got = attend(q, k, v, is_causal=True, position=td.asarray(np.int32(70)))
    assert_same(got, expected, ulps=16, of_largest=True)


@pytest.mark.runs_on("gpu", "cpu")
@pytest.mark.parametrize("dtype", [td.bfloat16, td.float64])
def test_the_result_has_the_precision_of_the_queries(dtype):
    q, k, v = operands(2, 2, 3, 37, 5, 3, dtype)
    mask = sample((3, 37), dtype)
    assert_same(attend(q, k, v, attn_mask=td.asarray(mask)), expect(q, k, v, mask), ulps=8, of_largest=True)


@pytest.mark.parametrize("rows", [2, 20])
def test_nan_reaches_only_the_query_that_has_it(rows):
    q, k, v = operands(1, 1, rows, 9, 8, 4)
    q[0, 0, 1, 2] = np.nan
    assert_same(attend(q, k, v), expect(q, k, v), ulps=16, of_largest=True)


@pytest.mark.runs_on("gpu", "cpu")
def test_scores_are_never_stored():
    with td.Device() as device, td.using(device):
        q, k, v = map(td.asarray, operands(1, 1, 256, 512, 8, 8))
        with counting() as grown:
            td.eval(attend(q, k, v, is_causal=True))
        assert grown["dispatches"] == 1
        assert grown["bytes_peak"] < 256 * 512


@pytest.mark.slow
@pytest.mark.runs_on("baseline")
def test_the_tiled_gradients_equal_the_decomposition_and_skip_the_end_of_a_cache():
    q, k, v = operands(4, 2, 19, 75, 22, 35)
    k[..., 70:, :] = v[..., 70:, :] = np.nan
    mask, cotangent = sample((4, 19, 75), "bool"), sample((2, 4, 19, 35), seed=5)
    mask[:, 3] = False

    def gradients():
        def layer(*arrays):
            return attend(*arrays, attn_mask=td.asarray(mask), is_causal=True, position=50)

        return td.vjp(layer, *map(td.asarray, (q, k, v)))[1](td.asarray(cotangent))

    with td.Device("cpu") as device, td.using(device):
        expected = [np.asarray(x) for x in gradients()]
    with tuned("attention_gradient_scores=0,attention_key_quads=2"):
        got = gradients()
        assert "attention_key_gradient" in td.debug.wgsl(*got)
        for ours, theirs in zip(got, expected, strict=True):
            assert np.isfinite(theirs).all()
            assert_same(ours, theirs, ulps=16, of_largest=True)


def spelled_out(q, k, v, mask, fill=None):
    weights = td.nn.softmax(q @ k.mT / 8**0.5 + mask, -1)
    return (weights if fill is None else td.where(td.isnan(weights), fill, weights)) @ v


@pytest.mark.runs_on("gpu")
@pytest.mark.parametrize("fill", [None, 0, 0.5])
def test_spelled_out_attention_is_one_kernel_and_keeps_its_meaning(fill):
    q, k, v = operands(3, 3, 5, 11, 8, 6)
    mask = np.where(sample((2, 1, 5, 11), "bool"), np.float32(-np.inf), sample(11))
    mask[0, 0, 2], q[1, 1, 3, 0] = -np.inf, np.nan
    expected = expect(q, k, v, mask)
    expected[0, :, 2] = np.nan
    if fill is not None:
        expected = np.where(np.isnan(expected), fill * v.sum(-2, keepdims=True), expected)
    arrays = [td.asarray(x) for x in (q, k, v, mask)]
    with counting() as counts:
        assert_same(spelled_out(*arrays, fill), expected, ulps=16, of_largest=True)
    assert (counts["dispatches"] == 1) == (fill != 0.5)


@pytest.mark.runs_on("gpu")
def test_a_softmax_over_the_queries_is_not_attention():
    q, k, v = operands(1, 1, 7, 7, 8, 6)
    weights = np.exp(q @ k.mT)
    got = td.nn.softmax(td.asarray(q) @ td.asarray(k).mT, -2) @ td.asarray(v)
    assert_same(got, weights / weights.sum(-2, keepdims=True) @ v, ulps=64, of_largest=True)


def test_no_keys_give_zeros():
    assert_same(attend(*operands(2, 2, 3, 0, 4, 5)), np.zeros((2, 2, 3, 5), np.float32))


def test_shapes_that_do_not_fit_are_named():
    q, k, v = operands(3, 2, 4, 5, 6, 7)
    with pytest.raises(ValueError, match=r"not a multiple of the key heads: queries \(2, 3, 4, 6\)"):
        attend(q, k, v)
    with pytest.raises(
        ValueError, match=r"the mask \(4, 4\) does not broadcast to the scores' \(2, 2, 4, 5\)"
    ):
        attend(q[:, :2], k, v, attn_mask=td.ones((4, 4)))
