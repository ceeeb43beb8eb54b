"""NumPy's functions and methods on plain arrays, which run the code of `treadle.numpy`.

The calls in the tables stay on the device and give plain arrays, as libraries such as Dask expect. Any
other gives NumPy arrays, from the host. Programs rely on which is which, so a call that works keeps its side.
"""

import functools
import inspect
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

import treadle as td

from . import _host, _layout, errors
from ._array import Array
from ._call import call

_UFUNCS = frozenset(
    """absolute add arccos arccosh arcsin arcsinh arctan arctan2 arctanh bitwise_and bitwise_or bitwise_xor ceil
    conjugate copysign cos cosh divide equal exp exp2 expm1 floor floor_divide greater greater_equal hypot invert
    isfinite isinf isnan left_shift less less_equal log log10 log1p log2 logaddexp logical_and logical_not
    logical_or logical_xor matmul maximum minimum multiply negative nextafter not_equal positive power reciprocal
    remainder right_shift sign signbit sin sinh sqrt square subtract tan tanh trunc vecdot""".split()  # noqa: SIM905
)
_REDUCTIONS = ("add", "multiply", "maximum", "minimum", "logical_and", "logical_or", "logaddexp")
_FUNCTIONS = frozenset(
    """all amax amin any argmax argmin argsort around astype broadcast_arrays broadcast_to can_cast clip
    concatenate copy count_nonzero cumprod cumsum cumulative_prod cumulative_sum diff dot einsum empty_like
    expand_dims flip full_like imag iscomplexobj isrealobj linspace matrix_transpose max mean meshgrid min
    moveaxis ndim nonzero ones_like outer pad prod ravel real repeat reshape result_type roll round searchsorted
    shape size sort squeeze stack std sum swapaxes take take_along_axis tensordot tile transpose tril triu
    unique_all unique_counts unique_inverse unique_values unstack var where zeros_like
    arange asarray empty eye full ones zeros
    copyto fill_diagonal may_share_memory place put put_along_axis putmask shares_memory
    cholesky linalg.cross det linalg.diagonal eigh eigvalsh inv linalg.matmul matrix_norm matrix_power matrix_rank
    linalg.matrix_transpose norm linalg.outer pinv qr slogdet solve svd svdvals linalg.tensordot linalg.trace
    linalg.vecdot vector_norm
    fft fft2 fftn fftshift hfft ifft ifft2 ifftn ifftshift ihfft irfft irfft2 irfftn rfft rfft2 rfftn""".split()  # noqa: SIM905
)
# A call with one of these options is not in the table: for all functions, and for some.
_HOST_OPTIONS = ("out", "where", "initial", "order", "casting")
_OWN_HOST_OPTIONS = {
    "around": ("decimals",), "round": ("decimals",), "concatenate": ("dtype",), "stack": ("dtype",),
    "std": ("dtype", "mean"), "var": ("dtype", "mean"), "linspace": ("retstep", "axis"), "take": ("mode",),
    "meshgrid": ("copy", "sparse"), "matrix_rank": ("tol", "hermitian"), "pinv": ("rcond", "hermitian"),
    "svd": ("compute_uv", "hermitian"), "clip": ("dtype",),
    "pad": ("stat_length", "end_values", "reflect_type"),
}  # fmt: skip
_PLAIN_REDUCTIONS = {name: f"td_{name}" for name in ("all", "any", "max", "mean", "min", "prod", "sum")}
_UFUNC_OPTIONS = ("axis", "dtype", "keepdims", "out", "subok")
_IDLE_WORDS = ("C", "K", "A", "same_kind")
_WRITERS = ("save", "savez", "savez_compressed", "savetxt", "array2string", "array_repr", "array_str")
_ADVICE = "on plain arrays it gives NumPy arrays; treadle.numpy keeps the work on the device"


def _asks_for_nothing(value: Any) -> bool:
    return value is None or value is np._NoValue or (isinstance(value, str) and value in _IDLE_WORDS)


@functools.cache
def _parameters(function: Any) -> list[str]:
    parameters = inspect.signature(function).parameters.values()
    return [parameter.name for parameter in parameters if parameter.kind < parameter.VAR_POSITIONAL]


