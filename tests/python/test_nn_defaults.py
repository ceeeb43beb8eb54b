"""Every default of `td.nn` is PyTorch's, in every float dtype."""

import inspect
from typing import Any

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import treadle as td
from support import FLOATS, assert_same, sample

pytestmark = [pytest.mark.slow, pytest.mark.runs_on("cpu")]

# The arguments that have no default. A list stands for an array of that shape.
REQUIRED: dict[str, list[tuple[Any, ...]]] = {
    "avg_pool1d": [([2, 3, 7], 3)],
    "avg_pool2d": [([2, 3, 7, 5], 2)],
    "batch_norm": [([4, 3, 2], [3], "variance")],
    "conv1d": [([2, 3, 7], [4, 3, 2])],
    "conv2d": [([2, 3, 5, 6], [4, 3, 2, 3])],
    "gelu": [([9],)],
    "layer_norm": [([3, 8], (8,))],
    "linear": [([3, 5], [4, 5])],
    "log_softmax": [([3] * rank,) for rank in range(1, 6)],
    "max_pool1d": [([2, 3, 7], 3)],
    "max_pool2d": [([2, 3, 7, 5], 2)],
    "relu": [([9],)],
    "rms_norm": [([3, 8], (8,))],
    "scaled_dot_product_attention": [([1, 2, 3, 8], [1, 2, 5, 8], [1, 2, 5, 4])],
    "silu": [([9],)],
    "softmax": [([3] * rank,) for rank in range(1, 6)],
}


@pytest.mark.parametrize("name", REQUIRED)
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.filterwarnings("ignore:Implicit dimension")
@settings(max_examples=10)
@given(scale=st.sampled_from([1e-8, 1e-4, 3e-3, 0.02, 1, 4]), seed=st.integers(0, 99))
def test_a_layer_called_with_its_defaults_gives_pytorchs_result(
    name: str, dtype: Any, scale: float, seed: int
) -> None:
    """Small values show an epsilon."""
    import torch

    scale = max(scale, 0.02) if dtype == td.float16 else scale  # Products must stay normal numbers.

    def pair(argument: Any, place: int) -> tuple[Any, Any]:
        if isinstance(argument, int | tuple):
            return argument, argument
        values = sample(3 if argument == "variance" else tuple(argument), "f8", seed + place) * scale
        values = (values**2 if argument == "variance" else values).astype(dtype)
        return td.asarray(values), torch.tensor(values.astype("f8")).to(getattr(torch, dtype.name))

    for arguments in REQUIRED[name]:
        ours, theirs = zip(*map(pair, arguments, range(9)), strict=False)
        expected = getattr(torch.nn.functional, name)(*theirs)
        assert expected.dtype == getattr(torch, dtype.name)
        assert_same(
            getattr(td.nn, name)(*ours), expected.double().numpy().astype(dtype), ulps=8, of_largest=True
        )


def test_the_defaults_in_signatures_are_pytorchs() -> None:
    import torch

    compared = 0
    for name in td.nn.__all__:
        ours, theirs = getattr(td.nn, name), getattr(torch.nn.functional, name, None)
        if inspect.isfunction(theirs):
            expected = inspect.signature(theirs).parameters
            for key, parameter in inspect.signature(ours).parameters.items():
                if key in expected and parameter.default is not parameter.empty:
                    assert np.array_equal(parameter.default, expected[key].default), (name, key)
                    compared += 1
    assert compared > 10
