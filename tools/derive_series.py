"""Derive the constants and polynomials of the WGSL math library with mpmath.

Usage: python tools/derive_series.py > src/wgsl/math/series.wgsl
"""

import struct
import textwrap
from collections.abc import Callable
from typing import Any, NamedTuple

import mpmath as mp
import numpy as np

mp.mp.prec = 400
NODES = 80
PRECISION = {"f32": 24, "f64": 53}
Real = Any


class Series(NamedTuple):
    """A polynomial for `function`, whose error times `weight` is the relative error of the result."""

    name: str
    meaning: str
    low: float
    high: float
    function: Callable[[Real], Real]
    weight: Callable[[Real], Real]
    dtypes: tuple[str, ...] = ("f32", "f64")


def of_root(function: Callable[[Real], Real]) -> Callable[[Real], Real]:
    return lambda square: function(mp.sqrt(square))


def odd_tail(function: Callable[[Real], Real]) -> Callable[[Real], Real]:
    return of_root(lambda x: (function(x) - x) / x**3)


def erfc_factor(q: Real) -> Real:
    x = 3 * (1 + q) / (1 - q)
    return (x + 0.5) * mp.erfc(x) * mp.exp(x * x)


def same(x: Real) -> Real:
    return x


# fmt: off
SERIES = [
    Series("exp", "(e^x - 1 - x) / x^2", -0.347, 0.347, lambda x: (mp.expm1(x) - x) / x**2, abs),
    Series("log", "(atanh(s) - s) / s^3 at x = s^2", 0, 0.0295, odd_tail(mp.atanh), same),
    Series("pow", "(3 atanh(s) - 3 s - s^3) / s^5 at x = s^2", 0, 0.0295,
           of_root(lambda s: (3 * mp.atanh(s) - 3 * s - s**3) / s**5), lambda x: 200 * x * x),
    Series("sin", "(sin(r) - r) / r^3 at x = r^2", 0, 0.62, odd_tail(mp.sin), same),
    Series("cos", "(cos(r) - 1) / r^2 at x = r^2", 0, 0.62, of_root(lambda r: (mp.cos(r) - 1) / r**2), same),
    Series("atan", "(atan(t) - t) / t^3 at x = t^2", 0, 0.25, odd_tail(mp.atan), same),
    Series("asin", "(asin(t) - t) / t^3 at x = t^2", 0, 0.25, odd_tail(mp.asin), lambda x: 2 * x),
    Series("erf", "erf(t) / t - 1 at x = t^2", 0, 1, of_root(lambda t: mp.erf(t) / t - 1), lambda _: 0.7),
    Series("erfc", "(t + 1/2) erfc(t) e^(t^2) at x = (t - 3) / (t + 3)",
           -0.72, 0.81, erfc_factor, lambda _: 1),
    Series("erf_tail", "log2(erfc(x))", 1, 4, lambda x: mp.log(mp.erfc(x), 2), mp.erfc, ("f32",)),
]
# fmt: on


def rounded(value: Real, bits: int) -> Real:
    with mp.workprec(bits):
        return +value


def fit(series: Series, terms: int, bits: int) -> tuple[list[Real], Real]:
    """Weighted least squares on Chebyshev nodes; a coefficient makes up for the rounding of earlier ones."""
    middle, radius = (series.high + series.low) / 2, (series.high - series.low) / 2
    nodes = [middle + radius * mp.cospi(mp.mpf(2 * i + 1) / (2 * NODES)) for i in range(NODES)]
    rows = mp.matrix([[series.weight(x) * x**power for power in range(terms)] for x in nodes])
    left = mp.matrix([series.weight(x) * series.function(x) for x in nodes])
    gram, coefficients = rows.T * rows, []
    for power in range(terms):
        solution = mp.lu_solve(gram[power:, power:], rows[:, power:].T * left)
        coefficients.append(rounded(solution[0], bits))
        left -= rows[:, power] * coefficients[-1]
    return coefficients, mp.norm(left, mp.inf)


def shortest_fit(series: Series, bits: int) -> list[Real]:
    """The coefficients, highest power first, of the shortest fit that is good to about half an ULP."""
    for terms in range(2, 25):
        coefficients, error = fit(series, terms, bits)
        if error < 0.55 * 2.0**-bits:
            return coefficients[::-1]
    raise ArithmeticError(f"{series.name} does not converge")


def literal(value: Real, dtype: str) -> str:
    if dtype == "f32":
        return str(np.float32(float(value)))
    return "vec2u({:#x}, {:#x})".format(*struct.unpack("<II", struct.pack("<d", float(value))))


def constants(dtype: str) -> dict[str, Real]:
    values = {"log2_e": 1 / mp.ln2, "log10_e": 1 / mp.ln10}
    # A head is short, so that its product with an exponent, a count of turns or another head is exact.
    for name, value, bits in [
        ("ln2", mp.ln2, 15),
        ("log10_2", mp.log10(2), 12),
        ("half_pi", mp.pi / 2, 12 if dtype == "f32" else 27),
        ("pow_factor", 2 / (3 * mp.ln2), 12),
    ]:
        head = rounded(value, bits)
        values |= {name: value, f"{name}_head": head, f"{name}_rest": value - head}
    middle = mp.nint(values["half_pi_rest"] * 2 ** PRECISION[dtype]) / 2 ** PRECISION[dtype]
    del values["log10_2"]
    return values | {"half_pi_middle": middle, "half_pi_tail": values["half_pi_rest"] - middle}


def print_array(name: str, kind: str, items: list[str]) -> None:
    body = textwrap.fill(" ".join(item.replace(" ", "~") + "," for item in items), 106)
    print(
        f"const {name} = array<{kind}, {len(items)}>(\n{textwrap.indent(body.replace('~', ' '), '    ')}\n);"
    )


def main() -> None:
    print("// Written by tools/derive_series.py.")
    for dtype, padding, words in [("f32", 1, 8), ("f64", 2, 39)]:
        print()
        for name, value in constants(dtype).items():
            text = literal(value, dtype) if dtype == "f32" else f"decode_f64({literal(value, dtype)})"
            print(f"fn {name}_{dtype}() -> Value_{dtype} {{ return {text}; }}")
        with mp.workprec(2000):
            digits = int(mp.ldexp(2 / mp.pi, 32 * (words - padding)))
        print(f"\n// The bits of 2 / pi, after {32 * padding} zeros.")
        print_array(
            f"TWO_OVER_PI_{dtype}", "u32", [hex(digits >> 32 * i & 0xFFFFFFFF) for i in range(words)][::-1]
        )

    for series in SERIES:
        print(f"\n// {series.meaning}, for x from {series.low} to {series.high}.")
        for dtype in series.dtypes:
            terms = [literal(term, dtype) for term in shortest_fit(series, PRECISION[dtype])]
            if dtype == "f64":
                print(f"const {series.name}_term_count = {len(terms)};")
                print_array(f"{series.name}_terms", "vec2u", terms)
                continue
            steps = textwrap.fill(
                "fma(" * (len(terms) - 1) + terms[0] + "".join(f", x, {t})" for t in terms[1:]), 98
            )
            steps = steps.replace("\n", "\n        ")
            print(f"fn {series.name}_series_f32(x: f32) -> f32 {{\n    return {steps};\n}}")


if __name__ == "__main__":
    main()
