"""Neural network layers, with the arguments of `torch.nn.functional`."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Literal

from . import _dtypes, errors, random
from ._array import Array, Shape
from ._c import choice
from ._call import as_integers, call, call_many, descriptor
from ._creation import arange, asarray
from ._dtypes import DTypeLike
from ._losses import (
    binary_cross_entropy,
    binary_cross_entropy_with_logits,
    cross_entropy,
    huber_loss,
    kl_div,
    l1_loss,
    mse_loss,
    nll_loss,
    smooth_l1_loss,
)
from ._program import variable
from ._types import finfo

__all__ = [
    "avg_pool1d", "avg_pool2d", "batch_norm", "binary_cross_entropy", "binary_cross_entropy_with_logits", "conv1d",
    "conv2d", "conv3d", "conv_transpose1d", "conv_transpose2d", "conv_transpose3d", "cross_entropy", "dropout",
    "embedding", "gelu", "grid_sample", "group_norm", "huber_loss", "interpolate", "kl_div", "l1_loss", "layer_norm",
    "leaky_relu", "linear", "log_softmax", "max_pool1d", "max_pool2d", "mse_loss", "nll_loss", "relu", "rms_norm",
    "rope", "scaled_dot_product_attention", "silu", "smooth_l1_loss", "softmax", "softplus",
]  # fmt: skip


def _softmax(name: str, input: Array, dim: int | None, dtype: DTypeLike | None) -> Array:
    x = asarray(input, dtype=dtype)
    implied = 0 if x.ndim in (0, 1, 3) else 1
    return call(name, x, implied if dim is None else dim)


def softmax(input: Array, dim: int | None = None, *, dtype: DTypeLike | None = None) -> Array:
    """Exponentials that add up to 1 along `dim`."""
    return _softmax("td_softmax", input, dim, dtype)


def log_softmax(input: Array, dim: int | None = None, *, dtype: DTypeLike | None = None) -> Array:
    """The logarithm of `softmax`, without underflow."""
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
    """Brings the trailing axes to mean 0 and variance 1, and then scales and shifts them."""
    x = asarray(input)
    return call("td_layer_norm", x, _trailing_axes("layer_norm", x, normalized_shape), weight, bias, eps)


def _default_epsilon(x: Array) -> float:
    """That of the dtype in which PyTorch computes, which for the 16-bit floats is float32."""
    return finfo("float32" if x.itemsize == 2 else x).eps


def rms_norm(
    input: Array, normalized_shape: Shape, weight: Array | None = None, eps: float | None = None
) -> Array:
    """Divides the trailing axes by their root mean square, and then scales them."""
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
    """With `training` it normalises by the batch, and updates the running statistics in place."""
    if not training or (running_mean is None and running_var is None):
        return call("td_batch_norm", input, running_mean, running_var, weight, bias, eps)
    if not isinstance(running_mean, Array) or not isinstance(running_var, Array):
        raise errors.DTypeError(
            "batch_norm: in training, the running statistics must both be Treadle arrays, or None"
        )
    running = [x if x._is_variable else variable(x) for x in (running_mean, running_var)]
    result = call("td_batch_norm_training", input, *running, weight, bias, momentum, eps)
    for given, updated in zip((running_mean, running_var), running, strict=True):
        if given is not updated:
            given[...] = updated
    return result


def group_norm(
    input: Array, num_groups: int, weight: Array | None = None, bias: Array | None = None, eps: float = 1e-5
) -> Array:
    """Normalises each run of channels of each sample."""
    return call("td_group_norm", input, num_groups, weight, bias, eps)


def dropout(
    input: Array,
    p: float = 0.5,
    training: bool = True,
    inplace: bool = False,
    *,
    generator: random.Generator | None = None,
) -> Array:
    """Zeroes elements with probability `p`, and scales up the rest. `random.seed` seeds the default generator."""
    x = asarray(input)
    if not 0 <= p <= 1:
        raise errors.ArgumentError(f"dropout: the probability {p} is not from 0 to 1")
    if not training or p == 0:
        return x
    generator = generator or random.default_generator(x.device)
    with x.device._context:
        result = x._adopt(call("td_dropout", x, p, generator.seed, generator._counter))
        generator._counter += 1
    if inplace:
        x[...] = result
    return x if inplace else result


def embedding(input: Array, weight: Array, padding_idx: int | None = None) -> Array:
    """The rows of `weight` at the integers `input`. The row `padding_idx` gets no gradient."""
    rows = call("td_take", weight, input, 0)
    if padding_idx is None:
        return rows
    count = asarray(weight).shape[0]
    if not -count <= padding_idx < count:
        raise errors.ArgumentError(f"embedding: padding_idx {padding_idx} is not one of {count} rows")
    return call(
        "td_where",
        asarray(input, device=rows.device)[..., None] == padding_idx % count,
        call("td_stop_gradient", rows),
        rows,
    )


def leaky_relu(input: Array, negative_slope: float = 0.01) -> Array:
    """`input` where it is positive, and else that times the slope."""
    x = asarray(input)
    return call("td_where", x > 0, x, x * negative_slope)


def softplus(input: Array, beta: float = 1.0, threshold: float = 20.0) -> Array:
    """log(1 + exp(beta x)) / beta, and x itself where beta x is above the threshold."""
    x = asarray(input)
    return call("td_where", x * beta > threshold, x, call("td_logaddexp", x * beta, 0.0) / beta)


def relu(input: Array) -> Array:
    """`maximum(input, 0)`."""
    return call("td_relu", input)


def silu(input: Array) -> Array:
    """`input * sigmoid(input)`."""
    return call("td_silu", input)


def gelu(input: Array, approximate: Literal["none", "tanh"] = "none") -> Array:
    """`input` times the normal distribution function of it, or the "tanh" approximation of that."""
    if approximate not in ("none", "tanh"):
        raise errors.ArgumentError(f"gelu: approximate is 'none' or 'tanh', not {approximate!r}")
    return call("td_gelu" if approximate == "none" else "td_gelu_tanh", input)


def linear(input: Array, weight: Array, bias: Array | None = None) -> Array:
    """`input @ weight.T + bias`."""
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
    """Cross-correlates (batch, channels, length) with weights of (outputs, channels / groups, width)."""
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
    """Cross-correlates (batch, channels, height, width) with weights of (outputs, channels / groups, h, w)."""
    return call("td_conv2d", input, weight, bias, _convolution(stride, padding, dilation, groups))


def conv3d(
    input: Array,
    weight: Array,
    bias: Array | None = None,
    stride: Shape = 1,
    padding: Shape | str = 0,
    dilation: Shape = 1,
    groups: int = 1,
) -> Array:
    """Cross-correlation over three axes."""
    return call("td_conv3d", input, weight, bias, _convolution(stride, padding, dilation, groups))


def _transposed_convolution(rank: int) -> Callable[..., Array]:
    name = f"conv_transpose{rank}d"

    def convolve(
        input: Array,
        weight: Array,
        bias: Array | None = None,
        stride: Shape = 1,
        padding: Shape = 0,
        output_padding: Shape = 0,
        groups: int = 1,
        dilation: Shape = 1,
    ) -> Array:
        """The transpose of a convolution, with a weight of shape (channels, outputs / groups, kernel...)."""
        weight = asarray(weight)
        if weight.ndim != rank + 2:
            raise errors.ShapeError(
                f"{name}: the weight must have {rank + 2} axes, but has shape {weight.shape}"
            )
        if groups == 0:
            raise errors.ArgumentError(f"{name}: groups must be positive, not 0")
        steps = {"stride": stride, "padding": padding, "dilation": dilation, "output_padding": output_padding}
        return call(
            "td_conv_transpose",
            input,
            weight,
            bias,
            descriptor("td_conv_transpose_desc", groups=groups, **steps),
        )

    convolve.__name__ = convolve.__qualname__ = name
    return convolve


conv_transpose1d, conv_transpose2d, conv_transpose3d = map(_transposed_convolution, (1, 2, 3))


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
        """The mean of each window."""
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


# By PyTorch's name: Treadle's, and how many axes it resizes if that is fixed.
_SAMPLINGS = {
    "nearest": ("nearest", None), "nearest-exact": ("nearest_exact", None), "linear": ("linear", 1),
    "bilinear": ("linear", 2), "trilinear": ("linear", 3), "bicubic": ("cubic", 2),
}  # fmt: skip


def _sampling(operation: str, mode: str) -> int:
    if mode not in _SAMPLINGS:
        raise errors.UnsupportedError(f"{operation}: the mode {mode!r} is none of {', '.join(_SAMPLINGS)}")
    return choice("TD_SAMPLING_", _SAMPLINGS[mode][0])


def interpolate(
    input: Array,
    size: Shape | None = None,
    *,
    mode: str = "nearest",
    align_corners: bool | None = None,
    scale_factor: float | Sequence[float] | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Array:
    """Resizes the axes after the batch and the channels. "bilinear" to a size also takes fewer leading axes."""
    x, sampling = asarray(input), _sampling("interpolate", mode)
    if (size is None) == (scale_factor is None) or (recompute_scale_factor and size is not None):
        raise errors.ArgumentError("interpolate: give either a size or a scale_factor")
    lengths = () if size is None else as_integers("interpolate", size)
    if mode == "bilinear" and size is not None and not antialias:
        if len(lengths) not in (1, 2):
            raise errors.ArgumentError(f"interpolate: size is a height and a width, not {lengths}")
        return call("td_resize_bilinear", x, lengths[0], lengths[-1], align_corners)
    rank = x.ndim - 2
    scales = (
        []
        if scale_factor is None
        else list(scale_factor)
        if isinstance(scale_factor, Sequence)
        else [scale_factor] * rank
    )
    if (
        _SAMPLINGS[mode][1] not in (None, rank)
        or not 1 <= rank <= 3
        or (scale_factor is not None and len(scales) != rank)
    ):
        raise errors.ShapeError(
            f"interpolate: the mode {mode!r} and the scale {scale_factor} do not fit shape {x.shape}"
        )
    if recompute_scale_factor:
        lengths, scales = tuple(math.floor(n * s) for n, s in zip(x.shape[2:], scales, strict=True)), []
    settings = {"mode": sampling, "align_corners": align_corners, "antialias": antialias}
    return call("td_interpolate", x, settings | {"size": lengths, "scale": [*scales, 0, 0, 0][:3]})


def grid_sample(
    input: Array,
    grid: Array,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool | None = None,
) -> Array:
    """Samples `input` at the places in `grid`, whose coordinates run from -1 to 1."""
    return call(
        "td_grid_sample",
        input,
        grid,
        _sampling("grid_sample", mode),
        choice("TD_GRID_PADDING_", padding_mode),
        align_corners,
    )


def _attention_with_dropout(
    query: Array, key: Array, value: Array, p: float, settings: dict[str, Any]
) -> Array:
    """Attention to an identity matrix gives the weights themselves."""
    keys = arange(key.shape[-2], dtype=_dtypes.int32, device=key.device)
    weights = dropout(
        call("td_attention", query, key, call("td_astype", keys[:, None] == keys, key.dtype), settings), p
    )
    return weights @ call("td_repeat", value, weights.shape[-3] // value.shape[-3], -3)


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
    parts = query, key, value = asarray(query), asarray(key), asarray(value)
    ranks = len(query.shape), len(key.shape), len(value.shape)
    if min(ranks) < (rank := max(ranks)) or rank == 2:
        query, key, value = (x[(None,) * (max(rank, 3) - x.ndim)] if x.ndim >= 2 else x for x in parts)
    if not enable_gqa and key.shape[-3:-2] not in (query.shape[-3:-2], (1,)):
        raise errors.ShapeError(f"the heads of {query.shape} and {key.shape} differ, without enable_gqa")
    if scale == 0:  # To the descriptor, zero means the default.
        query = query * 0
    settings = {"scale": scale or 0, "causal": is_causal, "mask": attn_mask, "position": position}
    if dropout_p:
        result = _attention_with_dropout(query, key, value, dropout_p, settings)
    else:
        result = call("td_attention", query, key, value, settings)
    return result[0] if rank == 2 else result
