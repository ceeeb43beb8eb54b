"""A loaded model as a function: control flow, free sizes, fusion and recording."""

import numpy as np
import onnx
import pytest

import treadle as td
from onnx_support import assert_as_runtime, load, one_node, parse
from support import sample

X = sample((3, 4))
WEIGHT = sample((4, 5), seed=1)
LAYER = "g (float[rows, 4] x) => (float[rows, 5] y) { product = MatMul(x, w) y = Tanh(product) }"

GRAPHS = {
    "nested branches that read outer values": (
        parse("""g (float[3, 4] x, bool c) => (float[3, 4] y) {
          e = Exp(x)
          y = If(c) <then_branch = a () => (float[3, 4] t) {
            s = ReduceSum<keepdims = 0>(x)
            zero = Constant<value_float = 0.0>()
            d = Greater(s, zero)
            t = If(d) <then_branch = p () => (float[3, 4] u) { u = Neg(e) },
                       else_branch = q () => (float[3, 4] v) { v = Mul(e, x) }>
          }, else_branch = b () => (float[3, 4] f) { f = Identity(e) }>
        }"""),
        [{"x": x, "c": np.array(c)} for x in (abs(X), -abs(X)) for c in (True, False, True)],
    ),
    "a loop that grows a tensor until a condition": (
        parse("""g (float[n] x, int64 most) => (float[m] y, float[k] sums) {
          go = Constant<value = bool {1}>()
          y, sums = Loop(most, go, x) <body = b (int64 i, bool c, float[?] a) => (bool more, float[?] z, float s) {
            z = Concat<axis = 0>(a, x)
            s = ReduceL1<keepdims = 0>(z)
            bound = Constant<value_float = 20.0>()
            more = Less(s, bound)
          }>
        }"""),
        [{"x": np.float32([1, -2]), "most": np.array(most)} for most in (100, 2, 0)],
    ),
    "a scan along other axes and backwards": (
        parse("""g (float[3] start, float[3, n] x) => (float[3] y, float[3, n] steps) {
          y, steps = Scan(start, x) <num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1],
                                     scan_output_axes = [-1], scan_output_directions = [1],
            body = b (float[3] state, float[3] column) => (float[3] next, float[3] shown) {
              next = Sub(column, state)
              shown = Tanh(next)
            }>
        }"""),
        [{"start": X[:, 0], "x": X[:, :length]} for length in (4, 1)],
    ),
    "functions that call functions, with attributes and defaults": (
        parse("""g (float[3, 4] x) => (float[3, 4] y) { a = local.Twice<slope = 0.5>(x) y = local.Leak(a) }
          <domain: "local", opset_import: ["": 18, "local": 1]>
          Twice <slope> (x) => (y) { a = local.Leak<by: float = @slope>(x) y = local.Leak<by: float = @slope>(a) }
          <domain: "local", opset_import: ["": 18]>
          Leak <by: float = 0.25> (x) => (y) { y = LeakyRelu<alpha: float = @by>(x) }"""),
        [{"x": X}],
    ),
    "sequences inside a model": (
        parse("""g (float[3, 4] x) => (float[?, ?] y, int64 n) {
          parts = SplitToSequence<axis = 1, keepdims = 0>(x)
          one = Constant<value_int = 1>()
          second = SequenceAt(parts, one)
          fewer = SequenceErase(parts)
          more = SequenceInsert(fewer, second, one)
          mapped = SequenceMap(more, second) <body = b (float[3] a, float[3] s) => (float[3] c) { c = Mul(a, s) }>
          y = ConcatFromSequence<axis = 0, new_axis = 1>(mapped)
          n = SequenceLength(fewer)
        }"""),
        [{"x": X}],
    ),
    "a shape that an input or the data sets": (
        parse("""g (float[3, 4] x, int64[2] shape) => (float[?, ?] y, int64[2, ?] places) {
          y = Reshape(x, shape)
          r = Relu(y)
          places = NonZero(r)
        }"""),
        [{"x": X, "shape": np.array(shape)} for shape in ([2, 6], [2, 6], [4, 3], [2, 6])],
    ),
}


@pytest.mark.runs_on("gpu", "cpu")
@pytest.mark.parametrize("name", GRAPHS)
def test_a_graph_agrees_with_onnx_runtime(name):
    assert_as_runtime(GRAPHS[name][0], *GRAPHS[name][1])


def counted(name, action):
    before = td.stats()[name]
    action()
    td.synchronize()
    return td.stats()[name] - before


def test_recurring_shapes_replay_and_leave_earlier_outputs_alone():
    model = load(parse(LAYER, w=WEIGHT))
    inputs = [sample((rows, 4), seed=seed) for seed in range(3) for rows in (1, 2, 3, 4, 5, 6, 6, 6)]
    outputs = [model.run({"x": x})["y"] for x in inputs]
    for x, y in zip(inputs, outputs, strict=True):
        np.testing.assert_allclose(y, np.tanh(x @ WEIGHT), atol=1e-6)
    assert counted("plans_built", lambda: np.asarray(model.run({"x": inputs[-1]})["y"])) == 0


def test_shape_arithmetic_stays_on_the_host_and_the_model_fuses_with_its_caller():
    model = load(
        parse("""g (float[a, b] x) => (float[?] y) {
          shape = Shape(x)
          size = ReduceProd(shape)
          flat = Reshape(x, size)
          count = Cast<to = 1>(size)
          y = Div(flat, count)
        }""")
    )
    x, results = td.asarray(X), []
    assert counted("bytes_downloaded", lambda: results.append(td.exp(model.run({"x": x + 1})["y"]))) == 0
    assert counted("dispatches", lambda: td.eval(*results)) == 1
    np.testing.assert_allclose(results[0], np.exp((X.ravel() + 1) / 12), 1e-6)


