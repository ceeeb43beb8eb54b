"""The ops and casts that have one right answer give NumPy's bits, for every dtype."""

from fractions import Fraction
from typing import Any

import ml_dtypes
import numpy as np
import pytest
import ulp_table
from ulp_table import Values

import treadle as td
from support import DTYPES

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

COUNT = 3000
COMPARISONS = "equal not_equal less less_equal maximum minimum"
BITWISE = "bitwise_invert bitwise_and bitwise_or bitwise_xor"
SIGNED = "negative add subtract"
INTEGER = f"{COMPARISONS} {BITWISE} {SIGNED} abs sign multiply floor_divide remainder pow"
INEXACT = f"{COMPARISONS} {SIGNED} isnan isinf isfinite round"
OPS = {
    "b": f"{COMPARISONS} {BITWISE} abs add multiply",
    "i": f"{INTEGER} bitwise_left_shift bitwise_right_shift",
    "f": f"{INEXACT} abs sign signbit floor ceil trunc multiply floor_divide remainder copysign nextafter",
    "c": f"{INEXACT} conj",
}


# Baseline limits change only the code for float64.
EACH_DTYPE = [
    pytest.param(
        dtype, marks=() if dtype in (td.float64, td.complex128) else pytest.mark.runs_on("gpu", "cpu")
    )
    for dtype in DTYPES
]


def kind_of(dtype: Any) -> str:
    return "f" if dtype == td.bfloat16 else {"u": "i"}.get(dtype.kind, dtype.kind)


def values(dtype: Any, random: np.random.Generator) -> Values:
    """All bit patterns, small numbers with ties among them, and the ends of the range."""
    if dtype.kind == "b":
        return random.random(COUNT) < 0.5
    if dtype.kind == "c":
        return ulp_table.join(*(values(np.finfo(dtype).dtype, random) for _ in range(2)))
    any_bits = random.integers(0, 256, COUNT * dtype.itemsize, np.uint8).view(dtype)
    if kind_of(dtype) == "i":
        ends = np.array([0, 1, np.iinfo(dtype).min, np.iinfo(dtype).max, np.iinfo(dtype).max - 1], dtype)
        others = [
            any_bits >> random.integers(0, 8 * dtype.itemsize, COUNT).astype(dtype),
            random.integers(-2, 66, COUNT),
        ]
    else:
        info = ml_dtypes.finfo(dtype)
        sizes = np.array([0, 1, np.inf, np.nan, info.max, info.smallest_subnormal, 2.0**31, 2.0**32, 2.0**63])
        ends = np.concatenate([sizes, -sizes]).astype(dtype)
        others = [
            random.integers(-40, 40, COUNT) / 4,
            np.ldexp(random.standard_normal(COUNT), random.integers(-30, 66, COUNT)),
            np.ldexp(random.standard_normal(COUNT), info.minexp + random.integers(-info.nmant, 3, COUNT)),
        ]
    shares = np.stack([share.astype(dtype) for share in (any_bits, random.choice(ends, COUNT), *others)])
    chosen = shares[random.integers(0, len(shares), COUNT), np.arange(COUNT)]
    return np.where(abs(chosen) < 2.0**-126, dtype.type(0), chosen) if may_flush(dtype) else chosen


def may_flush(dtype: Any) -> bool:
    return dtype in (td.float32, td.bfloat16)


def assert_bits(name: str, got: Values, expected: Values, *operands: Values) -> None:
    assert got.dtype == expected.dtype, name
    if got.dtype.kind == "c":
        assert_bits(name, got.real, expected.real, *operands)
        assert_bits(name, got.imag, expected.imag, *operands)
        return
    right = got.view(f"u{got.itemsize}") == expected.view(f"u{got.itemsize}")
    right |= (got != got) & (expected != expected)
    if name in ("maximum", "minimum", "nextafter", "sign"):  # Which zero NumPy gives varies with the dtype.
        right |= got == expected
    if may_flush(got.dtype) and name in ("add", "subtract", "multiply", "remainder", "astype"):
        right |= (got == 0) & (abs(expected) <= 2.0**-126) & (np.signbit(got) == np.signbit(expected))
    at = np.argmin(right)
    assert right[at], f"{name}{tuple(x[at] for x in operands)} gives {got[at]!r}, not {expected[at]!r}"


def evaluated(arrays: list[td.Array]) -> list[Values]:
    """Arrays that are evaluated together share kernels."""
    td.eval(*arrays)
    return [np.asarray(x) for x in arrays]


def check_ops(names: list[str], a: Values, b: Values) -> None:
    operands = {name: (a, b)[: getattr(np, name).nin if name != "round" else 1] for name in names}
    if "pow" in names:
        operands["pow"] = (a, b & np.iinfo(b.dtype).max)
    uploaded = {id(x): td.asarray(x) for pair in operands.values() for x in pair}
    results = evaluated([getattr(td, name)(*(uploaded[id(x)] for x in operands[name])) for name in names])
    for name, got in zip(names, results, strict=True):
        assert_bits(name, got, getattr(np, name)(*operands[name]), *operands[name])


@pytest.mark.parametrize("dtype", EACH_DTYPE, ids=str)
def test_exact_ops_match_numpy(dtype: Any, random: np.random.Generator) -> None:
    check_ops(OPS[kind_of(dtype)].split(), values(dtype, random), values(dtype, random))


