"""Writes ONNX models into a folder, and ONNX Runtime's results for the published ones. Prints what to check."""

import json
import sys
from pathlib import Path

import numpy as np
import onnx
from PIL import Image
from safetensors.numpy import save_file

import onnx_exports
from onnx_support import parse, runtime_session

WAITS = """
g (float[n] x, int64 most) => (float[n] y, int64[1, k] places) {
  go = Constant<value = bool {1}>()
  y = Loop(most, go, x) <body = b (int64 i, bool c, float[n] a) => (bool again, float[n] doubled) {
    doubled = Add(a, a)
    total = ReduceSum<keepdims = 0>(doubled)
    bound = Constant<value = float {100}>()
    again = Less(total, bound)
  }>
  places = NonZero(y)
}"""


def write_small_models(folder):
    affine = parse(
        "g (float[rows, 2] x) => (float[rows, 2] y) { y = MatMul(x, w) }", w=np.float32([[1, 2], [3, 4]])
    )
    onnx.helper.set_model_props(affine, {"author": "é"})
    onnx.save(affine, folder / "affine.onnx")
    onnx.save(parse(WAITS), folder / "waits.onnx")
    onnx.save(
        parse("g (float x) => (float z) { y = local.First(x) z = local.Second(y) }"),
        folder / "unsupported.onnx",
    )
    table = parse(
        "g (int64[1] index) => (float[1] y) { y = Gather(t, index) }", t=np.arange(750_000, dtype="f4")
    )
    (folder / "the table.bin").unlink(missing_ok=True)
    onnx.save(table, folder / "external.onnx", save_as_external_data=True, location="the table.bin")


def write_cases(folder, name, path, feeds):
    (folder / name).unlink(missing_ok=True)
    (folder / name).symlink_to(Path(path).resolve())
    session = runtime_session(path)
    for index, feed in enumerate(feeds):
        outputs = zip((output.name for output in session.get_outputs()), session.run(None, feed), strict=True)
        save_file(feed | dict(outputs), folder / f"{name}.{index}.safetensors")
        yield f"{name}.{index}.safetensors"


def write_classifier(folder):
    """A model that names a picture's strongest colour, and a picture. Returns what the demo should say of it."""
    graph = "g (float[1, 3, 224, 224] x) => (float[1, 3, 1, 1] y) { y = GlobalAveragePool(x) }"
    onnx.save(parse(graph), folder / "colours.onnx")
    (folder / "config.json").write_text(
        json.dumps({"id2label": dict(enumerate(["<b>red", "green", "blue"]))})
    )
    (folder / "preprocessor_config.json").write_text(
        json.dumps({"image_mean": [0.5] * 3, "image_std": [0.25] * 3})
    )
    pixels = onnx_exports.picture()
    Image.fromarray(pixels).save(folder / "picture.png")
    shares = np.exp((pixels[16:-16, 16:-16].mean((0, 1)) / 255 - 0.5) / 0.25)
    return f"{shares[0] / shares.sum():.1%} <b>red"


def main(folder):
    write_small_models(folder)
    sentences = [onnx_exports.sentences(*shape) for shape in [(1, 7), (1, 12)]]
    models = {"minilm.onnx": (onnx_exports.published_minilm(), sentences)}
    if onnx_exports.TESTS_ALL:
        sentences += [onnx_exports.sentences(2, 33)]
        models["resnet-50.onnx"] = (
            onnx_exports.exported("resnet-50", "torchscript"),
            [onnx_exports.feed("resnet-50", 1)],
        )
    cases = {name: list(write_cases(folder, name, *model)) for name, model in models.items()}
    print(json.dumps({"cases": cases, "label": write_classifier(folder)}))


main(Path(sys.argv[1]))
