"""The losses of `torch.nn.functional`, without its deprecated `size_average` and `reduce`."""

from typing import Any

from . import errors
from ._array import Array, Operand
from ._c import choice
from ._call import call
from ._creation import asarray


def _reduction(name: str) -> int:
    return choice("TD_REDUCTION_", name)


def _classes(weight: Array | None, ignore_index: int, reduction: str) -> dict[str, Any]:
    return {
        "weight": weight,
        "ignores": True,
        "ignore_index": ignore_index,
        "reduction": _reduction(reduction),
    }


def cross_entropy(
    input: Array,
    target: Operand,
    weight: Array | None = None,
    *,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Array:
    """Of logits whose classes lie along axis 1, against class numbers or probabilities."""
    return call(
        "td_cross_entropy",
        input,
        target,
        _classes(weight, ignore_index, reduction) | {"label_smoothing": label_smoothing},
    )


def nll_loss(
    input: Array,
    target: Operand,
    weight: Array | None = None,
    *,
    ignore_index: int = -100,
    reduction: str = "mean",
) -> Array:
    """As `cross_entropy`, of the result of `log_softmax`."""
    return call("td_nll_loss", input, target, _classes(weight, ignore_index, reduction))


def mse_loss(input: Array, target: Operand, *, reduction: str = "mean") -> Array:
    """The squared differences, of arrays of one shape."""
    return call("td_mse_loss", input, target, _reduction(reduction))


def l1_loss(input: Array, target: Operand, *, reduction: str = "mean") -> Array:
    """The absolute differences, of arrays of one shape."""
    return call("td_l1_loss", input, target, _reduction(reduction))


def huber_loss(input: Array, target: Operand, reduction: str = "mean", delta: float = 1.0) -> Array:
    """Half the squared differences up to `delta`, and linear beyond."""
    return call("td_huber_loss", input, target, delta, _reduction(reduction))


def smooth_l1_loss(input: Array, target: Operand, *, reduction: str = "mean", beta: float = 1.0) -> Array:
    """The Huber loss, scaled to have slope 1 beyond `beta`."""
    if beta < 0:
        raise errors.ArgumentError(f"smooth_l1_loss: beta is negative: {beta}")
    return (
        huber_loss(input, target, reduction, beta) / beta
        if beta
        else l1_loss(input, target, reduction=reduction)
    )


def binary_cross_entropy(
    input: Array, target: Operand, weight: Array | None = None, *, reduction: str = "mean"
) -> Array:
    """Of probabilities."""
    return call("td_binary_cross_entropy", input, target, weight, _reduction(reduction))


def binary_cross_entropy_with_logits(
    input: Array,
    target: Operand,
    weight: Array | None = None,
    *,
    reduction: str = "mean",
    pos_weight: Array | None = None,
) -> Array:
    """Of logits, which is more accurate than a sigmoid before `binary_cross_entropy`."""
    return call(
        "td_binary_cross_entropy_with_logits", input, target, weight, pos_weight, _reduction(reduction)
    )


def kl_div(input: Array, target: Operand, *, reduction: str = "mean", log_target: bool = False) -> Array:
    """The Kullback-Leibler divergence of logarithms of probabilities. "batchmean" divides the sum by axis 0."""
    if reduction != "batchmean":
        return call("td_kl_div", input, target, log_target, _reduction(reduction))
    return kl_div(input, target, reduction="sum", log_target=log_target) / (asarray(input).shape or (1,))[0]
