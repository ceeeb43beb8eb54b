"""Reaches the kernels of large problems and of other adapters at small sizes."""

import contextlib
from collections.abc import Iterator
from typing import Any

import pytest

import treadle as td


@contextlib.contextmanager
def tuned(tuning: str, **options: Any) -> Iterator[None]:
    """Runs a block on a new device, since a context reads the environment once."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TREADLE_TUNING", tuning)
        with td.Device(**options) as device, td.using(device):
            yield
