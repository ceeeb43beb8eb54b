"""Embeds sentences with all-MiniLM-L6-v2, a small BERT, and ranks the others by likeness to the first.

pip install huggingface_hub tokenizers
python examples/embed.py "A cat sleeps." "Stocks fell." "The kitten is napping."
"""

import argparse
import json
from pathlib import Path

import numpy as np
from huggingface_hub import snapshot_download
from tokenizers import Tokenizer

import treadle as td

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
MAX_TOKENS = 256  # Longer sentences are cut, as sentence-transformers cuts them.
SENTENCES = ["A weaver works at a loom.", "Interest rates rose again.", "She makes cloth from thread."]


class Embedder:
    def __init__(self) -> None:
        files = ["config.json", "tokenizer.json", "model.safetensors"]
        folder = Path(snapshot_download(MODEL, allow_patterns=files))
        self.config = json.loads((folder / "config.json").read_bytes())
        weights = td.load(folder / "model.safetensors")
        assert isinstance(weights, dict)
        self.weights: dict[str, td.Array] = weights
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self.tokenizer.enable_truncation(MAX_TOKENS)
        self.tokenizer.enable_padding()

    def linear(self, name: str, x: td.Array) -> td.Array:
        return td.nn.linear(x, self.weights[f"{name}.weight"], self.weights[f"{name}.bias"])

    def norm(self, name: str, x: td.Array) -> td.Array:
        weight, bias = (self.weights[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        return td.nn.layer_norm(x, weight.shape, weight, bias, self.config["layer_norm_eps"])

    def layer(self, name: str, x: td.Array, is_word: td.Array) -> td.Array:
        by_head = (*x.shape[:2], self.config["num_attention_heads"], -1)
        query, key, value = (
            td.moveaxis(td.reshape(self.linear(f"{name}.attention.self.{part}", x), by_head), 1, 2)
            for part in ("query", "key", "value")
        )
        attended = td.nn.scaled_dot_product_attention(query, key, value, is_word[:, None, None, :])
        attended = td.reshape(td.moveaxis(attended, 1, 2), x.shape)
        x = self.norm(f"{name}.attention.output", x + self.linear(f"{name}.attention.output.dense", attended))
        hidden = td.nn.gelu(self.linear(f"{name}.intermediate.dense", x))
        return self.norm(f"{name}.output", x + self.linear(f"{name}.output.dense", hidden))

    def __call__(self, sentences: list[str]) -> td.Array:
        """A vector of length 1 for each sentence."""
        encoded = self.tokenizer.encode_batch(sentences)
        tokens = td.asarray([each.ids for each in encoded], dtype=td.int32)
        is_word = td.asarray([each.attention_mask for each in encoded], dtype=td.bool)
        words, places, kinds = (
            self.weights[f"embeddings.{table}_embeddings.weight"]
            for table in ("word", "position", "token_type")
        )
        x = self.norm("embeddings", words[tokens] + kinds[0] + places[: tokens.shape[1]])
        for index in range(self.config["num_hidden_layers"]):
            x = self.layer(f"encoder.layer.{index}", x, is_word)
        total = td.sum(x * is_word[..., None], axis=1)
        return total / td.sqrt(td.sum(total * total, axis=1, keepdims=True))


def main() -> None:
    parser = argparse.ArgumentParser(description="Ranks sentences by their likeness to the first.")
    parser.add_argument("sentences", nargs="*", default=SENTENCES)
    sentences = parser.parse_args().sentences
    vectors = Embedder()(sentences)
    for likeness, sentence in sorted(
        zip(np.asarray(vectors @ vectors[0]), sentences, strict=True), reverse=True
    ):
        print(f"{likeness:6.3f}  {sentence}")


if __name__ == "__main__":
    main()
