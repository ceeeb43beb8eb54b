"""Kinds of fault that GPU tensor libraries are known for. Each expression must equal NumPy's, on the device."""

from typing import Any

import numpy as np
import pytest

import treadle as td
from support import assert_same, counting, sample

KINDS = {
    "nan_and_infinity": [
        "xp.stack([odd == odd, odd != 1, odd < 1, odd >= 1, xp.isnan(odd), xp.isinf(odd), xp.isfinite(odd)])",
        "xp.stack([xp.minimum(odd, 1), xp.maximum(-1, odd), xp.clip(odd, 0, 1), xp.sign(odd)])",
        "xp.stack([odd * 0, odd - odd, odd / odd, 0 / odd])",
        "xp.stack([xp.argmin(odd), xp.argmax(xp.flip(odd))])",
        "xp.stack([xp.min(odd), xp.sum(odd[1:3])])",
        "xp.sort(odd)",
    ],
    "built_ins_that_wgsl_gets_wrong": [
        "f32([-3, -2, 0, 0, 7, -1, 1]) ** f32([3, 0.5, 0, -1, 2, inf, nan])",
        "xp.stack([xp.tanh(ends), xp.sinh(ends), xp.asinh(ends), xp.expm1(ends)])",
        "xp.stack([xp.log(f32([1 - 2**-20, 1 + 2**-22])), xp.log1p(f32([-1e-10, 1e-6]))])",
        "xp.stack([xp.sin(f32([3e8, -1e30])), xp.tan(f32([1.5707964, 1e20]))])",
        "xp.atan2(f32([0, -0.0, 0, inf]), f32([0, -0.0, -1, -inf]))",
        "xp.log(f64([1e-310, 0.999, 1e308]))",
    ],
    "signs_and_rounding": [
        "xp.stack([f32([-5.5, 5.5, 3e9, 1]) % f32([2, -2, 7, 0]), f32([-5.5, 5.5, 1, 1]) // f32([2, -2, 0.1, 0])])",
        "xp.stack([i32([-9, 9, 5, -(2**31)]) // i32([4, -4, 0, -1]), i32([-9, 9, 5, 0]) % i32([4, -4, 0, 3])])",
        "xp.floor(xp.astype(count(2000) * 49, xp.float32) / 49)",
        "xp.round(f32([0.5, 1.5, -2.5, 8388609]))",
        "xp.astype(xp.astype(f32([2049, 2051, 1e5, 6e-8]), xp.float16), xp.float32)",
        "xp.asarray([2**63 - 1, -(2**53) - 1]) // -3 * 5",
        "xp.asarray([2**64 - 1, 3], dtype=xp.uint64) > xp.asarray([-1, 3])",
        "xp.astype(i32([100, -128]), xp.int8) * 2 // 3",
    ],
    "cancellation_and_long_sums": [
        "xp.var(f32([1e6, 1e6 + 1, 1e6 + 2]))",
        "xp.mean(xp.full((2**24 + 3,), 1.1, dtype=xp.float32))",
        "xp.sum(xp.ones(5000, dtype=xp.float16))",
    ],
    "empty_and_zero_dimensional": [
        "xp.sum(xp.ones((0, 4), dtype=xp.float32), axis=0)",
        "xp.ones((2, 5, 0)) @ xp.ones((0, 3))",
        "xp.concat([count(0), count(2), count(0)])",
        "count(4)[count(4) > 9]",
        "xp.eye(2, 3, k=2**63)",
        "xp.prod(count(0)) + xp.sum(i32(5))",
    ],
    "views_and_broadcasting": [
        "xp.where(count(3, 1) > 0, count(4), f32(0.5))",
        "xp.reshape(xp.permute_dims(count(2, 3, 4), (1, 2, 0))[1:, ::-1], (4, 4))",
        "xp.reshape(noise((3, 5), order='F'), (5, 3))",
        "xp.astype(count(5, 7), xp.uint8)[1::2, ::-3] * 3",
        "xp.astype(count(9), xp.float16)[3:][::2]",
        "xp.max(xp.flip(count(*[2] * 16, 1, 1, 1, 3)).mT, axis=(1, 8, 18))",
    ],
    "past_a_tile_a_workgroup_or_a_limit": [
        "xp.round(noise((131, 259))) @ xp.round(noise((259, 67), order='F'))",
        "xp.argsort(count(2049) % 7, stable=True)",
        "xp.cumulative_sum(count(70001) % 3)[::1000]",
        "xp.astype(xp.arange(2**24 + 5, dtype=xp.int32), xp.uint8)[-7:]",
        "sum(i32([k, -k]) * k for k in range(35))",
    ],
}


