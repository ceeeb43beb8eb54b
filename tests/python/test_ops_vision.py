"""Convolution, pooling, batch norm and resizing: against sums written out in NumPy, and against PyTorch."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import treadle as td
from support import assert_same, counting, sample
from tuned import tuned

# These kernels are the same under full limits.
pytestmark = pytest.mark.runs_on("baseline", "cpu")


def windows(x, kernel, stride, padding, dilation=(1, 1), fill=0):
    """(batch, channel, row, column, tap row, tap column), in float64."""
    padded = np.pad(
        x.astype(float), [(0, 0), (0, 0), *((width, width) for width in padding)], constant_values=fill
    )
    extent = [(size - 1) * step + 1 for size, step in zip(kernel, dilation, strict=True)]
    return sliding_window_view(padded, extent, (2, 3))[
        :, :, :: stride[0], :: stride[1], :: dilation[0], :: dilation[1]
    ]


def convolved(x, weight, stride=(1, 1), padding=(0, 0), dilation=(1, 1), groups=1):
    patches = np.split(windows(x, weight.shape[2:], stride, padding, dilation), groups, 1)
    sums = [
        np.einsum("ncyxij,ocij->noyx", *pair, optimize=True)
        for pair in zip(patches, np.split(weight.astype(float), groups), strict=True)
    ]
    return np.concat(sums, 1)


def integers(shape, seed=0):
    """Floats whose sums of products are exact in any order."""
    return (sample(shape, "int32", seed) // 16).astype(np.float32)


@pytest.mark.parametrize(
    ("shape", "kernel", "settings"),
    [
        ((1, 1, 1, 1), (1, 1, 1, 1), {}),
        ((2, 3, 23, 19), (67, 3, 7, 7), {"stride": (2, 2), "padding": (3, 3)}),
        ((3, 37, 7, 7), (131, 37, 3, 3), {"padding": (1, 1)}),
        ((1, 160, 5, 3), (17, 160, 3, 3), {"padding": (1, 1)}),
        ((2, 32, 9, 9), (64, 32, 1, 1), {"stride": (2, 2)}),
        (
            (2, 6, 11, 13),
            (9, 2, 2, 3),
            {"stride": (1, 3), "padding": (4, 0), "dilation": (3, 2), "groups": 3},
        ),
        ((1, 6, 5, 4), (24, 3, 2, 3), {"stride": (1, 3), "padding": (4, 1), "dilation": (3, 2), "groups": 2}),
        ((2, 5, 9, 8), (5, 1, 3, 3), {"padding": (1, 1), "groups": 5}),
    ],
)
def test_conv2d_is_the_sum_over_windows(shape, kernel, settings):
    x, weight, bias = integers(shape), integers(kernel, 1), integers(kernel[0], 2)
    expected = convolved(x, weight, **settings) + bias[:, None, None]
    assert_same(
        td.nn.conv2d(*map(td.asarray, (x, weight, bias)), **settings), expected.astype(np.float32), ulps=0
    )


ROUTES = {
    "direct": ("direct_conv_outputs=1024,direct_conv_taps=16", "conv_direct"),
    "implicit GEMM": (
        "direct_conv_outputs=0,k_groups=2,processors=128,split_results=65536,split_from=64,split_depth=64",
        "conv",
    ),
    "decomposed": ("", "matmul"),
}


@pytest.mark.runs_on("baseline")
@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    ("kernel", "settings"),
    [
        ((6, 9, 5, 7), {"padding": (2, 4), "stride": (2, 1), "groups": 2}),
        pytest.param((5, 18, 3, 2), {"dilation": (2, 3), "stride": (1, 3)}, marks=pytest.mark.slow),
        pytest.param((18, 1, 1, 5), {"padding": (1, 0), "groups": 18}, marks=pytest.mark.slow),
    ],
)
def test_each_kernel_takes_ragged_sizes(route, kernel, settings):
    x, weight = integers((3, 18, 13, 11)), integers(kernel, 1)
    tuning, name = ROUTES[route]
    with tuned(tuning, fast_kernels=route != "decomposed"):
        got = td.nn.conv2d(td.asarray(x), td.asarray(weight), **settings)
        assert f"// ==== {name}\n" in td.debug.wgsl(got)
        assert_same(got, convolved(x, weight, **settings).astype(np.float32), ulps=0)


@pytest.mark.slow
@pytest.mark.runs_on("gpu")
@pytest.mark.parametrize(
    ("shape", "kernel", "groups", "dtype"),
    [
        ((3, 61, 9, 7), (77, 61, 3, 3), 1, "float32"),
        ((3, 20, 9, 7), (17, 20, 3, 3), 1, "float64"),
        ((2, 4, 187, 179), (4, 1, 3, 3), 4, "float32"),
    ],
)
def test_the_shapes_of_hardware_give_the_same_sums(shape, kernel, groups, dtype):
    x, weight = integers(shape).astype(dtype), integers(kernel, 1).astype(dtype)
    with tuned("nvidia"):
        got = td.nn.conv2d(td.asarray(x), td.asarray(weight), padding=1, groups=groups)
        assert_same(got, convolved(x, weight, padding=(1, 1), groups=groups).astype(dtype), ulps=0)


@pytest.mark.runs_on("baseline")
def test_winograd_is_accurate_and_keeps_an_infinity_within_its_windows():
    x, weight, bias = sample((5, 6, 15, 13)), sample((7, 6, 3, 3), seed=1), sample(7, seed=2)
    x[1, 2, 5, 6], x[4, 0, 14, 0] = np.inf, np.nan
    with np.errstate(invalid="ignore"):
        expected = (windows(x, (3, 3), (1, 1), (1, 0))[:, None] * weight[:, :, None, None]).sum((2, 5, 6))
    with tuned("direct_conv_outputs=0,winograd_products=1,winograd_channels=1,winograd_elements=16384"):
        tall = td.nn.conv2d(*map(td.asarray, (np.concat([x, x]), weight, bias)), padding=(1, 0))
        assert "winograd" in td.debug.wgsl(tall)
        assert_same(tall[5:], (expected + bias[:, None, None]).astype(np.float32), ulps=16, of_largest=True)


def test_conv2d_takes_strided_unbatched_and_empty_inputs():
    x, weight = integers((5, 7, 3)), integers((4, 3, 2, 2), 1)
    got = td.nn.conv2d(td.permute_dims(td.asarray(x), (2, 0, 1))[:, ::-1], td.asarray(weight))
    assert_same(got, convolved(x.transpose(2, 0, 1)[None, :, ::-1], weight)[0].astype(np.float32), ulps=0)
    assert td.nn.conv2d(td.zeros((0, 3, 4, 4), dtype=td.float32), td.asarray(weight)).shape == (0, 4, 3, 3)


def test_conv1d_that_keeps_the_size_pads_more_at_the_end():
    x, weight = integers((1, 1, 11)), integers((1, 1, 4), 1)
    expected = np.correlate(np.pad(x[0, 0], (1, 2)), weight[0, 0])[None, None]
    assert_same(td.nn.conv1d(td.asarray(x), td.asarray(weight), padding="same"), expected, ulps=0)


def test_an_infinity_reaches_only_its_own_windows():
    x, weight = np.ones((1, 3, 6, 6), np.float32), np.ones((5, 3, 3, 3), np.float32)
    x[0, 2, 5, 5] = x[0, 0, 0, 0] = np.inf
    expected = windows(x, (3, 3), (1, 1), (1, 1)).sum((1, 4, 5))[:, None].repeat(5, 1)
    assert_same(td.nn.conv2d(td.asarray(x), td.asarray(weight), padding=1), expected.astype(np.float32))


@pytest.mark.runs_on("baseline")
def test_a_residual_block_and_a_pool_are_one_dispatch_each():
    x, weight, vector = (td.asarray(np.abs(sample(shape))) for shape in [(2, 8, 9, 9), (8, 8, 3, 3), 8])
    with counting() as counts:
        normed = td.nn.batch_norm(td.nn.conv2d(x, weight, padding=1), vector, vector, vector, vector)
        td.eval(td.nn.relu(normed + x))
        td.eval(td.nn.max_pool2d(x, 3, 2, 1))
    assert counts["dispatches"] == 2


def test_max_pool_ignores_padding_and_lets_nan_win():
    x = -np.abs(sample((2, 3, 9, 7)))
    x[1, 1, 4, 4] = np.nan
    expected = windows(x, (3, 3), (2, 2), (1, 1), fill=-np.inf).max((4, 5)).astype(np.float32)
    values, places = td.nn.max_pool2d(td.asarray(x), 3, 2, 1, return_indices=True)
    assert_same(values, expected, ulps=0)
    picked = np.take_along_axis(x.reshape(2, 3, -1), np.asarray(places).reshape(2, 3, -1), 2)
    assert_same(picked.reshape(expected.shape), expected, ulps=0)


def test_average_pool_counts_padding_or_not():
    x = sample((2, 3, 9, 7))
    patches = windows(x, (3, 2), (2, 1), (1, 1), fill=np.nan)
    for counted, expected in [(True, np.nansum(patches, (4, 5)) / 6), (False, np.nanmean(patches, (4, 5)))]:
        got = td.nn.avg_pool2d(td.asarray(x), (3, 2), (2, 1), 1, count_include_pad=counted)
        assert_same(got, expected.astype(np.float32), of_largest=True)


def test_batch_norm_without_statistics_uses_the_batch():
    x = sample((4, 3, 5))
    expected = (x - x.mean((0, 2), float, keepdims=True)) / np.sqrt(
        x.var((0, 2), float, keepdims=True) + 1e-5
    )
    assert_same(
        td.nn.batch_norm(td.asarray(x), None, None, training=True),
        expected.astype(np.float32),
        of_largest=True,
    )


@pytest.mark.parametrize("align_corners", [False, True])
def test_resizing_interpolates_each_axis(align_corners):
    def resize(line, length):
        places = (
            np.linspace(0, len(line) - 1, length)
            if align_corners
            else (np.arange(length) + 0.5) * len(line) / length - 0.5
        )
        return np.interp(places, np.arange(len(line)), line)

    x = sample((1, 2, 5, 11))
    expected = np.apply_along_axis(resize, 2, np.apply_along_axis(resize, 3, x, 4), 13)
    got = td.nn.interpolate(td.asarray(x), (13, 4), mode="bilinear", align_corners=align_corners)
    assert_same(got, expected.astype(np.float32), of_largest=True)


@pytest.mark.runs_on("cpu")
@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda x: td.nn.conv2d(x, x[:, :2]), "does not fit shape"),
        (lambda x: td.nn.conv2d(x[..., :3], x), "a window of 4 does not fit axis 3"),
        (lambda x: td.nn.conv2d(x, x, x[0, 0, 0]), "a bias of shape"),
        (lambda x: td.nn.conv2d(x, x, stride=0), "stride must be at least 1"),
        (lambda x: td.nn.conv2d(x, x, stride=2, padding="same"), "stride 1"),
        (lambda x: td.nn.conv2d(x, x, dilation=2**40), "limit"),
        (lambda x: td.nn.conv2d(x[0, 0], x), "3 or 4 axes"),
        (lambda x: td.nn.max_pool2d(x, 2, padding=2), "more than half"),
        (lambda x: td.nn.avg_pool2d(x, (1, 2, 3)), "2 spatial axes"),
        (lambda x: td.nn.batch_norm(x, x[0, 0, 0], x[0, 0, 0]), "channels"),
        (lambda x: td.nn.interpolate(x, 0, mode="bilinear"), "cannot resize"),
    ],
)
def test_bad_arguments_name_their_cause(call, words):
    with pytest.raises(ValueError, match=words):
        call(td.asarray(sample((2, 3, 4, 4))))


def check_against_torch(name, *arrays, **settings):
    import torch

    expected = getattr(torch.nn.functional, name)(*(torch.from_numpy(x).double() for x in arrays), **settings)
    got = getattr(td.nn, name)(*map(td.asarray, arrays), **settings)
    if isinstance(got, tuple):
        assert_same(got[1], expected[1].numpy())
        got, expected = got[0], expected[0]
    assert_same(got, expected.numpy().astype(arrays[0].dtype), of_largest=True)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12))
def test_random_settings_match_torch(seed):
    random = np.random.default_rng(seed)
    rank, groups = 1 + (seed % 3 > 0), int(random.integers(1, 4))
    kernel, stride, dilation = (tuple(random.integers(1, high, rank).tolist()) for high in (5, 4, 3))
    steps = {"stride": stride, "padding": tuple(int(random.integers(0, size // 2 + 1)) for size in kernel)}
    x = sample(
        (2, 3 * groups, *random.integers(7, 14, rank)), ["float32", "float16", "float32", "float64"][seed % 4]
    )
    weight = sample((4 * groups, 3, *kernel), x.dtype, 1)
    check_against_torch(f"conv{rank}d", x, weight, dilation=dilation, groups=groups, **steps)
    steps |= {"kernel_size": kernel, "ceil_mode": seed % 2 == 0}
    check_against_torch(f"max_pool{rank}d", x, dilation=dilation, return_indices=True, **steps)
    check_against_torch(f"avg_pool{rank}d", x, count_include_pad=seed < 6, **steps)


@pytest.mark.slow
def test_batch_norm_and_resizing_match_torch():
    x, vectors = sample((2, 3, 7, 5)), np.abs(sample((4, 3), seed=1))
    check_against_torch("batch_norm", x, *vectors, eps=0.01)
    check_against_torch("avg_pool2d", x, kernel_size=2, divisor_override=3)
    for size, align_corners in [((1, 1), True), ((16, 3), False), ((3, 16), True)]:
        check_against_torch("interpolate", x, size=size, mode="bilinear", align_corners=align_corners)
