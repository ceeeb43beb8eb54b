"""From implementations to public functions.

An implementation has the signature of NumPy's function of its name, less a trailing underscore. It takes
arrays of any kind, and raises `UnsupportedError` for what the device cannot do. Its public form gives the
results their classes, and falls back to NumPy on the host.
"""

import functools
import importlib
import inspect
import sys
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any, TypeVar

import numpy as np

from .. import _host, _views, errors
from .._array import Array
from .._c import c
from .._call import call
from .._checks import require
from .._creation import zeros_like
from .._device import default_device, using
from .._dtypes import INEXACT
from .._tracing import Function, is_tracing
from . import _ndarray

_Function = TypeVar("_Function", bound=Callable[..., Any])

# All by NumPy's own object.
IMPLEMENTATIONS: dict[Any, Callable[..., Any]] = {}
UFUNCS: dict[Any, Any] = {}
PUBLIC: dict[Any, Any] = {}

_NAMESPACES = {
    "_emath": "numpy.lib.scimath",
    "_fft": "numpy.fft",
    "_linalg": "numpy.linalg",
    "_stride_tricks": "numpy.lib.stride_tricks",
}
_VIEW_FUNCTIONS: set[Callable[..., Any]] = set()

# Reading and writing files and text is the host's work by nature, and no cause for a warning.
INPUT_AND_OUTPUT = frozenset(
    """array2string array_repr array_str base_repr binary_repr format_float_positional format_float_scientific
    fromfile fromiter fromregex fromstring genfromtxt load loadtxt save savetxt savez savez_compressed""".split()  # noqa: SIM905
)
# These touch no array's elements, and are NumPy's own.
WITHOUT_DATA = frozenset(
    """broadcast_shapes datetime_data frompyfunc get_include get_printoptions getbufsize geterr geterrcall info
    isdtype isscalar issubdtype iterable mintypecode printoptions promote_types set_printoptions setbufsize
    seterrcall show_config show_runtime test typename""".split()  # noqa: SIM905
)
# Whether each computes.
_SUBPACKAGES = {"dtypes": False, "exceptions": False, "ma": True, "polynomial": True, "typing": False}


def without_unset(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not np._NoValue}


def _on_its_device(
    implementation: Callable[..., Any], arguments: Sequence[Any], options: dict[str, Any]
) -> Any:
    """Host operands and constants go where the first array is."""
    for value in (*arguments, *options.values()):
        x = value[0] if type(value) in (list, tuple) and value else value
        if isinstance(x, Array):
            if x._device is default_device():
                break
            with using(x._device):
                return implementation(*arguments, **options)
    return implementation(*arguments, **options)


def _present(result: Any, given: Sequence[Any], classes: tuple[type, type], are_views: bool) -> Any:
    """`classes` has one for rank 0, and one for the rest."""
    if not isinstance(result, Array):
        if not isinstance(result, tuple | list):
            return result
        items = [_present(item, given, classes, are_views) for item in result]
        return result._make(items) if hasattr(result, "_make") else type(result)(items)
    for value in given:
        if result is value or (type(value) is tuple and any(result is item for item in value)):
            if not are_views or type(result) is not Array or classes[1] is Array:
                return result
            result = _views.alias(result)
    if not are_views and result._storage and result._storage.owner() is not result:
        result = call("td_snapshot", result)  # NumPy's result is new, though ours ended in a view.
    _ndarray.set_class(result, classes[bool(result.shape)])
    return result


def run_plain(implementation: Callable[..., Any], arguments: Sequence[Any], options: dict[str, Any]) -> Any:
    """For NumPy's functions on plain arrays, whose results are plain too."""
    result = _on_its_device(implementation, arguments, options)
    return _present(
        result, (*arguments, *options.values()), (Array, Array), implementation in _VIEW_FUNCTIONS
    )


def _without_derivative(name: str, inputs: list[Array], result: Any) -> Any:
    """A result from the host, which a gradient must not take for a constant."""
    if not isinstance(result, Array) or result.dtype not in INEXACT or result._storage:
        return result

    def backward(cotangents: list[Array]) -> list[Array]:
        message = f"{name} runs on the host, and has no derivative; see treadle.custom_vjp"
        return [require(zeros_like(x), cotangents[0] == 0, message) for x in inputs]

    with Function(result.device, c.TD_TRACE_SHAPES, [result], backward) as traced:
        return traced.derive(inputs, [result])[0]


def run_on_host(name: str, original: Any, arguments: Sequence[Any], options: dict[str, Any], why: str) -> Any:
    if name.removeprefix("numpy.") not in INPUT_AND_OUTPUT:
        _host.report(name, why)
    result = _host.run(original, arguments, options, upload=True)
    inputs: list[Any] = []
    _host.map_nested(inputs.append, (*arguments, options))
    inputs = [x for x in inputs if isinstance(x, Array) and x.dtype in INEXACT]
    if inputs and is_tracing(inputs[0].device):
        result = _host.map_nested(functools.partial(_without_derivative, name, inputs), result)
    return _present(result, (*arguments, *options.values()), (_ndarray.ndarray, _ndarray.ndarray), True)


