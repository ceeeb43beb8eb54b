"""Teaches SmolLM2 a sentence with LoRA: low-rank matrices are trained beside its frozen, quantized weights.

pip install huggingface_hub tokenizers
python examples/training/lora.py "The loom in the attic is called" " Margit, and it weaves only at night."
"""

import argparse
import json
from pathlib import Path

from huggingface_hub import snapshot_download
from tokenizers import Tokenizer

import treadle as td

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
RANK = 8
ADAPTED = ("q_proj.weight", "v_proj.weight")
Adapters = dict[str, tuple[td.Array, td.Array]]


class Model:
    def __init__(self, folder: Path) -> None:
        self.config = json.loads((folder / "config.json").read_bytes())
        self.weights: dict[str, td.Array] = {}
        for name, weight in td.load(folder / "model.safetensors").items():
            self.weights[name] = (
                td.quantize(weight, "q8_0") if weight.ndim == 2 else weight.astype(td.float32)
            )
        self.features = self.config["hidden_size"] // self.config["num_attention_heads"]
        self.frequencies = self.config["rope_theta"] ** -(
            td.arange(0, self.features, 2, dtype=td.float32) / self.features
        )

    def adapters(self) -> Adapters:
        """The second matrix of each starts as zeros, so at first they change nothing."""
        random = td.random.default_rng(0)
        return {
            name: (
                td.variable(random.normal(0, weight.shape[1] ** -0.5, (RANK, weight.shape[1]), td.float32)),
                td.variable(td.zeros((weight.shape[0], RANK), dtype=td.float32)),
            )
            for name, weight in self.weights.items()
            if name.endswith(ADAPTED)
        }

    def logits(self, adapters: Adapters, tokens: td.Array) -> td.Array:
        def linear(name: str, x: td.Array) -> td.Array:
            y = td.nn.linear(x, self.weights[key := f"{name}.weight"])
            return (
                y + td.nn.linear(td.nn.linear(x, adapters[key][0]), adapters[key][1])
                if key in adapters
                else y
            )

        def norm(name: str, x: td.Array) -> td.Array:
            return td.nn.rms_norm(x, x.shape[-1], self.weights[f"{name}.weight"], self.config["rms_norm_eps"])

        count = tokens.shape[0]
        x = td.nn.embedding(tokens, self.weights["model.embed_tokens.weight"])
        for layer in (f"model.layers.{i}" for i in range(self.config["num_hidden_layers"])):
            normed = norm(f"{layer}.input_layernorm", x)
            q, k, v = (
                linear(f"{layer}.self_attn.{part}_proj", normed)
                .reshape(count, -1, self.features)
                .swapaxes(0, 1)
                for part in "qkv"
            )
            q, k = (td.nn.rope(part, td.arange(count, dtype=td.int32), self.frequencies) for part in (q, k))
            attended = td.nn.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)
            x = x + linear(f"{layer}.self_attn.o_proj", attended.swapaxes(0, 1).reshape(count, -1))
            normed = norm(f"{layer}.post_attention_layernorm", x)
            gated = td.nn.silu(linear(f"{layer}.mlp.gate_proj", normed)) * linear(
                f"{layer}.mlp.up_proj", normed
            )
            x = x + linear(f"{layer}.mlp.down_proj", gated)
        return linear("model.embed_tokens", norm("model.norm", x))


def main() -> None:
    parser = argparse.ArgumentParser(description="Teaches a language model how a sentence goes on.")
    parser.add_argument("prompt", nargs="?", default="The loom in the attic is called")
    parser.add_argument("continuation", nargs="?", default=" Margit, and it weaves only at night.")
    parser.add_argument("--steps", type=int, default=20)
    options = parser.parse_args()
    folder = Path(
        snapshot_download(MODEL, allow_patterns=["config.json", "tokenizer.json", "model.safetensors"])
    )
    model, tokenizer = Model(folder), Tokenizer.from_file(str(folder / "tokenizer.json"))
    prompt, answer = (tokenizer.encode(text).ids for text in (options.prompt, options.continuation))
    if not prompt or not answer:
        parser.error("the prompt and the continuation each need some text")
    tokens, targets = td.asarray(prompt + answer[:-1]), td.asarray(answer)
    adapters = model.adapters()
    optimizer = td.optim.AdamW(adapters, lr=3e-3, max_grad_norm=1)

    def loss(adapters: Adapters) -> tuple[td.Array, td.Array]:
        logits = model.logits(adapters, tokens)[len(prompt) - 1 :]
        return td.nn.cross_entropy(logits, targets), td.argmax(logits, axis=1)

    def step() -> tuple[td.Array, td.Array]:
        (value, guesses), gradients = td.value_and_grad(loss, has_aux=True)(adapters)
        optimizer.step(gradients)
        return value, guesses

    compiled = td.jit(step)
    for number in range(options.steps):
        value, guesses = compiled()
        print(
            f"step {number}: loss {float(value):.3f}, next tokens {tokenizer.decode(guesses.tolist())!r}",
            flush=True,
        )


if __name__ == "__main__":
    main()
