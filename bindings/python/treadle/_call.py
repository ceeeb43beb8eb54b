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
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, SupportsIndex

import numpy as np

import treadle as td

from . import _dtypes, errors
from ._array import Array
from ._c import c, exception, headers
from ._device import Device, as_device
from ._header import Variable

_INT64 = range(-(2**63), 2**63)
_UINT64 = range(2**64)
_COMPARISONS = ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal")


def _as_tuple(values: SupportsIndex | Iterable[SupportsIndex]) -> tuple[int, ...]:
    """A shape or a list of axes, of which a lone integer is the short form."""
    if isinstance(values, Iterable) and getattr(values, "ndim", None) != 0:
        return tuple(map(operator.index, values))
    return (operator.index(values),)  # type: ignore[arg-type]


def as_integers(operation: str, values: SupportsIndex | Iterable[SupportsIndex]) -> tuple[int, ...]:
    """For a td_dims argument where None, which would be "all axes", has no meaning."""
    with errors.translated(operation):
        return _as_tuple(values)


def saturated(position: SupportsIndex) -> int:
    """A position as an int64: one that is further out lies just as much outside every array."""
    with errors.translated("a position"):
        return max(-_INT64[-1], min(operator.index(position), _INT64[-1]))


def from_dims(dims: Any) -> tuple[int, ...]:
    return tuple(dims.values[: dims.count])


class _Frame:
    """What the conversions of one call share. Its tensors belong to the call's scope."""

    def __init__(self, name: str, device: Device, context: int, arrays: list[Array]) -> None:
        self.name = name.removeprefix("td_")
        self.device = device
        self.context = context
        self.arrays = arrays

    def tensor(self, value: Any) -> Any:
        kind = type(value)
        if kind is Array:
            return value._tensor()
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

    def dims(self, value: Any) -> Any:
        if value is None:
            return c.td_dims(-1)
        values = _as_tuple(value)
        if len(values) > c.TD_MAX_RANK:
            raise errors.LimitError(f"{self.name}: {len(values)} axes are more than {c.TD_MAX_RANK}")
        if not all(item in _INT64 for item in values):
            raise ValueError(f"{values} is out of range")
        return c.td_dims(len(values), values)


_Converter = Callable[[_Frame, Any], Any]


def _integer_converter(variable: Variable) -> _Converter:
    ctype = headers.ctype(variable.type)
    refusal = errors.AxisError if variable.name == "axis" else errors.ArgumentError

    def convert(frame: _Frame, value: Any) -> int:
        number = operator.index(value)
        if ctype(number).value != number:  # ctypes would drop the high bits.
            raise refusal(f"{frame.name}: {variable.name} is out of range: {number}")
        return number

    return convert


def _struct_converter(name: str) -> _Converter:
    fields = {field.name: _converter(field) for field in headers.structs[name]}

    def convert(frame: _Frame, value: Any) -> Any:
        if not isinstance(value, Mapping):
            return value
        return headers.ctype(name)(**{key: fields[key](frame, item) for key, item in value.items()})

    return convert


def _array_converter(element: Variable) -> _Converter:
    convert_item, ctype = _converter(element), headers.ctype(element.type)

    def convert(frame: _Frame, values: Any) -> Any:
        if isinstance(values, Mapping):
            values = [values]
        if not isinstance(values, list | tuple):
            return values
        return (ctype * (int(element.length or 0) or len(values)))(*(convert_item(frame, v) for v in values))

    return convert


def _real(_: _Frame, value: Any) -> float:
    if isinstance(value, str) or not isinstance(value, numbers.Real | Array | np.generic | np.ndarray):
        raise TypeError(f"expected a real number, not {type(value).__name__}")
    return float(value)


def _text(_: _Frame, value: Any) -> Any:
    if isinstance(value, str) and "\0" in value:
        raise ValueError("embedded null character")
    return value.encode() if isinstance(value, str) else value


_CONVERTERS: dict[str, _Converter] = {
    "td_tensor*": _Frame.tensor,
    "td_dims": _Frame.dims,
    "td_dtype": lambda _, value: value if type(value) is int else _dtypes.to_code(value),
    "bool": lambda _, value: bool(value),
    "float": _real,
    "double": _real,
    "char*": _text,
}


def _converter(variable: Variable) -> _Converter:
    kind = variable.type
    if variable.length and variable.length.isdigit() and not kind.endswith("*"):
        element = _array_converter(variable._replace(length=None))
        return lambda frame, values: tuple(element(frame, values))
    if kind in _CONVERTERS:
        return _CONVERTERS[kind]
    if kind in headers.structs:
        return _struct_converter(kind)
    if kind in headers.callbacks or headers.ctype(kind) is ctypes.c_void_p:
        return lambda _, value: value
    if kind.endswith("*"):
        return _array_converter(Variable(kind[:-1], variable.name))
    return _integer_converter(variable)