def qualified_name(original: Any) -> str:
    return f"{getattr(original, '__module__', None) or 'numpy'}.{original.__name__}"


def public_form(
    implementation: Callable[..., Any], original: Any, name: str, *, gives_scalars: bool = True
) -> Callable[..., Any]:
    are_views = implementation in _VIEW_FUNCTIONS
    classes = (_ndarray.scalar if gives_scalars else _ndarray.ndarray, _ndarray.ndarray)

    def public(*arguments: Any, **options: Any) -> Any:
        try:
            result = _on_its_device(implementation, arguments, options)
        except errors.UnsupportedError as cause:
            if original is None or isinstance(cause, errors.HostFallbackError):
                raise
            why = str(cause)
        else:
            return _present(result, (*arguments, *options.values()), classes, are_views)
        return run_on_host(name, original, arguments, options, why)

    return public


def _like(original: Any, public: Callable[..., Any], note: str | None) -> Callable[..., Any]:
    functools.update_wrapper(public, original, ("__name__", "__qualname__"), ())
    public.__module__ = "treadle." + qualified_name(original).rpartition(".")[0]
    public.__doc__ = "\n\n".join(inspect.cleandoc(text) for text in (original.__doc__, note) if text)
    return public


def _register(implementation: _Function, *, gives_scalars: bool) -> _Function:
    module = importlib.import_module(_NAMESPACES.get(implementation.__module__.rpartition(".")[2], "numpy"))
    name = implementation.__name__
    # Some functions come and go with NumPy's versions.
    if original := getattr(module, name, None) or getattr(module, name.removesuffix("_"), None):
        public = public_form(implementation, original, qualified_name(original), gives_scalars=gives_scalars)
        note = implementation.__doc__ and f"On the device: {inspect.cleandoc(implementation.__doc__)}"
        IMPLEMENTATIONS[original], PUBLIC[original] = implementation, _like(original, public, note)
    return implementation


def function(implementation: _Function) -> _Function:
    """Registers a function that gives new arrays, and scalars for rank 0."""
    return _register(implementation, gives_scalars=True)


def array_function(implementation: _Function) -> _Function:
    """Registers a function that gives new arrays, of rank 0 too."""
    return _register(implementation, gives_scalars=False)


def view_function(implementation: _Function) -> _Function:
    """Registers a function that may give its argument or views of it."""
    _VIEW_FUNCTIONS.add(implementation)
    return _register(implementation, gives_scalars=False)


def scalar_or_view_function(implementation: _Function) -> _Function:
    """The same, with scalars for rank 0."""
    _VIEW_FUNCTIONS.add(implementation)
    return _register(implementation, gives_scalars=True)


def host_form(original: Any) -> Callable[..., Any]:
    def public(*arguments: Any, **options: Any) -> Any:
        return run_on_host(qualified_name(original), original, arguments, options, "it has no device form")

    return _like(original, public, "Runs on the host.")


class _Subpackage(ModuleType):
    """One of NumPy's, loaded on first use. Those that compute do so on host copies, and say so."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") and name != "__all__":
            raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")
        if _SUBPACKAGES[self.__name__.removeprefix("numpy.")]:
            _host.report(self.__name__, "it has no device form")
        return getattr(importlib.import_module(self.__name__), name)


def publish(namespace: dict[str, Any], module: ModuleType) -> Callable[[str], Any]:
    """Gives a module the functions of NumPy's `module`, and returns its `__getattr__` for the other names."""
    names = getattr(module, "__all__", None) or [name for name in vars(module) if name[0] != "_"]
    namespace["__all__"] = sorted(set(names) - {"core", "f2py", "test"})
    namespace["__dir__"] = lambda: sorted({*namespace, *namespace["__all__"]})
    for name in set(names) - set(namespace):
        original = vars(module).get(name)
        if module is np and name in _SUBPACKAGES:
            namespace[name] = sys.modules[f"treadle.numpy.{name}"] = _Subpackage(f"numpy.{name}")
        elif (
            inspect.isroutine(original)
            or isinstance(original, np.ufunc)
            or hasattr(original, "_implementation")
        ):
            namespace[name] = PUBLIC.get(original) or (
                original if name in WITHOUT_DATA else host_form(original)
            )

    def attribute(name: str) -> Any:
        if name.startswith("__") and not name.startswith("__array"):
            raise AttributeError(f"module {namespace['__name__']!r} has no attribute {name!r}")
        return getattr(module, name)

    return attribute
