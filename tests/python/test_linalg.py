"""The linalg extension against NumPy's. test_linalg_blocked.py has the kernels of large matrices."""

import numpy as np
import pytest

import treadle as td
from matrix_checks import (
    FAULTS,
    adjoint,
    assert_second_matrix_fails,
    awkward_matrices,
    check_awkward,
    check_eigh,
    check_factorisations,
    check_qr,
    check_solve,
    check_svd,
    check_values_alone,
    with_spectrum,
)
from support import assert_same, check, counting, sample

WORKING = ["float32", "float64", "complex64", "complex128"]


@pytest.mark.runs_on("gpu")
@pytest.mark.parametrize(("size", "dtype"), [(5, "complex64"), (19, "float32")])
def test_small_kernels_factorise_awkward_matrices(size, dtype):
    check_awkward(size, dtype)


@pytest.mark.runs_on("baseline")
def test_emulated_double_precision_factorises():
    check_solve(sample((2, 4, 4), "float64"))
    check_eigh(awkward_matrices(4, 4, "float64", hermitian=True))


@pytest.mark.runs_on("cpu")
@pytest.mark.parametrize("dtype", WORKING)
@pytest.mark.parametrize("size", [1, 2, 9, 32, 33, 67])
def test_every_route_factorises_awkward_matrices(size, dtype):
    check_awkward(size, dtype)
    for hermitian in (False, True):
        check_values_alone(awkward_matrices(size, size, dtype, hermitian), hermitian)


@pytest.mark.slow
@pytest.mark.runs_on("gpu", "baseline")
@pytest.mark.parametrize(("size", "dtype"), [(4, "complex128"), (32, "float64")])
def test_small_kernels_factorise_in_double_precision(size, dtype):
    check_awkward(size, dtype)


@pytest.mark.slow
@pytest.mark.runs_on("baseline")
def test_emulated_double_precision_takes_the_composed_route():
    check_solve(sample((70, 70), "float64"))
    check_qr(sample((70, 66), "float64"))


@pytest.mark.slow
@pytest.mark.exhaustive
@pytest.mark.runs_on("cpu")
def test_matrices_of_1024_rows_factorise():
    check_factorisations(1024, "float32")
    deficient = with_spectrum((1024, 1024), "float32", np.geomspace(1, 1e-10, 700), hermitian=True)
    for check_one in (check_qr, check_eigh, check_svd):
        check_one(deficient)


@pytest.mark.runs_on("cpu")
@pytest.mark.parametrize("shape", [(7, 3), (3, 7), (50, 4), (40, 90), (300, 140), (1, 200)])
@pytest.mark.parametrize("complete", [False, True])
def test_tall_and_wide_matrices_factorise(shape, complete):
    a = sample(shape, "complex128")
    check_qr(a, "complete" if complete else "reduced")
    check_svd(a, complete)
    check(lambda xp, a: xp.linalg.svdvals(a), a, ulps=16, of_largest=True)


@pytest.mark.runs_on("cpu")
def test_a_batch_may_have_the_most_axes():
    check_svd(sample((2, *[1] * 17, 33, 33)))


@pytest.mark.slow
def test_a_very_tall_matrix_factorises():
    check_qr(sample((100_000, 3)))


@pytest.mark.runs_on("cpu")
@pytest.mark.parametrize("size", [5, 70])
def test_results_that_are_unique_equal_numpys(size):
    a = np.asfortranarray(with_spectrum((2, size, size), "complex128", np.linspace(1, 2, size)))
    positive = a @ adjoint(a)
    close = {"ulps": 8 * size, "of_largest": True}
    check(lambda xp, a: xp.linalg.qr(a.mT), a, **close)
    check(
        lambda xp, a: [xp.linalg.inv(a), xp.linalg.pinv(a[:, 2:]), xp.linalg.matrix_power(a, -3)], a, **close
    )
    check(lambda xp, a: xp.linalg.cholesky(xp.triu(a), upper=True), positive, **close)
    check(lambda xp, a: [xp.linalg.eigvalsh(a), xp.linalg.eigvalsh(a, UPLO="U")], a, **close)
    check(
        lambda xp, a, b: [xp.linalg.solve(a, b), xp.linalg.solve(a, b[0, 0, :, 0])],
        a,
        sample((3, 1, size, 2)),
        **close,
    )


@pytest.mark.parametrize(
    "function",
    [td.linalg.inv, td.linalg.det, td.linalg.cholesky, td.linalg.qr, td.linalg.eigh, td.linalg.svd],
)
@pytest.mark.runs_on("gpu")
def test_many_small_matrices_take_one_dispatch(function):
    x = td.asarray(with_spectrum((300, 3, 3), "float32", [1, 2, 3], hermitian=True))
    with counting() as growth:
        result = function(x)
        td.eval(*(result if isinstance(result, tuple) else [result]))
    assert growth["dispatches"] == 1


