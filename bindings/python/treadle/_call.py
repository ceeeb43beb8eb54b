"""Calls a C function with Python values, converting each by the type that the header declares.

| C parameter                          | Python argument                                          |
|--------------------------------------|----------------------------------------------------------|
| `td_tensor *`                        | an array, a number (weak), what `asarray` takes, or None |
| `td_tensor *const *`, `size_t`       | one sequence of those; the count is supplied             |
| `td_dims`                            | an integer, a sequence of them, or None for all axes     |
| `td_dtype`                           | a dtype, a td_dtype number, or None for the default      |
| `const td_NAME *` (a struct)         | a dict of its fields, converted in the same way          |
| `const int64_t *` and the like       | a sequence                                               |
| `td_context *`, `td_error *`         | none: they are supplied                                  |
| `td_tensor **`, `td_NAME *` (output) | none: `call_many` returns their tensors; else NULL       |

A failed status, a NULL handle with an error, and a poisoned tensor all raise.
"""

import ctypes
import functools
import math
import numbers
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, SupportsIndex

import numpy as np

import treadle as td

from . import _dtypes, errors
from ._array import Array
from ._c import c, exception, headers
from ._device import Device, as_device
from ._extension import shortcut
from ._header import Variable

_INT64 = range(-(2**63), 2**63)
_FAR = _INT64[-1]
_SEQUENCES = (list, tuple)
_UINT64 = range(2**64)
_COMPARISONS = ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal")


def _as_tuple(values: Any) -> tuple[int, ...]:
    """A shape or a list of axes, of which a lone integer is the short form."""
    if type(values) is int:
        return (values,)
    if type(values) is tuple or (hasattr(values, "__iter__") and getattr(values, "ndim", None) != 0):
        return tuple(map(operator.index, values))
    return (operator.index(values),)


@functools.lru_cache(maxsize=1024)
def _dims(values: tuple[int, ...] | None) -> Any:
    """Callers can share one, since C takes it by value."""
    if values is None:
        return c.td_dims(-1)
    if len(values) > c.TD_MAX_RANK:
        raise errors.LimitError(
            f"{len(values)} axes are more than the {c.TD_MAX_RANK} that an array can have"
        )
    if not all(item in _INT64 for item in values):
        raise ValueError(f"{values} is out of range")
    return c.td_dims(len(values), values)


def as_integers(operation: str, values: SupportsIndex | Iterable[SupportsIndex]) -> tuple[int, ...]:
    """For a td_dims argument where None, which would be "all axes", has no meaning."""
    try:
        return _as_tuple(values)
    except Exception:
        with errors.translated(operation):  # Entering it on every call would cost as much as the op.
            raise


def saturated(position: SupportsIndex) -> int:
    """A position as an int64: one that is further out lies just as much outside every array."""
    if type(position) is int and -_FAR <= position <= _FAR:
        return position
    with errors.translated("a position"):
        return max(-_FAR, min(operator.index(position), _FAR))


def from_dims(dims: Any) -> tuple[int, ...]:
    return tuple(dims.values[: dims.count])


class _Frame:
    """What the conversions of one call share. Its tensors belong to the call's scope."""

    __slots__ = ("arrays", "context", "device", "name")

    def __init__(self, name: str, device: Device, context: int, arrays: list[Array]) -> None:
        self.name, self.device, self.context, self.arrays = name, device, context, arrays

    def tensor(self, value: Any) -> Any:
        if isinstance(value, Array):
            return value._tensor() if value._storage else value._handle
        kind = type(value)
        if kind is float:
            return c.td_scalar(self.context, value)
        if kind is int:
            return self._integer(value)
        if kind is bool:
            return c.td_astype(c.td_scalar_int(self.context, value), c.TD_BOOL)
        if kind is complex:
            return c.td_scalar_complex(self.context, value.real, value.imag)
        if value is None:
            return None
        self.arrays.append(td.asarray(value, device=self.device))
        return self.arrays[-1]._tensor()

    def _integer(self, value: int) -> Any:
        if value in _INT64:
            return c.td_scalar_int(self.context, value)
        if value in _UINT64:
            return c.td_scalar_uint(self.context, value)
        if any(x.dtype in _dtypes.INEXACT for x in self.arrays):
            return c.td_scalar(self.context, float(value))
        if self.name in _COMPARISONS:
            return c.td_scalar(self.context, math.inf if value > 0 else -math.inf)
        raise OverflowError(f"a Python integer of {value.bit_length()} bits fits no integer dtype")


