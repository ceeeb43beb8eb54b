"""Writes small models into a folder, and prints as JSON where they are and what the native library makes of them."""

import json
import sys
from pathlib import Path
from typing import Any

import tokenizers

import treadle as td
from llm_files import LLAMA, PATTERNS, TEXTS, change_json, train_tokenizer, write_folder
from llm_templates import TEMPLATES

PROMPT, TOKENS = "Add ½ to 12", 6
folder = Path(sys.argv[1])
td.set_default_device(td.Device("cpu"))


def describe(path: Path) -> dict[str, Any]:
    model = td.llm.load(path)
    reply = model.generate(PROMPT, tokens=TOKENS, temperature=0)
    chat = model.chat([{"role": "user", "content": PROMPT}], tokens=TOKENS, temperature=0)
    return {"path": str(path), "text": "".join(reply), "tokens": reply.tokens, "reply": "".join(chat)}


def write_model(name: str, kind: str, context: int) -> Path:
    path = write_folder(folder / name, LLAMA | {"max_position_embeddings": context}, kind, shards=2)
    (path / "generation_config.json").unlink(missing_ok=True)
    change_json(path / "tokenizer_config.json", {"chat_template": TEMPLATES["markers"]})
    return path


def tokenizer_cases() -> list[dict[str, Any]]:
    """Each is a tokenizer.json and the tokenizers package's ids for the texts."""
    steps = tokenizers.pre_tokenizers
    variants = [train_tokenizer(kind) for kind in ("smollm", "llama-bpe", "legacy")]
    for pattern in PATTERNS:
        variants.append(tokenizer := tokenizers.Tokenizer.from_str(train_tokenizer("gpt-2").to_str()))
        split = steps.Split(tokenizers.Regex(pattern), "isolated")
        tokenizer.pre_tokenizer = steps.Sequence(
            [split, steps.ByteLevel(add_prefix_space=False, use_regex=False)]
        )
        tokenizer.normalizer = tokenizers.normalizers.NFC()
        tokenizer.add_tokens([tokenizers.AddedToken("café", single_word=True)])
    return [{"json": each.to_str(), "ids": [each.encode(text).ids for text in texts]} for each in variants]


texts = [*TEXTS, PROMPT, "\ufeffa\0b cafés"]
td.llm.Model(write_model("long", "legacy", 1024)).save(gguf := folder / "<img src=x>.gguf", dtype="q8_0")
short = write_model("short", "smollm", 40)
change_json(short / "generation_config.json", {"eos_token_id": [describe(short)["tokens"][3]]})
write_folder(folder / "wide", LLAMA | {"vocab_size": 500})
models = {"folder": describe(short), "gguf": describe(gguf)}
json.dump(
    models | {"prompt": PROMPT, "count": TOKENS, "texts": texts, "tokenizers": tokenizer_cases()}, sys.stdout
)