@pytest.mark.runs_on("gpu", "cpu")
@pytest.mark.parametrize(("function", "element", "message"), FAULTS)
def test_a_bad_matrix_fails_the_read_and_is_named(function, element, message):
    assert_second_matrix_fails(function, 3, element, message)


@pytest.mark.runs_on("cpu")
@pytest.mark.parametrize(("function", "element", "message"), FAULTS)
def test_a_large_bad_matrix_fails_the_read_too(function, element, message):
    assert_second_matrix_fails(function, 70, element, message)


@pytest.mark.runs_on("gpu", "cpu")
def test_determinants_take_singular_nan_and_far_apart_values():
    a = np.array(
        [np.diag(d) for d in ([1, 0, 2], [1e30, 1e30, 1e-30], [1, np.nan, 1], [-1, 2, 4])], "float32"
    )
    check(lambda xp, a: [xp.linalg.det(a), xp.linalg.slogdet(a[[0, 1, 3]]).logabsdet], a)
    assert_same(td.linalg.slogdet(td.asarray(a[[0, 1, 3]])).sign, np.float32([0, 1, -1]))
    assert np.isnan(np.asarray(td.linalg.inv(td.asarray(a[2:])))[0]).any()


@pytest.mark.runs_on("cpu")
@pytest.mark.parametrize("shape", [(0, 0), (2, 0, 0), (0, 3, 3), (0, 70, 70)])
def test_empty_matrices_and_batches_give_numpys_results(shape):
    for name in ["inv", "det", "slogdet", "cholesky", "qr", "eigh", "eigvalsh", "svd", "svdvals", "pinv"]:
        check(lambda xp, a, name=name: getattr(xp.linalg, name)(a), np.zeros(shape, "complex64"))
    check(lambda xp, a: [*xp.linalg.svd(a), *xp.linalg.qr(a, mode="complete")], np.zeros((3, 0)))


@pytest.mark.runs_on("cpu")
def test_rank_and_pseudoinverse_ignore_small_singular_values():
    a = with_spectrum((2, 50, 40), "float64", [1, 0.5, 1e-3])
    check(lambda xp, a: [xp.linalg.matrix_rank(a), xp.linalg.matrix_rank(a, rtol=xp.asarray([0.01, 0.6]))], a)
    check(lambda xp, a: xp.linalg.pinv(a, rtol=0.01), a, ulps=40, of_largest=True)


@pytest.mark.runs_on("cpu")
@pytest.mark.parametrize("dtype", ["int16", "complex64"])
def test_norms_traces_and_products_match_numpy(dtype):
    a, close = sample((2, 3, 4), dtype), {"ulps": 8, "of_largest": True}
    for order in [0, 1, 2, 3, -1.5, np.inf, -np.inf]:
        check(lambda xp, a, o=order: xp.linalg.vector_norm(a, axis=(0, 2), ord=o, keepdims=True), a, **close)
    for order in [None, "fro", "nuc", 1, -1, 2, -2, np.inf, -np.inf]:
        check(lambda xp, a, o=order: xp.linalg.norm(a, axis=(2, 1), ord=o, keepdims=True), a, **close)
    check(lambda xp, a: [xp.linalg.trace(a, offset=1), xp.linalg.trace(a, dtype=a.dtype)], a, **close)
    check(
        lambda xp, a: [xp.linalg.cross(a, a[0, :, :1], axis=-2), xp.linalg.outer(a[0, 0], a[1, :, 1])],
        a,
        **close,
    )
    check(lambda xp, a: [xp.linalg.matrix_power(a[..., :3], n) for n in (0, 1, 6)], a, **close)


@pytest.mark.runs_on("cpu")
def test_shapes_that_do_not_fit_are_refused_with_the_cause():
    with pytest.raises(np.linalg.LinAlgError, match=r"inv: takes square matrices, not shape \(2, 3\)"):
        td.linalg.inv(td.ones((2, 3)))
    with pytest.raises(np.linalg.LinAlgError, match=r"svd: takes matrices, not shape \(3,\)"):
        td.linalg.svd(td.ones(3))
    with pytest.raises(ValueError, match=r"solve: a right side of shape \(4,\)"):
        td.linalg.solve(td.ones((3, 3)), td.ones(4))
    with pytest.raises(ValueError, match="must have length 3"):
        td.linalg.cross(td.ones(2), td.ones(2))


@pytest.mark.runs_on("cpu")
def test_a_recorded_program_factorises_each_new_value():
    matrices = [
        with_spectrum((40, 40), "float64", np.linspace(low, 2, 40), hermitian=True) for low in (1, -1)
    ]
    x, values = td.variable(td.asarray(matrices[0])), td.variable(td.zeros(40))

    def step():
        values[...] = td.linalg.eigvalsh(x)

    program = td.record(step)
    for matrix in matrices:
        x[...] = td.asarray(matrix)
        program()
        assert_same(values, np.linalg.eigvalsh(matrix), ulps=16, of_largest=True)
