"""Keys of every kind read and assign as NumPy's do, and views stay tied to their base."""

import copy
from typing import Any

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import treadle as td
from support import assert_same, check, counting

BLOCK = np.arange(60, dtype="int32").reshape(3, 4, 5)

ends = st.none() | st.integers(-6, 6)
items = st.one_of(
    st.integers(-3, 3),
    st.builds(slice, ends, ends, st.sampled_from([None, 1, 2, -1, -3])),
    st.sampled_from([None, ..., True, False, np.int8(1)]),
    st.sampled_from([[0, 2], [-1], [], [[0], [1]], np.array(1), np.array([2, 0], "uint8")]),
    st.sampled_from(
        [
            [True, False, True],
            np.zeros(0, bool),
            BLOCK[0, :, 0] > 4,
            BLOCK[..., 0] % 3 == 0,
            BLOCK[0] % 2 == 0,
        ]
    ),
)


def check_key(key: tuple[Any, ...]) -> None:
    x, host = td.asarray(BLOCK), BLOCK.copy()
    on_device = tuple(td.asarray(item) if isinstance(item, np.ndarray) else item for item in key)
    try:
        expected = np.array(host[key])
    except IndexError:
        with pytest.raises(td.errors.IndexingError):
            np.asarray(x[on_device])
        return
    assert_same(x[on_device], expected)
    host[key] = -expected
    x[on_device] = td.asarray(-expected)
    assert_same(x, host)


def test_random_keys_read_and_assign_as_numpy(configuration: str) -> None:
    keys = st.lists(items, max_size=4).map(tuple)
    settings(max_examples=500 if configuration == "cpu" else 20)(given(keys)(check_key))()


def through_a_slice(xp: Any, x: Any) -> Any:
    part = x[1:, ::-2]
    part[0] = 7
    part += 1
    return x, part


def through_the_base(xp: Any, x: Any) -> Any:
    views = x.mT, xp.reshape(x, (12, 5)), x[1], xp.broadcast_to(x[0, 0], (2, 5)), xp.flip(x)[..., None]
    x *= 2
    x[0, 0, 1] = -1
    return views


def through_a_view_of_a_pending_result(xp: Any, x: Any) -> Any:
    base = x + 1
    xp.permute_dims(base, (2, 0, 1))[2:4][:, 1][...] = x[0, 0, :4]
    return base, x


def into_constants(xp: Any, x: Any) -> Any:
    filled, grid = xp.full((3, 4), 2), xp.meshgrid(x[0, 0], x[0, :, 0])[0]
    filled[1][2] = 5
    grid[1][2] = 9
    return filled, grid


def between_overlapping_parts(xp: Any, x: Any) -> Any:
    x[1:] = x[:-1]
    x[:, ::-1] += x
    return x


def past_earlier_readers(xp: Any, x: Any) -> Any:
    x[0, 0] = 1
    taken = x + 0, xp.asarray(x, copy=True), xp.astype(x, xp.int32), +x, xp.sum(x, axis=()), copy.copy(x)
    x[...] = 0
    return (*taken, x)


def into_copies(xp: Any, x: Any) -> Any:
    for result in (xp.reshape(x.mT, (-1,)), x[[0, 1]], +x, xp.reshape(x, (60,), copy=True), xp.concat([x])):
        result[0] = -1
    return x


def of_elements_that_swap(xp: Any, x: Any) -> Any:
    row = x[0, 0]
    row[0], row[1] = row[1], row[0]
    total = row[2]
    total += 10
    return x


def by_mask_through_a_view(xp: Any, x: Any) -> Any:
    part = x[:, 1]
    part[part % 2 == 0] = 0
    x[[2, 0], :, [1, 3]] += 100
    return x


def of_other_dtypes_and_ranks(xp: Any, x: Any) -> Any:
    x[0, 0, 0] = 2.75
    x[1, 1] = xp.ones((1, 1, 5), dtype=xp.float32)
    x[2, 0] = [5, 4, 3, 2, 1]
    return x


@pytest.mark.parametrize(
    "scenario",
    [
        through_a_slice, through_the_base, through_a_view_of_a_pending_result, into_constants,
        between_overlapping_parts, past_earlier_readers, into_copies, of_elements_that_swap,
        by_mask_through_a_view, of_other_dtypes_and_ranks,
    ],
)  # fmt: skip
def test_assignment_acts_as_numpys(scenario: Any) -> None:
    check(scenario, BLOCK)


def test_assignment_reaches_a_column_major_base() -> None:
    check(through_a_slice, np.asfortranarray(BLOCK))


@pytest.mark.runs_on("cpu")
@pytest.mark.parametrize(
    "view",
    [
        "td.broadcast_to(z, (2, 2))[0]",
        "z.real.imag",
        "td.linalg.diagonal(z[None])",
        "td.einsum('i', z)",
    ],
)
def test_assignment_that_cannot_reach_its_base_raises(view: str) -> None:
    target = eval(view, {"td": td, "z": td.asarray([1j, 2])})
    with pytest.raises(ValueError, match="read-only"):
        target[0] = 1


@pytest.mark.parametrize("view", ["z.real", "z.imag", "z.view('f8')[1:]", "z[::-1].imag.view('i8')"])
def test_assignment_to_a_view_of_another_dtype_reaches_its_base(view: str) -> None:
    def assigned(_, z):
        eval(view, {"z": z})[0] = 5
        return z

    check(assigned, np.array([1j, 2]))


@pytest.mark.runs_on("cpu")
def test_in_place_operators_keep_dtype_and_shape() -> None:
    x = td.asarray([1, 2], dtype=td.int8)
    with pytest.raises(TypeError, match="float64 in place in int8"):
        x /= 2
    with pytest.raises(ValueError, match="in place"):
        x += td.ones((2, 2), dtype=td.int8)
    with pytest.raises(OverflowError):
        x[0] = 300
    x += td.asarray([1, 1])
    assert_same(x, np.array([2, 3], "int8"))


def test_in_place_operators_fuse_without_views() -> None:
    x = td.asarray(BLOCK)
    with counting() as grown:
        x += 1
        x *= 2
        td.eval(x)
    assert grown["dispatches"] == 1
    assert_same(x, (BLOCK + 1) * 2)


@pytest.mark.runs_on("cpu")
@pytest.mark.parametrize(
    "key", [3, -4, 2**70, 1.0, "a", [0.5], (0, 0, 0, 0), (..., ...), [True, False]], ids=repr
)
def test_a_bad_key_is_an_index_error(key: Any) -> None:
    with pytest.raises(td.errors.IndexingError):
        td.asarray(BLOCK)[key]


def test_an_index_array_out_of_range_fails_the_read() -> None:
    picked = td.asarray(BLOCK)[td.asarray([0, 3])]
    with pytest.raises(IndexError):
        np.asarray(picked)
