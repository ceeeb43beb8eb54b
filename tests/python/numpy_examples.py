"""Runs the examples in the installed NumPy's docstrings on NumPy and on `treadle.numpy`, side by side.

An example applies if NumPy runs it here and all its arrays so far are plain and of numeric dtypes. Run this
file for the count and the differences; names as arguments choose docstrings.
"""

import ast
import collections
import contextlib
import contextvars
import doctest
import io
import re
import sys
import tempfile
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

import treadle as td
import treadle.numpy as tnp
from numpy_support import assert_alike

# These plot, time or test something, use other packages, or look at the host's memory or classes.
FOREIGN = re.compile(
    r"plt\.|matplotlib|scipy|mpmath|timeit|\.test\(|show_(config|runtime)|\.info\(|ctypes|\.data\b|array_interface"
    r"|192163377|nditer|nested_iters|memmap|class \w+\(np\.ndarray|\bid\(|torch|issubclass|type\(x.flat|range\(500\)"
)
# The values of these are arbitrary, or from a stream of the device's own: only ranks and dtypes can agree.
ARBITRARY = re.compile(r"random|rng|np\.empty|np\.ndarray\(")
IMPORT = re.compile(r"^(import|from) numpy", re.MULTILINE)
SPACES = ("", "linalg", "fft", "random", "emath", "lib.stride_tricks", "ndarray", "ufunc", "random.Generator")


class Outcome(NamedTuple):
    name: str
    source: str
    verdict: str
    detail: str = ""


def docstrings() -> dict[str, str]:
    found: dict[str, str] = {}
    for space in SPACES:
        owner = eval(f"np.{space}".rstrip("."))
        for name in sorted(getattr(owner, "__all__", None) or vars(owner)):
            value = getattr(owner, name, None)
            if name[0] != "_" and not isinstance(value, type | type(np)) and ">>>" in (value.__doc__ or ""):
                found.setdefault(value.__doc__, f"{space}.{name}".lstrip("."))
    return {name: text for text, name in found.items()}


def _run(source: str, scope: dict[str, Any]) -> Any:
    """The value of an expression, read in full; or the exception."""
    try:
        if not isinstance(ast.parse(source).body[0], ast.Expr) or len(ast.parse(source).body) > 1:
            return exec(source, scope)
        value = eval(source, scope)
        repr(value)
    except Exception as error:
        return error
    return value


def _is_numeric(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_numeric, value))
    if not isinstance(value, np.ndarray | np.generic):
        return True
    return td._dtypes.is_supported(value.dtype) and (type(value) is np.ndarray or np.isscalar(value))


def _blank(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_blank(item) for item in value]
    if isinstance(value, np.ndarray | td.Array | np.generic):
        return np.ndim(value), value.dtype
    return type(value).__name__


def _compare(got: Any, expected: Any, is_arbitrary: bool) -> None:
    if isinstance(expected, Exception) or isinstance(got, Exception):
        kind = next(kind for kind in type(expected).__mro__ if kind.__module__ == "builtins")
        assert isinstance(expected, Exception) and isinstance(got, kind), f"{got!r} for {expected!r}"
    elif is_arbitrary and not isinstance(expected, bool | np.bool):
        assert _blank(got) == _blank(expected)
    elif " at 0x" not in repr(expected):
        assert_alike(got, expected, ulps=4096)


def outcomes(name: str, text: str) -> Iterator[Outcome]:
    theirs: dict[str, Any] = {"np": np}
    ours: dict[str, Any] = {"np": tnp}
    their_settings, our_settings = contextvars.copy_context(), contextvars.copy_context()
    foreign, skipped, is_arbitrary = set[str](), set[str](), False
    np.random.seed(0)
    for example in doctest.DocTestParser().get_examples(text):
        source = example.source.strip().replace("default_rng()", "default_rng(0)")
        words = set(re.findall(r"\w+", source))
        if FOREIGN.search(source) or words & skipped:
            skipped |= set(re.findall(r"^(\w+) =", source))
            yield Outcome(name, source, "foreign")
            continue
        before = {key: id(value) for key, value in theirs.items()}
        expected = their_settings.run(_run, source, theirs)
        got = our_settings.run(_run, IMPORT.sub(r"\1 treadle.numpy", source), ours)
        bound = {key for key, value in theirs.items() if before.get(key) != id(value)} - {"__builtins__"}
        is_arbitrary = is_arbitrary or bool(ARBITRARY.search(source))
        is_foreign = bool(words & foreign - bound) or not _is_numeric([expected, *map(theirs.get, bound)])
        foreign = foreign | bound if is_foreign else foreign - bound
        if source.startswith(("import", "from")) and not isinstance(got, Exception):
            continue
        if is_foreign or (isinstance(expected, Exception) and "Traceback" not in example.want):
            yield Outcome(name, source, "foreign")
            continue
        try:
            _compare(got, expected, is_arbitrary)
            for key in bound:
                if isinstance(theirs[key], np.ndarray | np.generic):
                    _compare(ours.get(key), theirs[key], is_arbitrary)
        except Exception as error:
            yield Outcome(name, source, "differs", " ".join(f"{error!r}".split())[:300])
        else:
            yield Outcome(name, source, "agrees")


def run(names: Any = ()) -> list[Outcome]:
    results: list[Outcome] = []
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        contextlib.redirect_stdout(io.StringIO()),
    ):
        for name, text in docstrings().items():
            if name in names or not names:
                with warnings.catch_warnings(action="ignore"):
                    results += outcomes(name, text)
    return results


if __name__ == "__main__":
    results = run(sys.argv[1:])
    for result in results:
        if result.verdict == "differs":
            print(f"{result.name}: {result.source}\n    {result.detail}")
    print(dict(collections.Counter(result.verdict for result in results)))
