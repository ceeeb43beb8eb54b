"""Each function of `treadle.numpy` against NumPy's: values, dtypes, layout, aliasing, errors and laziness."""

import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import treadle as td
import treadle.numpy as tnp
from numpy_support import assert_alike, host_fallback
from support import counting, sample

LINES = [
    line
    for line in (Path(__file__).parent / "numpy_calls.txt").read_text().splitlines()
    if line[:1] not in "#"
]
CALLS = {
    call: line.startswith("waits ") for line in LINES for call in line.removeprefix("waits ").split(" | ")
}
UFUNCS = sorted(
    {f.__name__ for f in vars(np).values() if isinstance(f, np.ufunc) and not f.signature} - {"isnat"}
)

M = sample((3, 4), "f8", 1)
ARRAYS = {
    "o": np.array(1.5),
    "v": sample(6, "f8"),
    "p": np.abs(sample(6, "f8", 2)) + 0.1,
    "h": sample(6, "f4", 3),
    "z": sample(6, "c16", 4),
    "i": np.array([3, 1, 4, 1, 5, 0]),
    "u": np.array([7, 250, 0, 33], "u1"),
    "m": M,
    "f": np.asfortranarray(sample((3, 4), "f8", 5)),
    "k": np.array([[0, 3, 1, 3], [2, 0, 0, 7], [1, 1, 4, 0]], "i4"),
    "b": np.array([[1, 0, 1, 1], [0, 0, 1, 0], [1, 1, 0, 0]], bool),
    "n": np.where([[1, 0, 0, 1], [1, 0, 0, 0], [1, 1, 0, 0]], np.nan, M),
    "s": M @ M.T + np.eye(3),
    "t": sample((2, 3, 4), "f8", 6),
}


def attempt(function: Any, *arguments: Any) -> Any:
    """The result or the exception."""
    with warnings.catch_warnings(action="ignore"):
        try:
            return function(*arguments)
        except Exception as error:
            return error


def outcome(call: str, module: Any, convert: Any) -> tuple[Any, dict[str, Any]]:
    """That of a call, and its arrays afterwards."""
    arrays = {name: convert(ARRAYS[name]) for name in re.findall(r"\w+", call) if name in ARRAYS}
    return attempt(eval, compile(call, "<call>", "eval"), {"np": module, **arrays}), arrays


def leaves(value: Any) -> list[Any]:
    return [leaf for item in value for leaf in leaves(item)] if isinstance(value, tuple | list) else [value]


def assert_raised(got: Any, expected: Exception) -> None:
    """At once, or at the read for a fault that only the device can find."""
    with pytest.raises(next(kind for kind in type(expected).__mro__ if kind.__module__ == "builtins")):
        if isinstance(got, Exception):
            raise got
        repr(got)


def relations(result: Any, arrays: dict[str, Any], module: Any) -> list[Any]:
    return [
        (x.flags.writeable, [(name, x is y) for name, y in arrays.items() if module.shares_memory(x, y)])
        for x in leaves(result)
        if isinstance(x, module.ndarray)
    ]


def check_call(call: str, module: Any) -> None:
    expected, theirs = outcome(call, np, np.copy)
    with host_fallback("error"), counting() as grown:
        got, ours = outcome(call, module, tnp.array)
    if isinstance(expected, Exception):
        return assert_raised(got, expected)
    if isinstance(got, Exception):
        raise got
    assert CALLS[call] or not grown["bytes_downloaded"]
    assert_alike(got, expected, ulps=256)
    assert_alike(list(ours.values()), list(theirs.values()), ulps=256)
    if module is tnp:
        assert relations(got, ours, tnp) == relations(expected, theirs, np)


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.runs_on("cpu")
def test_a_call_gives_numpys_result(call: str) -> None:
    check_call(call, tnp)


@pytest.mark.parametrize("call", list(CALLS)[::12])
@pytest.mark.runs_on("gpu")
@pytest.mark.slow
def test_a_call_gives_numpys_result_on_a_gpu(call: str) -> None:
    """A sample, since each call compiles kernels. The ops beneath have their own tests on a GPU."""
    check_call(call, tnp)


@pytest.mark.runs_on("cpu")
def test_numpys_functions_on_plain_arrays_give_its_values(subtests: Any) -> None:
    for call in CALLS:
        expected, theirs = outcome(call, np, np.copy)
        # A plain array has fewer methods, and NumPy does not dispatch the other two.
        if (
            call.startswith("np.")
            and not isinstance(expected, Exception)
            and not re.search(r"\)\.sea|copy=False|isfortran", call)
        ):
            got, ours = outcome(call, np, td.asarray)
            with subtests.test(call):
                for x, y in zip(
                    leaves([got, *ours.values()]), leaves([expected, *theirs.values()]), strict=True
                ):
                    assert_alike(np.asarray(x), np.asarray(y), ulps=256)


@pytest.mark.parametrize("name", UFUNCS)
@pytest.mark.runs_on("cpu")
def test_a_ufunc_gives_numpys_result_in_each_dtype(name: str) -> None:
    for dtype in "?", "i1", "u2", "i4", "i8", "u8", "f2", "f4", "f8", "c16":
        operands = [sample(16, dtype, seed) for seed in range(getattr(np, name).nin)]
        if name in ("ldexp", "left_shift", "right_shift", "power") and (name == "ldexp" or dtype[0] == "i"):
            operands[1] = np.arange(16, dtype="i1") % 7
        expected = attempt(getattr(np, name), *operands)
        with host_fallback("error"):
            got = attempt(getattr(np, name), *map(tnp.array, operands))
        if isinstance(expected, Exception):
            assert_raised(got, expected)
        else:
            assert_alike(got, expected, ulps=8)
