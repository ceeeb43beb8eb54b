"""Random chains of ops, on random dtypes, shapes and strides, against NumPy.

Floats hold small whole numbers, on which every step is exact in any order of summation, so a chain is
compared exactly. Only its last step may round.
"""

import contextlib
import math
import os
from collections.abc import Iterator
from typing import Any

import numpy as np
import pytest
from hypothesis import given, note, settings
from hypothesis import strategies as st

import treadle as td
from support import DTYPES, assert_same, sample

LENGTHS = [0, 1, 1, 2, 2, 3, 3, 4, 5, 7, 13, 17, 33, 65, 129, 257]
MOST_ELEMENTS = 20_000
NAMES = [dtype.name for dtype in DTYPES if dtype != td.bfloat16]

# `x` is the chain so far, `y` any earlier value, `like` a new array that broadcasts against `x`.
ELEMENTWISE = [
    "-x", "abs(x.real)", "~x", "xp.sign(x.real)", "xp.square(x)", "xp.floor(x)", "xp.conj(x)", "x.imag",
    "xp.logical_not(x)", "x + 3", "2.0 * x", "x - 1j", "x * True", "x + y", "x * y", "x - like", "like * x",
    "x + like", "x // 3", "x % -3", "x & like", "x ^ y", "x << 2", "x >> 1", "x < like", "x == y", "x != 0",
    "xp.maximum(x.real, like.real)", "xp.minimum(x.real, 2)", "xp.where(like != 0, x, 1)",
    "xp.where(x != 0, like, x)", "xp.clip(x.real, 1, 3)", "xp.astype(x.real, xp.{dtype})",
]  # fmt: skip
ALONG_AXIS = [
    "xp.sum(x, axis={axis})", "xp.sum(x, axis={axes}, keepdims=True)", "xp.sum(x)", "xp.any(x, axis={axes})",
    "xp.max(x.real, axis={axis})", "xp.min(x.real, axis={axes})", "xp.argmax(x.real, axis={axis})",
    "xp.argmin(x.real)", "x - xp.max(x.real, axis={axis}, keepdims=True)", "xp.count_nonzero(x, axis={axis})",
    "xp.cumulative_sum(x, axis={axis})", "xp.sort(x, axis={axis})", "xp.argsort(x, axis={axis}, stable=True)",
    "xp.flip(x, axis={axes})", "xp.permute_dims(x, {order})", "xp.moveaxis(x, {axis}, 0)[1::2]",
    "xp.moveaxis(x, {axis}, -1)[..., ::-3]", "xp.reshape(x, (-1,))", "xp.reshape(x, x.shape[::-1])",
    "xp.expand_dims(x, axis={axis})", "xp.broadcast_to(x, (3, *x.shape))", "xp.stack([x, x + x], axis={axis})",
    "xp.concat([x, xp.flip(x)], axis={axis})", "xp.roll(x, 2, axis={axis})", "xp.tril(x[None])",
    "xp.take(x, xp.asarray([0, -1, 0]), axis={axis}) if x.size else x", "x[x != 0]",
    "x @ matrix", "matrix.mT @ x[..., None]",
]  # fmt: skip
ROUNDING = ["x", "x", "x / 3", "xp.sqrt(abs(x))", "xp.tanh(x.real / 8)", "xp.log1p(abs(x))"]


def fits(shape: tuple[int, ...]) -> bool:
    return math.prod(max(length, 1) for length in shape) <= MOST_ELEMENTS


