"""What a wrong model, file or feed gets, from Python and from the command."""

import ctypes
import itertools
import json

import numpy as np
import onnx
import pytest

import treadle as td
from file_support import treadle
from onnx_support import load, parse
from test_onnx import GRAPHS, LAYER, WEIGHT, X
from treadle._c import c

pytestmark = pytest.mark.runs_on("cpu")
CONTENT = parse(LAYER, w=WEIGHT).SerializeToString()
STRANGERS = [f"AnOpThatNobodyHas{number}" for number in range(40)]


def unsupported():
    nodes = " ".join(f"a{number} = local.{name}(x)" for number, name in enumerate(STRANGERS))
    return parse(f"g (float x, string s) => (float y) {{ {nodes} y = Relu<novel = 1>(x) }}")


def test_all_that_is_unsupported_is_named_at_load():
    with pytest.raises(td.errors.UnsupportedError) as refusal:
        load(unsupported())
    for name in [*STRANGERS, "Relu (attribute novel)", "s (an input of type string)"]:
        assert name in str(refusal.value)
    assert sum(bool(op.refusal) for op in td.onnx.inspect(unsupported().SerializeToString()).ops) == 42


@pytest.mark.parametrize(("opset", "message"), [(6, "opset 6 is before 7"), (99, "opset 99 is after")])
def test_an_opset_whose_rules_are_unknown_is_refused(opset, message):
    with pytest.raises(td.errors.UnsupportedError, match=f"Add .{message}"):
        load(parse("g (float x) => (float y) { y = Add(x, x) }", opset))


@pytest.mark.parametrize(
    ("feed", "kind", "message"),
    [
        ({}, "Argument", r'"x" is missing; it wants float32 \(rows, 4\)'),
        ({"x": X, "z": X}, "Argument", 'no input "z"; it has x'),
        ({"x": X.astype(float)}, "DType", r'"x" wants float32 \(rows, 4\), not float64 \(3, 4\)'),
        ({"x": X.T}, "Shape", r'"x" wants float32 \(rows, 4\), not float32 \(4, 3\)'),
        ({"x": X[0]}, "Shape", r"not float32 \(4,\)"),
        ({"x": "text"}, "DType", '"x" is no array of numbers'),
        ({"x": X, "w": X}, "Shape", r'"w" wants float32 \(4, 5\)'),
        (X, "DType", "a dict of x"),
    ],
)
def test_a_wrong_feed_names_the_input_and_what_it_wants(feed, kind, message):
    with pytest.raises(getattr(td.errors, f"{kind}Error"), match=message):
        td.onnx.load(CONTENT).run(feed)


def test_a_failure_inside_names_the_node_and_a_bad_index_fails_the_read():
    model = load(
        parse("g (float[n] x, int64[m] i) => (float[m] y) { [pick] a = Gather(x, i) [sum] y = Add(a, x) }")
    )
    with pytest.raises(td.errors.ShapeError, match=r'Add "sum": .*\(2,\).*\(3,\)'):
        model.run({"x": [1, 2, 3], "i": [0, 1]})
    for _ in range(3):
        with pytest.raises(IndexError, match="7"):
            np.asarray(model.run({"x": [1, 2], "i": [0, 7]})["y"])
        assert np.asarray(model.run({"x": [1, 2], "i": [1, 0]})["y"]).tolist() == [3, 3]


def test_a_file_that_is_cut_anywhere_is_refused():
    for length in range(len(CONTENT) - len(parse(LAYER).opset_import[0].SerializeToString()) - 40):
        with pytest.raises(td.errors.FormatError):
            td.onnx.load(CONTENT[:length])


