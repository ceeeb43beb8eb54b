"""From sentences to their similarity, with the published ONNX file of all-MiniLM-L6-v2.

pip install huggingface_hub tokenizers
python examples/onnx/similarity.py "A cat sleeps." "Stocks fell." "The kitten is napping."
"""

import argparse

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import treadle as td

MODEL = "Xenova/all-MiniLM-L6-v2"
MAX_TOKENS = 256  # Longer sentences are cut, as sentence-transformers cuts them.
SENTENCES = ["A weaver works at a loom.", "Interest rates rose again.", "She makes cloth from thread."]


def embed(sentences: list[str]) -> td.Array:
    """A vector of length 1 for each sentence."""
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    tokenizer.enable_truncation(MAX_TOKENS)
    tokenizer.enable_padding()
    encoded = tokenizer.encode_batch(sentences)
    mask = td.asarray([each.attention_mask for each in encoded])
    feed = {"input_ids": [each.ids for each in encoded], "attention_mask": mask, "token_type_ids": 0 * mask}
    states = td.onnx.load(hf_hub_download(MODEL, "onnx/model.onnx")).run(feed)["last_hidden_state"]
    total = td.sum(states * (mask[..., None] == 1), axis=1)
    return total / td.linalg.vector_norm(total, axis=1, keepdims=True)


def main() -> None:
    parser = argparse.ArgumentParser(description="Ranks sentences by their similarity to the first.")
    parser.add_argument("sentences", nargs="*", default=SENTENCES)
    sentences = parser.parse_args().sentences
    vectors = embed(sentences)
    for similarity, sentence in sorted(
        zip(np.asarray(vectors @ vectors[0]), sentences, strict=True), reverse=True
    ):
        print(f"{similarity:6.3f}  {sentence}")


if __name__ == "__main__":
    main()
