"""An array's `flags` and `flat`."""

from typing import Any, Self

import numpy as np

import treadle as td

from .. import _layout, errors
from .._array import Array
from ._support import as_array, flat

_SHORT_NAMES = {
    "c": "c_contiguous", "f": "f_contiguous", "o": "owndata", "w": "writeable", "a": "aligned",
    "x": "writebackifcopy", "b": "behaved", "ca": "carray", "fa": "farray",
}  # fmt: skip


class flagsobj:
    """How an array lies in memory, and whether it can be assigned to."""

    __slots__ = ("_array",)
    aligned, writebackifcopy = True, False

    def __init__(self, array: Array) -> None:
        self._array = array

    @property
    def writeable(self) -> bool:
        return self._array._writable and not self._array._is_scalar

    @writeable.setter
    def writeable(self, value: bool) -> None:
        owner = self._array._storage and self._array._storage.owner()
        if value and isinstance(owner, Array) and owner is not self._array and not owner._writable:
            raise errors.ArgumentError("a view of a read-only array cannot be made writeable")
        self._array._writable = bool(value)

    @property
    def owndata(self) -> bool:
        storage = _layout.root_storage(self._array)
        return storage is None or storage.owner() is self._array

    c_contiguous = contiguous = property(lambda self: _layout.is_contiguous(self._array))
    f_contiguous = fortran = property(lambda self: _layout.is_contiguous(self._array, "F"))
    fnc = property(lambda self: self.f_contiguous and not self.c_contiguous)
    forc = property(lambda self: self.f_contiguous or self.c_contiguous)
    behaved = property(lambda self: self.writeable)
    carray = property(lambda self: self.writeable and self.c_contiguous)
    farray = property(lambda self: self.writeable and self.fnc)

    def _attribute(self, key: str) -> str:
        name = _SHORT_NAMES.get(key.lower(), key.lower())
        if not key.isupper() or not hasattr(self, name):
            raise KeyError(f"there is no flag {key!r}")
        return name

    def __getitem__(self, key: str) -> bool:
        return bool(getattr(self, self._attribute(key)))

    def __setitem__(self, key: str, value: bool) -> None:
        setattr(self, self._attribute(key), value)

    def __repr__(self) -> str:
        names = ("C_CONTIGUOUS", "F_CONTIGUOUS", "OWNDATA", "WRITEABLE", "ALIGNED", "WRITEBACKIFCOPY")
        return "".join(f"  {name} : {self[name]}\n" for name in names)


class flatiter:
    """An array's elements in row-major order, to iterate over, index and assign to."""

    def __init__(self, base: Array) -> None:
        self.base, self.index = base, 0

    @property
    def coords(self) -> tuple[int, ...]:
        return tuple(map(int, np.unravel_index(self.index, self.base.shape)))

    def copy(self) -> Any:
        """The elements as a new vector."""
        return self.base.flatten()

    def __len__(self) -> int:
        return self.base.size

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        if self.index >= len(self):
            raise StopIteration
        self.index += 1
        return self[self.index - 1]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.asarray(flat(self.base), dtype)

    def __getitem__(self, key: Any) -> Any:
        return self.copy()[key]

    def __setitem__(self, key: Any, values: Any) -> None:
        """The values repeat if there are too few."""
        is_view = _layout.is_contiguous(self.base)
        line, given = self.base.ravel(), flat(as_array(values, self.base.dtype))
        if not given.size:
            return
        line[key] = given[0] if given.size == 1 else td.numpy._joining.resize(given, line[key].shape)
        if not is_view:
            self.base[...] = line.reshape(self.base.shape)
