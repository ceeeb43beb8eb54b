"""Each op gives what the standard's tests expect, and what ONNX Runtime gives where those are silent."""

import collections

import ml_dtypes
import numpy as np
import onnx
import pytest

import onnx_node_cases
import onnx_ops
from onnx_op_cases import CASES
from onnx_support import assert_as_runtime, load, one_node, parse, runtime_session

# Their expected values hold NumPy's rounding noise, 1.9e-7, where the transform is exactly 0.
NOISY = {"test_dft_inverse", "test_dft_inverse_opset19"}


def assert_conformance(cases):
    outcomes = {case.name: onnx_node_cases.outcome(case) for case in cases if case.name not in NOISY}
    assert {name: message for name, (verdict, message) in outcomes.items() if verdict == "wrong"} == {}
    plain = [case.name for case in cases if onnx_node_cases.is_plain(case)]
    counts = collections.Counter(outcomes[name][0] for name in plain if name in outcomes)
    assert counts["right"] >= 0.95 * len(plain), counts


@pytest.mark.slow
@pytest.mark.runs_on("cpu")
def test_the_standards_node_tests_are_right_or_refused():
    assert_conformance(onnx_node_cases.cases())


@pytest.mark.runs_on("cpu")
def test_the_inverse_dft_of_a_ramp_is_numpys_in_double_precision():
    ramp = np.arange(100.0).reshape(1, 10, 10)
    model, feed = one_node("DFT", [np.stack([ramp, 0 * ramp], -1).astype(np.float32)], 17, inverse=1)
    expected = np.fft.ifft(ramp, axis=1)
    np.testing.assert_allclose(
        load(model).run(feed)["y0"], np.stack([expected.real, expected.imag], -1), 1e-6, 1e-6
    )


@pytest.mark.runs_on("cpu")
@pytest.mark.parametrize("name", CASES)
def test_a_node_agrees_with_onnx_runtime(name):
    model, feed, tolerance = CASES[name]
    assert_as_runtime(model, feed, tolerance=tolerance)


@pytest.mark.slow
@pytest.mark.runs_on("baseline")
@pytest.mark.parametrize("name", list(CASES)[::5])
def test_a_node_agrees_with_onnx_runtime_on_the_device(name):
    model, feed, tolerance = CASES[name]
    assert_as_runtime(model, feed, tolerance=tolerance)


@pytest.mark.runs_on("cpu")
@pytest.mark.parametrize("code", [17, 18, 19, 20])
@pytest.mark.parametrize("saturate", [0, 1])
def test_eight_bit_floats_inside_a_model_round_as_in_ml_dtypes(code, saturate, random):
    model = parse(
        f"g (float[n] x) => (float[n] y) {{ q = Cast<to={code}, saturate={saturate}>(x) y = Cast<to=1>(q) }}",
        21,
    )
    x = (random.normal(size=500) * 10.0 ** random.integers(-7, 6, 500)).astype(np.float32)
    dtype = onnx.helper.tensor_dtype_to_np_dtype(code)
    largest = float(ml_dtypes.finfo(dtype).max) if saturate else np.inf
    expected = x.clip(-largest, largest).astype(dtype).astype(np.float32)
    np.testing.assert_array_equal(load(model).run({"x": x})["y"], expected)


@pytest.mark.runs_on("cpu")
def test_packed_attention_operands_are_as_separate_ones(random):
    """ONNX Runtime's CPU build lacks the packed forms."""
    packed = random.normal(size=(2, 5, 2, 3, 4)).astype(np.float32)
    parts = [packed[:, :, :, i].reshape(2, 5, 8) for i in range(3)]
    plain, feed = one_node("com.microsoft.MultiHeadAttention", parts, num_heads=2)
    (expected,) = runtime_session(plain.SerializeToString()).run(None, feed)
    for inputs in ([packed], [parts[0], packed[:, :, :, 1:]]):
        model, feed = one_node("com.microsoft.MultiHeadAttention", inputs, num_heads=2)
        np.testing.assert_allclose(load(model).run(feed)["y0"], expected, atol=1e-5)


@pytest.mark.runs_on("cpu")
def test_the_page_of_ops_is_current():
    assert onnx_ops.PAGE.read_text() == onnx_ops.page(), 'run "python scripts/onnx_ops.py"'
