"""The calls of numpy_calls.txt under `jit` and `grad`."""

import re
from typing import Any

import numpy as np
import pytest

import treadle as td
import treadle.numpy as tnp
from numpy_support import assert_alike
from test_numpy_calls import ARRAYS, CALLS, leaves, outcome

pytestmark = [pytest.mark.runs_on("cpu"), pytest.mark.filterwarnings("ignore")]


def names_in(call: str) -> list[str]:
    return sorted({name for name in re.findall(r"\w+", call) if name in ARRAYS})


def as_function(call: str, module: Any) -> Any:
    """Of the call's arrays, which it copies so that it may change them. It gives them after its result."""

    def function(*arrays: Any) -> list[Any]:
        copies = [x.copy("K") for x in arrays]
        result = eval(call, {"np": module, **dict(zip(names_in(call), copies, strict=True))})
        return [x for x in leaves([result, copies]) if isinstance(x, np.ndarray | np.generic | td.Array)]

    return function


SOUND = [
    call for call in CALLS if names_in(call) and not isinstance(outcome(call, np, np.copy)[0], Exception)
]


@pytest.mark.slow
@pytest.mark.parametrize("call", [call for call in SOUND if not CALLS[call]])
def test_a_lazy_call_works_under_jit(call: str) -> None:
    arrays = [np.array(ARRAYS[name], order="C") for name in names_in(call)]
    got = td.jit(as_function(call, tnp))(*map(tnp.array, arrays))
    assert_alike(got, as_function(call, np)(*arrays), ulps=256)


# These are not smooth at their arguments, or round them.
ROUGH = re.compile(
    r"f4|\b[hn]\b|view\('|\* 0|1e-|isclose|dlpack|histogram_bin|tobytes|std.*where|median.*:0|emath.arc"
)


@pytest.mark.slow
@pytest.mark.parametrize(
    "call", [c for c in SOUND if set(names_in(c)) & set("fmopstv") and not ROUGH.search(c)]
)
def test_a_gradient_agrees_with_numpys_differences(call: str) -> None:
    names = names_in(call)
    directions = {name: np.cos(np.arange(ARRAYS[name].size)).reshape(ARRAYS[name].shape) for name in names}

    if "s" in directions:
        directions["s"] = directions["s"] + directions["s"].T  # It stays symmetric.

    def loss(step: Any, module: Any) -> Any:
        arrays = [
            module.asarray(ARRAYS[name] + step * directions[name] if name in "fmopstv" else ARRAYS[name])
            for name in names
        ]
        results = [x.ravel() for x in as_function(call, module)(*arrays) if x.dtype.kind in "fc"]
        return sum(((x.real + x.imag) * np.sin(np.arange(x.size) + 1)).sum() for x in results)

    expected = (loss(1e-6, np) - loss(-1e-6, np)) / 2e-6
    assert float(td.grad(loss)(tnp.array(0.0), tnp)) == pytest.approx(
        expected, rel=1e-4, abs=1e-6, nan_ok=True
    )


def test_a_loop_over_a_long_vector_keeps_its_gradient() -> None:
    gradient = td.grad(lambda x: sum(value**2 for value in x))(tnp.arange(40.0))
    assert_alike(gradient, 2 * np.arange(40.0))


def test_a_function_on_the_host_does_not_pass_for_a_constant() -> None:
    with pytest.raises(td.Error, match="no derivative"):
        td.grad(lambda x: tnp.roots(x).real.sum())(tnp.arange(1.0, 4)).tolist()
    gradient = td.grad(lambda x: x.sum() * tnp.roots(tnp.array([1.0, -2]))[0])(tnp.ones(2))
    assert gradient.tolist() == [2, 2]


def test_each_call_of_a_compiled_function_draws_again() -> None:
    noisy = td.jit(lambda x: x + tnp.random.rand(2) + tnp.random.rand())
    assert len({value for _ in range(3) for value in noisy(tnp.zeros(2)).tolist()}) == 6
