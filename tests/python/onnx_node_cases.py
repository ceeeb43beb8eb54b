"""The `onnx` package's node tests, and what Treadle makes of each. Run it for a count, with patterns for a choice."""

import collections
import functools
import re
import sys
import warnings

import numpy as np
import onnx
from onnx.backend.test.case.node import collect_testcases

import treadle as td

PLAIN_TYPES = {
    onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    for dtype in ("?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", td.bfloat16)
}
# These expect NumPy's own stream of random numbers.
RANDOM = re.compile(r"test_bernoulli|test_training_dropout(?!_zero_ratio)")


def is_plain(case):
    ports = [*case.model.graph.input, *case.model.graph.output]
    return all(port.type.tensor_type.elem_type in PLAIN_TYPES for port in ports)


@functools.cache
def cases():
    with warnings.catch_warnings(action="ignore"):
        return [case for case in collect_testcases(None) if not RANDOM.match(case.name)]


def as_array(value):
    if value is None:
        return None
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)


def outcome(case):
    """ "right", "refused" at load or "wrong", and a message."""
    try:
        model = td.onnx.load(case.model.SerializeToString())
    except td.errors.UnsupportedError as error:
        return "refused", str(error)
    try:
        for inputs, outputs in case.data_sets:
            names = [port.name for port in case.model.graph.input]
            results = model.run(dict(zip(names, map(as_array, inputs), strict=False)))
            for port, output in zip(case.model.graph.output, outputs, strict=True):
                got, expected, rtol = np.asarray(results[port.name]), as_array(output), case.rtol
                assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
                if got.dtype == td.bfloat16:  # As in the package's own runner.
                    got, expected, rtol = (
                        got.astype(np.float32),
                        expected.astype(np.float32),
                        max(rtol, 2**-6),
                    )
                np.testing.assert_allclose(got, expected, rtol=rtol, atol=case.atol)
    except (AssertionError, td.Error) as error:
        return "wrong", f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"
    return "right", ""


def main(chosen):
    counts = collections.Counter()
    for case in chosen:
        verdict, message = outcome(case)
        counts[verdict if is_plain(case) else f"{verdict}, of other types"] += 1
        if verdict == "wrong" or (verdict == "refused" and is_plain(case)):
            print(verdict, case.name, message, flush=True)
    print(dict(counts))


if __name__ == "__main__":
    main(case for case in cases() if re.search("|".join(sys.argv[1:]), case.name))