def test_float64_arithmetic_is_ieee_with_cancellation_ties_and_subnormals(
    random: np.random.Generator,
) -> None:
    a = np.concatenate([values(td.float64, random) for _ in range(8)])
    b = random.permutation(a)
    b[0::4] = -a[0::4] * (
        1 + np.ldexp(random.standard_normal(len(a) // 4), random.integers(-54, 0, len(a) // 4))
    )
    b[1::4] = np.spacing(a[1::4]) * random.choice([0.5, -0.5, 0.25, -0.25, 1.5, 0.5 + 2**-53], len(a) // 4)
    check_ops(["add", "subtract", "multiply", "divide", "sqrt"], a, b)


def nearest_bfloat16(x: Values) -> Values:
    """ml_dtypes rounds to float32 first, so a float32 that was rounded moves to its odd neighbour."""
    exact, single = x.astype(np.longdouble), x.astype("f4")
    moves = (single != exact) & (single.view("u4") % 2 == 0) & np.isfinite(single)
    towards = np.where(exact > single, np.inf, -np.inf).astype("f4")
    return np.where(moves, np.nextafter(single, towards), single).astype(td.bfloat16)


def cast(x: Values, dtype: Any) -> Values:
    if x.dtype == td.bfloat16:
        x = x.astype("f4")
    if x.dtype.kind == "c" and dtype.kind not in "bc":
        x = x.real
    if x.dtype.kind == "f" and dtype.kind in "iu":
        ends = np.iinfo(dtype)
        return np.clip(np.nan_to_num(x.astype(np.longdouble)), ends.min, ends.max).astype(dtype)
    return nearest_bfloat16(x) if dtype == td.bfloat16 else x.astype(dtype)


@pytest.mark.parametrize("source", EACH_DTYPE, ids=str)
def test_casts_round_once_and_saturate(source: Any, random: np.random.Generator) -> None:
    x = values(source, random)
    uploaded = td.asarray(x)
    results = evaluated([td.astype(uploaded, dtype) for dtype in DTYPES])
    for dtype, got in zip(DTYPES, results, strict=True):
        assert_bits("astype", got, cast(x, dtype), x)


@pytest.mark.parametrize(
    ("source", "dtype", "bits"),
    [
        (td.float64, td.float16, 11),
        (td.float64, td.bfloat16, 8),
        (td.int64, td.float32, 24),
        (td.int32, td.bfloat16, 8),
    ],
    ids=str,
)
def test_a_value_just_past_a_tie_rounds_up(source: Any, dtype: Any, bits: int) -> None:
    one = 1 if source.kind == "f" else 2 ** (8 * source.itemsize - 2)
    nudge = Fraction(1, 2**50) if source.kind == "f" else 1
    tie, above = one + Fraction(one, 2**bits), one + Fraction(2 * one, 2**bits)
    convert = float if source.kind == "f" else int
    x = np.array([convert(tie), convert(tie + nudge)], source)
    assert np.asarray(td.astype(td.asarray(x), dtype)).astype("f8").tolist() == [one, above]


def test_every_float16_and_every_tie_between_two_converts() -> None:
    halves = np.arange(2**16, dtype="u2").view("f2")
    assert_bits("widen", np.asarray(td.astype(td.asarray(halves), td.float32)), halves.astype("f4"), halves)
    ties = (halves[:-1].astype("f4") + halves[1:].astype("f4")) / 2
    x = np.concatenate([ties, np.nextafter(ties, np.float32(0)), np.float32([65519.996, 65520])])
    assert_bits("narrow", np.asarray(td.astype(td.asarray(x), td.float16)), x.astype("f2"), x)


def test_casts_between_float32_and_float64_keep_subnormals(random: np.random.Generator) -> None:
    x = np.ldexp(random.standard_normal(COUNT), random.integers(-152, -124, COUNT))
    single = x.astype("f4")
    assert_bits("narrow", np.asarray(td.astype(td.asarray(x), td.float32)), single, x)
    assert_bits("widen", np.asarray(td.astype(td.asarray(single), td.float64)), single.astype("f8"), single)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_optimiser_neither_cancels_nor_fuses_operations(dtype: str) -> None:
    def formulas(x: Any, y: Any) -> list[Any]:
        return [x - x, x + -x, x / x, x * 0, x == x, x != x, x <= x, ~(x < y), (x + y) - y, x * x + -y]

    x, y = np.array([np.nan, np.inf, 0, -2, 1e-15, 1.0001], dtype), np.ones(6, dtype)
    results = evaluated(formulas(td.asarray(x), td.asarray(y)))
    for index, (got, expected) in enumerate(zip(results, formulas(x, y), strict=True)):
        assert_bits(f"formula {index} of ", got, expected, x)


@pytest.mark.runs_on("baseline")
def test_emulated_multiply_add_rounds_once_and_has_the_special_cases(random: np.random.Generator) -> None:
    a, b, c = (values(td.float64, random) for _ in range(3))
    c[::3] = -a[::3] * b[::3] * random.uniform(0.99, 1.01, len(c[::3]))
    got = np.asarray(td.expression("multiply_add_f64(x0, x1, x2)", *map(td.asarray, (a, b, c))))
    product = a.astype(np.longdouble) * b
    exact = product + c
    close = abs(got - exact) <= np.spacing(abs(got)).astype(np.longdouble) * 0.501 + abs(product) * 2.0**-60
    assert_bits("multiply_add", got, np.where(close & np.isfinite(product), got, exact.astype("f8")), a, b, c)
