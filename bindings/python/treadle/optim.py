"""Optimizers with the arguments and defaults of `torch.optim`, for variables in tuples, lists and dicts.

A step reads nothing back, so it can be part of a function under `jit`, or of a recorded program.
"""

import itertools
import weakref
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from . import _tree, errors
from ._array import Array
from ._c import c, choice
from ._call import call, invoke, run
from ._files import Source, Target, load, save
from ._tracing import as_array
from .random import Generator, default_generator

__all__ = ["SGD", "Adam", "AdamW", "Optimizer", "load_checkpoint", "save_checkpoint", "schedule"]

Schedule = Callable[[Array], Any]


def schedule(
    peak: float, total_steps: int, *, warmup_steps: int = 0, end: float = 0.0, decay: str = "cosine"
) -> Schedule:
    """A learning rate that rises evenly to `peak`, then falls to `end`: by a "cosine", "linear" or "exponential"."""
    code = choice("TD_DECAY_", decay)
    return lambda step: call("td_schedule", step, code, peak, end, warmup_steps, total_steps, None)


class Optimizer:
    """What SGD, Adam and AdamW share. Besides PyTorch's arguments, they take these:

    `lr` may be a function of the number of steps so far, which is an array.
    `max_grad_norm` scales the gradients down so that their joint norm is at most that.
    `loss_scale` is the first factor of `scale`. A step whose gradients are not finite is then skipped, and halves
    it; `growth_interval` good steps double it.
    """

    def __init__(
        self,
        params: Any,
        lr: float | Schedule,
        settings: dict[str, Any],
        *,
        max_grad_norm: float | None = None,
        loss_scale: float | None = None,
        growth_interval: int = 2000,
    ) -> None:
        self.params = list(params) if isinstance(params, Iterator | type({}.values())) else params
        self._leaves, self._structure = _tree.flatten(self.params)
        for leaf in self._leaves:
            if not isinstance(leaf, Array):
                raise errors.DTypeError(
                    f"optimizer: a parameter must be a treadle.variable, not {type(leaf).__name__}"
                )
        if max_grad_norm == 0 or loss_scale == 0:
            raise errors.ArgumentError("optimizer: max_grad_norm and loss_scale are positive, or None")
        self._schedule = lr if callable(lr) else None
        settings |= {"learning_rate": 0 if callable(lr) else lr, "growth_interval": growth_interval}
        settings |= {"max_gradient_norm": max_grad_norm or 0, "loss_scale": loss_scale or 0}
        self._handle = run("td_optimizer_create", self._leaves, settings)
        self.device = self._leaves[0].device
        weakref.finalize(self, self.device._context.garbage.append, (c.td_optimizer_destroy, self._handle))
        names = itertools.takewhile(
            bool, (c.td_optimizer_state_name(self._handle, i) for i in itertools.count())
        )
        self.state: dict[str, Array] = {
            name: invoke("td_optimizer_state", (self._handle, name), self.device, follows=True)[1][0]
            for name in map(bytes.decode, names)
        }
        """The variables that it keeps: "step", "learning_rate" and so on."""

    @property
    def lr(self) -> float:
        """The learning rate. Setting it reaches steps that have been traced or recorded too."""
        return float(self.state["learning_rate"])

    @lr.setter
    def lr(self, rate: float) -> None:
        if self._schedule:
            raise errors.StateError("optimizer: its schedule sets the learning rate")
        self.state["learning_rate"][...] = rate

    def scale(self, loss: Array) -> Array:
        """What to differentiate in place of the loss when there is a `loss_scale`; `step` undoes it."""
        return loss._adopt(call("td_optimizer_scale_loss", self._handle, loss))

    def step(self, gradients: Any) -> None:
        """Updates the parameters by gradients of the same structure. One whose gradient is None stays as it is."""
        leaves = _tree.leaves_like("step: gradients", self._structure, gradients)
        with self.device._context:
            if self._schedule:
                self.state["learning_rate"][...] = self._schedule(self.state["step"].copy())
            arrays = [None if x is None else as_array(x, self.device) for x in leaves]
            run("td_optimizer_step", self._handle, arrays, device=self.device)

    def state_dict(self) -> dict[str, Array]:
        """The present values of its state."""
        return {name: x.copy() for name, x in self.state.items()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Takes what `state_dict` gave, for an optimizer of the same kind and parameters."""
        _assign_all("load_state_dict", self.state, state)

    def __reduce__(self) -> Any:
        raise errors.UnsupportedError("an optimizer cannot be pickled or copied; use its state_dict")


class SGD(Optimizer):
    """Gradient descent, with momentum."""

    def __init__(
        self,
        params: Any,
        lr: float | Schedule = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
        **options: Any,
    ) -> None:
        settings = {"kind": c.TD_OPTIMIZER_SGD, "weight_decay": weight_decay, "maximize": maximize}
        super().__init__(
            params,
            lr,
            settings | {"momentum": momentum, "dampening": dampening, "nesterov": nesterov},
            **options,
        )


class Adam(Optimizer):
    """Adam, whose weight decay is added to the gradient."""

    _kind = c.TD_OPTIMIZER_ADAM

    def __init__(
        self,
        params: Any,
        lr: float | Schedule = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
        **options: Any,
    ) -> None:
        with errors.translated("optimizer: betas"):
            beta1, beta2 = betas
        settings = {"kind": self._kind, "weight_decay": weight_decay, "maximize": maximize}
        super().__init__(
            params,
            lr,
            settings | {"beta1": beta1, "beta2": beta2, "epsilon": eps, "amsgrad": amsgrad},
            **options,
        )


class AdamW(Adam):
    """Adam, whose weight decay shrinks the parameters directly."""

    _kind = c.TD_OPTIMIZER_ADAMW

    def __init__(
        self,
        params: Any,
        lr: float | Schedule = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(params, lr, betas, eps, weight_decay, amsgrad, maximize=maximize, **options)


def _assign_all(operation: str, targets: Mapping[str, Array], values: Mapping[str, Any]) -> None:
    """Assigns all, or if anything does not match, none."""
    if missing := sorted(set(targets) ^ set(values)):
        raise errors.ArgumentError(
            f"{operation}: {', '.join(missing[:8])} is in only one of the saved and the present state"
        )
    arrays = {name: as_array(values[name], target.device) for name, target in targets.items()}
    for name, target in targets.items():
        if (arrays[name].shape, arrays[name].dtype) != (target.shape, target.dtype):
            raise errors.ShapeError(
                f"{operation}: {name} was saved as {arrays[name].dtype} {arrays[name].shape}, "
                f"but is {target.dtype} {target.shape}"
            )
    for name, target in targets.items():
        target[...] = arrays[name]


def _named_leaves(prefix: str, tree: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(tree, dict | tuple | list):
        for key, child in tree.items() if isinstance(tree, dict) else enumerate(tree):
            yield from _named_leaves(f"{prefix}/{key}", child)
    elif isinstance(tree, Optimizer):
        yield from _named_leaves(prefix, {"params": tree.params, "state": tree.state})
    elif isinstance(tree, Array | Generator):
        yield prefix, tree
    elif tree is not None:
        raise errors.DTypeError(
            f"checkpoint: {prefix} is {type(tree).__name__}, not an array, an optimizer or a generator"
        )


def _contents(run_state: Any) -> tuple[dict[str, Array], dict[str, Generator]]:
    listed = list(_named_leaves("run", run_state))
    if len(leaves := dict(listed)) < len(listed):
        raise errors.ArgumentError("checkpoint: two of its keys are spelled alike")
    devices = [x.device for x in leaves.values() if isinstance(x, Array)]
    leaves["default generator"] = default_generator(devices[0] if devices else None)
    generators = {name: x for name, x in leaves.items() if isinstance(x, Generator)}
    return leaves | {name: x._counter for name, x in generators.items()}, generators


def save_checkpoint(target: Target, run_state: Any) -> None:
    """Writes a safetensors file of the optimizers, with their parameters, and the generators and arrays in `run_state`.

    That is one of them, or tuples, lists and dicts of them. The default generator is always included.
    """
    arrays, generators = _contents(run_state)
    seeds = {f"{name} seed": np.uint64(generator.seed) for name, generator in generators.items()}
    save(target, arrays | seeds, format="safetensors")


def load_checkpoint(source: Source, run_state: Any) -> None:
    """Puts a checkpoint back into such a structure. Load it before tracing, which fixes a generator's seed."""
    arrays, generators = _contents(run_state)
    saved = dict(load(source, device=next(iter(arrays.values())).device))
    seeds = {name: saved.pop(f"{name} seed") for name in generators if f"{name} seed" in saved}
    _assign_all("load_checkpoint", arrays, saved)
    for name, seed in seeds.items():
        generators[name].seed = int(seed)
