"""Derivatives of functions on arrays, and on tuples, lists and dicts of them. The signatures are JAX's."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from . import _dtypes, _tree, errors
from ._array import Array
from ._c import c
from ._call import call
from ._creation import ones_like, zeros_like
from ._tracing import Function, as_array, device_of, is_numeric, is_tracing

__all__ = ["custom_vjp", "grad", "jvp", "stop_gradient", "value_and_grad", "vjp"]

_Function = Callable[..., Any]


def _like(models: Sequence[Array], arrays: Sequence[Array]) -> list[Array]:
    return [model._adopt(x) for model, x in zip(models, arrays, strict=True)]


class _Linearized:
    """One call of a function, with what its derivatives need."""

    def __init__(self, name: str, function: _Function, primals: Sequence[Any], has_aux: bool) -> None:
        leaves, self.inputs = _tree.flatten(tuple(primals))
        self.name, self.device = name, device_of(name, leaves)
        self.arguments = [as_array(x, self.device) for x in leaves]

        def body(parameters: list[Array]) -> list[Array]:
            value = function(*_tree.unflatten(self.inputs, parameters))
            if has_aux:
                if not isinstance(value, tuple | list) or len(value) != 2:
                    raise errors.DTypeError(f"{name}: with has_aux, the function must return a pair")
                value, self.aux = value
            results, self.outputs = _tree.flatten(value)
            self.results = [as_array(x, self.device) for x in results]
            return self.results

        self.traced = Function(self.device, c.TD_TRACE_VALUES, self.arguments, body)
        self.value = _tree.unflatten(self.outputs, self.results)

    def _arrays(self, what: str, structure: _tree.Structure | None, tree: Any) -> list[Array | None]:
        leaves = _tree.leaves_like(f"{self.name}: {what}", structure, tree)
        return [None if x is None else as_array(x, self.device) for x in leaves]

    def pull(self, cotangent: Any) -> tuple[Any, ...]:
        cotangents = self._arrays("the cotangent", self.outputs, cotangent)
        gradients = self.traced.apply(c.td_function_vjp, cotangents, len(self.arguments))
        return tuple(_tree.unflatten(self.inputs, _like(self.arguments, gradients)))

    def push(self, tangents: Sequence[Any]) -> Any:
        results = self.traced.apply(
            c.td_function_jvp, self._arrays("tangents", self.inputs, tangents), len(self.results)
        )
        return _tree.unflatten(self.outputs, _like(self.results, results))


def vjp(function: _Function, /, *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """The function's value, and a pullback from a cotangent like it to a tuple with a gradient for each primal.

    With `has_aux` the function returns a pair, whose second part is not differentiated, and comes third.
    """
    linear = _Linearized("vjp", function, primals, has_aux)
    return (linear.value, linear.pull, linear.aux) if has_aux else (linear.value, linear.pull)


def jvp(
    function: _Function, primals: Sequence[Any], tangents: Sequence[Any], has_aux: bool = False
) -> tuple[Any, ...]:
    """The function's value at the primals, and its derivative there along the tangents."""
    if not isinstance(primals, tuple | list) or not isinstance(tangents, tuple | list):
        raise errors.DTypeError(
            "jvp: the primals and the tangents must each be a tuple or a list of arguments"
        )
    linear = _Linearized("jvp", function, primals, has_aux)
    with linear.traced:
        tangent = linear.push(tangents)
    return (linear.value, tangent, linear.aux) if has_aux else (linear.value, tangent)


def positions(name: str, numbers: int | Sequence[int], count: int) -> list[int]:
    """Argument numbers, checked, with negative ones counted from the end."""
    listed = [numbers] if isinstance(numbers, int) else list(numbers)
    if not all(-count <= n < count for n in listed) or len({n % count for n in listed}) < len(listed):
        raise errors.ArgumentError(f"{name} is {numbers}, but must name some of {count} arguments, each once")
    return [n % count for n in listed]


def _check_loss(value: Any) -> None:
    if not isinstance(value, Array) or value.dtype not in _dtypes.KINDS["real floating"]:
        kind = value.dtype if isinstance(value, Array) else type(value).__name__
        raise errors.DTypeError(
            f"grad: the function must return one real float, not {kind}; see has_aux and vjp"
        )
    if value.shape != ():
        raise errors.ShapeError(
            f"grad: the function must return a scalar, not shape {value.shape}; sum it, or use vjp"
        )


