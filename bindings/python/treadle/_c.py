"""The C library: `c.td_add` is a function, `c.td_stats` a type and `c.TD_F32` a constant."""

import ctypes
import functools
import importlib.util
import os
import sys
from pathlib import Path
from typing import Any

from . import errors
from ._header import Headers

_PACKAGE = Path(__file__).resolve().parent
_IS_INSTALLED = (_PACKAGE / "include").is_dir()
_ROOT = _PACKAGE if _IS_INSTALLED else _PACKAGE.parents[2]
LIBRARY_FOLDER = _ROOT / "lib" if _IS_INSTALLED else _ROOT / os.environ.get("TREADLE_BUILD", "build")
_SUFFIX = ".dylib" if sys.platform == "darwin" else ".so"

headers = Headers(_ROOT / "include/treadle.json")


def _open(path: Path, mode: int = ctypes.DEFAULT_MODE) -> ctypes.CDLL:
    try:
        return ctypes.CDLL(str(path), mode)
    except OSError as cause:
        advice = "reinstall treadle" if _IS_INSTALLED else f'run "make" in {_ROOT}'
        raise errors.LibraryError(f"{cause}; {advice}") from None


def _open_core() -> ctypes.CDLL:
    if _IS_INSTALLED:
        # A wheel's core leaves WebGPU's symbols open, to take them from the very library that
        # wgpu-py loads: only then can the two share a device.
        wgpu = importlib.util.find_spec("wgpu")
        if wgpu is None or wgpu.origin is None:
            raise errors.LibraryError('treadle needs the package "wgpu"; reinstall treadle with pip')
        _open(Path(wgpu.origin).parent / "resources" / f"libwgpu_native-release{_SUFFIX}", ctypes.RTLD_GLOBAL)
    return _open(LIBRARY_FOLDER / f"libtreadle{_SUFFIX}")


libraries = [_open_core()]


@functools.cache
def library(name: str) -> ctypes.CDLL:
    """One of Treadle's libraries, such as "treadle_io", which is loaded on first use."""
    if name == "treadle":
        return libraries[0]
    path = LIBRARY_FOLDER / f"lib{name}{_SUFFIX}"
    if not path.exists():
        raise errors.UnsupportedError(
            f"this build of Treadle has no lib{name}, since a library that it needs was missing; "
            "docs/building.md lists what to install before building again"
        )
    libraries.append(loaded := _open(path))
    return loaded


def _bind(name: str) -> Any:
    function = getattr(library(headers.library_of[name]), name, None)
    if function is None:
        raise errors.UnsupportedError(f"{name} is not in this build of Treadle; build it again")
    result, parameters = headers.functions[name]
    function.restype = headers.ctype(result)
    function.argtypes = [headers.ctype(parameter.type) for parameter in parameters]
    return function


class _Namespace:
    def __getattr__(self, name: str) -> Any:
        if name in headers.constants:
            value = headers.constants[name]
        elif name in headers.functions:
            value = _bind(name)
        elif headers.declares_type(name):
            value = headers.ctype(name)
        else:
            raise AttributeError(
                f'Treadle\'s headers do not declare {name}; after changing them, run "make generate"'
            )
        setattr(self, name, value)
        return value


c: Any = _Namespace()

_ERRORS = {headers.constants[status]: kind for status, kind in errors.BY_STATUS.items()}


def exception(error: Any) -> errors.Error:
    """The exception for a td_error that a call has filled."""
    result = _ERRORS.get(error.status, errors.Error)(error.message.decode(errors="replace"))
    if isinstance(result, errors.CompileError):
        result.line = error.line
    return result


def choice(prefix: str, word: str | None) -> int:
    """The enum member that a word names, as "cpu" does TD_BACKEND_CPU; 0, the default, for None."""
    if word is None:
        return 0
    members = choices(prefix)
    if not isinstance(word, str) or word not in members:
        raise errors.ArgumentError(f"{word!r} is not one of {', '.join(map(repr, members))}")
    return members[word]


def choices(prefix: str) -> dict[str, int]:
    """The constants that start with `prefix`, by the rest of their names in lower case."""
    members = headers.constants.items()
    return {name.removeprefix(prefix).lower(): value for name, value in members if name.startswith(prefix)}