def huge_claim():
    model = parse(LAYER, w=WEIGHT)
    model.graph.initializer[0].dims[:] = [2**20, 2**20]
    return model


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (b"<!doctype html>", "web page"),
        (b"PK\3\4", "zip archive"),
        (huge_claim(), "has data of another size"),
        (parse("g (float x) => (float y) { y = Add(x, z) z = Neg(y) }"), "depends on its own result"),
        (parse("g (float x) => (float y) { y = Neg(z) }"), '"z" is used and never defined'),
        (
            parse(
                'g (float x) => (float y) { y = local.F(x) } <domain: "local"> F (x) => (y) { y = local.F(x) }'
            ),
            "calls itself",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_file_gets_its_cause(content, message):
    with pytest.raises(td.Error, match=message):
        td.onnx.load(content if isinstance(content, bytes) else content.SerializeToString())


def test_functions_that_multiply_without_end_are_refused():
    functions = [
        f'<domain: "local"> F{n} (x) => (y) {{ a = local.F{n + 1}(x) b = local.F{n + 1}(a) y = local.F{n + 1}(b) }}'
        for n in range(25)
    ]
    with pytest.raises(td.errors.LimitError, match="takes more than 32 MiB"):
        load(parse("g (float x) => (float y) { y = local.F0(x) }" + "\n".join(functions)))


@pytest.mark.parametrize(
    ("location", "message"),
    [
        ("../outside", "outside the model's folder"),
        ("absolute", "outside the model's folder"),
        ("link", "link to a file outside"),
        ("short", "ends before byte 80"),
        ("missing", "cannot open"),
    ],
)
def test_external_data_is_read_only_from_the_models_folder(tmp_path, location, message):
    (folder := tmp_path / "model").mkdir()
    WEIGHT.tofile(tmp_path / "outside")
    WEIGHT[:2].tofile(folder / "short")
    (folder / "link").symlink_to(tmp_path / "outside")
    model = parse(LAYER, w=WEIGHT)
    onnx.external_data_helper.set_external_data(
        model.graph.initializer[0], str(tmp_path / "outside") if location == "absolute" else location
    )
    model.graph.initializer[0].ClearField("raw_data")
    (folder / "m.onnx").write_bytes(model.SerializeToString())
    with pytest.raises(td.Error, match=message):
        td.onnx.load(folder / "m.onnx")


def test_raising_in_progress_stops_the_load():
    with pytest.raises(ZeroDivisionError):
        td.onnx.load(CONTENT, progress=lambda *_: 1 / 0)


@pytest.mark.parametrize("name", list(GRAPHS)[1:5])
def test_each_failed_allocation_is_an_error_and_leaks_nothing(name):
    libc, live, countdown = ctypes.CDLL(None), set(), 0
    libc.realloc.restype, libc.realloc.argtypes = ctypes.c_void_p, [ctypes.c_void_p, ctypes.c_size_t]

    def resize(_, memory, size):
        nonlocal countdown
        countdown -= size > 0
        if size and countdown == 0:
            return None
        live.discard(memory)
        result = libc.realloc(memory, size) if memory or size else None
        live.update([result] if size else [])
        return result

    allocator = c.td_allocator(dict(c.td_allocator._fields_)["resize"](resize))
    content, feed = GRAPHS[name][0].SerializeToString(), GRAPHS[name][1][0]
    arrays, data = (
        {key.encode(): td.asarray(value) for key, value in feed.items()},
        np.frombuffer(content, "u1"),
    )
    feeds = (c.td_onnx_feed * len(feed))(*(c.td_onnx_feed(key, x._tensor()) for key, x in arrays.items()))
    desc = c.td_onnx_desc(data=data.ctypes.data, size=data.size, allocator=allocator)
    for place in itertools.count(1):
        countdown, error = place, c.td_error()
        with td.default_device()._context as context:
            scope, model = c.td_scope_begin(context), c.td_onnx_open(desc, error)
            if model and not c.td_onnx_upload(model, context, error):
                c.td_onnx_run(model, feeds, len(feeds), (ctypes.c_void_p * 2)(), error)
            c.td_onnx_close(model)
            c.td_scope_end(scope, None)
        assert error.status in (c.TD_OK, c.TD_ERROR_MEMORY), error.message
        assert not live
        if countdown > 0:
            assert error.status == c.TD_OK
            break


@pytest.fixture
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.onnx").write_bytes(CONTENT)
    onnx.save(unsupported(), tmp_path / "bad.ONNX", "protobuf")
    np.save("a=b.npy", np.asfortranarray(X))
    np.save("plain.npy", X)
    np.savez("all.npz", x=X)


@pytest.mark.usefixtures("in_a_folder")
@pytest.mark.parametrize("operand", ["x=a=b.npy", "plain.npy", "all.npz", "x=all.npz:x"])
def test_the_command_runs_a_model(operand):
    treadle("run", "m.onnx", operand, "-o", "out.npz")
    np.testing.assert_allclose(np.load("out.npz")["y"], np.tanh(X @ WEIGHT), atol=1e-6)


@pytest.mark.usefixtures("in_a_folder")
@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("m.onnx x=plain.npy", 2, "usage"),
        ("m.onnx x=plain.npy -o out.txt", 2, "ends in .npz"),
        ("m.onnx -o out.npz", 1, '"x" is missing'),
        ("m.onnx x=plain.npy x=plain.npy -o out.npz", 1, "given twice"),
        ("m.onnx x=nothing.npy -o out.npz", 1, "nothing.npy"),
        ("plain.npy -o out.npz", 1, "not an ONNX model"),
        ("bad.ONNX -o out.npz", 1, STRANGERS[-1]),
    ],
)
def test_the_command_refuses_with_the_cause(words, status, message):
    assert message in treadle("run", *words.split(), status=status).stderr


@pytest.mark.usefixtures("in_a_folder")
def test_inspect_lists_inputs_outputs_ops_and_what_is_unsupported():
    assert " ".join(treadle("inspect", "m.onnx").stdout.split()).endswith(
        "inputs x float32 (rows, 4) outputs y float32 (rows, 5) ops 1 MatMul (opset 18) 1 Tanh (opset 18)"
    )
    assert "Relu: attribute novel" in treadle("inspect", "bad.ONNX").stdout.partition("unsupported")[2]
    listing = json.loads(treadle("inspect", "m.onnx", "--json").stdout)
    assert listing["inputs"] == [{"name": "x", "dtype": "float32", "shape": ["rows", 4], "optional": False}]
    assert listing["ops"][0] == {"name": "MatMul", "domain": "", "opset": 18, "count": 1, "refusal": None}


@pytest.mark.runs_on("cpu")
def test_a_long_path_does_not_crowd_out_the_cause(tmp_path):
    with pytest.raises(td.Error, match=r"\.\.\..*absent\.onnx: cannot open: No such file"):
        td.onnx.load(tmp_path.joinpath(*["длинное имя" * 5] * 8, "absent.onnx"))
