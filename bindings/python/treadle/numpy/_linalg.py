"""`numpy.linalg`. A singular matrix is found on the device, and raises when the result is read."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

import treadle as td

from .. import errors
from .._array import Array, Axes
from .._call import call, call_many
from . import _products, _shapes
from ._registry import array_function, function, view_function
from ._support import (
    UNSET,
    ArrayLike,
    DTypeLike,
    Out,
    as_array,
    as_arrays,
    as_dtype,
    as_operand,
    flat,
    into,
    shaped,
)  # fmt: skip


@function
def solve(a: ArrayLike, b: ArrayLike) -> Array:
    return td.linalg.solve(as_array(a), as_array(b))


@function
def inv(a: ArrayLike) -> Array:
    return td.linalg.inv(as_array(a))


@function
def det(a: ArrayLike) -> Array:
    return td.linalg.det(as_array(a))


@function
def slogdet(a: ArrayLike) -> Any:
    return td.linalg.slogdet(as_array(a))


@function
def cholesky(a: ArrayLike, /, *, upper: bool = False) -> Array:
    return td.linalg.cholesky(as_array(a), upper=upper)


@function
def qr(a: ArrayLike, mode: Any = "reduced") -> Any:
    if mode == "raw":
        raise errors.UnsupportedError("the device keeps no Householder reflectors")
    return td.linalg.qr(as_array(a)).R if mode == "r" else td.linalg.qr(as_array(a), mode=mode)


@function
def eigh(a: ArrayLike, UPLO: Any = "L") -> Any:
    """An eigenvector's sign may differ from LAPACK's."""
    return td.linalg.eigh(as_array(a), UPLO=UPLO)


@function
def eigvalsh(a: ArrayLike, UPLO: Any = "L") -> Array:
    return td.linalg.eigvalsh(as_array(a), UPLO=UPLO)


def _matrix(a: ArrayLike, hermitian: bool) -> Array:
    """Of a Hermitian matrix, NumPy reads only the lower triangle."""
    x = as_array(a)
    return td.tril(x) + td.conj(td.tril(x, k=-1)).mT if hermitian and x.ndim > 1 else x


@function
def svd(a: ArrayLike, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False) -> Any:
    """A pair of singular vectors' signs may differ from LAPACK's."""
    x = _matrix(a, hermitian)
    return td.linalg.svd(x, full_matrices=full_matrices) if compute_uv else td.linalg.svdvals(x)


@function
def svdvals(x: ArrayLike, /) -> Array:
    return td.linalg.svdvals(as_array(x))


@function
def pinv(a: ArrayLike, rcond: ArrayLike = None, hermitian: bool = False, *, rtol: ArrayLike = UNSET) -> Array:
    if rcond is not None and rtol is not UNSET:
        raise errors.ArgumentError("pinv: takes rtol or rcond, but not both")
    cutoff = (1e-15 if rcond is None else rcond) if rtol is UNSET else rtol
    return td.linalg.pinv(_matrix(a, hermitian), rtol=None if cutoff is None else as_operand(cutoff))


@function
def matrix_rank(
    A: ArrayLike, tol: ArrayLike = None, hermitian: bool = False, *, rtol: ArrayLike = None
) -> Any:
    x = _matrix(A, hermitian)
    if tol is not None and rtol is not None:
        raise errors.ArgumentError("matrix_rank: takes tol or rtol, but not both")
    if x.ndim < 2:
        return int(td.any(x))
    if tol is None:
        return td.linalg.matrix_rank(x, rtol=None if rtol is None else as_operand(rtol))
    return td.count_nonzero(td.linalg.svdvals(x) > as_array(tol)[..., None], axis=-1)


@function
def lstsq(a: ArrayLike, b: ArrayLike, rcond: float | None = None) -> tuple[Array, Array, Array, Array]:
    """For a tall matrix, waits for the rank, which decides whether there are residuals."""
    x, y = as_array(a), as_array(b)
    if x.ndim != 2 or y.ndim not in (1, 2) or len(x) != len(y):
        raise errors.MatrixShapeError(f"lstsq: incompatible dimensions {x.shape} and {y.shape}")
    epsilon = td.finfo(td.result_type(x, y, np.float32)).eps
    cutoff = epsilon * max(x.shape) if rcond is None else rcond if rcond >= 0 else epsilon / 2
    solution, residuals, rank, values = call_many("td_lstsq", x, y, cutoff)
    is_determined = x.shape[0] > x.shape[1] and (x._device._context.recording or int(rank) == x.shape[1])
    return solution, residuals if is_determined else residuals[:0], as_dtype(rank, np.int32), values


@function
def cond(x: ArrayLike, p: Any = None) -> Array:
    matrix = as_array(x)
    if not matrix.size:
        raise errors.MatrixShapeError("cond is not defined on empty arrays")
    if p in (None, 2, -2):
        values = td.linalg.svdvals(matrix)
        ratio = values[..., -1] / values[..., 0] if p == -2 else values[..., 0] / values[..., -1]
    else:
        is_singular = td.linalg.slogdet(matrix).sign == 0
        regular = td.where(is_singular[..., None, None], td.eye(matrix.shape[-1], dtype=matrix.dtype), matrix)
        ratio = td.linalg.matrix_norm(matrix, ord=p) * td.linalg.matrix_norm(td.linalg.inv(regular), ord=p)
        ratio = td.where(is_singular, math.inf, ratio)
    return td.where(td.isnan(ratio) & ~td.any(td.isnan(matrix), axis=(-2, -1)), math.inf, ratio)


@view_function
def matrix_power(a: ArrayLike, n: int) -> Array:
    x = as_array(a)
    result = td.linalg.matrix_power(x, n)
    return x if n == 1 else result


@function
def norm(x: ArrayLike, ord: Any = None, axis: Axes = None, keepdims: bool = False) -> Array:
    if isinstance(axis, tuple) and len(axis) not in (1, 2):
        raise errors.ArgumentError(f"norm: takes one axis or two, not {axis}")
    return td.linalg.norm(as_array(x), ord="fro" if ord == "f" else ord, axis=axis, keepdims=keepdims)


@function
def matrix_norm(x: ArrayLike, /, *, keepdims: bool = False, ord: Any = "fro") -> Array:
    return td.linalg.matrix_norm(as_array(x), keepdims=keepdims, ord=ord)


@function
def vector_norm(x: ArrayLike, /, *, axis: Axes = None, keepdims: bool = False, ord: float = 2) -> Array:
    return td.linalg.vector_norm(as_array(x), axis=axis, keepdims=keepdims, ord=ord)


@function
def tensorsolve(a: ArrayLike, b: ArrayLike, axes: Sequence[int] | None = None) -> Array:
    x, y = as_array(a), as_array(b)
    x = call("td_moveaxis", x, axes or (), range(-len(axes or ()), 0))
    if x.size != y.size**2:
        raise errors.MatrixShapeError(f"tensorsolve: shape {x.shape} is no square matrix for {y.shape}")
    return shaped(solve(shaped(x, (y.size, y.size)), flat(y)), x.shape[y.ndim :])


@function
def tensorinv(a: ArrayLike, ind: int = 2) -> Array:
    if ind < 1:
        raise errors.ArgumentError(f"tensorinv: ind must be positive, not {ind}")
    x = as_array(a)
    return shaped(inv(shaped(x, (math.prod(x.shape[ind:]), -1))), x.shape[ind:] + x.shape[:ind])


@function
def multi_dot(arrays: Sequence[ArrayLike], *, out: Out = None) -> Any:
    factors = as_arrays(arrays)
    if len(factors) < 2:
        raise errors.ArgumentError("multi_dot: expecting at least two arrays")
    if len(factors) == 2:
        return _products.dot(factors[0], factors[1], out)
    if any(x.ndim != 2 for x in factors[1:-1]) or {factors[0].ndim, factors[-1].ndim} - {1, 2}:
        raise errors.MatrixShapeError("multi_dot: takes matrices, and vectors at the ends")
    first, *inner, last = factors
    sides = [
        len(first) if first.ndim == 2 else 1,
        *map(len, [*inner, last]),
        last.shape[1] if last.ndim == 2 else 1,
    ]

    @functools.cache
    def cheapest(start: int, stop: int) -> tuple[int, int]:
        """The multiplications for those factors, and where to cut them."""
        costs = (
            (cheapest(start, cut)[0] + cheapest(cut, stop)[0] + sides[start] * sides[cut] * sides[stop], cut)
            for cut in range(start + 1, stop)
        )
        return min(costs, default=(0, start))

    def product(start: int, stop: int) -> Array:
        cut = cheapest(start, stop)[1]
        return factors[start] if cut == start else product(start, cut) @ product(cut, stop)

    return into("multi_dot", out, product(0, len(factors)), "no")


@function
def cross(x1: ArrayLike, x2: ArrayLike, /, *, axis: int = -1) -> Array:
    x, y = as_array(x1), as_array(x2)
    if x.shape[axis] != 3 or y.shape[axis] != 3:
        raise errors.ShapeError(f"cross: axis {axis} of {x.shape} and {y.shape} must have length 3")
    return _products.cross(x, y, axis=axis)


@view_function
def diagonal(x: ArrayLike, /, *, offset: int = 0) -> Array:
    return _shapes.diagonal(x, offset, -2, -1)


@view_function
def matrix_transpose(x: ArrayLike, /) -> Array:
    return _shapes.matrix_transpose(x)


@function
def trace(x: ArrayLike, /, *, offset: int = 0, dtype: DTypeLike = None) -> Array:
    return td.linalg.trace(as_array(x), offset=offset, dtype=dtype)


@function
def outer(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    return td.linalg.outer(as_array(x1), as_array(x2))


@function
def matmul(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    return td.matmul(as_array(x1), as_array(x2))


@array_function
def tensordot(x1: ArrayLike, x2: ArrayLike, /, *, axes: Any = 2) -> Array:
    return _products.tensordot(x1, x2, axes)


@function
def vecdot(x1: ArrayLike, x2: ArrayLike, /, *, axis: int = -1) -> Any:
    return td.numpy._ufuncs.of(np.vecdot).apply(x1, x2, axis=axis)
