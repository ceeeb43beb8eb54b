"""Filters and order statistics at the sizes where they take another route than short arrays do."""

from typing import Any

import numpy as np
import pytest

import treadle as td
import treadle.numpy as tnp
from support import assert_same, sample

LONG = 2**22 + 77


@pytest.mark.runs_on("cpu", "gpu")
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_filter_over_several_tiles_gives_numpys_sums(dtype: str) -> None:
    for length, width in (2000, 4), (896 + 128, 129), (3000, 300):
        x, taps = sample(length, dtype), sample(width, dtype, 1)
        x[7], x[-900] = np.inf, np.nan
        got = tnp.convolve(tnp.array(x)[::-1], taps, "valid")
        assert_same(got, np.convolve(x[::-1], taps, "valid"), ulps=16, of_largest=True)


@pytest.mark.runs_on("cpu", "gpu")
def test_a_filter_is_batched_and_differentiated() -> None:
    x, taps = sample((3, 1000), "f8"), sample((3, 5), "f8", 1)
    got = td.vmap(lambda row: tnp.convolve(row, taps[0], "valid"))(tnp.array(x))
    assert_same(got, [np.convolve(row, taps[0], "valid") for row in x], of_largest=True)
    got = td.vmap(lambda row, own: tnp.convolve(row, own, "valid"))(tnp.array(x), tnp.array(taps))
    assert_same(got, [np.convolve(*pair, "valid") for pair in zip(x, taps, strict=True)], of_largest=True)
    weights = x[1, 4:]
    by_x, by_taps = td.grad(lambda a, v: tnp.correlate(a, v) @ weights, (0, 1))(
        tnp.array(x[0]), tnp.array(taps[0])
    )
    assert_same(by_x, np.convolve(weights, taps[0]), of_largest=True)
    assert_same(by_taps, np.correlate(x[0], weights), ulps=64, of_largest=True)


@pytest.mark.slow
@pytest.mark.runs_on("cpu", "baseline")
@pytest.mark.parametrize(
    "make",
    [
        lambda: sample(LONG, "f4"),
        lambda: np.arange(LONG, dtype="i4"),
        lambda: np.arange(LONG, dtype="f4") % 1024 * 5000 + np.arange(LONG, dtype="f4") // 1024,
        lambda: sample(LONG, "i1") // 64,
        lambda: sample(LONG, "f8"),
        lambda: sample(LONG, "f2"),
        lambda: np.arange(LONG, dtype="u8") << 41,
        lambda: (np.arange(LONG) - LONG // 3) << 30,
    ],
    ids=["random", "ascending", "interleaved", "ties", "float64", "float16", "uint64", "int64"],
)
def test_a_quantile_of_a_long_vector_is_numpys(make: Any) -> None:
    x = make()
    ours = tnp.array(x)
    assert_same(tnp.median(ours[1:]), np.median(x[1:]))
    for q in 0.0, np.float64(1):  # With a weak 1.0, NumPy's own arithmetic overflows float16.
        assert_same(tnp.quantile(ours, q), np.quantile(x, q))


@pytest.mark.slow
@pytest.mark.runs_on("cpu")
def test_the_gradient_of_a_long_vectors_median_goes_to_its_middle_elements() -> None:
    x = sample(LONG + 1, "f8")
    expected = np.zeros_like(x)
    expected[np.argsort(x)[len(x) // 2 - 1 : len(x) // 2 + 1]] = 0.5
    assert_same(td.grad(tnp.median)(tnp.array(x)), expected)


@pytest.mark.slow
@pytest.mark.runs_on("cpu")
def test_nan_in_a_long_vector_wins_or_is_left_out() -> None:
    x = sample(LONG, "f4")
    x[::3] = np.nan
    assert np.isnan(float(tnp.median(tnp.array(x))))
    assert_same(tnp.nanmedian(tnp.array(x)), np.nanmedian(x))
