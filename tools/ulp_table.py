"""Measure the largest error of each math function on the default device, and print a Markdown table.

Usage: python tools/ulp_table.py [--count N] [--baseline] [--where] [--dtypes D ...] [FUNCTION ...]

The reference is the C library's long double, which must be wider than float64, as on x86-64 and on Linux.
docs/accuracy.md says how an error is counted.
"""

import argparse
import ctypes
import ctypes.util
from collections.abc import Callable
from typing import Any

import numpy as np
import numpy.typing as npt

import treadle as td

Values = npt.NDArray[Any]

# fmt: off
SHARED = [
    "divide", "sqrt", "exp", "expm1", "log", "log2", "log10", "log1p", "pow", "sin", "cos", "tan",
    "asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh",
]
# fmt: on
REAL = [*SHARED, "rsqrt", "exp2", "erf", "erfc", "sigmoid", "atan2", "hypot", "logaddexp"]
COMPLEX = [*SHARED, "multiply", "abs", "sign"]
BINARY = {"divide", "multiply", "pow", "atan2", "hypot", "logaddexp"}


class LongDouble(ctypes.c_longdouble):
    """ctypes leaves a subclass as it is, where it would round the base class to a Python float."""


def from_libm(name: str) -> Callable[[Values], Values]:
    function = getattr(ctypes.CDLL(ctypes.util.find_library("m")), name)
    function.argtypes, function.restype = [ctypes.c_longdouble], LongDouble
    return lambda x: np.frombuffer(
        b"".join(bytes(function(v)) for v in x.astype(float).tolist()), np.longdouble
    )


def join(real: Values, imaginary: Values) -> Values:
    """Keeps signed zeros and infinities, unlike `real + 1j * imaginary`."""
    return np.stack([real.ravel(), imaginary.ravel()], 1).view(np.result_type(real, 1j)).ravel()


def log1p(z: Values) -> Values:
    """NumPy's complex log1p is log(1 + z), which loses a small z."""
    if not np.iscomplexobj(z):
        return np.asarray(np.log1p(z))
    plain = np.log(join(z.real + 1, z.imag))
    near = np.log1p(z.real * (2 + z.real) + z.imag**2) / 2
    return join(np.where(abs(z) < 0.5, near, plain.real), plain.imag)


def expm1(z: Values) -> Values:
    """NumPy's complex expm1 lacks the special cases of exp, which the Array API asks for."""
    return np.where(np.isfinite(z) & (z.real < 1000), np.expm1(z), np.exp(z) - 1)


REFERENCES: dict[str, Callable[..., Values]] = {
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "erf": from_libm("erfl"),
    "erfc": from_libm("erfcl"),
    "log1p": log1p,
    "expm1": expm1,
}


def edges(dtype: np.dtype[Any]) -> Values:
    info = np.finfo(dtype)
    sizes = np.array([0, info.tiny, 1e-30, 0.5, 1, 2, 3, np.pi, 10, 1e30, info.max, np.inf], info.dtype)
    values = np.concatenate([sizes, -sizes, np.array([np.nan], info.dtype)])
    return join(*np.meshgrid(values, values)) if dtype.kind == "c" else values


def spread(dtype: np.dtype[Any], count: int, random: np.random.Generator) -> Values:
    """Equal shares of all bit patterns and of the ranges where methods change. No float32 is subnormal."""
    info = np.finfo(dtype)
    if dtype.kind == "c":
        return join(spread(info.dtype, count, random), spread(info.dtype, count, random))
    signs = random.choice([-1, 1], (2, count))
    shares = [
        random.integers(0, 256, count * dtype.itemsize, np.uint8).view(dtype),
        random.uniform(-1.2, 1.2, count),
        random.uniform(-10, 10, count),
        random.uniform(-0.75, 0.75, count) * info.maxexp,
        signs[0] * 2 ** random.uniform(-30, 14, count),
        signs[0] * (1 + signs[1] * 2 ** random.uniform(-info.nmant, 0, count)),
        np.round(signs[0] * 2 ** random.uniform(0, 30, count)) * (np.pi / 2),
        signs[0] * 2 ** random.uniform(info.minexp - info.nmant, info.minexp + 30, count),
    ]
    values = np.choose(random.integers(0, len(shares), count), shares).astype(dtype)
    return np.where((abs(values) < info.tiny) & (dtype == np.float32), 0, values)


