"""Classifies images with ResNet-18.

pip install huggingface_hub pillow
python examples/resnet.py photo.jpg
"""

import argparse
import json
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

import treadle as td

MODEL = "timm/resnet18.a1_in1k"
LABELS = "microsoft/resnet-50"  # Its config.json names ImageNet's classes, and the model's does not.
WIDTHS = (64, 128, 256, 512)
MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
CROP, SHORT_SIDE = 224, 235


class ResNet18:
    """Takes weights under the names that timm and torchvision give them."""

    def __init__(self, weights: Mapping[str, Any]) -> None:
        given = {name: td.asarray(weight) for name, weight in weights.items()}
        self.classifier = given["fc.weight"], given["fc.bias"]
        # A batch norm with fixed statistics is a scale and a shift, so it folds into its convolution.
        self.convolutions: dict[str, tuple[td.Array, td.Array]] = {}
        for name in (key.removesuffix(".weight") for key, weight in given.items() if weight.ndim == 4):
            norm = norm_after(name)
            scale = given[f"{norm}.weight"] / td.sqrt(given[f"{norm}.running_var"] + 1e-5)
            shift = given[f"{norm}.bias"] - given[f"{norm}.running_mean"] * scale
            self.convolutions[name] = given[f"{name}.weight"] * scale[:, None, None, None], shift
            td.eval(*self.convolutions[name])

    def convolve(self, name: str, x: td.Array, stride: int = 1) -> td.Array:
        weight, bias = self.convolutions[name]
        return td.nn.conv2d(x, weight, bias, stride, padding=weight.shape[-1] // 2)

    def block(self, name: str, x: td.Array) -> td.Array:
        halves = f"{name}.downsample.0" in self.convolutions
        shortcut = self.convolve(f"{name}.downsample.0", x, 2) if halves else x
        x = td.nn.relu(self.convolve(f"{name}.conv1", x, 2 if halves else 1))
        return td.nn.relu(self.convolve(f"{name}.conv2", x) + shortcut)

    def __call__(self, images: td.Array) -> td.Array:
        """From (batch, 3, height, width) to (batch, 1000) logits."""
        x = td.nn.max_pool2d(td.nn.relu(self.convolve("conv1", images, 2)), 3, 2, 1)
        for stage in range(1, len(WIDTHS) + 1):
            x = self.block(f"layer{stage}.1", self.block(f"layer{stage}.0", x))
        return td.nn.linear(td.mean(x, axis=(2, 3)), *self.classifier)


def norm_after(convolution: str) -> str:
    return convolution.replace("conv", "bn").replace("downsample.0", "downsample.1")


def random_weights(seed: int = 0) -> dict[str, npt.NDArray[np.float32]]:
    """Weights of the right shapes, which keep activations near 1, for a benchmark with no download."""
    shapes = {"conv1": (WIDTHS[0], 3, 7, 7)}
    for stage, (inputs, width) in enumerate(zip(WIDTHS[:1] + WIDTHS, WIDTHS, strict=False), 1):
        shapes[f"layer{stage}.0.conv1"] = (width, inputs, 3, 3)
        shapes |= {f"layer{stage}.{name}": (width, width, 3, 3) for name in ("0.conv2", "1.conv1", "1.conv2")}
        if inputs != width:
            shapes[f"layer{stage}.0.downsample.0"] = (width, inputs, 1, 1)
    random = np.random.default_rng(seed)
    weights = {"fc.weight": random.normal(0, 0.05, (1000, WIDTHS[-1])), "fc.bias": random.normal(0, 1, 1000)}
    for name, shape in shapes.items():
        weights[f"{name}.weight"] = random.normal(0, np.prod(shape[1:]) ** -0.5, shape)
        for part, middle in {"weight": 1, "bias": 0, "running_mean": 0, "running_var": 1}.items():
            weights[f"{norm_after(name)}.{part}"] = middle + random.uniform(-0.2, 0.2, shape[0])
    return {name: weight.astype(np.float32) for name, weight in weights.items()}


def read_image(path: Path) -> td.Array:
    """The middle of the upright image, as (3, 224, 224) in the units that the model was trained on."""
    from PIL import Image, ImageOps

    with Image.open(path) as file:
        image = ImageOps.exif_transpose(file).convert("RGB")
    width, height = (SHORT_SIDE * side // min(image.size) for side in image.size)
    left, top = round((width - CROP) / 2), round((height - CROP) / 2)
    image = image.resize((width, height), Image.Resampling.BICUBIC).crop((left, top, left + CROP, top + CROP))
    pixels = td.astype(td.asarray(np.asarray(image)), td.float32) / 255
    return td.permute_dims(
        (pixels - td.asarray(MEAN, dtype=td.float32)) / td.asarray(DEVIATION, dtype=td.float32), (2, 0, 1)
    )


def pretrained() -> ResNet18:
    from huggingface_hub import hf_hub_download

    weights = td.load(hf_hub_download(MODEL, "model.safetensors"))
    assert isinstance(weights, dict)
    return ResNet18(weights)


def main() -> None:
    from huggingface_hub import hf_hub_download

    parser = argparse.ArgumentParser(description="Classifies images with ResNet-18.")
    parser.add_argument("images", nargs="+", type=Path)
    paths = parser.parse_args().images
    try:
        images = td.stack([read_image(path) for path in paths])
    except OSError as error:
        sys.exit(str(error))
    labels = json.loads(Path(hf_hub_download(LABELS, "config.json")).read_bytes())["id2label"]
    for path, shares in zip(paths, np.asarray(td.nn.softmax(pretrained()(images), -1)), strict=True):
        print(path)
        for index in shares.argsort()[:-6:-1]:
            print(f"{shares[index]:8.1%}  {labels[str(index)]}")


if __name__ == "__main__":
    main()
