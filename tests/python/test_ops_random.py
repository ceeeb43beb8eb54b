"""The random stream, against Philox written out in Python's integers."""

import math

import numpy as np
import pytest

import treadle as td
from support import assert_same

# These kernels are the same under full limits.
pytestmark = pytest.mark.runs_on("baseline", "cpu")

SEED = 0x299F31D0_A4093822
WORD = 2**32 - 1


def philox(counter, key):
    """Philox4x32-10 of a 128-bit counter and a 64-bit key, as four words."""
    a, b, c, d = (counter >> shift & WORD for shift in (0, 32, 64, 96))
    low, high = key & WORD, key >> 32
    for _ in range(10):
        first, second = a * 0xD2511F53, c * 0xCD9E8D57
        a, b, c, d = second >> 32 ^ b ^ low, second & WORD, first >> 32 ^ d ^ high, first & WORD
        low, high = low + 0x9E3779B9 & WORD, high + 0xBB67AE85 & WORD
    return a, b, c, d


def blocks(count, draw=0):
    return [philox(draw << 64 | position, SEED) for position in range(count)]


@pytest.mark.runs_on("cpu")
def test_the_reference_gives_the_published_answers():
    assert philox(0, 0) == (0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8)
    assert philox(0x03707344_13198A2E_85A308D3_243F6A88, SEED) == (
        0xD16CFE09,
        0x94FDCCEB,
        0x5001E420,
        0x24126EA1,
    )


def test_bits_depend_on_seed_draw_and_position():
    generator = td.random.default_rng(SEED)
    for draw in range(2):
        expected = np.array([a | b << 32 for a, b, _, _ in blocks(35, draw)], np.uint64)
        assert_same(generator.bits((5, 7), td.uint64), expected.reshape(5, 7))


@pytest.mark.parametrize(("dtype", "digits"), [("float16", 11), ("float32", 24), ("float64", 53)])
def test_uniform_values_are_the_leading_bits(dtype, digits):
    leading = [(a | b << 32) >> 11 if digits == 53 else a >> 32 - digits for a, b, _, _ in blocks(35)]
    assert_same(
        td.random.default_rng(SEED).random(35, dtype), (np.array(leading) / 2**digits).astype(dtype), ulps=0
    )


def test_normal_values_follow_box_and_muller():
    expected = [
        math.sqrt(-2 * math.log(1 - (a >> 8) / 2**24)) * math.cos(2 * math.pi * (c >> 8) / 2**24)
        for a, _, c, _ in blocks(35)
    ]
    assert_same(
        td.random.default_rng(SEED).standard_normal(35, td.float32), np.float32(expected), of_largest=True
    )


@pytest.mark.parametrize(("low", "high", "dtype"), [(-128, 128, "int8"), (-(2**63), 2**63 - 5, "int64")])
def test_integers_scale_all_128_bits(low, high, dtype):
    expected = [low + ((a | b << 32 | c << 64 | d << 96) * (high - low) >> 128) for a, b, c, d in blocks(35)]
    assert_same(td.random.default_rng(SEED).integers(low, high, 35, dtype), np.array(expected, dtype))


def test_a_recorded_program_draws_anew_on_each_run():
    generator, drawn = td.random.default_rng(SEED), td.variable(np.zeros(3, np.uint32))
    program = td.record(lambda: drawn.__setitem__(..., generator.bits(3)))
    for draw in range(3):
        program.run()
        assert_same(drawn, np.array([block[0] for block in blocks(3, draw)], np.uint32))


@pytest.mark.runs_on("cpu")
def test_normal_values_have_the_normal_distribution():
    values = np.sort(np.asarray(td.random.default_rng(1).standard_normal(40_000)))
    cumulative = np.array([(1 + math.erf(value / math.sqrt(2))) / 2 for value in values])
    # Kolmogorov's bound at a significance of 0.001.
    assert np.abs(cumulative - np.linspace(0, 1, len(values))).max() < 1.95 / math.sqrt(len(values))


@pytest.mark.runs_on("cpu")
def test_bad_arguments_name_their_cause():
    generator = td.random.default_rng(0)
    with pytest.raises(ValueError, match="is empty"):
        generator.integers(3, 3)
    with pytest.raises(OverflowError):
        generator.integers(0, 257, dtype=td.uint8)
    with pytest.raises(TypeError, match="cannot draw int32"):
        generator.random(3, td.int32)
