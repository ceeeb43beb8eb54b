"""What grad, vmap and jit promise besides right numbers."""

import collections

import numpy as np
import pytest

import treadle as td
from support import assert_same, counting, sample

Pair = collections.namedtuple("Pair", "left right")


def array(shape, seed=0):
    return td.asarray(sample(shape, seed=seed))


def test_gradients_have_the_structure_of_the_arguments():
    def loss(tree, scale, *, power):
        return (tree["a"][0] ** power).sum() * scale + tree["b"].left * 3, "aux"

    tree = {"a": [td.asarray([1.0, 2.0]), None], "b": Pair(2.0, np.ones(2, "f4"))}
    (value, aux), (of_tree, of_scale) = td.value_and_grad(loss, (0, 1), has_aux=True)(tree, 2.0, power=2)
    assert (float(value), aux, float(of_scale), float(of_tree["b"].left)) == (16, "aux", 5, 3)
    assert of_tree["a"][1] is None
    assert_same(of_tree["a"][0], [4.0, 8.0])
    assert_same(of_tree["b"].right, np.zeros(2, "f4"))


def test_nested_derivatives_keep_their_variables_apart():
    assert float(td.grad(lambda x: x * td.grad(lambda y: x + y)(x))(1.0)) == 1
    assert float(td.grad(td.grad(td.grad(lambda x: x**5)))(2.0)) == pytest.approx(240)
    hessian = td.vmap(lambda v: td.jvp(td.grad(lambda x: (x**3).sum()), [td.asarray([1.0, 2.0])], [v])[1])(
        td.eye(2)
    )
    assert_same(hessian, np.diag([6.0, 12.0]))


def test_a_function_under_grad_may_read_its_values():
    def loss(x):
        y = td.exp(x) @ x
        while float(y.sum()) > 1:
            y = y / 2
        return (y * y).sum()

    x = np.array([1.0, 2.0])
    y = np.exp(x) @ x
    assert_same(td.grad(loss)(td.asarray(x)), 2 * y / 32**2 * np.exp(x) * (x + 1), ulps=8)


def test_a_pullback_outlasts_its_value_and_changes_to_its_argument():
    x = td.variable(np.array([[2.0, 1.0], [1.0, 3.0]]))
    value, pullback = td.vjp(lambda x: td.linalg.qr(x * x)[1][0, 0] ** 2, x)
    assert float(value) == pytest.approx(17)
    x[...] = 0
    td.synchronize()
    for scale in (1.0, 2.0):
        assert_same(pullback(scale)[0], scale * np.array([[32.0, 0], [4, 0]]), ulps=16, of_largest=True)


def test_a_quantized_weight_passes_gradients_to_its_input():
    weight = td.quantize(array((64, 32)), "q8_0")
    gradient = td.jit(td.grad(lambda x, w: td.nn.linear(x, w).sum()))(array((3, 32)), weight)
    assert_same(gradient, np.broadcast_to(np.asarray(weight).sum(0), (3, 32)), ulps=16, of_largest=True)


@pytest.mark.parametrize(
    ("function", "name"),
    [
        (lambda x: x.view(td.int32).view(td.float32), "bitcast"),
        (lambda x: td.quantize(x, "q8_0") * 1, "quantize"),
        (lambda x: td.expression("x0 * 2.0", x), "WGSL expression"),
        (lambda x: doubled(x), "custom kernel"),
    ],
)
@pytest.mark.runs_on("gpu")
def test_an_op_without_a_derivative_is_named(function, name):
    with pytest.raises(td.errors.UnsupportedError, match=f"{name} has no derivative"):
        td.grad(lambda x: function(x).sum())(array(32))


def doubled(x):
    wgsl = "fn element(index: u32) { store_y(index, 2.0 * load_x(index)); }"
    return td.custom(wgsl, {"x": x}, {"y": td.Output(x.shape)})[0]


