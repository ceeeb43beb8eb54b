"""Views, copies and scalars: random programs must leave every array as they leave it in NumPy."""

import re
from typing import Any

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import treadle as td
import treadle.numpy as tnp
from numpy_support import assert_alike, host_fallback

EXAMPLES = 100

# What both plain arrays and those of treadle.numpy can do. `x` and `y` are earlier results.
SHARED = """
x.T | x[::-1] | x[..., ::2] | x[1:] | x[..., 0] | x[0] | x[None] | x[...] | x[:, :1] | x[[0, 0]]
x.swapaxes(0, -1) | x.reshape(-1) | x.reshape(2, -1) | x.reshape(-1, 1) | x.reshape(x.shape) | x.squeeze()
x.ravel() | x.flatten() | x.copy() | x.copy('F') | x.copy('K') | x.ravel('K') | x.ravel('F') | x.ravel('A')
x.flatten('F') | x.reshape(-1, 2, order='F') | x.real | x.imag | x.astype('c16') | x.astype(x.dtype, copy=False)
np.broadcast_to(x, (2, *x.shape)) | np.flip(x) | np.moveaxis(x, 0, -1) | np.expand_dims(x, 0) | np.ravel(x, 'K')
np.copy(x) | np.zeros_like(x) | np.transpose(x)
"""
OURS = """
x + 1 | -x | x * y | np.abs(x) | np.where(x.real > 3, x, 0) | x.conj() | x.view() | x.view('f8') | x.sum(0)
x.cumsum(0) | x.round() | np.array(x) | np.asarray(x) | np.asarray(x, order='F') | np.ascontiguousarray(x)
np.asfortranarray(x) | np.array(x, ndmin=3) | np.diagonal(x) | np.rot90(x) | np.atleast_2d(x)
np.split(x, [1])[1] | np.einsum('...i->i...', x) | np.roll(x, 1, 0) | np.sort(x) | np.concatenate([x, x])
np.stack([x, x]) | np.tile(x, 1) | np.pad(x, 0) | np.clip(x, 0, 9) | np.diff(x, 0) | np.take(x, [0], 0)
x[np.zeros(2).argmax()] | x[:, np.zeros(1, int)[0]] | np.real(x) | np.nan_to_num(x) | np.resize(x, x.shape)
np.repeat(x, 1, 0)
"""
CHANGES = [
    "x += 100",
    "x[...] = -x",
    "x[0] = 7",
    "x[..., -1] *= 2",
    "x[x.real > 5] = 1",
    "x[...] = x[::-1]",
    "x -= y",
]


def steps(*tables: str) -> Any:
    made = [
        f"x = {one}" for table in tables for line in table.strip().splitlines() for one in line.split(" | ")
    ]
    statement = st.sampled_from(made) | st.sampled_from(made) | st.sampled_from(CHANGES)
    return st.lists(st.tuples(statement, st.integers(-3, -1), st.integers(0, 9)), min_size=3, max_size=9)


def run(program: Any, module: Any, first: Any) -> list[Any]:
    """The arrays at the end, with the place of each statement that was refused."""
    arrays, refused = [first], []
    for place, (statement, back, other) in enumerate(program):
        scope = {"np": module, "x": arrays[max(back, -len(arrays))], "y": arrays[other % len(arrays)]}
        try:
            exec(statement, scope)
        except (ValueError, IndexError, TypeError):
            refused.append(place)
        else:
            if scope["x"].ndim:
                arrays.append(scope["x"])
    return [refused, *arrays]


def start(dtype: str) -> Any:
    return np.arange(24).reshape(2, 3, 4).astype(dtype)


@pytest.mark.runs_on("cpu")
@pytest.mark.filterwarnings("ignore::numpy.exceptions.ComplexWarning")
@settings(max_examples=EXAMPLES)
@given(steps(SHARED, OURS), st.sampled_from(["f8", "c16"]))
def test_views_and_copies_are_numpys(program: Any, dtype: str) -> None:
    expected = run(program, np, start(dtype))
    with host_fallback("error"):
        got = run(program, tnp, tnp.array(start(dtype)))
    assert_alike(got, expected)
    # These are row-major whatever their operand is, as docs/numpy.md says.
    flags = "W" if re.search(r"\[\[|imag|broadcast", str([step[0] for step in program])) else "CFW"
    for ours, theirs in zip(got[1:], expected[1:], strict=True):
        assert [ours.flags[flag] for flag in flags] == [theirs.flags[flag] for flag in flags]


@pytest.mark.runs_on("cpu")
@pytest.mark.filterwarnings("ignore::numpy.exceptions.ComplexWarning")
@settings(max_examples=EXAMPLES)
@given(steps(SHARED), st.sampled_from(["f8", "c16"]))
def test_those_of_plain_arrays_are_too(program: Any, dtype: str) -> None:
    refused, *got = run(program, np, td.asarray(start(dtype)))
    assert_alike([refused, *map(np.asarray, got)], run(program, np, start(dtype)))


@pytest.mark.runs_on("cpu")
@pytest.mark.parametrize(
    "scalar", ["x.sum()", "x[1]", "np.dot(x, x)", "np.median(x)", "x[1] * 2", "np.exp(x[0])"]
)
def test_a_scalar_never_changes(scalar: str) -> None:
    x = tnp.arange(3.0)
    best = now = eval(scalar, {"np": tnp, "x": x})
    now += 1
    x += 5
    assert isinstance(best, float) and np.isscalar(best)
    assert now - 1 == pytest.approx(best) == eval(scalar, {"np": np, "x": np.arange(3.0)})


@pytest.mark.runs_on("cpu")
def test_a_loop_over_a_vector_sees_what_it_assigns() -> None:
    def program(module: Any) -> Any:
        x = module.arange(50)
        for index, value in enumerate(x[:-1]):
            x[index + 1] += value * (index % 9 == 8)
        return x

    assert_alike(program(tnp), program(np))
