"""Neural network layers, with the arguments of `torch.nn.functional`."""

from collections.abc import Callable
from typing import Any, Literal

from . import errors
from ._array import Array, Shape
from ._c import choice
from ._call import as_integers, call, call_many, descriptor
from ._creation import asarray
from ._dtypes import DTypeLike
from ._types import finfo

__all__ = [
    "avg_pool1d", "avg_pool2d", "batch_norm", "conv1d", "conv2d", "gelu", "interpolate", "layer_norm",
    "linear", "log_softmax", "max_pool1d", "max_pool2d", "relu", "rms_norm", "rope",
    "scaled_dot_product_attention", "silu", "softmax",
]  # fmt: skip


def _softmax(name: str, input: Array, dim: int | None, dtype: DTypeLike | None) -> Array:
    x = asarray(input, dtype=dtype)
    implied = 0 if x.ndim in (0, 1, 3) else 1
    return call(name, x, implied if dim is None else dim)


def softmax(input: Array, dim: int | None = None, *, dtype: DTypeLike | None = None) -> Array:
    return _softmax("td_softmax", input, dim, dtype)


def log_softmax(input: Array, dim: int | None = None, *, dtype: DTypeLike | None = None) -> Array:
    return _softmax("td_log_softmax", input, dim, dtype)


def _trailing_axes(operation: str, x: Array, normalized_shape: Shape) -> range:
    shape = as_integers(operation, normalized_shape)
    if not shape or x.shape[-len(shape) :] != shape:
        raise errors.ShapeError(f"{operation}: the shape {x.shape} does not end in {shape}")
    return range(-len(shape), 0)


def layer_norm(
    input: Array,
    normalized_shape: Shape,
    weight: Array | None = None,
    bias: Array | None = None,
    eps: float = 1e-5,
) -> Array:
    x = asarray(input)
    return call("td_layer_norm", x, _trailing_axes("layer_norm", x, normalized_shape), weight, bias, eps)


def _default_epsilon(x: Array) -> float:
    """That of the dtype in which PyTorch computes, which for the 16-bit floats is float32."""
    return finfo("float32" if x.itemsize == 2 else x).eps


def rms_norm(
    input: Array, normalized_shape: Shape, weight: Array | None = None, eps: float | None = None
) -> Array:
    x = asarray(input)
    axes = _trailing_axes("rms_norm", x, normalized_shape)
    return call("td_rms_norm", x, axes, weight, _default_epsilon(x) if eps is None else eps)


