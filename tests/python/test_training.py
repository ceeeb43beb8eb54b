"""Optimizers, the layers that only training uses, and checkpoints."""

import io

import numpy as np
import pytest

import treadle as td
from support import assert_same, counting, sample

SHAPES = {"conv": (4, 1, 3, 3), "scale": (4,), "shift": (4,), "weight": (3, 36), "bias": (3,)}


def initial(dtype="float32"):
    return {name: sample(shape, dtype, seed) / 3 for seed, (name, shape) in enumerate(SHAPES.items())}


def batch(step, dtype="float32"):
    images = sample((8, 1, 6, 6), dtype, step % 4)
    return images, images[:, 0, :3].sum(-1).argmax(-1)


def network_loss(nn, p, running, images, labels, dropout=0.0):
    x = nn.batch_norm(nn.conv2d(images, p["conv"], padding=1), *running, p["scale"], p["shift"], True)
    x = nn.dropout(nn.max_pool2d(nn.relu(x), 2).reshape(8, 36), dropout)
    return nn.cross_entropy(nn.linear(x, p["weight"], p["bias"]), labels)


class Run:
    def __init__(self, kind="AdamW", dtype="float32", dropout=0.0, **settings):
        self.params = {name: td.variable(x) for name, x in initial(dtype).items()}
        self.running = [td.variable(np.full(4, value, dtype)) for value in (0, 1)]
        self.optimizer, self.dtype = getattr(td.optim, kind)(self.params, **settings), dtype

        def step(images, labels):
            loss, gradients = td.value_and_grad(network_loss, 1)(
                td.nn, self.params, self.running, images, labels, dropout
            )
            self.optimizer.step(gradients)
            return loss

        self.step, self.compiled = step, td.jit(step)

    def losses(self, steps, compiled=True):
        step = self.compiled if compiled else self.step
        return np.array([float(x) for x in [step(*map(td.asarray, batch(i, self.dtype))) for i in steps]])


def pytorchs_run(kind, dtype, steps, max_grad_norm=None, scheduler=None, **settings):
    import torch

    params = {name: torch.tensor(x, requires_grad=True) for name, x in initial(dtype).items()}
    running = [torch.tensor(np.full(4, value, dtype)) for value in (0, 1)]
    optimizer, losses = getattr(torch.optim, kind)(params.values(), **settings), []
    scheduler = scheduler and scheduler(optimizer)
    for step in range(steps):
        optimizer.zero_grad()
        losses.append(
            network_loss(torch.nn.functional, params, running, *map(torch.tensor, batch(step, dtype)))
        )
        losses[-1].backward()
        if max_grad_norm:
            torch.nn.utils.clip_grad_norm_(params.values(), max_grad_norm)
        optimizer.step()
        if scheduler:
            scheduler.step()
    return np.array([x.item() for x in losses]), [x.numpy() for x in running]


@pytest.mark.slow
@pytest.mark.parametrize("compiled", [False, True])
def test_a_hundred_steps_follow_pytorchs_losses(compiled):
    losses = Run(lr=0.01).losses(range(100), compiled)
    np.testing.assert_allclose(losses, pytorchs_run("AdamW", "float32", 100, lr=0.01)[0], rtol=1e-3)
    assert losses[-1] < losses[0] / 10


@pytest.mark.slow
@pytest.mark.runs_on("cpu")
@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("SGD", {}),
        ("SGD", {"lr": 0.05, "momentum": 0.9, "dampening": 0.3, "weight_decay": 0.1}),
        ("SGD", {"lr": 0.05, "momentum": 0.9, "nesterov": True, "max_grad_norm": 0.5}),
        ("Adam", {"weight_decay": 0.1, "maximize": True}),
        ("AdamW", {}),
        ("AdamW", {"lr": 0.05, "betas": (0.0, 0.5), "eps": 1e-3, "amsgrad": True}),
    ],
)
def test_each_setting_is_pytorchs(kind, settings):
    run = Run(kind, "float64", **settings)
    losses, running = pytorchs_run(kind, "float64", 12, **settings)
    np.testing.assert_allclose(run.losses(range(12)), losses, rtol=1e-11)
    np.testing.assert_allclose(np.stack([np.asarray(x) for x in run.running]), running, rtol=1e-11)


@pytest.mark.slow
@pytest.mark.runs_on("cpu")
def test_a_cosine_schedule_is_pytorchs():
    import torch

    scheduler = lambda optimizer: torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 12, 0.01)  # noqa: E731
    losses = Run("SGD", "float64", lr=td.optim.schedule(0.1, 12, end=0.01)).losses(range(12))
    np.testing.assert_allclose(
        losses, pytorchs_run("SGD", "float64", 12, scheduler=scheduler, lr=0.1)[0], rtol=1e-6
    )


@pytest.mark.parametrize(("decay", "middle"), [("linear", 2.5), ("exponential", 2)])
def test_a_schedule_warms_up_and_ends(decay, middle):
    rates = td.optim.schedule(4, 4, warmup_steps=2, end=1, decay=decay)(td.arange(6))
    assert_same(rates, np.array([2, 4, 4, middle, 1, 1], "f4"))


