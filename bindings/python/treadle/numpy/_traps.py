"""NumPy's floating-point settings. A device has no such flags, so it never warns, and it cannot trap."""

from typing import Any

import numpy as np

from .. import errors

_TRAPS = frozenset(("raise", "call", "print", "log"))

may_be_set = False  # Spares most programs a look at NumPy's settings in each operation.


def _note(*actions: Any) -> None:
    global may_be_set
    may_be_set = may_be_set or not _TRAPS.isdisjoint(actions)


def check() -> None:
    """Sends arithmetic to the host while a setting asks for more than a warning."""
    if may_be_set and not _TRAPS.isdisjoint(np.geterr().values()):
        raise errors.UnsupportedError("a device has no floating-point flags for seterr or errstate to act on")


def seterr(
    all: Any = None, divide: Any = None, over: Any = None, under: Any = None, invalid: Any = None
) -> Any:
    """As NumPy's. The device never warns, and an action beyond "warn" makes arithmetic run on the host."""
    _note(all, divide, over, under, invalid)
    return np.seterr(all, divide, over, under, invalid)


def errstate(**actions: Any) -> np.errstate:
    """As NumPy's. The device never warns, and an action beyond "warn" makes arithmetic run on the host."""
    _note(*(action for action in actions.values() if isinstance(action, str)))
    return np.errstate(**actions)
