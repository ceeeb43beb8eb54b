"""Assignments work in place and lazily, yet every value is the one that NumPy would have computed eagerly."""

import numpy as np
import pytest

import treadle as td
from support import assert_same, counting

SIDE = 6
WINDOWS = [slice(0, 3), slice(3, 6), slice(1, 4), slice(0, 6, 2), slice(1, 6, 2), slice(5, 2, -1)]
FUNCTIONS = [
    lambda xp, a, b: a + b,
    lambda xp, a, b: a * 3 - b.T,
    lambda xp, a, b: a @ b,
    lambda xp, a, b: a - xp.max(b, axis=1, keepdims=True),
    lambda xp, a, b: xp.take(a, b[0] % 3, axis=0),
    lambda xp, a, b: xp.concat([a[:1], b[1:]]),
]


def play(seed, steps):
    random = np.random.default_rng(seed)

    def choose(options):
        return options[random.integers(len(options))]

    def window():
        return choose(WINDOWS), choose(WINDOWS)

    def operand():
        if values and random.random() < 0.5:
            return choose(values)
        (ours, theirs), key = choose(variables), window()
        return ours[key], theirs[key]

    starts = [random.integers(-9, 9, (SIDE, SIDE), dtype=np.int32) for _ in range(2)]
    variables, values = [(td.variable(start), start.copy()) for start in starts], []
    for _ in range(steps):
        action, (ours, theirs), key = random.random(), choose(variables), window()
        if action < 0.4:
            function, a, b = choose(FUNCTIONS), operand(), operand()
            values.append((function(td, a[0], b[0]), function(np, a[1], b[1])))
        elif action < 0.7:
            ours[key], theirs[key] = operand()
        elif action < 0.75:
            theirs[key[0]] = random.integers(-9, 9, (3, SIDE))
            td.write(ours[key[0]], theirs[key[0]])
        elif action < 0.85 and values:
            values.pop(random.integers(len(values)))
        elif action < 0.9:
            td.default_device().flush()
        else:
            assert_same(*operand())
    for pair in values + variables:
        assert_same(*pair)


def test_random_assignments_and_lazy_readers_agree_with_numpy(configuration):
    for seed in range(100 if configuration == "cpu" else 3):
        play(seed, 40)


def test_an_update_that_reads_its_own_elements_or_other_fields_takes_one_dispatch():
    host = np.arange(48, dtype=np.float32).reshape(8, 6)
    records = td.variable(host)
    with counting() as grown:
        records[:, :3] = records[:, :3] + records[:, 3:] * 2
    host[:, :3] += host[:, 3:] * 2
    assert grown["dispatches"] == 1
    assert_same(records, host)


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_a_value_may_read_the_elements_that_it_replaces(dtype):
    host = (np.arange(1001) % 251).astype(dtype)
    x = td.variable(host)
    x[1:] = x[:-1]
    x[...] = x[::-1]
    host[1:] = host[:-1].copy()
    assert_same(x, host[::-1])
