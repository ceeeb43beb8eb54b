"""The C library: `c.td_add` is a function, `c.td_stats` a type and `c.TD_F32` a constant."""

import ctypes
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
_SUFFIX = ".dylib" if sys.platform == "darwin" else ".so"

headers = Headers(_ROOT / "include")


def _open(path: Path, mode: int = ctypes.DEFAULT_MODE) -> ctypes.CDLL:
    try:
        return ctypes.CDLL(str(path), mode)
    except OSError as cause:
        advice = "reinstall treadle" if _IS_INSTALLED else f'run "make" in {_ROOT}'
        raise errors.LibraryError(f"{cause}; {advice}") from None


def _open_libraries() -> list[ctypes.CDLL]:
    if _IS_INSTALLED:
        # A wheel's core leaves WebGPU's symbols open, to take them from the very library that
        # wgpu-py loads: only then can the two share a device.
        wgpu = importlib.util.find_spec("wgpu")
        if wgpu is None or wgpu.origin is None:
            raise errors.LibraryError('treadle needs the package "wgpu"; reinstall treadle with pip')
        _open(Path(wgpu.origin).parent / "resources" / f"libwgpu_native-release{_SUFFIX}", ctypes.RTLD_GLOBAL)
    folder = _ROOT / "lib" if _IS_INSTALLED else _ROOT / os.environ.get("TREADLE_BUILD", "build")
    others = [folder / f"lib{header.stem}{_SUFFIX}" for header in _ROOT.glob("include/treadle_*.h")]
    return [_open(folder / f"libtreadle{_SUFFIX}"), *(_open(path) for path in others if path.exists())]


libraries = _open_libraries()


def _bind(name: str) -> Any:
    for library in libraries:
        if function := getattr(library, name, None):
            result, parameters = headers.functions[name]
            function.restype = headers.ctype(result)
            function.argtypes = [headers.ctype(parameter.type) for parameter in parameters]
            return function
    advice = "; for files, install jansson and libzip (Debian: libjansson-dev libzip-dev) and build it again"
    raise errors.UnsupportedError(f"{name} is not in this build of Treadle" + advice * (len(libraries) == 1))


class _Namespace:
    def __getattr__(self, name: str) -> Any:
        if name in headers.constants:
            value = headers.constants[name]
        elif name in headers.functions:
            value = _bind(name)
        elif headers.declares_type(name):
            value = headers.ctype(name)
        else:
            raise AttributeError(f"Treadle's headers do not declare {name}")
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
