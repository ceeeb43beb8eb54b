"""Each derivative and batching rule, against PyTorch in float64."""

import re

import numpy as np
import pytest

import treadle as td
from derivative_cases import CASES, WITHOUT_DERIVATIVE
from support import ROOT, assert_same

each_case = pytest.mark.parametrize("case", CASES.values(), ids=CASES)


def arguments_of(case, seed=0):
    random = np.random.default_rng(seed)
    return [make(random) if callable(make) else random.standard_normal(make) for make in case.arguments]


def weights_like(x, seed):
    real, imaginary = np.random.default_rng(seed).standard_normal((2, *x.shape))
    return np.asarray(real + 1j * imaginary if "complex" in str(x.dtype) else real)


def inner(xp, arrays, seed):
    """A real number that depends on every element."""
    products = [xp.conj(xp.asarray(weights_like(x, seed + i))) * x for i, x in enumerate(arrays)]
    return sum(xp.real(product).sum() for product in products)


def assert_close(got, expected, tolerance=1e-10):
    for ours, theirs in zip(got, expected, strict=True):
        theirs = theirs.numpy(force=True) if hasattr(theirs, "detach") else np.asarray(theirs)
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        np.testing.assert_allclose(
            np.asarray(ours), theirs, rtol=0, atol=tolerance * max(1, abs(theirs).max()), equal_nan=False
        )


def our_gradient(case):
    return td.grad(lambda arrays: inner(td, [case.ours(td, *arrays)], 10))


def their_gradient(value, tensors):
    import torch

    if not value.requires_grad:
        return [torch.zeros_like(x) for x in tensors]
    return torch.autograd.grad(value, tensors, create_graph=True, materialize_grads=True)


@pytest.mark.runs_on("cpu")
def test_the_table_has_every_op():
    tables = (ROOT / "src/graph/scalar_ops.def").read_text() + (ROOT / "src/graph/operations.def").read_text()
    names = set(re.findall(r"^OP(?:ERATION)?\(\w+,\s*(\w+)", tables, re.MULTILINE))
    assert len(names) > 80
    assert names == WITHOUT_DERIVATIVE | {name for case in CASES.values() for name in case.covers}


def check_to_second_order(case):
    import torch

    values = arguments_of(case)
    arrays, tensors = [td.asarray(x) for x in values], [torch.tensor(x, requires_grad=True) for x in values]
    result = case.theirs(torch, *tensors)
    first = their_gradient(inner(torch, [result], 10), tensors)
    got = our_gradient(case)(arrays)
    second = td.grad(lambda arrays: inner(td, our_gradient(case)(arrays), 20))(arrays)
    td.eval(*got, *second)
    assert_close(got, first)
    if case is not CASES["norm at zero"]:  # It has no second derivative, and PyTorch gives NaN.
        assert_close(second, their_gradient(inner(torch, first, 20), tensors))


@pytest.mark.slow
@pytest.mark.runs_on("gpu", "cpu")
@each_case
def test_derivatives_are_pytorchs_to_second_order(case):
    check_to_second_order(case)


def one_case_first_for_each_rule():
    """Emulated float64 compiles slowly, so the other cases wait for `make test-exhaustive`."""
    covered = set()
    for name, case in CASES.items():
        yield pytest.param(
            case, id=name, marks=pytest.mark.exhaustive if covered.issuperset(case.covers) else ()
        )
        covered.update(case.covers)


@pytest.mark.slow
@pytest.mark.runs_on("baseline")
@pytest.mark.parametrize("case", list(one_case_first_for_each_rule()))
def test_derivatives_are_pytorchs_under_baseline_limits(case):
    check_to_second_order(case)


@pytest.mark.runs_on("cpu")
@each_case
def test_forward_and_reverse_derivatives_are_adjoint(case):
    arrays = [td.asarray(x) for x in arguments_of(case)]
    tangents = [weights_like(x, 20 + i) for i, x in enumerate(arrays)]
    _, tangent = td.jvp(lambda *arrays: case.ours(td, *arrays), arrays, tangents)
    assert_close([inner(td, [tangent], 10)], [inner(td, our_gradient(case)(arrays), 20)])


@pytest.mark.runs_on("cpu")
@each_case
def test_batches_give_what_a_loop_gives(case):
    def function(*arrays):
        return [case.ours(td, *arrays), *our_gradient(case)(list(arrays))]

    samples = [[td.asarray(x) for x in arguments_of(case, seed)] for seed in range(3)]
    count = len(case.arguments)
    for mapped in {tuple(range(count)), (0,), (count - 1,)}:
        calls = [[sample[i] if i in mapped else samples[0][i] for i in range(count)] for sample in samples]
        expected = [td.stack(results) for results in zip(*(function(*call) for call in calls), strict=True)]
        arguments = [
            td.stack([call[i] for call in calls], axis=-1) if i in mapped else calls[0][i]
            for i in range(count)
        ]
        axes = tuple(-1 if i in mapped else None for i in range(count))
        assert_close(td.vmap(function, axes)(*arguments), expected)


@pytest.mark.runs_on("cpu")
@each_case
def test_the_gradient_of_a_compiled_batch_is_that_of_each_index(case):
    samples = [[td.asarray(x) for x in arguments_of(case, seed)] for seed in range(2)]
    batches = [td.stack(arrays) for arrays in zip(*samples, strict=True)]
    mapped = td.jit(td.vmap(lambda arrays: inner(td, [case.ours(td, *arrays)], 10)))
    expected = [td.stack(gradients) for gradients in zip(*map(our_gradient(case), samples), strict=True)]
    assert_close(td.jit(td.grad(lambda arrays: mapped(arrays).sum()))(batches), expected)


@pytest.mark.parametrize("dtype", [td.float32, td.float16, td.bfloat16], ids=str)
@pytest.mark.parametrize(
    "name",
    ["gelu", "layer_norm", "linear", "conv strided", "max_pool", "causal attention", "repeated indices"],
)
@pytest.mark.runs_on("cpu", "gpu")
def test_narrow_floats_get_gradients_of_their_own_dtype(name, dtype):
    narrow = [td.asarray(x).astype(dtype) for x in arguments_of(CASES[name])]
    with td.using(td.Device(backend="cpu")):
        wide = [
            np.asarray(g)
            for g in our_gradient(CASES[name])([td.asarray(np.asarray(x).astype("f8")) for x in narrow])
        ]
    for got, expected in zip(our_gradient(CASES[name])(narrow), wide, strict=True):
        assert_same(got, expected.astype(dtype), of_largest=True)
