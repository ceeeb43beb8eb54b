"""NumPy's dispatch protocols: `numpy.sum(x)` stays on the device, as libraries such as Dask expect.

A NumPy function that has no counterpart, or is given an option that its counterpart lacks, reads its
arguments back and returns NumPy arrays, as it would for any object with `__array__`.
"""

import functools
import inspect
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

import treadle as td

from . import _numpy_forms, errors
from ._array import Array

# NumPy's names, where they are not the standard's.
_NAMES = {
    "absolute": "abs", "arccos": "acos", "arccosh": "acosh", "arcsin": "asin", "arcsinh": "asinh",
    "arctan": "atan", "arctan2": "atan2", "arctanh": "atanh", "conjugate": "conj", "invert": "bitwise_invert",
    "left_shift": "bitwise_left_shift", "power": "pow", "right_shift": "bitwise_right_shift",
    "amax": "max", "amin": "min", "around": "round",
}  # fmt: skip
_REDUCTIONS = {
    "add": "sum", "multiply": "prod", "maximum": "max", "minimum": "min", "logical_and": "all",
    "logical_or": "any", "logaddexp": "logsumexp",
}  # fmt: skip
_NAMESAKES = {"save", "load"}  # Ours go by the file's extension.
_IDLE_OPTIONS = {"order": ("C", "K", "A"), "subok": (True, False), "casting": ("same_kind",)}

_Call = Callable[[], Any]


@functools.cache
def _counterpart(module: str, name: str) -> Any:
    name = _NAMES.get(name, name)
    if module == "numpy" and name in _numpy_forms.__all__:
        return getattr(_numpy_forms, name)
    namespace = td if module == "numpy" else getattr(td, module.removeprefix("numpy."), None)
    return None if name in _NAMESAKES else getattr(namespace, name, None)


def _is_idle(name: str, value: Any) -> bool:
    """Whether an option that we lack asks for nothing."""
    if isinstance(value, str | bool):
        return value in _IDLE_OPTIONS.get(name, ())
    return value is None


@functools.cache
def _unknown_options(ours: Any, positions: int, names: tuple[str, ...]) -> list[str] | None:
    """Those of `names` that our function lacks; None if it cannot take the rest either."""
    signature = inspect.signature(ours)
    try:
        signature.bind(*range(positions), **{name: None for name in names if name in signature.parameters})
    except TypeError:
        return None
    return [name for name in names if name not in signature.parameters]


def _bind(ours: Any, arguments: Sequence[Any], options: dict[str, Any]) -> _Call | None:
    options = {name: value for name, value in options.items() if value is not np._NoValue}
    unknown = _unknown_options(ours, len(arguments), tuple(options))
    if unknown is None or not all(_is_idle(name, options.pop(name)) for name in unknown):
        return None
    return functools.partial(ours, *arguments, **options)


@functools.cache
def _keywords(function: Any, ours: Any, count: int) -> list[str]:
    """NumPy's names for the last of `count` positional arguments, which ours takes only by name."""
    kinds = [parameter.kind for parameter in inspect.signature(ours).parameters.values()]
    if inspect.Parameter.VAR_POSITIONAL in kinds:
        return []
    positions = sum(kind < inspect.Parameter.VAR_POSITIONAL for kind in kinds)
    try:
        names = list(inspect.signature(function).parameters)
    except ValueError:  # Before NumPy 2.4, functions written in C have no signature.
        return []
    return names[positions:count] if count <= len(names) else []


def _translate(function: Any, arguments: Sequence[Any], options: dict[str, Any]) -> _Call | None:
    """Our form of a call to a NumPy function."""
    ours = _counterpart(function.__module__, function.__name__)
    if not inspect.isfunction(ours):
        return None
    names = _keywords(function, ours, len(arguments))
    split = len(arguments) - len(names)
    return _bind(ours, arguments[:split], options | dict(zip(names, arguments[split:], strict=True)))


def _on_host(value: Any) -> Any:
    """Read-only, so that a function which would change its argument raises instead."""
    if isinstance(value, Array):
        value = np.asarray(value)
        value.flags.writeable = False
    elif type(value) in (list, tuple):
        value = type(value)(map(_on_host, value))
    elif type(value) is dict:
        value = {name: _on_host(item) for name, item in value.items()}
    return value


def call_method(name: str, x: Array, arguments: Sequence[Any], options: dict[str, Any]) -> Any:
    """An array's method, which has the arguments of NumPy's function and never leaves the device."""
    if call := _translate(getattr(np, name), (x, *arguments), options):
        return call()
    raise errors.UnsupportedError(f"{name}: cannot take these arguments: {[*arguments, *options]}")


def apply_function(
    function: Any, types: Iterable[type], arguments: Sequence[Any], options: dict[str, Any]
) -> Any:
    if not all(issubclass(kind, Array | np.ndarray) for kind in types):
        return NotImplemented
    call = _translate(function, arguments, options)
    return call() if call else function(*_on_host(tuple(arguments)), **_on_host(options))


def _translate_ufunc(name: str, method: str, inputs: Sequence[Any], options: dict[str, Any]) -> _Call | None:
    if method == "reduce" and name in _REDUCTIONS:
        return _bind(getattr(td, _REDUCTIONS[name]), inputs, {"axis": 0} | options)
    ours = _counterpart("numpy", name)
    if method != "__call__" or not inspect.isfunction(ours):
        return None
    if options.get("dtype") is not None:
        options = dict(options)
        dtype = options.pop("dtype")
        if not td.can_cast(td.result_type(*inputs), dtype):
            return None
        inputs = [td.astype(x, dtype) if isinstance(x, Array) else x for x in inputs]
    return _bind(ours, inputs, options)


def apply_ufunc(ufunc: np.ufunc, method: str, inputs: Sequence[Any], options: dict[str, Any]) -> Any:
    outputs = options.get("out", ())
    for operand in (*inputs, *outputs):
        if hasattr(operand, "__array_ufunc__") and not isinstance(operand, Array | np.ndarray):
            return NotImplemented
    if method == "at" and isinstance(inputs[0], Array):
        raise errors.UnsupportedError(f"{ufunc.__name__}.at cannot change an array; see treadle.scatter_add")
    others = {name: value for name, value in options.items() if name != "out"}
    is_numpys = getattr(np, ufunc.__name__, None) is ufunc
    call = _translate_ufunc(ufunc.__name__, method, inputs, others) if is_numpys else None
    if call is None:
        return getattr(ufunc, method)(*_on_host(tuple(inputs)), **_on_host(options))
    if not outputs:
        return call()
    if isinstance(outputs[0], Array):
        td._views.store(ufunc.__name__, outputs[0], call())
    else:
        np.copyto(outputs[0], np.asarray(call()), casting="same_kind")
    return outputs[0]
