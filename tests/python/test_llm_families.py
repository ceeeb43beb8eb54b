"""Each family, as a small random model that transformers writes, against transformers and llama.cpp."""

import json
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import treadle as td
from llm_files import (
    LLAMA3_ROPE,
    TEXTS,
    change_json,
    llm_output,
    perplexities,
    run_llama_cpp,
    train_tokenizer,
)
from support import BUILD

pytestmark = pytest.mark.slow

SIZES = {"num_hidden_layers": 3, "hidden_size": 64, "intermediate_size": 96, "num_attention_heads": 4}
SIZES |= {"num_key_value_heads": 2, "max_position_embeddings": 256, "vocab_size": 448}
SIZES |= {"bos_token_id": 1, "eos_token_id": 2, "pad_token_id": 0}
YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 64, "rope_theta": 500.0}
GEMMA = {"head_dim": 32, "query_pre_attn_scalar": 32, "sliding_window": 9, "sliding_window_pattern": 3}
EXPERTS = {"num_experts": 6, "num_experts_per_tok": 2, "moe_intermediate_size": 32, "head_dim": 16}


def long_rope(pairs: int) -> dict[str, Any]:
    factors = {
        "short_factor": np.linspace(1, 2, pairs).tolist(),
        "long_factor": np.linspace(1, 9, pairs).tolist(),
    }
    return {"rope_parameters": {"rope_type": "longrope", **factors}, "original_max_position_embeddings": 48}


# The family, its settings, and what stands in the way of GGUF: nothing, words of a refusal, or a window that
# llama.cpp ignores.
MODELS: dict[str, tuple[str, dict[str, Any], str]] = {
    "llama 3": ("llama", {"rope_parameters": LLAMA3_ROPE, "tie_word_embeddings": True}, ""),
    "llama with biases": ("llama", {"attention_bias": True, "mlp_bias": True, "head_dim": 32}, ""),
    "llama with yarn": ("llama", {"rope_parameters": YARN | {"attention_factor": 1.3}}, ""),
    "qwen2": ("qwen2", {"tie_word_embeddings": True}, ""),
    "qwen2 with a window": (
        "qwen2",
        {"use_sliding_window": True, "sliding_window": 9, "max_window_layers": 1},
        "max_window_layers",
    ),
    "qwen3": ("qwen3", {"head_dim": 32}, ""),
    "qwen3 with yarn": ("qwen3", {"head_dim": 16, "rope_parameters": YARN}, ""),
    "qwen3 with other yarn": (
        "qwen3",
        {
            "head_dim": 16,
            "rope_parameters": YARN
            | {"beta_fast": 4, "truncate": False, "mscale": 2.0, "mscale_all_dim": 1.0},
        },
        "beta_fast",
    ),
    "gemma 3": ("gemma3_text", GEMMA | {"rope_scaling": {"rope_type": "linear", "factor": 8.0}}, ""),
    "gemma 3 with a cap": (
        "gemma3_text",
        GEMMA | {"query_pre_attn_scalar": 50, "final_logit_softcapping": 3.0},
        "query_pre_attn_scalar",
    ),
    "phi-3": ("phi3", {"sliding_window": 20}, "window"),
    "phi-3 with longrope": ("phi3", long_rope(6) | {"partial_rotary_factor": 0.75}, ""),
    "mistral": ("mistral", {"sliding_window": 9}, "window"),
    "mixtral": ("mixtral", {"num_local_experts": 4}, ""),
    "qwen3 moe": ("qwen3_moe", EXPERTS | {"norm_topk_prob": True}, ""),
    "qwen3 moe with a dense layer": ("qwen3_moe", EXPERTS | {"mlp_only_layers": [1]}, "mlp_only_layers"),
    "gpt-2": ("gpt2", {}, ""),
}
TOKENS = [int(token) for token in np.random.default_rng(0).integers(3, 400, 90)]


def write_model(folder: Path, family: str, settings: dict[str, Any]) -> Path:
    import torch
    import transformers

    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(family, **json.loads(json.dumps(SIZES | settings)))
    model = transformers.AutoModelForCausalLM.from_config(config)
    for name, weight in model.named_parameters():
        is_gain = weight.ndim == 1 and name.endswith("weight") and family != "gemma3_text"
        torch.nn.init.normal_(weight, float(is_gain), 0.15)
    model.save_pretrained(folder)
    kind = "legacy" if family in ("mistral", "mixtral", "phi3", "gemma3_text") else "llama-bpe"
    train_tokenizer(kind).save(str(folder / "tokenizer.json"))
    return folder


def transformers_logits(folder: Path, tokens: list[int]) -> Any:
    import torch
    import transformers

    model = transformers.AutoModelForCausalLM.from_pretrained(folder, attn_implementation="eager")
    with torch.no_grad():
        return model(torch.tensor([tokens])).logits[0].numpy()


def assert_logits(model: Path, expected: Any) -> None:
    """A pass over the prompt, and then a step for each token. Float32 explains 1e-5 of logits near 1."""
    conversation = td.llm.load(model).conversation(cache="float32")
    np.testing.assert_allclose(conversation.logits(TOKENS[:85]), expected[:85], atol=1e-4)
    for end in range(86, len(TOKENS) + 1):
        np.testing.assert_allclose(
            conversation.logits(TOKENS[:end], first=-1)[0], expected[end - 1], atol=1e-4
        )
    list(reply := conversation.generate(TOKENS, tokens=1, temperature=0, ignore_end=True))
    assert reply.tokens == [expected[-1].argmax()]


