"""The transforms that trace a function by the shapes of its arguments: jit, vmap and checkpoint."""

import functools
import inspect
import types
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from . import _tree, errors
from ._array import Array
from ._c import c
from ._call import call
from ._creation import zeros
from ._derivatives import positions
from ._device import Device
from ._program import Program, record, variable
from ._tracing import NUMBERS, Function, as_array, device_of, is_numeric

__all__ = ["Compiled", "checkpoint", "jit", "vmap"]

_Function = Callable[..., Any]
_MOST_TRACES = 256


def _stand_in(x: Array, shape: Sequence[int]) -> Array:
    """An array of the same kind and dtype, which holds on to nothing."""
    return x._adopt(zeros(shape, dtype=x.dtype, device=x.device))


class _Trace:
    """A function of a list of leaves, traced on the arrays in `traced`, by their places in that list."""

    def __init__(
        self,
        device: Device,
        function: Callable[[list[Any]], Any],
        leaves: list[Any],
        traced: dict[int, Array],
    ) -> None:
        def body(parameters: list[Array]) -> list[Array]:
            given = dict(zip(traced, parameters, strict=True))
            before = [call("td_snapshot", x) for x in parameters]
            returned, self.structure = _tree.flatten(
                function([given.get(i, x) for i, x in enumerate(leaves)])
            )
            results = [as_array(x, device) for x in returned if is_numeric(x)]
            self.models = [
                _stand_in(as_array(x, device), getattr(x, "shape", ())) if is_numeric(x) else x
                for x in returned
            ]
            # An argument that the function changes in place is a further result, for the caller to assign.
            self.changed = [
                place
                for (place, x), was in zip(given.items(), before, strict=True)
                if isinstance(leaves[place], Array) and not c.td_shares_storage(x._tensor(), was._tensor())
            ]
            self.count = len(results) + len(self.changed)
            return results + [given[place] for place in self.changed]

        self.function = Function(device, c.TD_TRACE_SHAPES, list(traced.values()), body)

    def apply(self, c_function: Any, arrays: Sequence[Array], leaves: Sequence[Any] | None) -> Any:
        """Changes in place reach the `leaves`, unless those are None."""
        results = self.function.apply(c_function, arrays, self.count)
        for place in reversed(self.changed):
            value = results.pop()
            if leaves is not None:
                leaves[place][...] = value
        remaining = iter(results)
        return _tree.unflatten(
            self.structure, (x._adopt(next(remaining)) if isinstance(x, Array) else x for x in self.models)
        )