@pytest.mark.parametrize("on_host", [False, True])
def test_a_model_is_recorded_with_the_step_round_it(on_host):
    model = load(parse(LAYER, w=WEIGHT))
    x, total = td.variable(X), td.variable(np.zeros((3, 5), np.float32))
    for _ in range(3):
        model.run({"x": X})

    def step():
        total[...] += model.run({"x": X if on_host else x})["y"]

    program = td.record(step)
    program.run()
    td.write(x, 2 * X)
    program.run()
    np.testing.assert_allclose(total, np.tanh(X @ WEIGHT) + np.tanh((2 - on_host) * X @ WEIGHT), atol=1e-5)


@pytest.mark.runs_on("cpu")
def test_a_feed_replaces_a_weight_for_one_run():
    model = load(parse(LAYER, w=WEIGHT))
    assert list(model.weights) == ["w"]
    np.testing.assert_allclose(
        model.run({"x": X, "w": -model.weights["w"]})["y"], np.tanh(-X @ WEIGHT), atol=1e-6
    )
    np.testing.assert_allclose(model.run(x=X.tolist())["y"], np.tanh(X @ WEIGHT), atol=1e-6)


@pytest.mark.runs_on("cpu")
def test_any_layout_of_a_numpy_array_is_the_same_input():
    model = load(parse(LAYER, w=WEIGHT))
    for x in (np.asfortranarray(X), X.astype(">f4"), np.repeat(X, 2, 1)[:, ::2], X[:0]):
        np.testing.assert_allclose(model.run({"x": x})["y"], np.tanh(x @ WEIGHT), atol=1e-6)


@pytest.mark.runs_on("cpu")
def test_outputs_outlive_their_model():
    with load(parse(LAYER, w=WEIGHT)) as model:
        y = model.run({"x": td.asarray(X)})["y"]
    np.testing.assert_allclose(y, np.tanh(X @ WEIGHT), atol=1e-6)
    with pytest.raises(td.errors.StateError, match="closed"):
        model.run({"x": X})


@pytest.mark.runs_on("gpu", "cpu")
def test_random_ops_differ_between_runs_and_repeat_with_a_seed():
    graph, feed = one_node("RandomNormalLike", [np.zeros(20000, np.float32)], mean=2.0, scale=3.0)
    first, second = ([np.asarray(m.run(feed)["y0"]) for _ in range(4)] for m in (load(graph), load(graph)))
    np.testing.assert_array_equal(first, second)
    assert len({draw[0] for draw in [*first, np.asarray(load(graph, seed=1).run(feed)["y0"])]}) == 5
    np.testing.assert_allclose([np.mean(first), np.std(first)], [2, 3], atol=0.05)


@pytest.mark.runs_on("cpu")
@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "mean"),
    [
        ("RandomUniform", [], {"shape": [20000], "low": 1.0, "high": 2.0}, 1.5),
        ("Bernoulli", [np.full(20000, 0.2, np.float32)], {}, 0.2),
        ("Multinomial", [np.log(np.float32([[1, 3, 4]]))], {"sample_size": 20000}, 11 / 8),
        ("Dropout", [np.ones(20000, np.float32), np.float32(0.3), True], {}, 1),
    ],
)
def test_a_random_op_has_its_mean(op, inputs, attributes, mean):
    graph, feed = one_node(op, inputs, **attributes)
    draws = np.asarray(load(graph).run(feed)["y0"])
    assert draws.std() > 0.1
    assert abs(draws.mean() - mean) < 0.02


@pytest.mark.runs_on("cpu")
def test_weights_stream_once_with_progress_from_external_data(tmp_path):
    weight, reports = sample((4, 600_000)), []
    graph = parse("g (float[rows, 4] x) => (float[rows, ?] y) { y = MatMul(x, w) }", w=weight)
    (folder := tmp_path / "mé models").mkdir()
    onnx.save(graph, folder / "m.onnx", save_as_external_data=True, location="m.data")
    model = td.onnx.load(folder / "m.onnx", progress=lambda *report: reports.append(report))
    assert len(reports) > 1
    assert reports[-1] == ("w", weight.nbytes, weight.nbytes)
    (folder / "m.data").unlink()
    assert counted("bytes_uploaded", lambda: model.run({"x": X})) == X.nbytes
    np.testing.assert_allclose(model.run({"x": X})["y"], X @ weight, atol=1e-4)


@pytest.mark.runs_on("gpu", "cpu")
def test_a_model_is_differentiated_by_its_inputs_and_its_weights():
    model = load(parse(LAYER, w=WEIGHT))
    by_weights, by_x = td.grad(lambda weights, x: td.sum(model.run(weights, x=x)["y"]), (0, 1))(
        model.weights, td.asarray(X)
    )
    slope = 1 - np.tanh(X @ WEIGHT) ** 2
    np.testing.assert_allclose(by_weights["w"], X.T @ slope, atol=1e-5)
    np.testing.assert_allclose(by_x, slope @ WEIGHT.T, atol=1e-5)


@pytest.mark.runs_on("gpu", "cpu")
def test_a_model_is_compiled_and_batched():
    model = load(parse(LAYER, w=WEIGHT))
    for _ in range(3):
        model.run(x=X)
    both = td.jit(td.vmap(lambda x: model.run(x=x)["y"] + model.run(x=X)["y"]))
    for batch in (sample((2, 3, 4), seed=seed) for seed in range(3)):
        np.testing.assert_allclose(
            both(td.asarray(batch)), np.tanh(batch @ WEIGHT) + np.tanh(X @ WEIGHT), atol=1e-5
        )