_Converter = Callable[[_Frame, Any], Any]


def _integer_converter(variable: Variable) -> _Converter:
    ctype = headers.ctype(variable.type)
    span = 2 ** (8 * ctypes.sizeof(ctype))
    least = -span // 2 if ctype(-1).value < 0 else 0
    end = least + span
    refusal = errors.AxisError if variable.name == "axis" else errors.ArgumentError

    def convert(frame: _Frame, value: Any) -> int:
        number = operator.index(value)
        if not least <= number < end:  # ctypes would drop the high bits.
            raise refusal(f"{frame.name}: {variable.name} is out of range: {number}")
        return number

    return convert


@functools.cache
def _struct_converter(name: str) -> _Converter:
    fields = {field.name: _converter(field) for field in headers.structs[name]}
    ctype = headers.ctype(name)

    def convert(frame: _Frame, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        struct = ctype()
        for key, item in value.items():
            setattr(struct, key, fields[key](frame, item))
        return struct

    return convert


def _array_converter(element: Variable) -> _Converter:
    convert_item, ctype = _converter(element), headers.ctype(element.type)

    def convert(frame: _Frame, values: Any) -> Any:
        if isinstance(values, dict):
            return ctypes.pointer(convert_item(frame, values))
        if not isinstance(values, _SEQUENCES):
            return values
        return (ctype * (element.length or len(values)))(*[convert_item(frame, v) for v in values])

    return convert


def _real(_: _Frame, value: Any) -> float:
    if type(value) is not float and not isinstance(value, numbers.Real | Array | np.generic | np.ndarray):
        raise TypeError(f"expected a real number, not {type(value).__name__}")
    return float(value)


def _text(_: _Frame, value: Any) -> Any:
    if isinstance(value, str) and "\0" in value:
        raise ValueError("embedded null character")
    return value.encode() if isinstance(value, str) else value


_CONVERTERS: dict[str, _Converter] = {
    "td_tensor*": _Frame.tensor,
    "td_dims": lambda _, value: _dims(None if value is None else _as_tuple(value)),
    "td_dtype": lambda _, value: value if type(value) is int else _dtypes.to_code(value),
    "bool": lambda _, value: bool(value),
    "float": _real,
    "double": _real,
    "char*": _text,
}


def _converter(variable: Variable) -> _Converter:
    kind = variable.type
    if variable.length and kind != "char" and not kind.endswith("*"):
        element = _array_converter(variable._replace(length=None))
        return lambda frame, values: tuple(element(frame, values))
    if kind == "char" and variable.length:
        return _text
    if kind in _CONVERTERS:
        return _CONVERTERS[kind]
    if kind in headers.structs:
        return _struct_converter(kind)
    if kind in headers.callbacks or headers.ctype(kind) is ctypes.c_void_p:
        return lambda _, value: value
    if kind.endswith("*"):
        return _array_converter(Variable(kind[:-1], variable.name))
    return _integer_converter(variable)


@functools.lru_cache(maxsize=256, typed=True)
def _shared_descriptor(name: str, /, **fields: Any) -> Any:
    return _struct_converter(name)(_Frame(name, None, 0, []), fields)  # type: ignore[arg-type]


def descriptor(name: str, /, **fields: Any) -> Any:
    """An argument for a descriptor that holds no tensor; the same fields again cost no conversion."""
    try:
        return _shared_descriptor(name, **fields)
    except (TypeError, ValueError):  # A list is no key, and the call itself reports a bad value.
        return fields


def _tensor_fields(struct: str) -> list[str]:
    return [field.name for field in headers.structs.get(struct, ()) if field.type == "td_tensor*"]


def _role(variable: Variable, previous: Variable | None) -> str:
    if variable.type in ("td_context*", "td_error*"):
        return variable.type
    if variable.type == "size_t" and previous and previous.type == "td_tensor**" and previous.is_const:
        return "count"
    is_output = variable.type == "td_tensor**" or _tensor_fields(variable.type[:-1])
    return "output" if is_output and not variable.is_const else "argument"


class _Function:
    """All that can be worked out about a C function before it is called."""

    def __init__(self, name: str) -> None:
        self.function, self.name = getattr(c, name), name.removeprefix("td_")
        self.returns, parameters = headers.functions[name]
        roles = list(map(_role, parameters, [None, *parameters]))
        both = list(zip(roles, parameters, strict=True))
        self.converters = [_converter(p) for role, p in both if role == "argument"]
        self.supplied = [(place, role) for place, role in enumerate(roles) if role != "argument"]
        self.outputs = [headers.ctype(p.type[:-1]) for role, p in both if role == "output"]
        self.reports = "td_error*" in roles
        self.starts_with_tensor = bool(parameters) and parameters[0].type == "td_tensor*"

    def convert(self, frame: _Frame, arguments: Sequence[Any], outputs: list[Any], error: Any) -> list[Any]:
        try:
            values = [
                convert(frame, value) for convert, value in zip(self.converters, arguments, strict=True)
            ]
        except errors.Error:
            raise
        except (TypeError, ValueError, OverflowError) as cause:
            raise errors.translate(self.name, cause) from cause
        if self.starts_with_tensor and arguments[0] is None:  # Only later tensors can be optional.
            raise errors.DTypeError(f"{self.name}: None is not an array")
        unfilled = iter(outputs)
        for place, role in self.supplied:
            if role == "count":
                values.insert(place, len(values[place - 1]))
            elif role == "output":
                values.insert(place, next(unfilled, None))
            else:
                values.insert(place, error if role == "td_error*" else frame.context)
        return values


_function = functools.cache(_Function)


def _find_arrays(values: Iterable[Any], found: list[Array], depth: int = 3) -> list[Array]:
    for value in values:
        if isinstance(value, Array):
            found.append(value)
        elif depth and (type(value) is dict or isinstance(value, _SEQUENCES)):
            _find_arrays(value.values() if type(value) is dict else value, found, depth - 1)
    return found


def _tensors_in(value: Any) -> Iterator[int]:
    if isinstance(value, ctypes.Structure):
        yield from (getattr(value, field) for field in _tensor_fields(type(value).__name__))
    else:
        yield from value


def invoke(
    name: str,
    arguments: Sequence[Any],
    device: Device | None = None,
    *,
    follows: bool = False,
    places: int = 0,
) -> tuple[Any, list[Array]]:
    """The function's own result, and the tensors that it gave.

    A result that is a view of a variable becomes a snapshot, unless it `follows` the variable.
    """
    function, arrays = _function(name), _find_arrays(arguments, [])
    device = arrays[0]._device if arrays and device is None else as_device(device)
    for x in arrays:
        if x._device is not device:
            raise errors.ArgumentError(f"{function.name}: the arrays are on different devices; use to_device")
    error = c.td_error() if function.reports else None
    outputs = [(k * places)() if k is ctypes.c_void_p else k() for k in function.outputs] if places else []
    with device._context as context:
        scope = c.td_scope_begin(context)
        try:
            frame = _Frame(function.name, device, context, arrays)
            result = function.function(*function.convert(frame, arguments, outputs, error))
            if error is not None and error.status:
                raise exception(error)
            results = [adopt(device, result, follows)] if function.returns == "td_tensor*" else []
            for value in [result, *outputs] if function.returns in headers.structs else outputs:
                results += [adopt(device, tensor, follows) for tensor in _tensors_in(value) if tensor]
            return result, results
        finally:
            c.td_scope_end(scope, None)


def adopt(device: Device, tensor: int, follows: bool = False) -> Array:
    """An array for a tensor of the current scope. The caller holds the device's lock."""
    is_variable = c.td_is_variable(tensor)
    if is_variable and not follows:
        tensor, is_variable = c.td_snapshot(tensor), False
    if c.td_check(tensor, None):
        c.td_check(tensor, error := c.td_error())
        raise exception(error)
    return Array._own(device, c.td_retain(tensor), is_variable)


@shortcut("call")
def call(name: str, *arguments: Any, device: Device | None = None) -> Array:
    """Calls a function that returns a tensor."""
    return invoke(name, arguments, device)[1][0]


def call_many(name: str, *arguments: Any, device: Device | None = None, places: int = 1) -> list[Array]:
    """Calls a function that gives several tensors: its result, if that is one, then its outputs.

    Each `td_tensor **` output has room for `places` tensors.
    """
    return invoke(name, arguments, device, places=places)[1]


@shortcut("run")
def run(name: str, *arguments: Any, device: Device | None = None) -> Any:
    """Calls a function that gives no tensor, and returns its result."""
    return invoke(name, arguments, device)[0]