@pytest.mark.runs_on("cpu")
@pytest.mark.parametrize("name", MODELS)
def test_a_folder_and_its_gguf_give_transformers_logits_and_llama_cpp_agrees(
    tmp_path: Path, name: str
) -> None:
    family, settings, obstacle = MODELS[name]
    folder, gguf = write_model(tmp_path / "folder", family, settings), tmp_path / "model.gguf"
    expected = transformers_logits(folder, TOKENS)
    assert_logits(folder, expected)

    done = subprocess.run(
        [BUILD / "bin/treadle", "convert", folder, gguf, "--as-model"],
        capture_output=True,
        text=True,
        check=False,
    )
    if obstacle not in ("", "window"):
        assert (done.returncode, obstacle in done.stderr, gguf.exists()) == (1, True, False), done.stderr
        return
    assert done.returncode == 0, done.stderr
    assert_logits(gguf, expected)

    # llama.cpp takes LongRoPE's long factors whenever its own context is long.
    ours, theirs = perplexities(gguf, 8 if obstacle else 128, " ".join(TEXTS[:2] * 8))
    # Its GELU goes through a table of float16.
    assert ours == pytest.approx(theirs, rel=1e-3 if family in ("gpt2", "gemma3_text") else 2e-5)


@pytest.mark.runs_on("gpu")
@pytest.mark.parametrize("name", ["gemma 3", "phi-3 with longrope", "qwen3 moe"])
def test_a_device_gives_transformers_logits(tmp_path: Path, name: str) -> None:
    assert_logits(write_model(tmp_path, *MODELS[name][:2]), transformers_logits(tmp_path, TOKENS))


@pytest.mark.runs_on("cpu")
def test_a_reply_may_cross_the_length_at_which_longrope_changes(tmp_path: Path) -> None:
    write_model(tmp_path, *MODELS["phi-3 with longrope"][:2])
    list(reply := td.llm.load(tmp_path).generate(TOKENS[:45], tokens=8, temperature=0, ignore_end=True))
    assert reply.tokens == [
        transformers_logits(tmp_path, TOKENS[:45] + reply.tokens[:i])[-1].argmax() for i in range(8)
    ]


@pytest.mark.runs_on("cpu", "gpu")
def test_quantized_experts_give_the_logits_of_their_values(tmp_path: Path) -> None:
    td.llm.Model(write_model(tmp_path / "folder", *MODELS["qwen3 moe"][:2])).save(
        tmp_path / "a.gguf", dtype="q4_k"
    )
    td.llm.Model(tmp_path / "a.gguf").save(tmp_path / "b.gguf", dtype="f32")
    assert td.File(tmp_path / "a.gguf").entries["blk.0.ffn_up_exps.weight"].dtype == "q5_0"
    unpacked = td.llm.load(tmp_path / "b.gguf", device=td.Device("cpu")).conversation(cache="float32")
    assert_logits(tmp_path / "a.gguf", np.asarray(unpacked.logits(TOKENS)))


@pytest.mark.runs_on("cpu")
@pytest.mark.parametrize(
    ("family", "changes"),
    [
        ("llama", {"rope_scaling": {"type": "linear", "factor": 4}}),
        ("llama", {"rope_theta": 50.0}),
        ("llama", {"rope_theta": 50.0, "rope_scaling": {"type": "linear", "factor": 4}}),
        ("llama", {"rope_scaling": None, "rope_parameters": None, "rope_theta": 50.0}),
        ("llama", {"tie_word_embeddings": True, "sliding_window": 5}),
        (
            "qwen2",
            {
                "sliding_window": 5,
                "rope_scaling": {"type": "yarn", "factor": 4.0, "original_max_position_embeddings": 32},
            },
        ),
        (
            "gemma3_text",
            {
                "rope_parameters": None,
                "layer_types": None,
                "rope_theta": 900.0,
                "rope_local_base_freq": 50.0,
                "sliding_window_pattern": 2,
            },
        ),
    ],
)
def test_settings_that_overlap_are_read_as_transformers_reads_them(
    tmp_path: Path, family: str, changes: Any
) -> None:
    settings = (
        GEMMA
        if family == "gemma3_text"
        else {"rope_parameters": {"rope_type": "default", "rope_theta": 500.0}}
    )
    change_json(write_model(tmp_path, family, settings) / "config.json", changes)
    assert_logits(tmp_path, transformers_logits(tmp_path, TOKENS))


@pytest.mark.runs_on("cpu")
@pytest.mark.parametrize("mixture", ["IQ4_XS", "IQ4_NL", "MXFP4_MOE"])
def test_files_of_llama_quantize_give_its_perplexity(tmp_path: Path, mixture: str) -> None:
    """Its own products would round the activations, so it scores the file's values in float32."""
    folder = write_model(
        tmp_path / "folder", "mixtral", {"hidden_size": 256, "num_local_experts": 3, "num_hidden_layers": 1}
    )
    plain, packed, text = tmp_path / "plain.gguf", tmp_path / "packed.gguf", " ".join(TEXTS[:2] * 8)
    td.llm.Model(folder).save(plain)
    run_llama_cpp("llama-quantize", plain, packed, mixture, 1)
    assert td.File(packed).entries["blk.0.ffn_up_exps.weight"].dtype == mixture.removesuffix("_MOE").lower()
    run_llama_cpp("llama-quantize", "--allow-requantize", packed, plain, "F32", 1)
    ours = llm_output(packed, "--perplexity", "--context", 128, "--cache", "f32", "--prompt", text)
    assert float(ours) == pytest.approx(perplexities(plain, 128, text)[1], rel=2e-5)
