"""Comparing `treadle.numpy` with NumPy: one piece of code runs on each, and the results must be alike."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np

import treadle as td
import treadle.numpy as tnp
from support import assert_same


@contextlib.contextmanager
def host_fallback(policy: Any) -> Iterator[None]:
    td.set_host_fallback(policy)
    try:
        yield
    finally:
        td.set_host_fallback("warn")


def assert_alike(got: Any, expected: Any, ulps: float = 64) -> None:
    """The same structure, with a scalar for a scalar and an array for an array, of the same values.

    A float may differ by `ulps` of the largest in its array, or of 1 if that is larger.
    """
    if isinstance(expected, tuple | list):
        assert isinstance(got, list if isinstance(expected, list) else tuple), type(got)
        assert getattr(got, "_fields", None) == getattr(expected, "_fields", None)
        for ours, theirs in zip(got, expected, strict=True):
            assert_alike(ours, theirs, ulps)
    elif isinstance(expected, np.ndarray | np.generic) and td._dtypes.is_supported(expected.dtype):
        assert isinstance(
            got, np.generic if isinstance(expected, np.generic) else np.ndarray | tnp.ndarray
        ), type(got)
        assert np.ma.getmaskarray(np.asanyarray(got)).tolist() == np.ma.getmaskarray(expected).tolist()
        got, expected = (np.append(x, x.dtype.type(1)) for x in _same_shape(got, expected))
        assert_same(got, expected, ulps=ulps, of_largest=True)
    elif isinstance(expected, float | complex):
        assert isinstance(got, type(expected)), type(got)
        assert_alike(np.asarray(got), np.asarray(expected), ulps)
    else:
        assert repr(got) == repr(expected)


def _same_shape(got: Any, expected: Any) -> tuple[Any, Any]:
    got, expected = np.asarray(got), np.asarray(expected)
    assert got.shape == expected.shape
    return got, expected
