"""Small ONNX models for tests, and ONNX Runtime's results for them."""

import os

import numpy as np
import onnx
from onnx import helper, numpy_helper

import treadle as td

os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def parse(text, opset=18, **weights):
    """A model from a graph, and maybe functions, in ONNX's text form."""
    imports = f'["": {opset}, "com.microsoft": 1, "local": 1]'
    model = onnx.parser.parse_model(f"<ir_version: 10, opset_import: {imports}>\n{text}")
    model.graph.initializer.extend(
        numpy_helper.from_array(np.asarray(v), name) for name, v in weights.items()
    )
    return model


def one_node(op, inputs, opset=18, outputs=1, **attributes):
    """A model of one node, and its feed. None leaves an input out; `outputs` is a count or a list of those used."""
    domain, _, op = op.rpartition(".")
    feed = {f"x{i}": np.asarray(value) for i, value in enumerate(inputs) if value is not None}
    used = range(outputs) if isinstance(outputs, int) else outputs
    results = [f"y{i}" if i in used else "" for i in range(max(used) + 1)]
    names = [f"x{i}" if value is not None else "" for i, value in enumerate(inputs)]
    ports = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), value.shape)
        for name, value in feed.items()
    ]
    node = helper.make_node(op, names, results, domain=domain, **attributes)
    graph = helper.make_graph(
        [node], "g", ports, [helper.make_empty_tensor_value_info(y) for y in results if y]
    )
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10), feed


def load(model, **options):
    return td.onnx.load(model.SerializeToString(), **options)


def runtime_session(source):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    return onnxruntime.InferenceSession(source if isinstance(source, bytes) else str(source), options)


def assert_agree(got, session, feed, tolerance=1e-5):
    """`tolerance` is a share of the largest value; from 1 on, it is a difference between integers."""
    for (name, ours), theirs in zip(got.items(), session.run(list(got), feed), strict=True):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), name
        ours, theirs = np.asarray(ours, np.float64), theirs.astype(np.float64)
        largest = np.abs(theirs[np.isfinite(theirs)]).max(initial=0)
        allowed = tolerance if tolerance >= 1 else tolerance * largest
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=allowed, err_msg=name)


def assert_as_runtime(model, *feeds, tolerance=1e-5):
    ours, session = load(model), runtime_session(model.SerializeToString())
    for feed in feeds:
        assert_agree(ours.run(feed), session, feed, tolerance)