def evaluate(expression: str, xp: Any) -> Any:
    names = {
        "xp": xp,
        "nan": np.nan,
        "inf": np.inf,
        "f32": lambda values: xp.asarray(values, dtype=xp.float32),
        "f64": lambda values: xp.asarray(values, dtype=xp.float64),
        "i32": lambda values: xp.asarray(values, dtype=xp.int32),
        "odd": xp.asarray([2, np.inf, -np.inf, np.nan, -0.0], dtype=xp.float32),
        "ends": xp.asarray([3e-9, -1e-4, 40, -88, 1e25], dtype=xp.float32),
        "count": lambda *shape: xp.asarray(np.arange(np.prod(shape), dtype="int32").reshape(shape)),
        "noise": lambda shape, order="C": xp.asarray(np.asarray(sample(shape), order=order)),
    }
    with np.errstate(all="ignore"):
        return np.asarray(eval(expression, names))


@pytest.mark.parametrize(
    "expression", [pytest.param(e, id=f"{kind}-{n}") for kind in KINDS for n, e in enumerate(KINDS[kind])]
)
def test_result_equals_numpys(expression: str) -> None:
    with counting() as grown:
        got = evaluate(expression, td)
    assert_same(got, evaluate(expression, np))
    assert grown["bytes_downloaded"] <= got.nbytes + 1024


def test_float64_arithmetic_is_bit_exact() -> None:
    a = np.array([0.1, 2.0**53, -0.0, 5e-324, 1.7e308, 1 / 3])
    b = np.array([0.7, 1.0, 0.5, 2.5e-308, 1.7e308, -3.0])
    x, y = td.asarray(a), td.asarray(b)
    with np.errstate(all="ignore"):
        expected = np.stack([a + b, a - b, a * b, a / b, np.sqrt(a)])
    assert np.asarray(td.stack([x + y, x - y, x * y, x / y, td.sqrt(x)])).tobytes() == expected.tobytes()


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
def test_complex_tanh_keeps_the_sign_of_a_zero_real_part(dtype: str) -> None:
    z = td.asarray([complex(0.0, np.inf), complex(-0.0, np.inf)], dtype=dtype)
    assert td.signbit(td.tanh(z).real).tolist() == [False, True]


@pytest.mark.parametrize("name", ["sum", "mean"])
def test_a_sum_of_negative_zeros_has_numpys_sign(name: str) -> None:
    zeros = np.full((2, 3), -0.0, np.float32)
    got = np.asarray(getattr(td, name)(td.asarray(zeros), axis=1))
    assert got.tobytes() == getattr(np, name)(zeros, axis=1).tobytes()


@pytest.mark.runs_on("baseline")
@pytest.mark.parametrize(
    "expression",
    [
        "xp.log1p(abs(xp.ones(3) * 2))",
        "xp.log1p(xp.astype(xp.arange(9)[4], xp.float64) / 3 * 7)",
        "xp.sin(xp.sqrt(xp.full(2, 0.5)) + 1) + f64([1, 2])",
    ],
)
def test_emulated_functions_of_constants_compile(expression: str) -> None:
    """Mesa 22 never finishes such a kernel if it can see that the operands are uniforms."""
    assert_same(evaluate(expression, td), evaluate(expression, np))
