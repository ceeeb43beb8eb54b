"""The math functions against long double, over the whole range and at the special values."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pytest
import ulp_table

import treadle as td
from support import ULPS, assert_same, check

COMPLEX_ULPS = 6
# The wide dtypes share their text with the narrow ones, and compile slowly, most of all when emulated.
QUICK_WHEN_WIDE = {"divide", "sqrt", "exp", "log"}


def cases() -> Iterator[Any]:
    for narrow, wide, names in [("f4", "f8", ulp_table.REAL), ("c8", "c16", ulp_table.COMPLEX)]:
        for name in names:
            speed = [] if name in QUICK_WHEN_WIDE else [pytest.mark.slow]
            native, emulated = pytest.mark.runs_on("gpu", "cpu"), pytest.mark.runs_on("baseline")
            yield pytest.param(name, narrow, marks=native)
            yield pytest.param(name, wide, marks=[native, *(speed if wide == "c16" else [])])
            yield pytest.param(name, wide, marks=[emulated, *speed], id=f"{name}-{wide}-emulated")


@pytest.mark.parametrize(("name", "dtype"), list(cases()))
def test_error_is_bounded_and_special_values_are_right(name: str, dtype: str) -> None:
    error, call = ulp_table.measure(name, np.dtype(dtype), 4000)
    assert error <= (COMPLEX_ULPS if dtype.startswith("c") else ULPS), call


@pytest.mark.runs_on("gpu")  # The CPU backend has the C library's functions.
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_arguments_next_to_a_multiple_of_half_pi_keep_their_digits(dtype: str) -> None:
    closest = {"float32": math.ldexp(16367173, 72), "float64": math.ldexp(6381956970095103, 797)}[dtype]
    x = np.append(np.arange(1, 4000) * (np.pi / 2), closest).astype(dtype)
    for name in ("sin", "cos", "tan"):
        assert_same(
            getattr(td, name)(td.asarray(x)), getattr(np, name)(x.astype(np.longdouble)).astype(dtype)
        )


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_whole_powers_and_their_logarithms_are_exact(dtype: str) -> None:
    pairs = np.array([(a, b) for a in range(-40, 41) for b in range(23) if abs(a) ** b < 2**23])
    bases, powers = (td.asarray(column.astype(dtype)) for column in pairs.T)
    assert_same(td.pow(bases, powers), (pairs[:, 0] ** pairs[:, 1]).astype(dtype), ulps=0)

    counts, twos = np.arange(-126, 128).astype(dtype), np.ldexp(1.0, np.arange(-126, 128)).astype(dtype)
    assert_same(td.exp2(td.asarray(counts)), twos, ulps=0)
    assert_same(td.log2(td.asarray(twos)), counts, ulps=0)
    tens = np.arange(11)
    assert_same(td.log10(td.asarray((10**tens).astype(dtype))), tens.astype(dtype), ulps=0)


def test_float32_divide_and_sqrt_are_exact_where_they_can_be(random: np.random.Generator) -> None:
    a, b = np.ldexp(random.integers(1, 4096, (2, 20000)), random.integers(-62, 50, (2, 20000))).astype("f4")
    assert_same(td.asarray(a * b) / td.asarray(b), a, ulps=0)
    assert_same(td.sqrt(td.asarray(a * a)), a, ulps=0)
    ends = np.array([2.0**-126, 3 * 2.0**-126, 3 * 2.0**126, np.finfo("f4").max], "f4")
    assert_same(td.asarray(ends) / td.asarray(ends), np.ones(4, "f4"), ulps=0)


@pytest.mark.runs_on("gpu")
@pytest.mark.parametrize("brief", ["f32", "f64"])
def test_half_turns_are_exact_at_the_axes_and_accurate_between(brief: str) -> None:
    dtype = {"f32": td.float32, "f64": td.float64}[brief]
    x = np.append(np.arange(-512, 512) / 64, [2.0**22 + 0.5, 2.0**60]).astype(dtype)
    angle = np.fmod(x, 2) * np.arccos(np.longdouble(-1))
    for name, exact in [("sinpi", np.sin(angle)), ("cospi", np.cos(angle))]:
        expected = np.where(abs(exact) < 1e-15, 0, exact).astype(dtype)
        assert_same(td.expression(f"{name}_{brief}(x0)", td.asarray(x)), expected)


def test_small_whole_powers_of_gaussian_integers_are_exact() -> None:
    z, count = np.array([1 + 1j, 2 - 3j, -1j, 0, 0, 1 + 1j], "c8"), np.array([9, 5, 99, 0, 2, -4], "c8")
    expected = np.array([16 + 16j, 122 + 597j, 1j, 1, 0, -0.25], "c8")
    assert_same(td.pow(td.asarray(z), td.asarray(count)), expected, ulps=0)


@pytest.mark.runs_on("baseline")
def test_ops_that_loop_inside_finish_within_a_long_sum(random: np.random.Generator) -> None:
    """Mesa 22 ends an invocation's loops after 65,535 turns in all."""
    check(lambda xp, x: xp.sum(x ** (x + 2**61), axis=0), random.integers(0, 2**61, (16384, 16)))
    check(lambda xp, x: xp.sum(x * 1e300 % 1e-300, axis=0), random.random((8192, 8)), ulps=200)


@pytest.mark.runs_on("gpu")
def test_fast_math_is_close_on_ordinary_operands() -> None:
    def formula(xp: Any, x: Any) -> Any:
        return xp.exp(x) + xp.log10(x) / xp.sqrt(x) + xp.sin(x) * xp.cos(x) + xp.tanh(200 * x)

    x = np.linspace(0.5, 3, 100, dtype="f4")
    with td.Device(fast_math=True) as device:
        np.testing.assert_allclose(formula(td, td.asarray(x, device=device)), formula(np, x), rtol=1e-3)
