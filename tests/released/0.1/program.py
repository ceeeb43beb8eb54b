"""Written against release 0.1. It must pass, unchanged, against every later one."""

import pickle
from pathlib import Path

import numpy as np
import pytest

import treadle as td

FILES = Path(__file__).parent / "files"
MATRIX = np.arange(6, dtype=np.float32).reshape(2, 3) - 2.5
ARRAYS = {"matrix": MATRIX, "wide": np.array([2**53 + 1, -7]), "half": np.array([0.5, -np.inf], np.float16)}
BLOCKS = np.arange(-127, 128, 8, dtype=np.float32).reshape(1, 32)


def write_files():
    """How release 0.1 made the files."""
    td.save(FILES / "matrix.npy", td.asarray(MATRIX))
    td.save(FILES / "arrays.npz", ARRAYS, compress=True)
    td.save(FILES / "arrays.safetensors", ARRAYS, metadata={"release": "0.1"})
    td.save(FILES / "arrays.gguf", ARRAYS | {"blocks": td.quantize(td.asarray(BLOCKS), "q8_0")})
    (FILES / "matrix.pickle").write_bytes(pickle.dumps(td.asarray(MATRIX)))


def check_files():
    assert np.array_equal(td.load(FILES / "matrix.npy"), MATRIX)
    assert np.array_equal(pickle.loads((FILES / "matrix.pickle").read_bytes()), MATRIX)
    for extension in ("npz", "safetensors", "gguf"):
        expected = ARRAYS | ({"blocks": BLOCKS} if extension == "gguf" else {})
        loaded = td.load(FILES / f"arrays.{extension}")
        assert loaded.keys() == expected.keys()
        for name, values in expected.items():
            np.testing.assert_array_equal(np.asarray(loaded[name]), values, strict=True)


def check_arrays():
    x = td.asarray(MATRIX)
    weights = np.exp(MATRIX) / np.exp(MATRIX).sum(1, keepdims=True)
    assert np.allclose(np.asarray(td.nn.softmax(x, dim=1)), weights)
    assert np.allclose(np.asarray(td.fft.fft(x)), np.fft.fft(MATRIX), atol=1e-5)
    assert np.allclose(np.asarray(td.linalg.inv(x @ x.T)), np.linalg.inv(MATRIX @ MATRIX.T), atol=1e-4)
    with pytest.raises(td.Error):
        x @ x

    total, step = td.variable(td.zeros(2, dtype=td.int32)), td.variable(0, dtype=td.int32)
    program = td.record(lambda: total.__setitem__(slice(1, None), total[1:] + step))
    for value in (3, 4):
        td.write(step, value)
        program.run()
    td.synchronize()
    assert np.asarray(total).tolist() == [0, 7]
    assert td.stats()["dispatches"] > 0


if __name__ == "__main__":
    check_files()
    check_arrays()