class Pair:
    """The same variables in NumPy and in Treadle."""

    def __init__(self, data: st.DataObject) -> None:
        self.draw = data.draw
        self.numpy: dict[str, Any] = {"xp": np}
        self.treadle: dict[str, Any] = {"xp": td}

    def set(self, name: str, values: tuple[Any, Any]) -> None:
        self.numpy[name], self.treadle[name] = values

    def fresh(self, name: str, shape: tuple[int, ...]) -> None:
        """New values, as a view with drawn steps and order of axes."""
        dtype = self.draw(st.sampled_from(NAMES))
        steps = [self.draw(st.sampled_from([1, 1, 1, -1, 2])) for _ in shape]
        order = self.draw(st.permutations(range(len(shape))))
        stored = [shape[axis] * abs(steps[axis]) for axis in order]
        whole = sample(tuple(stored), "int8", seed=len(self.numpy)) % 7 - (0 if dtype[0] in "ub" else 3)
        host = np.asarray(whole * (1 - 1j) if dtype[0] == "c" else whole).astype(dtype)
        key = (*(slice(None, None, step) for step in steps), ...)
        back = tuple(np.argsort(order).tolist())
        note(f"{name} = {dtype}{stored}.transpose({back})[steps {steps}]")
        self.set(name, (host.transpose(back)[key], td.permute_dims(td.asarray(host), back)[key]))

    def prepare(self, template: str) -> str:
        shape = self.numpy["x"].shape
        if "like" in template:
            kept = shape[self.draw(st.integers(0, len(shape))) :]
            self.fresh("like", tuple(self.draw(st.sampled_from([length, length, 1])) for length in kept))
        if "matrix" in template:
            self.fresh("matrix", (shape[-1], self.draw(st.sampled_from(LENGTHS[:-3]))))
        axis = st.integers(-len(shape), len(shape) - 1)
        choices = {
            "axis": axis,
            "axes": st.lists(axis, unique_by=lambda a: a % len(shape)).map(tuple) if shape else st.nothing(),
            "order": st.permutations(range(len(shape))).map(tuple),
            "dtype": st.sampled_from(NAMES),
        }
        return template.format(
            **{key: self.draw(s) for key, s in choices.items() if f"{{{key}}}" in template}
        )

    def evaluate(self, expression: str) -> tuple[Any, Any] | None:
        """Both results; None if NumPy refuses, as Treadle then must with the same kind of error."""
        try:
            with np.errstate(all="ignore"):
                expected = np.asarray(eval(expression, self.numpy))
        except (TypeError, ValueError, IndexError, OverflowError) as refusal:
            kinds = (TypeError, ValueError, IndexError, OverflowError)
            with pytest.raises(td.Error) as raised:
                np.asarray(eval(expression, self.treadle))
            assert any(isinstance(refusal, k) and isinstance(raised.value, k) for k in kinds), expression
            return None
        return expected, eval(expression, self.treadle)


def stays_exact(before: Any, after: Any, expression: str) -> bool:
    if "astype" in expression and before.dtype.kind in "fc" and after.dtype.kind in "iu":
        return bool(np.array_equal(before.real, after))  # Out of range, Treadle saturates.
    return fits(after.shape) and (after.dtype.kind in "biu" or bool(np.all(np.abs(after) <= 128)))


def run_chain(data: st.DataObject) -> None:
    pair = Pair(data)
    pair.fresh("x", data.draw(st.lists(st.sampled_from(LENGTHS), max_size=4).map(tuple).filter(fits)))
    history = [(pair.numpy["x"], pair.treadle["x"])]
    for _ in range(data.draw(st.integers(1, 7))):
        templates = ELEMENTWISE + ALONG_AXIS if pair.numpy["x"].ndim else ELEMENTWISE
        earlier = data.draw(st.integers(0, len(history) - 1))
        pair.set("y", history[earlier])
        expression = pair.prepare(data.draw(st.sampled_from(templates)))
        if " y" in expression and history[earlier][0].size * history[-1][0].size > MOST_ELEMENTS**1.5:
            continue
        note(f"x{len(history)} = {expression}" + f"  # y = x{earlier}" * (" y" in expression))
        result = pair.evaluate(expression)
        if result and stays_exact(pair.numpy["x"], result[0], expression):
            history.append(result)
            pair.set("x", result)

    expression = data.draw(st.sampled_from(ROUNDING))
    note(f"result = {expression}")
    expected, got = pair.evaluate(expression) or history[-1]
    assert_same(got, expected, ulps=0 if expression == "x" else 8)
    expected, got = data.draw(st.sampled_from(history))  # Evaluating the end must leave these right.
    assert_same(got, expected, ulps=0)


@pytest.fixture(scope="module", params=["fused", "unfused"])
def fusion(request: pytest.FixtureRequest, configuration: str) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        if request.param == "unfused":
            stack.enter_context(td.using(stack.enter_context(td.Device(fusion=False))))
        yield


def run_chains(count: int, *, seeded: bool = True) -> None:
    settings(max_examples=count, derandomize=seeded)(given(st.data())(run_chain))()


def test_random_chains_equal_numpy(fusion: None, configuration: str) -> None:
    run_chains(100 if configuration == "cpu" else 15)


@pytest.mark.slow
def test_many_random_chains_equal_numpy(fusion: None, configuration: str) -> None:
    """TREADLE_CHAINS=N runs N new chains in place of the seeded ones, to search for faults."""
    search = int(os.environ.get("TREADLE_CHAINS", 0))
    run_chains(search or (600 if configuration == "cpu" else 100), seeded=not search)
