"""The standard's `linalg` extension, on the last two axes of a batch.

A singular or indefinite matrix is found on the device, so `LinAlgError` is raised when the result is read.
"""

import math
from typing import Any, Literal, NamedTuple

from . import errors
from ._array import Array, Axes
from ._c import c
from ._call import as_integers, call, call_many
from ._creation import asarray
from ._dtypes import DTypeLike
from ._einsum import tensordot, vecdot
from ._manipulation import matmul, matrix_transpose, moveaxis, reshape
from ._views import read_only, view
from .errors import LinAlgError

__all__ = [
    "LinAlgError", "cholesky", "cross", "det", "diagonal", "eigh", "eigvalsh", "inv", "matmul", "matrix_norm",
    "matrix_power", "matrix_rank", "matrix_transpose", "norm", "outer", "pinv", "qr", "slogdet", "solve", "svd",
    "svdvals", "tensordot", "trace", "vecdot", "vector_norm",
]  # fmt: skip

_MatrixOrder = float | Literal["fro", "nuc"] | None
_MATRIX_NORMS: dict[_MatrixOrder, str] = {
    None: "FROBENIUS",
    "fro": "FROBENIUS",
    "nuc": "NUCLEAR",
    1: "MAX_COLUMN_SUM",
    -1: "MIN_COLUMN_SUM",
    2: "MAX_SINGULAR_VALUE",
    -2: "MIN_SINGULAR_VALUE",
    math.inf: "MAX_ROW_SUM",
    -math.inf: "MIN_ROW_SUM",
}


class EighResult(NamedTuple):
    eigenvalues: Array
    eigenvectors: Array


class QRResult(NamedTuple):
    Q: Array
    R: Array


class SlogdetResult(NamedTuple):
    sign: Array
    logabsdet: Array


class SVDResult(NamedTuple):
    U: Array
    S: Array
    Vh: Array


def _factorise(name: str, *arguments: Any) -> list[Array]:
    try:
        return call_many(name, *arguments)
    except errors.ShapeError as cause:
        raise errors.MatrixShapeError(str(cause)) from None


def _is_upper(name: str, triangle: str) -> bool:
    if triangle not in ("L", "U", "l", "u"):
        raise errors.ArgumentError(f'{name}: UPLO must be "L" or "U", not {triangle!r}')
    return triangle.upper() == "U"


def solve(x1: Array, x2: Array, /) -> Array:
    """The x with `x1 @ x == x2`, for a vector or for matrices `x2`."""
    return _factorise("td_solve", x1, x2)[0]


def inv(x: Array, /) -> Array:
    """The inverse of each matrix."""
    return _factorise("td_inv", x)[0]


def det(x: Array, /) -> Array:
    """The determinant of each matrix."""
    return _factorise("td_det", x)[0]


def slogdet(x: Array, /) -> SlogdetResult:
    """The sign of each determinant and the logarithm of its size, which does not overflow."""
    return SlogdetResult(*_factorise("td_slogdet", x))


def cholesky(x: Array, /, *, upper: bool = False) -> Array:
    """The lower triangular L with `L @ L.conj().T == x`, or with `upper` its conjugate transpose."""
    return _factorise("td_cholesky", x, upper)[0]


def qr(x: Array, /, *, mode: Literal["reduced", "complete"] = "reduced") -> QRResult:
    """Orthonormal columns Q and an upper triangular R with `Q @ R == x`. "complete" makes Q square."""
    if mode not in ("reduced", "complete"):
        raise errors.ArgumentError(f'qr: mode must be "reduced" or "complete", not {mode!r}')
    return QRResult(*_factorise("td_qr", x, mode == "complete"))


def eigh(x: Array, /, *, UPLO: Literal["L", "U"] = "L") -> EighResult:
    """The ascending eigenvalues of a Hermitian matrix, of which one triangle is read, and eigenvectors as columns."""
    return EighResult(*_factorise("td_eigh", x, _is_upper("eigh", UPLO)))


def eigvalsh(x: Array, /, *, UPLO: Literal["L", "U"] = "L") -> Array:
    """The eigenvalues of `eigh` alone."""
    return _factorise("td_eigvalsh", x, _is_upper("eigvalsh", UPLO))[0]


def svd(x: Array, /, *, full_matrices: bool = True) -> SVDResult:
    """U, the descending singular values S, and Vh. Without `full_matrices`, `U * S @ Vh == x`."""
    return SVDResult(*_factorise("td_svd", x, full_matrices))


def svdvals(x: Array, /) -> Array:
    """The singular values, in descending order."""
    return _factorise("td_svdvals", x)[0]


def pinv(x: Array, /, *, rtol: float | Array | None = None) -> Array:
    """The pseudo-inverse, in which singular values of at most `rtol` times the largest count as zero."""
    return _factorise("td_pinv", x, rtol)[0]


def matrix_rank(x: Array, /, *, rtol: float | Array | None = None) -> Array:
    """How many singular values exceed `rtol` times the largest."""
    x = asarray(x)
    return _factorise("td_matrix_rank", x if x.ndim > 1 else reshape(x, (1, x.size)), rtol)[0]


def matrix_power(x: Array, n: int, /) -> Array:
    """Each matrix multiplied by itself `n` times, or its inverse if `n` is negative."""
    return _factorise("td_matrix_power", x, n)[0]


def cross(x1: Array, x2: Array, /, *, axis: int = -1) -> Array:
    """The cross product of vectors of three elements along `axis`."""
    return call("td_cross", x1, x2, axis)


def outer(x1: Array, x2: Array, /) -> Array:
    """The product of each element of one vector with each of the other."""
    return call("td_outer", x1, x2)


def diagonal(x: Array, /, *, offset: int = 0) -> Array:
    """A read-only view of each matrix's diagonal, which is above the main one if `offset` is positive."""
    return read_only(view("td_diagonal", x, offset))


def trace(x: Array, /, *, offset: int = 0, dtype: DTypeLike | None = None) -> Array:
    """The sum of each matrix's diagonal."""
    return call("td_trace", x, offset, dtype)


def vector_norm(x: Array, /, *, axis: Axes = None, keepdims: bool = False, ord: float = 2) -> Array:
    """The norm of order `ord` of the elements along `axis`."""
    return call("td_vector_norm", x, axis, ord, keepdims)


def matrix_norm(x: Array, /, *, keepdims: bool = False, ord: _MatrixOrder = "fro") -> Array:
    """A norm of each matrix: "fro", "nuc", or of order 1, 2 or infinity, or their negatives."""
    if ord not in list(_MATRIX_NORMS):
        raise errors.ArgumentError(f"matrix_norm: there is no matrix norm of order {ord!r}")
    return call("td_matrix_norm", x, getattr(c, f"TD_NORM_{_MATRIX_NORMS[ord]}"), keepdims)


def norm(x: Array, /, *, ord: _MatrixOrder = None, axis: Axes = None, keepdims: bool = False) -> Array:
    """NumPy's `norm`: with an order, that of matrices over two axes, and of vectors over one."""
    x = asarray(x)
    axes = tuple(range(x.ndim)) if axis is None else as_integers("norm", axis)
    if ord is None or (len(axes) == 1 and not isinstance(ord, str)):
        return vector_norm(x, axis=axes, keepdims=keepdims, ord=2 if ord is None else float(ord))
    if len(axes) != 2:
        raise errors.ArgumentError(f"norm: there is no norm of order {ord!r} over {len(axes)} axes")
    result = matrix_norm(moveaxis(x, axes, (-2, -1)), keepdims=keepdims, ord=ord)
    return moveaxis(result, (-2, -1), axes) if keepdims else result
