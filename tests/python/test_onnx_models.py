"""Published models agree with ONNX Runtime, and the examples give answers.

`make test-onnx-models` runs every export, on the GPU too.
"""

import itertools
import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import onnx_exports
import treadle as td
from onnx_support import assert_agree, runtime_session
from support import ROOT

pytestmark = pytest.mark.slow
on_host = pytest.mark.runs_on("cpu", *["gpu"] * onnx_exports.TESTS_ALL)
EXPORTS = itertools.product(onnx_exports.MODELS, onnx_exports.EXPORTERS)
FEW_EXPORTS = [("resnet-50", "dynamo"), ("t5-small", "torchscript")]


def assert_model_agrees(path, *feeds, tolerance=1e-4):
    model, session = td.onnx.load(path), runtime_session(path)
    for feed in feeds:
        assert_agree(model.run(feed), session, feed, tolerance)


@on_host
def test_minilm_at_several_lengths():
    shapes = [(1, 2), (3, 17), (1, 64), (3, 17), (3, 17)]
    assert_model_agrees(
        onnx_exports.published_minilm(), *(onnx_exports.sentences(*shape) for shape in shapes)
    )


@pytest.mark.runs_on("gpu")
def test_minilm_on_the_device_compiles_little_for_a_new_length():
    model, session = td.onnx.load(path := onnx_exports.published_minilm()), runtime_session(path)

    def compiled_by(*shape):
        before = td.stats()["kernels_compiled"]
        assert_agree(model.run(feed := onnx_exports.sentences(*shape)), session, feed, 1e-4)
        return td.stats()["kernels_compiled"] - before

    compiled_by(2, 21)
    assert compiled_by(2, 23) + compiled_by(3, 19) <= 2


@on_host
def test_minilm_quantized_to_eight_bits():
    # One activation that rounds the other way moves the outputs by a step of their scale.
    feed = onnx_exports.sentences(1, 9)
    assert_model_agrees(onnx_exports.published_minilm("model_quantized"), feed, tolerance=0.05)


@on_host
def test_minilm_as_onnx_runtime_fuses_it(tmp_path):
    from onnxruntime.transformers.optimizer import optimize_model

    fused = optimize_model(
        onnx_exports.published_minilm(), "bert", num_heads=12, hidden_size=384, opt_level=0
    ).model
    assert "Attention" in {node.op_type for node in fused.graph.node}
    (tmp_path / "fused.onnx").write_bytes(fused.SerializeToString())
    assert_model_agrees(tmp_path / "fused.onnx", onnx_exports.sentences(2, 9))


@on_host
@pytest.mark.parametrize(("name", "exporter"), list(EXPORTS) if onnx_exports.TESTS_ALL else FEW_EXPORTS)
def test_an_exported_model_at_other_sizes(name, exporter):
    assert_model_agrees(onnx_exports.exported(name, exporter), onnx_exports.feed(name, 1))


def example(name, *arguments):
    command = [sys.executable, ROOT / "examples/onnx" / f"{name}.py", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()


@on_host
def test_a_picture_gets_the_label_that_transformers_gives(tmp_path):
    import transformers

    Image.fromarray(onnx_exports.picture()).save(path := tmp_path / "wall.png")
    best, *_ = transformers.pipeline("image-classification", "microsoft/resnet-50")(str(path))
    assert example("classify", path, "--model", onnx_exports.exported("resnet-50", "dynamo"))[1].endswith(
        best["label"]
    )


@on_host
def test_sentences_of_one_meaning_are_the_most_similar():
    lines = example("similarity", "A cat sleeps.", "Stocks fell.", "The kitten is napping.")
    assert [line.split(maxsplit=1)[1] for line in lines] == [
        "A cat sleeps.",
        "The kitten is napping.",
        "Stocks fell.",
    ]


@on_host
def test_speech_from_one_model_is_written_down_by_another(tmp_path):
    import soundfile
    from huggingface_hub import hf_hub_download

    voice = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    path, settings = (hf_hub_download("rhasspy/piper-voices", voice + ending) for ending in ("", ".json"))
    with open(settings, encoding="utf-8") as file:
        config = json.load(file)
    sounds = "_".join("^ðə wˈɛðɚ ɪz vˈɛɹi nˈaɪs tədˈeɪ.$")  # noqa: RUF001 (IPA)
    tokens = np.array([[config["phoneme_id_map"][sound][0] for sound in sounds]])
    feed = {"input": tokens, "input_lengths": np.array([tokens.size]), "scales": np.float32([0, 1, 0])}
    outputs = td.onnx.load(path).run(feed)
    assert_agree(outputs, runtime_session(path), feed, 1e-3)
    soundfile.write(tmp_path / "a.wav", np.asarray(outputs["output"]).ravel(), config["audio"]["sample_rate"])
    assert example("transcribe", tmp_path / "a.wav") == ["The weather is very nice today."]
