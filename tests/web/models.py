"""Writes small models into a folder, and prints as JSON where they are and what treadle-llm makes of them."""

import json
import sys
from pathlib import Path

import huggingface_hub

from llm_files import LLAMA, llm_output, write_folder, write_gguf

PROMPT = "A loom is a machine that"
folder = Path(sys.argv[1])
files = ["config.json", "tokenizer.json", "model.safetensors"]
gguf = folder / "<img src=x>.gguf"
write_gguf(write_folder(folder / "llama", LLAMA, "llama-bpe"), gguf, "llama-bpe", lambda _: "Q8_0")
models = {
    "distilgpt2": (Path(huggingface_hub.snapshot_download("distilbert/distilgpt2", allow_patterns=files)), 8),
    "gguf": (gguf, 4),
}
json.dump(
    {
        name: {"path": str(path), "prompt": PROMPT, "tokens": tokens}
        | {"text": llm_output(path, "--prompt", PROMPT, "--tokens", tokens, "--temperature", 0)}
        for name, (path, tokens) in models.items()
    },
    sys.stdout,
)
