"""einsum, tensordot and vecdot against NumPy."""

import hypothesis
import hypothesis.strategies as st
import numpy as np
import pytest

import treadle as td
from support import assert_same, check, counting, sample


def whole_numbers(shape, dtype="float32", seed=0):
    """Small enough that every order of summing gives the same result."""
    return (sample(shape, "int8", seed) % 7 - 3).astype(dtype)


def check_einsum(subscripts, *shapes, dtype="float32"):
    arrays = [whole_numbers(shape, dtype, seed) for seed, shape in enumerate(shapes)]
    check(lambda xp, *operands: xp.einsum(subscripts, *operands), *arrays, ulps=0)


@pytest.mark.parametrize(
    ("subscripts", "shapes"),
    [
        ("ij,jk->ik", [(5, 7), (7, 3)]),
        ("ba, aC", [(5, 7), (7, 3)]),
        ("...ij,...jk", [(2, 1, 3, 4), (5, 4, 2)]),
        ("i...i->...", [(3, 2, 3)]),
        ("iij,jkk->k", [(3, 3, 4), (4, 2, 2)]),
        ("i,j,->ji", [(3,), (4,), ()]),
        ("ij,ij,ij->i", [(3, 4), (1, 4), (3, 1)]),
        ("ij,jk->ik", [(3, 0), (0, 2)]),
        ("ij,jk->ik", [(0, 3), (3, 2)]),
    ],
)
def test_einsum_gives_numpys_result(subscripts, shapes):
    check_einsum(subscripts, *shapes)


@pytest.mark.runs_on("cpu")
@hypothesis.settings(max_examples=200)
@hypothesis.given(st.data())
def test_random_networks_match_numpy(data):
    lengths = {letter: data.draw(st.sampled_from([1, 2, 3])) for letter in "abcdeZ"}
    terms = data.draw(st.lists(st.text(list(lengths), max_size=4), min_size=1, max_size=9))
    used = data.draw(st.permutations(sorted(set("".join(terms)))))
    output = data.draw(st.sampled_from(["", "->" + "".join(used[: data.draw(st.integers(0, 3))])]))
    dtype = data.draw(st.sampled_from(["bool", "int8", "uint64", "float64", "complex128"]))
    shapes = [tuple(lengths[letter] for letter in term) for term in terms]
    check_einsum(",".join(terms) + output, *shapes, dtype=dtype)


def test_column_major_operands_contract_in_one_dispatch():
    a, b = whole_numbers((4, 5, 6)), whole_numbers((6, 3, 4), seed=1)
    left, right = (td.permute_dims(td.asarray(np.ascontiguousarray(x.T)), (2, 1, 0)) for x in (a, b))
    with counting() as growth:
        got = np.asarray(td.einsum("abc,cda->bd", left, right))
    assert_same(got, np.einsum("abc,cda->bd", a, b))
    assert growth["dispatches"] == 1


@pytest.mark.runs_on("cpu")
@pytest.mark.parametrize("copies", [1, 4])
def test_the_order_avoids_a_product_too_large_to_exist(copies):
    """Taken from the left, the first two operands would make 2^40 elements. Four copies take the greedy way."""
    line = td.ones(1 << 20)
    operands = [item for i in range(0, 2 * copies, 2) for item in (line, [i], line, [i + 1])] * 2
    assert float(td.einsum(*operands)) == 2.0 ** (40 * copies)


@pytest.mark.runs_on("cpu")
def test_a_ring_may_have_more_labels_than_there_are_letters():
    matrices = [np.linalg.qr(sample((3, 3), "complex128", seed)).Q for seed in range(100)]
    arguments = [item for i, x in enumerate(matrices) for item in (td.asarray(x), [i, (i + 1) % 100])]
    assert_same(td.einsum(*arguments), np.trace(np.linalg.multi_dot(matrices)), ulps=100)


@pytest.mark.runs_on("cpu")
def test_lists_of_labels_take_an_ellipsis():
    a, b = whole_numbers((2, 3, 4)), whole_numbers((4, 5))
    check(lambda xp, a, b: xp.einsum(a, [..., 7, 1], b, [1, 0]), a, b)
    check(lambda xp, a, b: xp.einsum(a, [..., 7, 1], b, [1, 0], [0, ...]), a, b)


def test_operands_may_have_rank_twenty():
    shape = (2, 1) * 10
    check_einsum("abcdefghijklmnopqrst,tsrqponmlkjihgfedcbA->aA", shape, shape[::-1])


@pytest.mark.runs_on("cpu")
@pytest.mark.parametrize(
    ("subscripts", "shapes", "message"),
    [
        ("ij,jk", [(2, 3)], "2 terms, but there are 1 operands"),
        ("ij,jk", [(2, 3), (4, 2)], "axis 0 of operand 1 has length 4"),
        ("ii", [(2, 3)], "have one label"),
        ("ij", [(2,)], "has 2 letters"),
        ("i->ii", [(2,)], "'i' is repeated"),
        ("i->j", [(2,)], "'j' is on no operand"),
        ("...i->i", [(2, 3)], "which the output lacks"),
        ("i..", [(2,)], "a dot"),
        ("é", [(2,)], "not a letter"),
        ("i->i,i", [(2,)], "one term"),
        ("i->,i", [(2,), (2,)], "1 terms"),
        ("abcdefghijk,lmnopqrstuv", [(1,) * 11] * 2, "would have 22 axes"),
        ("," * 512, [()] * 513, "more than 512"),
    ],
)
def test_bad_subscripts_are_refused_with_the_cause(subscripts, shapes, message):
    with pytest.raises(td.Error, match=message) as caught:
        td.einsum(subscripts, *map(td.ones, shapes))
    assert isinstance(caught.value, ValueError)


@pytest.mark.runs_on("cpu")
@pytest.mark.parametrize("axes", [0, 1, ([0, -1], [1, 0]), (1, -1)])
def test_tensordot_gives_numpys_result(axes):
    check(
        lambda xp, a, b: xp.tensordot(a, b, axes=axes),
        whole_numbers((2, 3, 4)),
        whole_numbers((4, 2, 3), "int8"),
    )


@pytest.mark.runs_on("cpu")
def test_tensordot_and_vecdot_do_not_broadcast_what_they_sum():
    with pytest.raises(ValueError, match="tensordot: axes"):
        td.tensordot(td.ones((2, 1)), td.ones((3, 2)), axes=1)
    with pytest.raises(ValueError, match="vecdot: shapes"):
        td.vecdot(td.ones((2, 1)), td.ones(3))


@pytest.mark.parametrize("dtype", ["int8", "complex64"])
def test_vecdot_conjugates_its_first_operand_and_keeps_the_dtype(dtype):
    a, b = sample((2, 5, 3), dtype), sample((5, 1), dtype, 1)
    check(lambda xp, a, b: xp.vecdot(a, b, axis=-2), a, b, of_largest=True)