def _stays_on_device(function: Any, ours: Any, arguments: Sequence[Any], options: dict[str, Any]) -> bool:
    name = function.__name__
    given = dict(zip(_parameters(ours), arguments, strict=False)) | options
    if isinstance(given.get("out"), Array) or (name == "copyto" and isinstance(given["dst"], Array)):
        return True
    if name not in _FUNCTIONS and f"{function.__module__[len('numpy.') :]}.{name}" not in _FUNCTIONS:
        return False
    if name == "where" and len(arguments) == 1:
        return False
    options_in_question = (*_HOST_OPTIONS, *_OWN_HOST_OPTIONS.get(name, ()))
    return all(_asks_for_nothing(given.get(option)) for option in options_in_question)


def _on_host(name: str, function: Any, arguments: Sequence[Any], options: dict[str, Any], why: str) -> Any:
    if name not in _WRITERS:
        _host.report(f"numpy.{name}", why)
    return _host.run(function, arguments, options, upload=False)


def plain_reduction(name: str, x: Array, arguments: Sequence[Any], options: dict[str, Any]) -> Array | None:
    """The result of a method such as `x.sum(1)`, if the C function does all that NumPy asks for."""
    if name not in _PLAIN_REDUCTIONS or not x.shape or _layout.may_be_permuted(x):
        return None
    if len(arguments) + ("axis" in options) > 1 or not options.keys() <= {"axis", "keepdims"}:
        return None
    axis = arguments[0] if arguments else options.get("axis")
    return call(_PLAIN_REDUCTIONS[name], x, axis, options.get("keepdims", False))


def call_method(name: str, x: Array, arguments: Sequence[Any], options: dict[str, Any]) -> Any:
    """An array's method, which has the arguments of NumPy's function and never leaves the device."""
    if (result := plain_reduction(name, x, arguments, options)) is not None:
        return result
    registry = td.numpy._registry
    with errors.translated(name):
        return registry.run_plain(registry.IMPLEMENTATIONS[getattr(np, name)], (x, *arguments), options)


def apply_function(
    function: Any, types: Iterable[type], arguments: Sequence[Any], options: dict[str, Any]
) -> Any:
    if not all(issubclass(kind, Array | np.ndarray) for kind in types):
        return NotImplemented
    registry, why = td.numpy._registry, _ADVICE
    ours = registry.IMPLEMENTATIONS.get(function)
    if ours and _stays_on_device(function, ours, arguments, options):
        try:
            return registry.run_plain(ours, arguments, registry.without_unset(options))
        except errors.UnsupportedError as cause:
            # Dask asks for an array of records, and takes a TypeError to mean that it must keep the fields apart.
            if function.__name__.endswith("_like") and np.dtype(options.get("dtype")).names:
                raise errors.DTypeError(f"{function.__name__}: {cause}") from None
            why = str(cause)
    return _on_host(function.__name__, function, arguments, options, why)


def has_foreign_operand(inputs: Sequence[Any], options: dict[str, Any]) -> bool:
    """Whether another library's object should get its turn at a ufunc."""
    operands = (*inputs, *options.get("out", ()))
    return any(hasattr(x, "__array_ufunc__") and not isinstance(x, Array | np.ndarray) for x in operands)


def _ufunc_stays_on_device(name: str, method: str, inputs: Sequence[Any], options: dict[str, Any]) -> bool:
    changed = inputs[:1] if method == "at" else options.get("out", ())
    if any(isinstance(x, Array) for x in changed):
        return True
    if name not in {"__call__": _UFUNCS, "reduce": _REDUCTIONS}.get(method, ()):
        return False
    if method == "__call__" and options.get("dtype") is not None:
        dtypes: list[Any] = [
            x if isinstance(x, Array | int | float | complex) else np.asarray(x) for x in inputs
        ]
        if not td.can_cast(td.result_type(*dtypes), options["dtype"]):
            return False
    return all(option in _UFUNC_OPTIONS or _asks_for_nothing(value) for option, value in options.items())


def apply_ufunc(ufunc: np.ufunc, method: str, inputs: Sequence[Any], options: dict[str, Any]) -> Any:
    if has_foreign_operand(inputs, options):
        return NotImplemented
    registry, why = td.numpy._registry, _ADVICE
    ours = registry.UFUNCS.get(ufunc)
    try:
        if ours and _ufunc_stays_on_device(ufunc.__name__, method, inputs, options):
            return registry.run_plain(ours.implementation(method), inputs, registry.without_unset(options))
    except errors.UnsupportedError as cause:
        why = str(cause)
    return _on_host(ufunc.__name__, getattr(ufunc, method), inputs, options, why)
