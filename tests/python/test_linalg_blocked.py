"""The kernels of src/kernels/linalg/blocked, at sizes that fill no block, tile or team."""

import numpy as np
import pytest
import scipy.linalg

import treadle as td
from matrix_checks import (
    FAULTS,
    adjoint,
    assert_second_matrix_fails,
    awkward_matrices,
    check_awkward,
    check_cholesky,
    check_eigh,
    check_factorisations,
    check_qr,
    check_solve,
    check_svd,
    check_values_alone,
    size_of,
    widened,
    with_spectrum,
)
from support import assert_same, check, counting, sample
from tuned import tuned

pytestmark = pytest.mark.runs_on("gpu", "baseline")
on_baseline = pytest.mark.runs_on("baseline")


def test_cholesky_and_lu_hold_over_several_rounds_of_pivoting():
    check_factorisations(83, "float32", (2,))


@on_baseline
def test_qr_of_awkward_matrices_holds_in_whole_and_split_panels():
    check_qr(awkward_matrices(83, 37, "float32"))


@on_baseline
def test_eigh_of_awkward_matrices_holds():
    check_eigh(awkward_matrices(37, 37, "float32", hermitian=True))


@on_baseline
def test_singular_values_of_awkward_matrices_are_numpys():
    check_values_alone(awkward_matrices(37, 37, "float32"), hermitian=False)


@on_baseline
@pytest.mark.parametrize(("function", "element", "message"), FAULTS[:2])
def test_a_bad_matrix_fails_the_read_and_is_named(function, element, message):
    assert_second_matrix_fails(function, 83, element, message)


@on_baseline
def test_dispatches_grow_with_the_blocks_and_share_a_few_kernels():
    size, most_for_each_block = 200, 8
    with tuned("linalg_block=16"), counting() as growth:
        td.eval(td.linalg.inv(td.asarray(sample((size, size)))))
    assert growth["dispatches"] <= most_for_each_block * size / 16
    assert growth["kernels_compiled"] <= 8


@pytest.mark.slow
def test_awkward_matrices_factorise(configuration):
    check_awkward(*((45, "float32") if configuration == "gpu" else (67, "complex64")))


@pytest.mark.slow
@pytest.mark.runs_on("gpu")
@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_awkward_matrices_factorise_in_double_precision(dtype):
    check_awkward(41, dtype)


@pytest.mark.slow
def test_a_gpus_shapes_of_workgroup_factorise():
    with tuned("nvidia"):
        check_factorisations(301, "float32")
        check_qr(sample((2100, 35)))
        check_eigh(sample((261, 261)))


@pytest.mark.slow
@on_baseline
@pytest.mark.parametrize("shape", [(700, 3), (150, 7), (35, 90), (1, 3000), (3000, 1)])
def test_narrow_and_wide_matrices_have_lapacks_factors(shape):
    a = sample(shape)
    check(lambda xp, a: xp.linalg.qr(a), a, ulps=64, of_largest=True)
    if shape[0] < 1000:
        check_qr(a, "complete")


@pytest.mark.slow
@on_baseline
def test_tall_and_wide_matrices_have_singular_vectors():
    check_svd(sample((90, 35)), full_matrices=True)
    check_svd(sample((35, 90)))


@pytest.mark.slow
@on_baseline
def test_results_equal_those_of_the_composed_route():
    a = with_spectrum((2, 70, 70), "float32", np.linspace(1, 2, 70), hermitian=True)

    def results():
        x = td.asarray(a)
        return [np.asarray(y) for y in (td.linalg.cholesky(x), td.linalg.inv(x), *td.linalg.qr(x))]

    blocked = results()
    with td.Device("cpu") as device, td.using(device):
        for got, expected in zip(blocked, results(), strict=True):
            assert_same(got, expected, ulps=32, of_largest=True)


@pytest.mark.slow
@on_baseline
def test_right_sides_broadcast_and_may_outnumber_the_rows():
    a, close = (
        with_spectrum((2, 1, 35, 35), "float32", np.linspace(1, 2, 35)),
        {"ulps": 32, "of_largest": True},
    )
    check(lambda xp, a, b: xp.linalg.solve(a, b), a, sample((3, 35, 2)), **close)
    check(lambda xp, a, b: xp.linalg.solve(a[0], b), a, sample((2, 3, 35, 5)), **close)
    check_solve(sample((3, 3)), columns=300)


@pytest.mark.slow
@on_baseline
def test_pivots_are_found_in_any_group_of_rows():
    size = 150
    order = np.random.default_rng(0).permutation(size)
    permutation = np.eye(size, dtype="float32")[order]
    singular = permutation * (np.arange(size) != 70)
    assert_same(td.linalg.inv(td.asarray(permutation)), permutation.T, ulps=0)
    check(lambda xp, a: xp.linalg.det(a), np.stack([permutation, permutation[::-1], singular]), ulps=0)


@pytest.mark.slow
@on_baseline
@pytest.mark.parametrize(("function", "element", "message"), FAULTS[2:])
def test_a_matrix_that_is_not_finite_fails_the_read(function, element, message):
    assert_second_matrix_fails(function, 37, element, message)


@pytest.mark.slow
@pytest.mark.runs_on("gpu", "cpu")
def test_errors_are_within_a_small_factor_of_lapacks_in_single_precision():
    size, factor = 150, 3
    a, b = sample((size, size)), sample((size, 4), seed=1)
    positive = with_spectrum((size, size), "float32", np.geomspace(1, 1e-3, size), hermitian=True)

    def departure(q):
        return adjoint(q) @ q - np.eye(size)

    def compare(ours, lapacks, errors):
        for own, theirs in zip(errors(*widened(*ours)), errors(*widened(*lapacks)), strict=True):
            assert size_of(own) <= factor * size_of(theirs)

    x, y = td.asarray(a), td.asarray(positive)
    compare([td.linalg.solve(x, td.asarray(b))], [scipy.linalg.solve(a, b)], lambda z: [a @ z - b])
    compare(
        [td.linalg.cholesky(y, upper=True)], [scipy.linalg.cholesky(positive)], lambda u: [u.T @ u - positive]
    )
    compare(td.linalg.qr(x), scipy.linalg.qr(a), lambda q, r: [q @ r - a, departure(q)])
    compare(
        td.linalg.svd(x), scipy.linalg.svd(a), lambda u, s, vh: [u * s @ vh - a, departure(u), departure(vh)]
    )
    compare(
        td.linalg.eigh(y),
        scipy.linalg.eigh(positive, driver="evd"),
        lambda w, v: [positive @ v - v * w, departure(v)],
    )


@pytest.mark.slow
@on_baseline
def test_workspaces_span_bindings_and_a_batch_is_cut_between_them():
    binding = 1 << 16
    with (
        td.Device(limits={"binding_bytes": binding, "buffer_bytes": 2 * binding}) as device,
        td.using(device),
    ):
        check_cholesky(with_spectrum((9, 130, 130), "float32", np.linspace(1, 2, 130), hermitian=True))
