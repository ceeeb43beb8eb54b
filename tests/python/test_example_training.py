"""The training examples really learn."""

import re
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from support import BUILD, ROOT

pytestmark = pytest.mark.slow


def printed(example, *arguments):
    command = [sys.executable, ROOT / "examples/training" / example, *map(str, arguments)]
    return subprocess.check_output(command, text=True, timeout=900)


@pytest.mark.runs_on("gpu")
def test_the_neural_field_comes_to_look_like_its_picture(tmp_path):
    y, x = np.mgrid[:32, :32] / 32
    picture = (255 * np.stack([x, y, np.hypot(x - 0.5, y - 0.4) < 0.3], -1)).astype("u1")
    Image.fromarray(picture).save(tmp_path / "in.png")
    command = [BUILD / "bin/examples/neural_field", tmp_path / "in.png", "60", tmp_path / "out.png"]
    assert "compiled 0 kernels, created 0 buffers and read back 0 bytes" in subprocess.check_output(
        command, text=True
    )
    error = np.asarray(Image.open(tmp_path / "out.png"), float) - picture
    assert np.mean(error**2) < picture.var((0, 1)).mean() / 10


@pytest.mark.runs_on("cpu")
def test_the_classifier_tells_the_shapes_apart():
    assert float(printed("classifier.py", "--steps", 120).split()[-1]) > 0.9


@pytest.mark.runs_on("cpu")
def test_lora_teaches_the_quantized_model_a_sentence():
    lines = printed("lora.py", "The loom is called", " Margit the Second", "--steps", 16).splitlines()
    losses = [float(re.search(r"loss ([\d.]+)", line)[1]) for line in lines]
    assert losses[-1] < losses[0] / 5
    assert "' Margit the Second'" in lines[-1]


@pytest.mark.runs_on("gpu")
def test_two_workers_train_as_one_does():
    one, two = (
        np.array(printed("data_parallel.py", "--workers", count, "--steps", 40).split()[1:], float)
        for count in (1, 2)
    )
    np.testing.assert_allclose(two, one, rtol=1e-4)
    assert one[-1] < one[0] / 2


@pytest.mark.slow
@pytest.mark.runs_on("gpu")
def test_the_neural_field_draws_in_a_window_until_it_is_stopped():
    command = [
        "xvfb-run",
        "-a",
        "timeout",
        "6",
        BUILD / "bin/examples/neural_field",
        ROOT / "docs/particles.png",
    ]
    assert subprocess.run(command, check=False).returncode == 124