@pytest.mark.runs_on("gpu", "cpu")
def test_a_run_resumes_to_the_same_bits():
    settings = {"dropout": 0.3, "lr": td.optim.schedule(0.01, 8, warmup_steps=2)}
    first, generator, file = Run(**settings), td.random.default_rng(), io.BytesIO()
    first.losses(range(3))
    generator.random(3)
    td.optim.save_checkpoint(file, [first.optimizer, first.running, generator])
    expected = first.losses(range(3, 6))

    second, other = Run(**settings), td.random.default_rng()
    td.optim.load_checkpoint(io.BytesIO(file.getvalue()), [second.optimizer, second.running, other])
    np.testing.assert_array_equal(second.losses(range(3, 6)), expected)
    np.testing.assert_array_equal(np.asarray(other.random(3)), np.asarray(generator.random(3)))
    with pytest.raises(td.errors.ArgumentError, match="moments"):
        td.optim.load_checkpoint(io.BytesIO(file.getvalue()), [Run("SGD").optimizer, second.running, other])


def test_loss_scaling_saves_small_gradients_and_skips_overflows():
    weight = td.variable(td.ones(2, dtype=td.float16))
    optimizer = td.optim.SGD([weight], lr=1e4, loss_scale=2.0**16, growth_interval=2)

    @td.jit
    def step(factor):
        optimizer.step(td.grad(lambda p: optimizer.scale(p[0].astype(td.float32).sum() * factor))([weight]))

    step(10.0)
    assert [float(optimizer.state[name]) for name in ("step", "loss_scale")] == [0, 2**15]
    assert_same(weight, np.ones(2, "f2"), ulps=0)
    for _ in range(20):
        step(1e-8)  # Each gradient, and each change, is below what float16 can hold.
    assert float(optimizer.state["loss_scale"]) == 2**25
    assert_same(weight, np.full(2, 1 - 20e-4, "f2"), ulps=0)


def test_a_complex_parameter_moves_part_by_part():
    z, frozen = td.variable(np.array(1 + 1j)), td.variable(2.0)
    td.optim.Adam({"z": z, "frozen": frozen}, lr=0.1, eps=0).step({"frozen": None, "z": 3 - 0.5j})
    assert (complex(z), float(frozen)) == (pytest.approx(0.9 + 1.1j), 2)


def test_dropout_keeps_the_mean_and_follows_its_seed():
    x, dropped = td.ones(20_000, dtype=td.float32), td.jit(lambda x: td.nn.dropout(x, 0.25))
    draws = []
    for _ in range(2):
        td.random.seed(5)
        draws.append([np.asarray(dropped(x)), np.asarray(dropped(x))])
    np.testing.assert_array_equal(*draws)
    assert set(draws[0][0]) == {0, np.float32(4 / 3)}
    assert abs(draws[0][0].mean() - 1) < 0.02
    assert (draws[0][0] != draws[0][1]).mean() == pytest.approx(2 * 0.25 * 0.75, abs=0.02)
    assert td.nn.dropout(x, 0.5, training=False) is x


def test_attention_drops_its_weights():
    query, value = td.zeros((2, 50, 4)), td.broadcast_to(td.eye(8), (2, 8, 8))
    weights = td.nn.scaled_dot_product_attention(query, query[:, :8], value, dropout_p=0.5)
    assert set(np.asarray(weights).flat) == {0, 2 / 8}


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda v: td.optim.SGD([td.ones(2)]), td.errors.ArgumentError, "make it a variable"),
        (lambda v: td.optim.SGD([v, v]), td.errors.ArgumentError, "0 and 1 are the same"),
        (lambda v: td.optim.SGD([]), td.errors.ArgumentError, "no parameters"),
        (lambda v: td.optim.AdamW([v], betas=(1, 0)), td.errors.ArgumentError, "beta1 is 1"),
        (
            lambda v: td.optim.SGD([v]).step([td.ones(3)]),
            td.errors.ShapeError,
            r"gradient 0 is float64 \(3,\)",
        ),
        (lambda v: td.optim.SGD({"a": v}).step({"b": v}), td.errors.ArgumentError, r"keys \['b'\]"),
        (lambda v: td.jit(lambda: td.optim.SGD([v]))(), td.errors.StateError, "make it before"),
        (lambda v: td.nn.mse_loss(v, v[:, None]), td.errors.ShapeError, r"target \(2, 1\)"),
        (lambda v: float(td.nn.cross_entropy(v[None], [2])), IndexError, "target 2 is not one of 2"),
        (lambda v: float(td.nn.binary_cross_entropy(v * 2, v)), td.errors.ArgumentError, "not from 0 to 1"),
        (lambda v: np.asarray(td.segment_sum(v, [0, -1], 2)), IndexError, "segment -1"),
    ],
)
@pytest.mark.runs_on("cpu")
def test_misuse_is_named_and_changes_nothing(call, error, message):
    variable = td.variable(td.ones(2))
    with pytest.raises(error, match=message):
        call(variable)
    assert_same(variable, np.ones(2))


@pytest.mark.slow
@pytest.mark.runs_on("cpu")
def test_a_hundred_thousand_steps_hold_flat_memory():
    import resource

    weight, generator = td.variable(sample((4, 4))), td.random.default_rng(0)
    optimizer = td.optim.AdamW([weight])
    loss = lambda p, x: td.nn.mse_loss(x @ p[0], td.sin(x))  # noqa: E731
    step = td.jit(lambda: optimizer.step(td.grad(loss)([weight], generator.random((8, 4), td.float32))))
    step(), step()
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    with counting() as growth:
        for _ in range(100_000):
            step()
    assert [growth[name] for name in ("bytes_live", "buffers_created", "plans_built")] == [0, 0, 0]
    assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before < 2048