class _Static:
    """Keeps an argument whole, and out of the trace."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _flat_call(
    function: _Function, arguments: Sequence[Any], options: dict[str, Any]
) -> tuple[list[Any], Hashable, _Function]:
    """The leaves of a call, its structure, and the function as one of such leaves."""
    leaves, structure = _tree.flatten((tuple(arguments), options))

    def of_leaves(given: list[Any]) -> Any:
        positional, named = _tree.unflatten(structure, (x.value if type(x) is _Static else x for x in given))
        return function(*positional, **named)

    return leaves, structure, of_leaves


def _traced(leaves: Sequence[Any], device: Device) -> dict[int, Array]:
    """The leaves that become parameters. A Python number stays weak, and a bool stays out."""
    return {
        place: call("td_snapshot", x, device=device) if type(x) in NUMBERS else as_array(x, device)
        for place, x in enumerate(leaves)
        if is_numeric(x) and type(x) is not bool
    }


def _signature(x: Array) -> Hashable:
    """Within another trace, an array may stand for a Python number, which promotes differently."""
    may_be_weak = not x.shape and x._device._context.recording
    return (
        x.shape,
        x._code,
        may_be_weak
        and call(
            "td_add", x, zeros((), dtype="int8" if x.dtype.kind in "iu" else "float16", device=x._device)
        ).dtype,
    )


class Compiled:
    """A function that `jit` has made."""

    def __init__(
        self, function: _Function, static_argnums: int | Sequence[int], static_argnames: str | Sequence[str]
    ) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function = function
        self._numbers = [static_argnums] if isinstance(static_argnums, int) else list(static_argnums)
        self._names = {static_argnames} if isinstance(static_argnames, str) else set(static_argnames)
        if self._numbers or self._names:
            self._match_names_and_numbers()
        self._traces: dict[Hashable, _Trace] = {}
        self._encoded: tuple[Hashable, Any, Program, Any] | None = None

    def _match_names_and_numbers(self) -> None:
        """A static argument is so whether it is given by position or by name."""
        parameters = inspect.signature(self._function).parameters
        kinds = [parameter.kind for parameter in parameters.values()]
        if inspect.Parameter.VAR_KEYWORD not in kinds and (unknown := self._names - set(parameters)):
            raise errors.ArgumentError(
                f"jit: static_argnames has {sorted(unknown)}, which the function does not take"
            )
        names = [name for name, p in parameters.items() if p.kind <= inspect.Parameter.POSITIONAL_OR_KEYWORD]
        if inspect.Parameter.VAR_POSITIONAL not in kinds:
            self._numbers = positions("jit: static_argnums", self._numbers, len(names))
        self._names |= {name for number, name in enumerate(names) if number in self._numbers}
        self._numbers += [number for number, name in enumerate(names) if name in self._names]

    def _flatten(
        self, arguments: Sequence[Any], options: dict[str, Any]
    ) -> tuple[list[Any], Hashable, _Function]:
        if self._numbers or self._names:
            count = len(arguments)
            arguments = [
                _Static(x) if {i, i - count} & set(self._numbers) else x for i, x in enumerate(arguments)
            ]
            options = {name: _Static(x) if name in self._names else x for name, x in options.items()}
        return _flat_call(self._function, arguments, options)

    @staticmethod
    def _key(leaves: Sequence[Any], described: dict[int, Hashable]) -> Hashable:
        values = [x.value if type(x) is _Static else x for x in leaves]
        key: tuple[Any, ...] = tuple([(type(x), described.get(i, x)) for i, x in enumerate(values)])
        try:
            hash(key)
        except TypeError as cause:
            raise errors.DTypeError(
                f"jit: an argument that is static, or no array, must be hashable: {cause}"
            ) from None
        return key

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        leaves, structure, function = self._flatten(arguments, options)
        device = device_of("jit", leaves)
        with device._context:
            traced = _traced(leaves, device)
            key = device, structure, self._key(leaves, {i: _signature(x) for i, x in traced.items()})
            trace = self._traces.pop(key, None) or _Trace(device, function, leaves, traced)
            self._traces[key] = trace
            if len(self._traces) > _MOST_TRACES:
                del self._traces[next(iter(self._traces))]
            return trace.apply(c.td_function_call, list(traced.values()), leaves)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def encode(self, encoder: Any, /, *arguments: Any, **options: Any) -> Any:
        """Adds one call to a `wgpu.GPUCommandEncoder`. Submit that before any other use of the results or variables.

        It is fastest where the arguments are the same variables each time, or there are none.
        """
        leaves, structure, _ = self._flatten(arguments, options)
        is_lasting = all(x._is_variable if isinstance(x, Array) else isinstance(x, Hashable) for x in leaves)
        key = (
            structure,
            self._key(
                leaves, {i: id(x) for i, x in enumerate(leaves) if is_numeric(x) and type(x) not in NUMBERS}
            ),
        )
        if not is_lasting or self._encoded is None or self._encoded[0] != key:
            self._encoded = key, leaves, *self._record(device_of("jit", leaves), arguments, options)
        program, outputs = self._encoded[2:]
        program.encode(encoder)
        results, returned = _tree.flatten(outputs)
        return _tree.unflatten(
            returned, (x._adopt(call("td_snapshot", x)) if isinstance(x, Array) else x for x in results)
        )

    def _record(
        self, device: Device, arguments: Sequence[Any], options: dict[str, Any]
    ) -> tuple[Program, Any]:
        """A program that puts the results into variables. A first trace only finds their shapes."""
        shapes = _Trace(device, lambda _: self(*arguments, **options), [], {})
        outputs = [x._adopt(variable(x)) if isinstance(x, Array) else x for x in shapes.models]

        def step() -> None:
            for output, result in zip(outputs, _tree.flatten(self(*arguments, **options))[0], strict=True):
                if isinstance(output, Array):
                    output[...] = result

        return record(step, device=device), _tree.unflatten(shapes.structure, outputs)


def jit(
    function: _Function | None = None,
    /,
    *,
    static_argnums: int | Sequence[int] = (),
    static_argnames: str | Sequence[str] = (),
) -> Any:
    """Traces the function once for each set of shapes and dtypes, and replays that trace at later calls.

    It updates the variables that it closes over, random generators among them; any other array that it closes
    over is fixed. Static arguments, bools and strings are part of the trace. It cannot read values back.
    """
    if function is None:
        return functools.partial(jit, static_argnums=static_argnums, static_argnames=static_argnames)
    if not callable(function):
        raise errors.DTypeError(f"jit: takes a function, not {type(function).__name__}")
    return Compiled(function, static_argnums, static_argnames)


def checkpoint(function: _Function, /) -> _Function:
    """The same function, whose gradient computes its intermediate results again instead of keeping them."""

    @functools.wraps(function, updated=())
    def recomputed(*arguments: Any, **options: Any) -> Any:
        leaves, _, of_leaves = _flat_call(function, arguments, options)
        traced = {i: x for i, x in enumerate(leaves) if isinstance(x, Array) and not x.quantization}
        trace = _Trace(device_of("checkpoint", leaves), of_leaves, leaves, traced)
        with trace.function:
            return trace.apply(c.td_function_checkpoint, list(traced.values()), leaves)

    return recomputed


def _moved(x: Array, source: Any, destination: Any) -> Array:
    if not isinstance(source, int) or not isinstance(destination, int):
        raise errors.DTypeError(f"vmap: an axis must be an integer, not {source or destination!r}")
    if not -x.ndim <= (source or destination) < x.ndim:
        raise errors.AxisError(f"vmap: axis {source or destination} is out of range for shape {x.shape}")
    return x._adopt(call("td_moveaxis", x, source, destination))


def _placed(result: Any, axis: Any) -> Any:
    if not isinstance(result, Array):
        return result
    if axis is not None:
        return _moved(result, 0, axis)
    with result.device._context:
        if c.td_strides(result._tensor()).values[0] != 0:
            raise errors.ArgumentError(
                "vmap: out_axes is None for a result that depends on a mapped argument"
            )
    return result[0]


def vmap(function: _Function, in_axes: Any = 0, out_axes: Any = 0) -> _Function:
    """The function applied to each index along an axis of its arguments, as batched ops.

    `in_axes` is an axis, or None for an argument that all share, or a tuple of those with one for each argument;
    containers may have one for each part. Keyword arguments are mapped along axis 0. `out_axes` is likewise.
    """

    @functools.wraps(function, updated=())
    def mapped(*arguments: Any, **options: Any) -> Any:
        leaves, _, of_leaves = _flat_call(function, arguments, options)
        axes = _tree.leaves_like("vmap: in_axes", _tree.flatten(arguments)[1], in_axes, spreads=True)
        axes += [0] * (len(leaves) - len(axes))
        device = device_of("vmap", leaves)
        batches = {
            i: _moved(as_array(leaves[i], device), axis, 0) for i, axis in enumerate(axes) if axis is not None
        }
        trace = _Trace(device, of_leaves, leaves, {i: _stand_in(x, x.shape[1:]) for i, x in batches.items()})
        with trace.function:
            results, structure = _tree.flatten(trace.apply(c.td_function_map, list(batches.values()), None))
        places = _tree.leaves_like("vmap: out_axes", structure, out_axes, spreads=True)
        return _tree.unflatten(structure, map(_placed, results, places))

    return mapped
