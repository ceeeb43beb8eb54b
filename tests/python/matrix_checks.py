"""Checks of factorisations by residuals, orthogonality and spectra, which NumPy computes in double precision."""

import numpy as np
import pytest

import treadle as td
from support import sample


def adjoint(x):
    return np.conj(np.swapaxes(x, -1, -2))


def widened(*arrays):
    return [np.asarray(x).astype(np.promote_types(x.dtype, np.float64)) for x in arrays]


def size_of(x):
    return np.linalg.matrix_norm(x, ord=2)


def assert_small(error, scale, like):
    """In the spectral norm, within the rounding of a stable algorithm.

    That grows as the root of the size, except where all elements are equal: their roundings then add up rather
    than cancel, in LAPACK too, and it grows as the size.
    """
    size, is_uniform = max(like.shape[-2:]), np.all(like == like[..., :1, :1], axis=(-2, -1))
    limit = 4 * (2 + np.where(is_uniform, size, np.sqrt(size))) * float(np.finfo(like.dtype).eps)
    np.testing.assert_array_less(size_of(error) / np.where(scale, scale, np.finfo(np.float64).tiny), limit)


def assert_same_spectrum(got, expected, like, expected_error=0.0):
    """Each value is the expected one, within the same rounding of the largest."""
    largest = np.abs(expected).max(axis=-1)
    excess = np.maximum(np.abs(got - expected).max(axis=-1) - expected_error * largest, 0)
    assert_small(excess[..., None, None], largest, like)


def assert_eigenvalues(got, matrices, like):
    assert_same_spectrum(got, np.linalg.eigvalsh(matrices), like)


def assert_singular_values(got, matrices, like):
    """LAPACK's SVD stops within 50 epsilons of a double, which shows in a cluster. Its eigvalsh does not."""
    assert_same_spectrum(got, np.linalg.svdvals(matrices), like, expected_error=50 * np.finfo(np.float64).eps)
    (*batch, rows, columns), count = matrices.shape, got.shape[-1]
    bordered = np.zeros((*batch, rows + columns, rows + columns), matrices.dtype)
    bordered[..., columns:, :columns] = matrices
    assert_same_spectrum(got, np.linalg.eigvalsh(bordered)[..., : -count - 1 : -1], like)


def assert_orthonormal(columns, like):
    assert_small(adjoint(columns) @ columns - np.eye(columns.shape[-1]), 1, like)


def with_spectrum(shape, dtype, values, hermitian=False):
    """Random matrices with these singular values, or eigenvalues."""
    wide = np.promote_types(dtype, np.float64)
    left = np.linalg.qr(sample((*shape[:-1], len(values)), wide)).Q
    right = left if hermitian else np.linalg.qr(sample((*shape[:-2], shape[-1], len(values)), wide, 1)).Q
    return ((left * values) @ adjoint(right)).astype(dtype)


