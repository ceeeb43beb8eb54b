"""Written against release 0.2. It must pass, unchanged, against every later one."""

import pickle
import warnings
from pathlib import Path

import numpy
from onnx import parser

import treadle as td
import treadle.numpy as np

FILES = Path(__file__).parent / "files"
MATRIX = numpy.arange(6, dtype=numpy.float32).reshape(2, 3) - 2.5
TOKENS = [1, 70, 80, 90]


def trainer():
    weights = {"w": td.variable(MATRIX)}
    optimizer, random = td.optim.AdamW(weights, lr=0.1), td.random.default_rng(7)

    @td.jit
    def step():
        noise = random.normal(0, 1, (2, 3), td.float32)
        optimizer.step(td.grad(lambda weights: td.nn.mse_loss(weights["w"], noise))(weights))

    return weights["w"], [optimizer, random], step


def write_files(model_folder):
    """How release 0.2 made the files. The folder has a random Llama; logits.npy has transformers' for TOKENS."""
    _, state, step = trainer()
    step()
    td.optim.save_checkpoint(FILES / "checkpoint.safetensors", state)
    (FILES / "numpy.pickle").write_bytes(pickle.dumps([np.array(MATRIX), np.random.default_rng(3)]))
    td.llm.load(model_folder).save(FILES / "model.gguf")


def check_files():
    (whole, _, step), (resumed, state, later_step) = trainer(), trainer()
    td.optim.load_checkpoint(FILES / "checkpoint.safetensors", state)
    step(), step(), later_step()
    assert numpy.allclose(numpy.asarray(resumed), numpy.asarray(whole), atol=1e-5)

    matrix, generator = pickle.loads((FILES / "numpy.pickle").read_bytes())
    assert isinstance(matrix, np.ndarray) and np.array_equal(matrix, MATRIX)
    assert np.array_equal(generator.random(3), np.random.default_rng(3).random(3))

    model, expected = td.llm.load(FILES / "model.gguf"), numpy.load(FILES / "logits.npy")
    logits = model.conversation(cache=td.float32).logits(TOKENS)
    assert numpy.allclose(numpy.asarray(logits)[-1], expected, atol=1e-5)
    reply = model.generate(TOKENS, tokens=1, temperature=0)
    assert "".join(reply) == model.decode([int(expected.argmax())]) and reply.finish == "length"


def check_arrays():
    x = np.array(MATRIX)
    with warnings.catch_warnings(action="error"):
        assert np.median(x, 0).tolist() == numpy.median(MATRIX, 0).tolist()
        assert np.histogram(x, 3)[0].tolist() == [2, 2, 2]
    assert numpy.array_equal(td.vmap(td.grad(lambda row: (row * row).sum()))(td.asarray(MATRIX)), 2 * MATRIX)

    text = '<ir_version: 8, opset_import: ["" : 17]> g (float[N, 3] x) => (float[N, 3] y) { y = Relu(x) }'
    model = td.onnx.load(parser.parse_model(text).SerializeToString())
    assert model.inputs["x"].shape == ("N", 3)
    assert numpy.array_equal(model.run({"x": MATRIX})["y"], MATRIX.clip(0))


if __name__ == "__main__":
    check_files()
    check_arrays()