def batch_norm(
    input: Array,
    running_mean: Array | None,
    running_var: Array | None,
    weight: Array | None = None,
    bias: Array | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Array:
    if training and (running_mean is not None or running_var is not None):
        raise errors.UnsupportedError("batch_norm: running statistics are not updated; pass None for both")
    return call("td_batch_norm", input, running_mean, running_var, weight, bias, eps)


def relu(input: Array) -> Array:
    return call("td_relu", input)


def silu(input: Array) -> Array:
    return call("td_silu", input)


def gelu(input: Array, approximate: Literal["none", "tanh"] = "none") -> Array:
    if approximate not in ("none", "tanh"):
        raise errors.ArgumentError(f"gelu: approximate is 'none' or 'tanh', not {approximate!r}")
    return call("td_gelu" if approximate == "none" else "td_gelu_tanh", input)


def linear(input: Array, weight: Array, bias: Array | None = None) -> Array:
    return call("td_linear", input, weight, bias)


def rope(
    input: Array, positions: Array, frequencies: Array, pairs: Literal["halves", "adjacent"] = "halves"
) -> Array:
    """Rotary embedding: turns pair i of the last axis by `positions * frequencies[i]`."""
    return call("td_rope", input, positions, frequencies, choice("TD_ROPE_", pairs))


def _convolution(stride: Shape, padding: Shape | str, dilation: Shape, groups: int) -> Any:
    if groups == 0:
        raise errors.ArgumentError("conv: groups must be positive, not 0")
    same = False
    if isinstance(padding, str):
        if padding not in ("valid", "same"):
            raise errors.ArgumentError(f"conv: padding is a size, 'valid' or 'same', not {padding!r}")
        same, padding = padding == "same", ()
    return descriptor(
        "td_conv_desc", stride=stride, padding=padding, dilation=dilation, groups=groups, same=same
    )


def conv1d(
    input: Array,
    weight: Array,
    bias: Array | None = None,
    stride: Shape = 1,
    padding: Shape | str = 0,
    dilation: Shape = 1,
    groups: int = 1,
) -> Array:
    return call("td_conv1d", input, weight, bias, _convolution(stride, padding, dilation, groups))


def conv2d(
    input: Array,
    weight: Array,
    bias: Array | None = None,
    stride: Shape = 1,
    padding: Shape | str = 0,
    dilation: Shape = 1,
    groups: int = 1,
) -> Array:
    return call("td_conv2d", input, weight, bias, _convolution(stride, padding, dilation, groups))


def _window(kernel: Shape, stride: Shape | None, padding: Shape, **others: Any) -> Any:
    steps = () if stride is None else stride
    return descriptor("td_pool_desc", kernel=kernel, stride=steps, padding=padding, **others)


def _max_pool(name: str) -> Callable[..., Any]:
    def pool(
        input: Array,
        kernel_size: Shape,
        stride: Shape | None = None,
        padding: Shape = 0,
        dilation: Shape = 1,
        ceil_mode: bool = False,
        return_indices: bool = False,
    ) -> Array | tuple[Array, ...]:
        """The maxima, and with `return_indices` also where each is in its channel."""
        window = _window(kernel_size, stride, padding, ceil_mode=ceil_mode, dilation=dilation)
        return (
            tuple(call_many(f"td_{name}", input, window))
            if return_indices
            else call(f"td_{name}", input, window)
        )

    pool.__name__ = pool.__qualname__ = name
    return pool


def _average_pool(name: str) -> Callable[..., Array]:
    def pool(
        input: Array,
        kernel_size: Shape,
        stride: Shape | None = None,
        padding: Shape = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> Array:
        if divisor_override == 0:
            raise errors.ArgumentError(f"{name}: the divisor cannot be 0")
        average = {"exclude_padding": not count_include_pad, "divisor": divisor_override or 0}
        return call(
            f"td_{name}", input, _window(kernel_size, stride, padding, ceil_mode=ceil_mode, **average)
        )

    pool.__name__ = pool.__qualname__ = name
    return pool


max_pool1d = _max_pool("max_pool1d")
max_pool2d = _max_pool("max_pool2d")
avg_pool1d = _average_pool("avg_pool1d")
avg_pool2d = _average_pool("avg_pool2d")


def interpolate(
    input: Array, size: Shape, *, mode: Literal["bilinear"], align_corners: bool | None = None
) -> Array:
    """Resizes the last two axes, without antialiasing."""
    if mode != "bilinear":
        raise errors.UnsupportedError(f"interpolate: the only mode is 'bilinear', not {mode!r}")
    lengths = as_integers("interpolate", size)
    if len(lengths) not in (1, 2):
        raise errors.ArgumentError(f"interpolate: size is a height and a width, not {lengths}")
    return call("td_resize_bilinear", input, lengths[0], lengths[-1], align_corners)


def scaled_dot_product_attention(
    query: Array,
    key: Array,
    value: Array,
    attn_mask: Array | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
    *,
    position: Array | int | None = None,
) -> Array:
    """With `is_causal`, `position` is the place of the first query among keys that may be a whole cache."""
    if dropout_p:
        raise errors.UnsupportedError("scaled_dot_product_attention: dropout is not supported")
    parts = query, key, value = asarray(query), asarray(key), asarray(value)
    ranks = len(query.shape), len(key.shape), len(value.shape)
    if min(ranks) < (rank := max(ranks)) or rank == 2:
        query, key, value = (x[(None,) * (max(rank, 3) - x.ndim)] if x.ndim >= 2 else x for x in parts)
    if not enable_gqa and key.shape[-3:-2] not in (query.shape[-3:-2], (1,)):
        raise errors.ShapeError(f"the heads of {query.shape} and {key.shape} differ, without enable_gqa")
    if scale == 0:  # To the descriptor, zero means the default.
        query = query * 0
    settings = {"scale": scale or 0, "causal": is_causal, "mask": attn_mask, "position": position}
    result = call("td_attention", query, key, value, settings)
    return result[0] if rank == 2 else result