def awkward_matrices(rows, columns, dtype, hermitian=False):
    """One batch of the kinds that break careless algorithms."""
    count, limits = min(rows, columns), np.finfo(dtype)
    spectra = [
        np.geomspace(1, float(limits.eps) ** 2, count),
        np.arange(count) < count // 3,
        np.ones(count),
        1 + float(limits.eps) * np.arange(count) - 2 * (np.arange(count) % 2),
        np.linspace(1, 2, count) * float(limits.max) ** 0.9,
        np.linspace(1, 2, count) * float(limits.tiny) ** 0.7,
    ]
    matrices = [with_spectrum((rows, columns), dtype, values, hermitian) for values in spectra]
    wilkinson = np.eye(rows, columns) * abs(np.arange(columns) - count // 2) + np.eye(rows, columns, 1)
    exact = [
        np.zeros((rows, columns)),
        np.ones((rows, columns)),
        np.eye(rows, columns),
        wilkinson + np.eye(rows, columns, -1),
    ]
    return np.stack(matrices + exact).astype(dtype)


def check_solve(a, columns=3):
    b = sample((a.shape[-1], columns), a.dtype, 2)
    got = td.linalg.solve(td.asarray(a), td.asarray(b))
    assert got.dtype == a.dtype
    matrices, x = widened(a, got)
    assert_small(matrices @ x - b, size_of(matrices) * size_of(x), a)


def check_determinant(a):
    (wide,) = widened(a)
    (sign, logarithm), expected = widened(*td.linalg.slogdet(td.asarray(a))), np.linalg.slogdet(wide)
    limit = 4 * a.shape[-1] * np.finfo(a.dtype).eps * np.linalg.cond(wide).max()
    np.testing.assert_allclose(sign, expected.sign, atol=limit, rtol=0)
    np.testing.assert_allclose(logarithm, expected.logabsdet, atol=limit, rtol=0)
    np.testing.assert_allclose(np.asarray(td.linalg.det(td.asarray(a))), np.linalg.det(wide), rtol=limit)


def check_cholesky(a):
    (lower,) = widened(td.linalg.cholesky(td.asarray(np.tril(a))))
    assert np.array_equal(lower, np.tril(lower))
    assert_small(lower @ adjoint(lower) - a, size_of(a), a)


def check_qr(a, mode="reduced"):
    matrices, q, r = widened(a, *td.linalg.qr(td.asarray(a), mode=mode))
    assert q.shape[-1] == (min(a.shape[-2:]) if mode == "reduced" else a.shape[-2])
    assert np.array_equal(r, np.triu(r))
    assert_orthonormal(q, a)
    assert_small(q @ r - matrices, size_of(matrices), a)


def check_eigh(a):
    (lower,) = widened(np.tril(a))
    matrices = lower + adjoint(lower) - np.eye(a.shape[-1]) * np.real(lower)
    result = td.linalg.eigh(td.asarray(a))
    values, vectors = widened(*result)
    assert np.all(np.diff(values) >= 0)
    assert result.eigenvalues.dtype == np.finfo(a.dtype).dtype
    assert_eigenvalues(values, matrices, a)
    assert_orthonormal(vectors, a)
    assert_small(matrices @ vectors - vectors * values[..., None, :], size_of(matrices), a)


def check_svd(a, full_matrices=False):
    result = td.linalg.svd(td.asarray(a), full_matrices=full_matrices)
    (matrices, u, s, vh), count = widened(a, *result), min(a.shape[-2:])
    assert (u.shape[-1], vh.shape[-2]) == (a.shape[-2:] if full_matrices else (count, count))
    assert np.all(np.diff(s) <= 0) and np.all(s >= 0)
    assert result.S.dtype == np.finfo(a.dtype).dtype
    assert_singular_values(s, matrices, a)
    assert_orthonormal(u, a)
    assert_orthonormal(adjoint(vh), a)
    assert_small(u[..., :count] * s[..., None, :] @ vh[..., :count, :] - matrices, size_of(matrices), a)


def check_values_alone(a, hermitian):
    (wide,) = widened(a)
    (values,) = widened((td.linalg.eigvalsh if hermitian else td.linalg.svdvals)(td.asarray(a)))
    (assert_eigenvalues if hermitian else assert_singular_values)(values, wide, a)


def check_factorisations(size, dtype, batch=()):
    graded = np.geomspace(1, 100 * size * float(np.finfo(dtype).eps), size)
    check_solve(with_spectrum((*batch, size, size), dtype, graded))
    check_determinant(with_spectrum((*batch, size, size), dtype, np.geomspace(0.5, 2, size)))
    check_cholesky(with_spectrum((*batch, size, size), dtype, graded, hermitian=True))


def check_awkward(size, dtype):
    check_factorisations(size, dtype, (2,))
    check_qr(awkward_matrices(size, size, dtype))
    check_eigh(awkward_matrices(size, size, dtype, hermitian=True))
    check_svd(awkward_matrices(size, size, dtype))


def assert_second_matrix_fails(function, size, element, message):
    a = np.stack([np.eye(size, dtype="float32")] * 3)
    a[1, -2, -2] = element
    result = function(td.asarray(a))
    with pytest.raises(np.linalg.LinAlgError, match=f"matrix 1 of a batch of 3 {message}") as caught:
        np.asarray(result)
    assert isinstance(caught.value, td.Error)


FAULTS = [
    (td.linalg.inv, 0, "is singular"),
    (td.linalg.cholesky, -1, "is not positive definite"),
    (td.linalg.eigvalsh, np.nan, "did not converge"),
    (td.linalg.svdvals, np.inf, "did not converge"),
]