@pytest.mark.runs_on("gpu")
def test_a_custom_kernel_takes_a_derivative_and_a_batch():
    kernel = td.custom_vjp(doubled)
    kernel.defvjp(lambda x: (kernel(x), None), lambda _, g: (doubled(g),))
    x = array((3, 4))
    assert_same(td.grad(lambda x: (td.jit(td.vmap(kernel))(x) ** 2).sum())(x), 8 * np.asarray(x))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: td.grad(lambda x: x)(td.ones(2)), td.errors.ShapeError, r"scalar, not shape \(2,\)"),
        (lambda: td.grad(lambda x: x * 1.0)(3), td.errors.DTypeError, "argument 0 is int64"),
        (lambda: td.grad(lambda x: x * 1j)(3.0), td.errors.DTypeError, "not complex128"),
        (lambda: td.grad(abs, 1)(3.0), td.errors.ArgumentError, "argnums is 1"),
        (lambda: td.vjp(abs, td.ones(2))[1](td.ones(3)), td.errors.ShapeError, r"has shape \(3,\)"),
        (lambda: td.jvp(abs, [1.0], [[1.0]]), td.errors.ArgumentError, r"tangents\[0\] is a sequence"),
        (
            lambda: td.vmap(td.add)(td.ones(2), td.ones(3)),
            td.errors.ShapeError,
            "length 3 in argument 1, but 2",
        ),
        (lambda: td.vmap(abs, 1)(td.ones(2)), td.errors.AxisError, "axis 1"),
        (lambda: td.vmap(abs, 0, None)(td.ones(2)), td.errors.ArgumentError, "out_axes is None"),
        (
            lambda: td.jit(lambda x: float(x.sum()))(td.ones(2)),
            td.errors.StateError,
            "not known while tracing",
        ),
        (lambda: td.vmap(lambda x: x if x > 0 else -x)(td.ones(2)), td.errors.StateError, "while tracing"),
        (lambda: td.jit(lambda x, s: x)(td.ones(2), {1}), td.errors.DTypeError, "hashable"),
    ],
)
@pytest.mark.runs_on("cpu")
def test_misuse_is_a_typed_error_and_ends_the_trace(call, error, message):
    with pytest.raises(error, match=message):
        call()
    assert float(td.jit(lambda x: x + 1)(1.0)) == 2


def test_jit_traces_once_for_each_shape_and_dtype():
    traces = []

    @td.jit(static_argnames="power")
    def scaled(x, factor, power):
        traces.append(x.shape)
        return {"y": x**power * (factor / 2), "label": "same"}

    x = array(3)
    results = [scaled(x, 2.0, 2), scaled(x + 1, 4.0, 2), scaled(x[:2], 2.0, 2), scaled(x, 2.0, power=1)]
    assert traces == [(3,), (2,), (3,)]
    assert results[0]["label"] == "same"
    assert_same(results[0]["y"], np.asarray(x) ** 2)
    assert_same(results[1]["y"], (np.asarray(x) + 1) ** 2 * 2)


def test_a_number_stays_weak_through_nested_calls():
    inner = td.jit(td.multiply)
    outer = td.jit(lambda x, number, scalar: [inner(x, number), inner(x, scalar)])
    assert [y.dtype for y in outer(array(2), 2.0, td.asarray(2.0))] == [td.float32, td.float64]


def test_jit_updates_its_variables_and_draws_anew():
    total, generator, data = (
        td.variable(td.zeros(4, dtype=td.float32)),
        td.random.default_rng(1),
        array((8, 4)),
    )

    @td.jit
    def step(x):
        total[...] += x * (data[0] + 1)
        return total, generator.random(4)

    results = [step(data[0]), step(data[1])]
    with counting() as growth:
        results += [step(data[i]) for i in range(2, 8)]
    assert growth["plans_built"] == 0
    reference, host = td.random.default_rng(1), np.asarray(data)
    for (running, draw), expected in zip(results, np.cumsum(host * (host[0] + 1), 0), strict=True):
        assert_same(running, expected, of_largest=True)
        assert_same(draw, reference.random(4))


def test_jit_changes_an_argument_in_place_as_the_function_would():
    def halve(x, y):
        x[0] = 0
        y /= 2

    x, y = td.ones(2), td.variable(td.ones(2))
    compiled = td.jit(halve)
    compiled(x, y), compiled(x, y)
    assert (np.asarray(x).tolist(), np.asarray(y).tolist()) == ([0, 1], [0.25, 0.25])