def value_and_grad(function: _Function, argnums: int | Sequence[int] = 0, has_aux: bool = False) -> _Function:
    """As `grad`, but the new function returns the pair of what `function` does and the gradient."""

    @functools.wraps(function, updated=())
    def differentiated(*arguments: Any, **options: Any) -> tuple[Any, Any]:
        chosen = positions("grad: argnums", argnums, len(arguments))

        def of_chosen(*parameters: Any) -> Any:
            given = dict(zip(chosen, parameters, strict=True))
            return function(*(given.get(i, x) for i, x in enumerate(arguments)), **options)

        linear = _Linearized("grad", of_chosen, [arguments[i] for i in chosen], has_aux)
        with linear.traced:
            _check_loss(linear.value)
            gradients = linear.pull(ones_like(linear.value))
        value = (linear.value, linear.aux) if has_aux else linear.value
        return value, gradients[0] if isinstance(argnums, int) else gradients

    return differentiated


def grad(function: _Function, argnums: int | Sequence[int] = 0, has_aux: bool = False) -> _Function:
    """A function that gives the gradient of a scalar one, with respect to the arguments that `argnums` names.

    With `has_aux`, `function` returns a pair of the scalar and anything else, and so does the new one.
    """
    both = value_and_grad(function, argnums, has_aux)

    @functools.wraps(function, updated=())
    def differentiated(*arguments: Any, **options: Any) -> Any:
        value, gradient = both(*arguments, **options)
        return (gradient, value[1]) if has_aux else gradient

    return differentiated


def stop_gradient(tree: Any, /) -> Any:
    """The same values, through which no gradient flows."""
    leaves, structure = _tree.flatten(tree)
    return _tree.unflatten(
        structure, (x._adopt(call("td_stop_gradient", x)) if isinstance(x, Array) else x for x in leaves)
    )


class custom_vjp:
    """A decorator for a function, such as a custom kernel, whose derivative `defvjp` gives."""

    def __init__(self, function: _Function, nondiff_argnums: Sequence[int] = ()) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function, self._fixed = function, nondiff_argnums
        self._rules: tuple[_Function, _Function] | None = None
        self._in_rules: set[object] = (
            set()
        )  # The devices on which a rule is running, and may call the function.

    def defvjp(self, forward: _Function, backward: _Function) -> None:
        """`forward(*arguments)` gives `(value, residuals)`, and `backward(residuals, cotangent)` a tuple with a
        gradient, or None, for each argument. Those in `nondiff_argnums` get none, and come first in `backward`.
        """
        self._rules = forward, backward

    def __call__(self, *arguments: Any) -> Any:
        device = device_of("custom_vjp", _tree.flatten(arguments)[0])
        with device._context:
            if not is_tracing(device) or device in self._in_rules:
                return self._function(*arguments)
            if self._rules is None:
                raise errors.StateError("custom_vjp: the function has no derivative yet; call its defvjp")
            self._in_rules.add(device)
            try:
                return self._with_rules(*self._rules, arguments)
            finally:
                self._in_rules.remove(device)

    def _with_rules(self, forward: _Function, backward: _Function, arguments: Sequence[Any]) -> Any:
        fixed = positions("custom_vjp: nondiff_argnums", self._fixed, len(arguments))
        leaves, inputs = _tree.flatten(tuple(x for i, x in enumerate(arguments) if i not in fixed))
        device = device_of("custom_vjp", leaves)
        arrays = [as_array(x, device) for x in leaves if is_numeric(x)]
        value, residuals = forward(*arguments)
        results, outputs = _tree.flatten(value)
        results = [as_array(x, device) for x in results]

        def body(cotangents: list[Array]) -> list[Array]:
            given = backward(*(arguments[i] for i in fixed), residuals, _tree.unflatten(outputs, cotangents))
            gradients = _tree.leaves_like("custom_vjp: what backward returns", inputs, given)
            gradients = [g for g, x in zip(gradients, leaves, strict=True) if is_numeric(x)]
            return [
                zeros_like(x) if g is None else as_array(g, device)
                for g, x in zip(gradients, arrays, strict=True)
            ]

        with Function(device, c.TD_TRACE_SHAPES, results, body) as traced:
            return _tree.unflatten(outputs, _like(results, traced.derive(arrays, results)))
