"""Transposed and 3-D convolution, group norm, interpolation and grid sampling, against PyTorch."""

import itertools

import numpy as np
import pytest

import treadle as td
from treadle._c import choice
from treadle._call import call

pytestmark = [pytest.mark.slow, pytest.mark.runs_on("baseline", "cpu")]


def from_torch(name, *arrays, **options):
    import torch

    return getattr(torch.nn.functional, name)(*map(torch.from_numpy, arrays), **options).numpy()


def assert_close(got, expected):
    assert (got.shape, got.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_allclose(np.asarray(got), expected, rtol=0, atol=1e-5 * np.abs(expected).max())


@pytest.fixture
def normal(random):
    return lambda *shape: random.normal(size=shape).astype(np.float32)


@pytest.mark.parametrize(
    ("shape", "kernel", "options"),
    [
        ((2, 4, 7), (4, 3, 5), {"stride": 3, "padding": 2, "output_padding": 1}),
        ((4, 7), (4, 3, 2), {"stride": 4, "output_padding": 3}),
        ((2, 4, 5, 6), (4, 3, 3, 2), {"stride": (2, 3), "padding": (1, 0), "dilation": (2, 1), "groups": 2}),
        ((1, 4, 5, 6), (4, 1, 3, 3), {"dilation": 3, "output_padding": 2, "padding": 4, "groups": 4}),
        ((2, 2, 3, 4, 5), (2, 3, 2, 3, 2), {"stride": (2, 1, 3), "padding": (0, 1, 1)}),
    ],
)
def test_transposed_convolution(normal, shape, kernel, options):
    arrays = normal(*shape), normal(*kernel), normal(kernel[1] * options.get("groups", 1))
    expected = from_torch(f"conv_transpose{len(kernel) - 2}d", *arrays, **options)
    assert_close(call("td_conv_transpose", *arrays, options), expected)


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((2, 4, 6, 5, 7), {"stride": (2, 1, 3), "padding": (2, 1, 0), "dilation": (2, 1, 1)}),
        ((4, 4, 5, 4), {"padding": 1}),
        ((1, 4, 4, 5, 4), {"same": True}),
    ],
)
def test_convolution_over_three_axes(normal, shape, options):
    arrays = normal(*shape), normal(6, 2, 3, 3, 3), normal(6)
    expected = from_torch(
        "conv3d", *arrays, groups=2, **({"padding": "same"} if "same" in options else options)
    )
    assert_close(call("td_conv3d", *arrays, options | {"groups": 2}), expected)


@pytest.mark.parametrize("shape", [(3, 6), (2, 6, 5, 4)])
def test_group_norm(normal, shape):
    import torch

    x, weight, bias = normal(*shape), normal(6), normal(6)
    expected = from_torch(
        "group_norm", x, num_groups=2, weight=torch.from_numpy(weight), bias=torch.from_numpy(bias)
    )
    assert_close(call("td_group_norm", x, 2, weight, bias, 1e-5), expected)


MODES = {"nearest": "nearest", "nearest-exact": "nearest_exact", "bilinear": "linear", "bicubic": "cubic"}
SIZES = [{"size": (13, 4)}, {"size": (1, 9)}, {"scale_factor": (1.7, 0.45)}]


@pytest.mark.parametrize(("mode", "target"), list(itertools.product(MODES, SIZES)))
def test_interpolation(normal, mode, target):
    x = normal(2, 3, 7, 9)
    size = {"size": target["size"]} if "size" in target else {"scale": (*target["scale_factor"], 0)}
    for options in [{}] if "nearest" in mode else [{}, {"align_corners": True}, {"antialias": True}]:
        got = call("td_interpolate", x, {"mode": choice("TD_SAMPLING_", MODES[mode]), **size, **options})
        assert_close(got, from_torch("interpolate", x, mode=mode, **target, **options))


@pytest.mark.parametrize(("mode", "size"), [("linear", (11,)), ("trilinear", (3, 8, 5))])
def test_interpolation_over_one_and_three_axes(normal, mode, size):
    x = normal(2, 3, *(4, 5, 6)[: len(size)])
    assert_close(
        call("td_interpolate", x, {"size": size}), from_torch("interpolate", x, size=size, mode=mode)
    )


@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize(("mode", "rank"), [("nearest", 2), ("bilinear", 2), ("bicubic", 2), ("bilinear", 3)])
def test_grid_sampling(normal, mode, rank, padding):
    x, grid = normal(2, 3, *(5, 4, 1)[:rank]), 1.5 * normal(2, *(6, 7, 2)[:rank], rank)
    for corners in (False, True):
        settings = choice("TD_SAMPLING_", MODES[mode]), choice("TD_GRID_PADDING_", padding), corners
        expected = from_torch("grid_sample", x, grid, mode=mode, padding_mode=padding, align_corners=corners)
        assert_close(call("td_grid_sample", x, grid, *settings), expected)


@pytest.mark.parametrize(
    ("name", "shapes", "settings", "message"),
    [
        ("conv_transpose", [(1, 3, 4), (2, 2, 2)], [None, {}], "does not fit"),
        ("conv_transpose", [(1, 2, 4), (2, 2, 2)], [None, {"output_padding": 1}], "output padding"),
        ("conv_transpose", [(1, 2, 1), (2, 2, 2)], [None, {"padding": 1}], "leaves nothing"),
        ("conv3d", [(1, 2, 1, 4, 4), (2, 2, 2, 2, 2)], [None, {}], "does not fit the depth"),
        ("group_norm", [(2, 5, 3)], [2, None, None, 1e-5], "2 groups"),
        ("interpolate", [(1, 2, 4)], [{}], "either a size or a scale"),
        ("interpolate", [(1, 2, 4)], [{"size": 3, "mode": 1, "antialias": True}], "linear or cubic"),
        ("resample", [(4,), (3,)], [0, {"widening": 0.5}], "widening"),
        ("grid_sample", [(1, 2, 4, 4), (1, 3, 3, 3)], [0, 0, False], "does not fit"),
    ],
)
def test_bad_arguments_are_named(normal, name, shapes, settings, message):
    with pytest.raises(td.Error, match=f"{name}: .*{message}"):
        call(f"td_{name}", *(normal(*shape) for shape in shapes), *settings)
