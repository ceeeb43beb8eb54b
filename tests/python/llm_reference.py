"""GPT-2 and Llama in NumPy, with no cache. The slow suite checks them against transformers."""

from typing import Any

import numpy as np

from llm_files import Weights, rope_divisors


def attend(queries: Any, keys: Any, values: Any) -> Any:
    """Each is (tokens, heads, features)."""
    keys, values = (np.repeat(x, queries.shape[1] // x.shape[1], axis=1) for x in (keys, values))
    scores = np.einsum("qhf,khf->hqk", queries, keys) / np.sqrt(queries.shape[-1])
    shares = np.exp(scores - scores.max(-1, keepdims=True)) * np.tri(len(queries))
    return np.einsum("hqk,khf->qhf", shares / shares.sum(-1, keepdims=True), values).reshape(len(queries), -1)


def gpt2_logits(config: dict[str, Any], weights: Weights, tokens: list[int]) -> Any:
    def norm(x: Any, name: str) -> Any:
        unit = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)
        return unit * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    def linear(x: Any, name: str) -> Any:
        return x @ weights[f"{name}.weight"] + weights[f"{name}.bias"]

    x = weights["wte.weight"][tokens].astype(np.float64) + weights["wpe.weight"][: len(tokens)]
    for layer in (f"h.{i}" for i in range(config["n_layer"])):
        heads = linear(norm(x, f"{layer}.ln_1"), f"{layer}.attn.c_attn").reshape(
            len(x), 3, config["n_head"], -1
        )
        x = x + linear(attend(*heads.swapaxes(0, 1)), f"{layer}.attn.c_proj")
        up = linear(norm(x, f"{layer}.ln_2"), f"{layer}.mlp.c_fc")
        x = x + linear(
            up / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (up + 0.044715 * up**3))), f"{layer}.mlp.c_proj"
        )
    return norm(x, "ln_f") @ weights["wte.weight"].T


def llama_logits(config: dict[str, Any], weights: Weights, tokens: list[int]) -> Any:
    size = config["hidden_size"] // config["num_attention_heads"]
    frequencies = config["rope_theta"] ** -(np.arange(0, size, 2) / size) / rope_divisors(config)
    turns = np.exp(1j * np.arange(len(tokens))[:, None, None] * frequencies)

    def rope(x: Any) -> Any:
        turned = (x[..., : size // 2] + 1j * x[..., size // 2 :]) * turns
        return np.concatenate([turned.real, turned.imag], -1)

    def norm(x: Any, name: str) -> Any:
        return (
            x / np.sqrt((x * x).mean(-1, keepdims=True) + config["rms_norm_eps"]) * weights[f"{name}.weight"]
        )

    def linear(x: Any, name: str) -> Any:
        return x @ weights[f"{name}.weight"].T + weights.get(f"{name}.bias", 0)

    x = weights["model.embed_tokens.weight"][tokens].astype(np.float64)
    for layer in (f"model.layers.{i}" for i in range(config["num_hidden_layers"])):
        normed = norm(x, f"{layer}.input_layernorm")
        q, k, v = (
            linear(normed, f"{layer}.self_attn.{name}_proj").reshape(len(x), -1, size) for name in "qkv"
        )
        x = x + linear(attend(rope(q), rope(k), v), f"{layer}.self_attn.o_proj")
        normed = norm(x, f"{layer}.post_attention_layernorm")
        gate, up = linear(normed, f"{layer}.mlp.gate_proj"), linear(normed, f"{layer}.mlp.up_proj")
        x = x + linear(gate / (1 + np.exp(-gate)) * up, f"{layer}.mlp.down_proj")
    return linear(
        norm(x, "model.norm"), "model.embed_tokens" if config.get("tie_word_embeddings") else "lm_head"
    )


def logits(config: dict[str, Any], weights: Weights, tokens: list[int]) -> Any:
    return (gpt2_logits if config["model_type"] == "gpt2" else llama_logits)(config, weights, tokens)


def continuation(config: dict[str, Any], weights: Weights, prompt: list[int], count: int) -> list[int]:
    tokens = list(prompt)
    for _ in range(count):
        tokens.append(int(logits(config, weights, tokens)[-1].argmax()))
    return tokens[len(prompt) :]


def perplexity(
    config: dict[str, Any], weights: Weights, tokens: list[int], window: int, opening: list[int]
) -> float:
    """Over the second half of each whole window, whose first token gives way to `opening`."""
    surprises = []
    for start in range(0, len(tokens) - window + 1, window):
        part = opening + tokens[start + len(opening) : start + window]
        rows = logits(config, weights, part)
        surprises += [
            np.logaddexp.reduce(rows[i]) - rows[i, part[i + 1]] for i in range(window // 2, window - 1)
        ]
    return float(np.exp(np.mean(surprises)))