def _tensor_fields(struct: str) -> list[str]:
    return [field.name for field in headers.structs.get(struct, ()) if field.type == "td_tensor*"]


def _role(variable: Variable, previous: Variable | None) -> str:
    if variable.type in ("td_context*", "td_error*"):
        return variable.type
    if variable.type == "size_t" and previous and previous.type == "td_tensor**" and previous.is_const:
        return "count"
    is_output = variable.type == "td_tensor**" or _tensor_fields(variable.type[:-1])
    return "output" if is_output and not variable.is_const else "argument"


@functools.cache
def _recipe(name: str) -> list[tuple[str, Any]]:
    """For each parameter: its role, and its converter or the type of the output."""
    parameters = headers.functions[name].parameters
    roles = map(_role, parameters, [None, *parameters])
    return [
        (role, headers.ctype(p.type[:-1]) if role == "output" else _converter(p))
        for role, p in zip(roles, parameters, strict=True)
    ]


def _find_arrays(values: Iterable[Any], found: list[Array], depth: int = 3) -> list[Array]:
    for value in values:
        if isinstance(value, Array):
            found.append(value)
        elif depth and isinstance(value, list | tuple | dict):
            _find_arrays(value.values() if isinstance(value, dict) else value, found, depth - 1)
    return found


def _tensors_in(value: Any) -> Iterator[int]:
    if isinstance(value, ctypes.Structure):
        yield from (getattr(value, field) for field in _tensor_fields(type(value).__name__))
    else:
        yield from value


def _convert(
    frame: _Frame, name: str, arguments: Sequence[Any], outputs: Iterator[Any], error: Any
) -> list[Any]:
    values: list[Any] = []
    remaining = iter(arguments)
    for role, make in _recipe(name):
        if role == "argument":
            values.append(make(frame, next(remaining)))
            if values == [None] and make is _Frame.tensor:  # Only later tensors can be optional.
                raise TypeError("None is not an array")
        elif role == "count":
            values.append(len(values[-1]))
        elif role == "output":
            values.append(next(outputs, None))
        else:
            values.append(error if role == "td_error*" else frame.context)
    return values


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
    arrays = _find_arrays(arguments, [])
    device = arrays[0]._device if arrays and device is None else as_device(device)
    for x in arrays:
        if x._device is not device:
            raise errors.ArgumentError(f"{name[3:]}: the arrays are on different devices; use to_device")
    function, returns = getattr(c, name), headers.functions[name].result
    error = c.td_error()
    kinds = [kind for role, kind in _recipe(name) if role == "output"] if places else []
    outputs = [(kind * places)() if kind is ctypes.c_void_p else kind() for kind in kinds]
    with device._context as context:
        scope = c.td_scope_begin(context)
        try:
            frame = _Frame(name, device, context, arrays)
            try:
                values = _convert(frame, name, arguments, iter(outputs), error)
            except errors.Error:
                raise
            except (TypeError, ValueError, OverflowError) as cause:
                raise errors.translate(frame.name, cause) from cause
            result = function(*values)
            if error.status:
                raise exception(error)
            tensors = [result] if returns == "td_tensor*" else []
            if outputs or returns in headers.structs:
                structs = [result, *outputs] if returns in headers.structs else outputs
                tensors += [tensor for value in structs for tensor in _tensors_in(value) if tensor]
            return result, [adopt(device, tensor, follows=follows) for tensor in tensors]
        finally:
            c.td_scope_end(scope, None)


def adopt(device: Device, tensor: int, *, follows: bool = False) -> Array:
    """An array for a tensor of the current scope. The caller holds the device's lock."""
    is_variable = c.td_is_variable(tensor)
    if is_variable and not follows:
        tensor, is_variable = c.td_snapshot(tensor), False
    if c.td_check(tensor, None):
        c.td_check(tensor, error := c.td_error())
        raise exception(error)
    return Array._own(device, c.td_retain(tensor), is_variable)


def call(name: str, *arguments: Any, device: Device | None = None) -> Array:
    """Calls a function that returns a tensor."""
    return invoke(name, arguments, device)[1][0]


def call_many(name: str, *arguments: Any, device: Device | None = None, places: int = 1) -> list[Array]:
    """Calls a function that gives several tensors: its result, if that is one, then its outputs.

    Each `td_tensor **` output has room for `places` tensors.
    """
    return invoke(name, arguments, device, places=places)[1]


def run(name: str, *arguments: Any, device: Device | None = None) -> Any:
    """Calls a function that gives no tensor, and returns its result."""
    return invoke(name, arguments, device)[0]
