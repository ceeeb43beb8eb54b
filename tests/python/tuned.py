"""Reaches the kernels of large problems and of other adapters at small sizes."""

import contextlib
from collections.abc import Iterator
from typing import Any

import pytest

import treadle as td


@contextlib.contextmanager
def tuned(tuning: str, **options: Any) -> Iterator[None]:
    """Runs a block on a new device, since a plan remembers the tuning that it was made with."""
    with pytest.MonkeyPatch.context() as patch, td.Device(**options) as device, td.using(device):
        patch.setenv("TREADLE_TUNING", tuning)
        yield