def operands(name: str, dtype: np.dtype[Any], count: int) -> list[Values]:
    random = np.random.default_rng(0)
    arity = 2 if name in BINARY else 1
    drawn = [spread(dtype, count, random) for _ in range(arity)]
    if dtype.kind == "c" and arity == 2:
        # As in NumPy, these have no special cases but those that their formulas give.
        bound = 30 if name == "pow" else np.sqrt(np.finfo(dtype).max) / 2 if name == "multiply" else np.inf
        return [np.where(np.isfinite(x) & (abs(x) < bound) & (x != 0), x, 1 + 1j) for x in drawn]
    if name == "pow":  # Powers that span the whole range of results.
        spanning = random.uniform(-1, 1, count) * np.finfo(dtype).maxexp / np.log2(abs(drawn[0]))
        drawn[1][::2] = spanning[::2]
        drawn[1][::8] = np.round(drawn[1][::8])
    grids = np.meshgrid(*[edges(dtype)] * arity)
    return [np.concatenate([grid.ravel(), x]) for grid, x in zip(grids, drawn, strict=True)]


def unit_of_error(name: str, inputs: list[Values], exact: Values, dtype: np.dtype[Any]) -> Values:
    info = np.finfo(dtype)
    size = np.maximum(abs(exact.real), abs(exact.imag))
    if name == "logaddexp":  # Its last step is a sum, which may cancel.
        size = np.fmax(size, abs(exact - np.maximum(*inputs)))
    unit = np.spacing(np.fmin(size, info.max / 1.5).astype(info.dtype)).astype(np.longdouble)
    if name == "pow" and np.iscomplexobj(exact):
        unit *= np.fmax(1, abs(inputs[1] * np.log(inputs[0])))
    return np.asarray(unit)


def flush_allowance(name: str, exact: Values, dtype: np.dtype[Any]) -> Values:
    """What a result may lose because it, or a term of it, is a float32 subnormal."""
    info = np.finfo(dtype)
    is_sum = name == "logaddexp" or np.iscomplexobj(exact)
    return np.where((info.dtype == np.float32) & (is_sum | (abs(exact) <= info.tiny)), info.tiny, 0)


def errors(name: str, inputs: list[Values], got: Values) -> Values:
    """Each result's error in ULP; infinite for a wrong NaN, infinity or sign of zero."""
    wide = [x.astype(np.result_type(x, np.longdouble)) for x in inputs]
    exact = (REFERENCES.get(name) or getattr(np, name))(*wide)
    unit = unit_of_error(name, wide, exact, got.dtype)
    allowance = flush_allowance(name, exact, got.dtype)
    # C99 leaves some signs open where a complex operand is not finite.
    signed = not np.iscomplexobj(inputs[0]) or (len(inputs) == 1 and np.isfinite(inputs[0]))
    worst = np.zeros(len(got))
    for ours, theirs in [(got.real, exact.real), (got.imag, exact.imag)]:
        nearest = theirs.astype(ours.dtype)
        agrees = (ours == nearest) | (np.isnan(ours) & np.isnan(nearest))
        finite = np.isfinite(ours) & np.isfinite(nearest)
        error = np.where(finite, (abs(ours - theirs) - allowance) / unit, np.where(agrees, 0, np.inf))
        wrong_zero = signed & (ours == 0) & (theirs == 0) & (np.signbit(ours) != np.signbit(theirs))
        worst = np.maximum(worst, np.where(wrong_zero, np.inf, error))
    return worst


def measure(name: str, dtype: np.dtype[Any], count: int) -> tuple[float, str]:
    """The largest error in ULP, and the call that has it."""
    with np.errstate(all="ignore"):
        inputs = operands(name, dtype, count)
        got = np.asarray(getattr(td, name)(*map(td.asarray, inputs)))
        error = errors(name, inputs, got)
    at = np.argmax(error)
    return float(error[at]), f"{name}({', '.join(str(x[at]) for x in inputs)}) gives {got[at]!s}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("functions", nargs="*", default=list(dict.fromkeys(REAL + COMPLEX)))
    parser.add_argument("--dtypes", nargs="+", default=["float32", "float64", "complex64", "complex128"])
    parser.add_argument("--count", type=int, default=100_000, help="random operands for each function")
    parser.add_argument("--baseline", action="store_true", help="no optional feature, so float64 is emulated")
    parser.add_argument("--where", action="store_true", help="show the call that has each largest error")
    options = parser.parse_args()
    if np.finfo(np.longdouble).nmant <= np.finfo(np.float64).nmant:
        parser.error("this platform's long double is no wider than float64")

    td.set_default_device(td.Device(baseline=options.baseline))
    print(f"{td.default_device().info()['name']}\n\n| function | {' | '.join(options.dtypes)} |")
    print("|---" * (len(options.dtypes) + 1) + "|")
    for name in options.functions:
        cells = []
        for dtype in map(np.dtype, options.dtypes):
            if name not in (COMPLEX if dtype.kind == "c" else REAL):
                cells.append("")
                continue
            error, call = measure(name, dtype, options.count)
            cells.append(f"{error:.2f}: {call}" if options.where else f"{error:.2f}")
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
