"""Published models as ONNX files, from both of PyTorch's exporters. Exports are kept in .deps/onnx."""

import os
import shutil
import sys
from pathlib import Path

import numpy as np

FOLDER = Path(__file__).resolve().parents[2] / ".deps" / "onnx"
TESTS_ALL = "TREADLE_TEST_ALL_MODELS" in os.environ
EXPORTERS = ("torchscript", "dynamo")

# The checkpoint, its class in transformers, its outputs, and each input's free axes.
MODELS = {
    "resnet-50": ("microsoft/resnet-50", "ResNetForImageClassification", ["logits"], {"pixel_values": [0]}),
    "vit": ("google/vit-base-patch16-224", "ViTForImageClassification", ["logits"], {"pixel_values": [0]}),
    "detr": (
        "facebook/detr-resnet-50",
        "DetrForObjectDetection",
        ["logits", "pred_boxes"],
        {"pixel_values": [2, 3]},
    ),
    "whisper-tiny": (
        "openai/whisper-tiny",
        "WhisperForConditionalGeneration",
        ["logits"],
        {"input_features": [], "decoder_input_ids": [1]},
    ),
    "t5-small": (
        "google-t5/t5-small",
        "T5ForConditionalGeneration",
        ["logits"],
        {"input_ids": [0, 1], "attention_mask": [0, 1], "decoder_input_ids": [0, 1]},
    ),
}


def feed(name, size=0):
    """Inputs for a model. Those of size 0 are what it is exported with, and others differ in each free axis."""
    random = np.random.default_rng(size)
    batch = 1 if size else 2
    match name:
        case "resnet-50" | "vit":
            return {"pixel_values": random.normal(size=(batch, 3, 224, 224)).astype(np.float32)}
        case "detr":
            shape = (1, 3, 256 - 40 * size, 320 - 50 * size)
            return {"pixel_values": random.normal(size=shape).astype(np.float32)}
        case "whisper-tiny":
            return {
                "input_features": random.normal(0, 0.5, (1, 80, 3000)).astype(np.float32),
                "decoder_input_ids": random.integers(0, 50000, (1, 4 + size)),
            }
    mask = np.ones((batch, 9 + 4 * size), np.int64)
    mask[-1, -2:] = 0
    return {
        "input_ids": random.integers(0, 32000, mask.shape),
        "attention_mask": mask,
        "decoder_input_ids": random.integers(0, 32000, (batch, 5 + size)),
    }


def published_minilm(name="model"):
    from huggingface_hub import hf_hub_download

    return hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/{name}.onnx")


def sentences(batch, length):
    """Inputs for all-MiniLM-L6-v2, of which the last is padded."""
    tokens, mask = (
        np.random.default_rng(length).integers(0, 30000, (batch, length)),
        np.ones((batch, length), np.int64),
    )
    mask[-1, 1 + length // 2 :] = 0
    return {"input_ids": tokens, "attention_mask": mask, "token_type_ids": 0 * mask}


def picture():
    """A wall of bricks, as (256, 256, 3) bytes."""
    rows, columns = np.mgrid[:256, :256]
    is_mortar = (rows % 24 < 4) | ((columns + rows // 24 * 28) % 56 < 4)
    return np.where(is_mortar[..., None], (210, 205, 195), (160, 60, 40)).astype(np.uint8)


def _export(name, exporter, path):
    import torch
    import transformers

    checkpoint, kind, outputs, free_axes = MODELS[name]
    model = getattr(transformers, kind).from_pretrained(checkpoint).eval()

    class Positional(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.model = model

        def forward(self, *inputs):
            given = dict(zip(free_axes, inputs, strict=True))
            if "decoder_input_ids" in given:
                # Without a mask, transformers uses an op that TorchScript cannot export.
                mask = torch.ones_like(given["decoder_input_ids"])
                given |= {"use_cache": False, "decoder_attention_mask": mask}
            result = self.model(**given)
            return tuple(result[output] for output in outputs)

    if exporter == "dynamo":
        free = tuple(dict.fromkeys(axes, torch.export.Dim.AUTO) for axes in free_axes.values())
        settings = {"dynamo": True, "dynamic_shapes": (free,)}
    else:
        free = {key: {axis: f"{key}_{axis}" for axis in axes} for key, axes in free_axes.items()}
        settings = {"dynamo": False, "dynamic_axes": free, "opset_version": 17}
    inputs = tuple(torch.from_numpy(value) for value in feed(name).values())
    with torch.no_grad():
        torch.onnx.export(
            Positional().eval(), inputs, path, input_names=list(free_axes), output_names=outputs, **settings
        )


def exported(name, exporter):
    folder = FOLDER / f"{name}-{exporter}"
    if not folder.exists():
        unfinished = folder.with_suffix(".part")
        shutil.rmtree(unfinished, ignore_errors=True)
        unfinished.mkdir(parents=True)
        _export(name, exporter, str(unfinished / "model.onnx"))
        unfinished.rename(folder)
    return folder / "model.onnx"


if __name__ == "__main__":
    print(exported(*sys.argv[1:]))
