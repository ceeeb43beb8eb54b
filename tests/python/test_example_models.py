"""The ResNet and sentence embedding examples match PyTorch within 1e-4 of the largest value."""

import functools
import runpy
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from PIL import Image

import treadle as td
from support import ROOT

pytestmark = pytest.mark.slow

SENTENCES = ["A weaver works at a loom.", "Café prices rose, again, in the third quarter of the year!", ""]


@functools.cache
def example(name: str) -> dict[str, Any]:
    return runpy.run_path(str(ROOT / "examples" / f"{name}.py"))


def run_example(name: str, *arguments: Any) -> list[str]:
    command = [sys.executable, ROOT / "examples" / f"{name}.py", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()


def assert_close(got: td.Array, expected: Any) -> None:
    expected = expected.detach().numpy()
    np.testing.assert_allclose(np.asarray(got), expected, rtol=0, atol=1e-4 * np.abs(expected).max())


@pytest.fixture
def picture(tmp_path: Path) -> Path:
    """A tinted chessboard that is wider than it is tall."""
    rows, columns = np.mgrid[:300, :411]
    board = (rows // 37 + columns // 37) % 2
    Image.fromarray(np.dstack([255 * board, 200 * board, rows // 2]).astype(np.uint8)).save(
        tmp_path / "a.png"
    )
    return tmp_path / "a.png"


def timm_logits(picture: Path) -> Any:
    import timm

    model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    return model(prepare(Image.open(picture))[None])


def test_resnet_gives_timms_logits_for_an_image_file(picture: Path) -> None:
    resnet = example("resnet")
    assert_close(resnet["pretrained"]()(resnet["read_image"](picture)[None]), timm_logits(picture))


@pytest.mark.runs_on("cpu")
def test_resnet_prints_the_likeliest_class(picture: Path) -> None:
    import timm

    expected = timm.data.ImageNetInfo().index_to_description(int(timm_logits(picture).argmax()))
    assert expected in run_example("resnet", picture)[1]


@pytest.mark.runs_on("cpu")
def test_resnet_with_random_weights_gives_timms_logits(random: np.random.Generator) -> None:
    import timm
    import torch

    weights, images = example("resnet")["random_weights"](), random.random((2, 3, 64, 64), np.float32)
    model = timm.create_model("resnet18").eval()
    model.load_state_dict({name: torch.from_numpy(weight) for name, weight in weights.items()})
    assert_close(example("resnet")["ResNet18"](weights)(td.asarray(images)), model(torch.from_numpy(images)))


def test_sentence_embeddings_are_those_of_transformers() -> None:
    import torch
    import transformers

    name = example("embed")["MODEL"]
    given = transformers.AutoTokenizer.from_pretrained(name)(SENTENCES, padding=True, return_tensors="pt")
    states = transformers.AutoModel.from_pretrained(name).eval()(**given).last_hidden_state
    expected = torch.nn.functional.normalize((states * given["attention_mask"][..., None]).sum(1))
    assert_close(example("embed")["Embedder"]()(SENTENCES), expected)


@pytest.mark.runs_on("cpu")
def test_the_closer_sentence_is_printed_first() -> None:
    lines = run_example("embed", "A cat sleeps.", "Stocks fell.", "The kitten is napping.")
    assert [line[8:] for line in lines] == ["A cat sleeps.", "The kitten is napping.", "Stocks fell."]
