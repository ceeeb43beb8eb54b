"""Joining, repeating, rolling and padding, against NumPy."""

import numpy as np
import pytest

import treadle as td
from support import DTYPES, assert_same, check, counting, sample


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_concat_joins_strided_and_empty_parts(axis):
    x = sample((3, 5, 7))
    check(
        lambda xp, x: xp.concat(
            [x, x[::-1], xp.moveaxis(xp.moveaxis(x, axis, 0)[:0], 0, axis), x * 2], axis=axis
        ),
        x,
    )


def test_concat_promotes_and_keeps_neighbouring_bytes():
    check(lambda xp, a, b: xp.concat([a, b]), sample(3, "int8"), sample(2, "float16"))
    check(lambda xp, a: xp.concat([a, a[:, :1], a], axis=1), sample((7, 3), "uint8"))


def test_concat_takes_more_parts_than_a_kernel_binds():
    check(lambda xp, *parts: xp.concat(parts), *(sample(5, seed=seed) for seed in range(40)))


@pytest.mark.parametrize("axis", [0, -1])
def test_stack_adds_an_axis(axis):
    check(lambda xp, a, b: xp.stack([a, b, a], axis=axis), sample((2, 3)), sample((2, 3), seed=1))
    check(lambda xp, a: xp.stack([a, a], axis=axis), sample(()))
    check(lambda xp, a: xp.stack([a, a], axis=axis), sample((0, 2)))


@pytest.mark.parametrize("repetitions", [(), (2,), (2, 3), (2, 1, 2), (0, 2)])
def test_tile_matches_numpy(repetitions):
    check(lambda xp, x: xp.tile(x.T, repetitions), sample((3, 2)))


@pytest.mark.parametrize(("count", "axis"), [(3, 0), (2, -1), (0, 1), (1, 0), (2, None)])
def test_repeat_matches_numpy(count, axis):
    check(lambda xp, x: xp.repeat(x, count, axis=axis), sample((3, 5)))


@pytest.mark.parametrize(
    ("shift", "axis"),
    [(2, None), (-8, 1), ((1, 2), (0, 1)), (1, (0, 1)), ((1, 3), 1), (2**63 - 1, 0), (5, 1)],
)
def test_roll_matches_numpy(shift, axis):
    check(lambda xp, x: xp.roll(x[::-1], shift, axis=axis), sample((3, 5)))
    check(lambda xp, x: xp.roll(x, shift, axis=axis), sample((0, 5)))


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric", "wrap"])
def test_pad_matches_numpy_with_widths_past_the_axis(mode):
    for shape in [(3, 4), (1, 2)]:
        check(lambda xp, x: xp.pad(x, ((2, 0), (9, 11)), mode), sample(shape))


def test_pad_fills_with_a_value_even_around_nothing():
    check(lambda xp, x: xp.pad(x, 2, constant_values=-7), sample((3, 4), "int16"))
    check(lambda xp, x: xp.pad(x, 1, constant_values=2.5), sample((0, 2)))


@pytest.mark.parametrize("k", [0, 2, -1, 2**40, -(2**40)])
def test_triangles_hide_nan(k):
    x = sample((2, 4, 5))
    x[0, 0, 4] = x[1, 3, 0] = np.nan
    check(lambda xp, x: (xp.tril(x, k=k), xp.triu(x, k=k)), x)


def test_diff_matches_numpy():
    x = sample((3, 7), "int32")
    for n in [0, 1, 3, 7, 9]:
        check(lambda xp, x, n=n: xp.diff(x, n=n), x)
    check(lambda xp, x: xp.diff(x, axis=0, prepend=x[0, 0], append=x[:2]), x)
    check(lambda xp, x: xp.diff(x), sample(9, "bool"))


def test_padding_and_rolling_fuse_into_their_reader():
    x = td.asarray(sample((5, 6)))
    with counting() as counts:
        td.eval(td.pad(x, 1) + 1)
        td.eval(td.roll(x, 2, axis=1) * x)
    assert counts["dispatches"] <= 2


@pytest.mark.runs_on("cpu")
@pytest.mark.parametrize(
    ("call", "kind", "words"),
    [
        (lambda x: td.concat([x, x.T]), ValueError, r"concat: part 1 has shape \(3, 2\)"),
        (lambda x: td.concat([x, x], axis=2), np.exceptions.AxisError, "concat"),
        (lambda x: td.stack([x, x[:1]]), ValueError, "stack: part 1"),
        (lambda x: td.tile(x, (-1,)), ValueError, "tile"),
        (lambda x: td.tile(x, (2**62, 2**62)), ValueError, "tile"),
        (lambda x: td.repeat(x, -1), ValueError, "negative"),
        (lambda x: td.roll(x, (1, 2, 3), axis=(0, 1)), ValueError, "do not match"),
        (lambda x: td.pad(x, -1), ValueError, "at least 0"),
        (lambda x: td.pad(x, 2**62), ValueError, "overflows"),
        (lambda x: td.pad(x[:0], 1, "edge"), ValueError, "empty axis"),
        (lambda x: td.diff(x, n=-1), ValueError, "negative"),
    ],
)
def test_bad_arguments_name_their_cause(call, kind, words):
    with pytest.raises(kind, match=words):
        call(td.asarray(sample((2, 3))))


@pytest.mark.slow
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_dtype_moves_unchanged(dtype):
    x = sample((3, 5), dtype)
    joined = td.concat([td.asarray(x), td.asarray(x)[::-1]], axis=1)
    assert_same(td.pad(joined, 1), np.pad(np.concat([x, x[::-1]], axis=1), 1), ulps=0)
