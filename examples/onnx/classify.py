"""From a picture to its label, with ResNet-50 as an ONNX model.

pip install huggingface_hub pillow onnxscript torch transformers
python examples/onnx/classify.py photo.jpg

PyTorch is needed only to export the model, on the first run. --model takes any ImageNet classifier instead.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from huggingface_hub import cached_assets_path, hf_hub_download
from PIL import Image, ImageOps

import treadle as td

CHECKPOINT = "microsoft/resnet-50"
MEAN, DEVIATION = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)
SIDE, MARGIN = 224, 16


def exported() -> Path:
    path = cached_assets_path("treadle", CHECKPOINT) / "model.onnx"
    if not path.exists():
        import torch
        from transformers import ResNetForImageClassification

        model = ResNetForImageClassification.from_pretrained(CHECKPOINT).eval()
        program = torch.onnx.export(model, (torch.zeros(1, 3, SIDE, SIDE),), verbose=False)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            program.save(Path(folder, path.name), external_data=False)
            Path(folder, path.name).replace(path)
    return path


def read_picture(path: Path) -> td.Array:
    """The middle of the upright picture, as (224, 224, 3) bytes."""
    with Image.open(path) as file:
        image = ImageOps.fit(ImageOps.exif_transpose(file).convert("RGB"), (SIDE + 2 * MARGIN,) * 2)
    return td.asarray(np.asarray(ImageOps.crop(image, MARGIN)))


def classify(model: td.onnx.Model, picture: td.Array) -> td.Array:
    """The share of each class. The scaling before the model and the softmax after it fuse with it."""
    pixels = (td.astype(picture, td.float32) / 255 - MEAN) / DEVIATION
    logits, *_ = model.run(dict.fromkeys(model.inputs, td.permute_dims(pixels, (2, 0, 1))[None])).values()
    return td.nn.softmax(logits[0], -1)


def main() -> None:
    parser = argparse.ArgumentParser(description="Names what pictures show.")
    parser.add_argument("pictures", nargs="+", type=Path)
    parser.add_argument("--model", type=Path, help="an ONNX file from (1, 3, 224, 224) to 1,000 logits")
    options = parser.parse_args()
    try:
        pictures = [read_picture(path) for path in options.pictures]
        model = td.onnx.load(options.model or exported())
        results = [np.asarray(classify(model, picture)) for picture in pictures]
    except (OSError, td.Error) as error:
        sys.exit(str(error))
    labels = json.loads(Path(hf_hub_download(CHECKPOINT, "config.json")).read_bytes())["id2label"]
    for path, shares in zip(options.pictures, results, strict=True):
        print(path)
        for index in shares.argsort()[:-6:-1]:
            print(f"{shares[index]:8.1%}  {labels[str(index)]}")


if __name__ == "__main__":
    main()