def test_a_failed_trace_leaves_the_variables_alone():
    count, plain = td.variable(1), td.ones(2)

    def broken():
        count[...] += 1
        local = td.variable(count)
        local += 1
        plain[0] = local

    with pytest.raises(td.errors.StateError, match="only variables"):
        td.jit(broken)()
    td.synchronize()
    assert int(count) == 1


def test_a_stale_capture_is_refused():
    state = {}
    inner = td.jit(lambda: state["x"] * 2)

    def outer(x):
        state["x"] = x
        return inner()

    assert float(td.grad(outer)(1.0)) == 2
    with pytest.raises(td.errors.StateError, match="pass that value as an argument"):
        td.grad(outer)(2.0)


def test_a_recorded_step_may_train():
    weight, target = td.variable(td.zeros(3, dtype=td.float32)), array(3)
    gradient = td.jit(td.grad(lambda w: ((w - target) ** 2).sum()))

    def step():
        weight[...] -= 0.25 * gradient(weight)

    program = td.record(step)
    for _ in range(3):
        program.run()
    assert_same(weight, np.asarray(target) * np.float32(1 - 0.5**3))


def test_gradients_of_many_small_views_add_up():
    def loss(x):
        return sum((x[i] * x[i + 1]).sum() for i in range(len(x) - 1))

    x = sample((40, 3))
    padded = np.pad(x, ((1, 1), (0, 0)))
    assert_same(td.grad(loss)(td.asarray(x)), padded[2:] + padded[:-2])


def test_vmap_takes_axes_for_each_part():
    x, y = sample((2, 3)), sample((3, 2), seed=1)
    first, shared = td.vmap(lambda d, s: (d["x"] * d["y"], s), ({"x": 1, "y": 0}, None), (1, None))(
        {"x": x, "y": y}, 5.0
    )
    assert_same(first, x * y.T)
    assert float(shared) == 5
    assert td.vmap(lambda x: td.sort(x).sum())(td.zeros((0, 3))).shape == (0,)
    assert_same(
        td.vmap(td.vmap(td.searchsorted, (None, 0)))(td.sort(td.asarray(x)), x), x.argsort().argsort()
    )


def test_a_checkpoint_repeats_its_random_numbers():
    def gradient(wrap):
        generator = td.random.default_rng(3)
        noisy = wrap(lambda x: td.sin(x * generator.random(5)))
        return td.grad(lambda x: noisy(noisy(x)).sum())(td.ones(5)), generator.random(2)

    for got, expected in zip(gradient(td.checkpoint), gradient(lambda f: f), strict=True):
        assert_same(got, expected)


def peak_of_gradient(layer, depth=12):
    with td.Device() as device, td.using(device):
        x, weight = array((2048, 16)), array((16, 256))

        def loss(weight):
            y = x
            for _ in range(depth):
                y = layer(y, weight)
            return y.sum()

        td.eval(td.grad(loss)(weight))
        return device.stats()["bytes_peak"] / (2048 * 256 * 4 * depth)


@pytest.mark.runs_on("cpu")
def test_the_way_back_keeps_little():
    def layer(y, weight):
        return td.nn.gelu(y @ weight + 1) @ weight.T

    assert peak_of_gradient(layer) < 2.5
    assert peak_of_gradient(lambda y, weight: td.nn.relu(y @ weight + 1) @ weight.T) < 1.5
    assert peak_of_gradient(td.checkpoint(layer)) < 0.6


def test_a_backward_pass_fuses():
    x = array(1000)
    with counting() as growth:
        td.eval(td.grad(lambda x: (td.tanh(x * 2 + 1) * td.exp(-x * x)).sum())(x))
    assert growth["dispatches"] == 1


@pytest.mark.runs_on("cpu")
def test_a_loop_of_steps_that_never_reads_holds_flat_memory():
    weight, x = array((8, 8)), array((16, 8))
    gradient = td.grad(lambda w: td.tanh(x @ w).sum())

    def train(steps):
        nonlocal weight
        for _ in range(steps):
            weight = weight - 0.01 * gradient(weight)
        return {name: td.stats()[name] for name in ("bytes_live", "plans_built")}

    assert train(10) == train(1000)
