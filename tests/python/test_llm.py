"""treadle-llm on small random models, against NumPy."""

import json
import subprocess
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import pytest

import llm_reference
from llm_files import (
    GPT2,
    LLAMA,
    LLAMA3_ROPE,
    TEXTS,
    Weights,
    llm_output,
    llm_stats,
    read_folder,
    run_llm,
    train_tokenizer,
    write_folder,
    write_gguf,
)
from support import BUILD

PROMPT = TEXTS[1]
GREEDY = ("--prompt", PROMPT, "--temperature", 0)
LINEAR_ROPE = {"rope_type": "linear", "factor": 4.0}


def expected_tokens(folder: Path, kind: str, count: int, weights: Weights | None = None) -> list[int]:
    config, stored = read_folder(folder)
    return llm_reference.continuation(
        config, weights or stored, train_tokenizer(kind).encode(PROMPT).ids, count
    )


def assert_greedy_text(model: Path, folder: Path, kind: str, weights: Weights | None = None) -> None:
    """Random tokens split characters and make invalid ones, so this checks the streaming of UTF-8 too."""
    expected = train_tokenizer(kind).decode(expected_tokens(folder, kind, 24, weights))
    assert llm_output(model, *GREEDY, "--tokens", 24, "--cache", "f32") == expected


def test_gpt2_gives_numpys_text(tmp_path: Path) -> None:
    assert_greedy_text(tmp_path, write_folder(tmp_path, GPT2), "gpt-2")


def test_a_sharded_llama_3_in_bfloat16_gives_numpys_text(tmp_path: Path) -> None:
    write_folder(tmp_path, LLAMA | {"rope_scaling": LLAMA3_ROPE}, "llama-bpe", ml_dtypes.bfloat16, shards=3)
    assert_greedy_text(tmp_path, tmp_path, "llama-bpe")


@pytest.mark.runs_on("cpu")
def test_tied_weights_biases_and_linear_rope_scaling_are_followed(tmp_path: Path) -> None:
    changes = {"tie_word_embeddings": True, "attention_bias": True, "rope_scaling": LINEAR_ROPE}
    assert_greedy_text(tmp_path, write_folder(tmp_path, LLAMA | changes, "smollm", np.float16), "smollm")


def mixed_formats(name: str) -> str:
    """As in llama.cpp's mixtures, V differs from Q and K, so only those two can be joined."""
    return "Q8_0" if "attn_v" in name or "embd" in name else "F16" if "down" in name else "Q4_0"


def test_a_quantized_llama_3_in_gguf_gives_numpys_text(tmp_path: Path) -> None:
    folder = write_folder(tmp_path / "folder", LLAMA | {"rope_scaling": LLAMA3_ROPE}, "llama-bpe")
    weights = write_gguf(folder, tmp_path / "model", "llama-bpe", mixed_formats)
    assert_greedy_text(tmp_path / "model", folder, "llama-bpe", weights)


@pytest.mark.runs_on("cpu")
@pytest.mark.parametrize("config", [GPT2, LLAMA | {"tie_word_embeddings": True, "rope_scaling": LINEAR_ROPE}])
def test_gguf_with_tied_weights_gives_numpys_text(tmp_path: Path, config: dict[str, Any]) -> None:
    folder = write_folder(tmp_path / "folder", config)
    weights = write_gguf(folder, tmp_path / "model.gguf", "gpt-2", lambda _: "Q5_1")
    assert_greedy_text(tmp_path / "model.gguf", folder, "gpt-2", weights)


@pytest.mark.runs_on("cpu")
@pytest.mark.parametrize(("config", "kind", "window"), [(GPT2, "gpt-2", 37), (LLAMA, "legacy", 300)])
def test_perplexity_is_numpys(tmp_path: Path, config: dict[str, Any], kind: str, window: int) -> None:
    text, opening = " ".join(TEXTS[:5] * 5), train_tokenizer(kind).encode("").ids
    tokens = train_tokenizer(kind).encode(text).ids
    expected = llm_reference.perplexity(
        *read_folder(write_folder(tmp_path, config, kind)), tokens, window, opening
    )
    output = llm_output(tmp_path, "--perplexity", "--context", window, "--prompt", text)
    assert float(output) == pytest.approx(expected, rel=1e-4)


@pytest.mark.runs_on("gpu")
@pytest.mark.slow
def test_activations_are_rounded_only_on_request(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("TREADLE_TUNING", "int8_rows=32")
    write_gguf(write_folder(tmp_path / "folder", LLAMA), tmp_path / "model", "gpt-2", lambda _: "Q4_0")
    options = ("--perplexity", "--context", 64, "--prompt", " ".join(TEXTS[:5]))
    exact, rounded = (float(llm_output(tmp_path / "model", *options, *more)) for more in ([], ["--int8"]))
    assert exact != rounded == pytest.approx(exact, rel=0.02)


@pytest.mark.runs_on("cpu")
def test_the_text_ends_at_an_end_token_unless_that_is_ignored(tmp_path: Path) -> None:
    tokens, decode = (
        expected_tokens(write_folder(tmp_path, LLAMA), "gpt-2", 20),
        train_tokenizer("gpt-2").decode,
    )
    (tmp_path / "generation_config.json").write_text(json.dumps({"eos_token_id": [9999, tokens[9]]}))
    assert llm_output(tmp_path, *GREEDY, "--tokens", 20) == decode(tokens[: tokens.index(tokens[9])])
    assert llm_output(tmp_path, *GREEDY, "--tokens", 20, "--ignore-end") == decode(tokens)


@pytest.mark.runs_on("cpu")
def test_a_seed_repeats_a_draw_and_a_narrow_draw_is_greedy(tmp_path: Path) -> None:
    def draw(*options: Any) -> str:
        return llm_output(write_folder(tmp_path, LLAMA), "--prompt", PROMPT, "--tokens", 12, *options)

    assert draw("--seed", 1) == draw("--seed", 1) != draw("--seed", 2)
    assert draw("--top-p", 1e-6) == draw("--top-k", 1) == draw("--temperature", 0) != draw("--seed", 1)


@pytest.mark.runs_on("cpu")
def test_a_drawn_token_is_the_one_that_the_model_goes_on_from(tmp_path: Path) -> None:
    config, weights = read_folder(write_folder(tmp_path, LLAMA))
    tokenizer = train_tokenizer("gpt-2")
    prompt = tokenizer.encode(PROMPT).ids
    paths: list[list[int]] = [[]]
    for _ in range(6):
        rows = [llm_reference.logits(config, weights, prompt + path)[-1] for path in paths]
        paths = [
            [*path, int(token)] for path, row in zip(paths, rows, strict=True) for token in row.argsort()[-2:]
        ]
    drawn = llm_output(
        tmp_path, "--prompt", PROMPT, "--tokens", 6, "--top-k", 2, "--temperature", 50, "--seed", 3
    )
    assert drawn in map(tokenizer.decode, paths[:-1])


@pytest.mark.runs_on("cpu")
def test_an_empty_prompt_starts_from_the_opening_token_and_the_context_can_be_filled(tmp_path: Path) -> None:
    config, weights = read_folder(write_folder(tmp_path, GPT2 | {"n_positions": 12}))
    expected = train_tokenizer("gpt-2").decode(llm_reference.continuation(config, weights, [1], 11))
    assert llm_output(tmp_path, "--prompt", "", "--temperature", 0) == expected


@pytest.mark.runs_on("gpu", "baseline")
@pytest.mark.parametrize("temperature", [0, 1])
def test_tokens_3_to_500_compile_no_kernel_and_create_no_buffer(tmp_path: Path, temperature: int) -> None:
    write_folder(tmp_path, LLAMA | {"rope_scaling": LLAMA3_ROPE}, "llama-bpe", ml_dtypes.bfloat16)
    done = run_llm(tmp_path, "--prompt", "", "--tokens", 500, "--temperature", temperature, "--stats")
    stats = llm_stats(done)
    assert (stats["kernels compiled"], stats["buffers created"]) == (0, 0)
    assert stats["dispatches a step"] <= 8 * 2 + 6
    assert b"wrote 500 tokens at" in done.stderr


@pytest.mark.runs_on("gpu")
def test_a_prompts_activations_do_not_grow_with_the_layers(tmp_path: Path) -> None:
    def activations(layers: int) -> int:
        (folder := tmp_path / str(layers)).mkdir()
        write_folder(folder, GPT2 | {"n_layer": layers})
        stats = llm_stats(run_llm(folder, "--prompt", " a" * 100, "--tokens", 4, "--stats"))
        return stats["at peak"] - stats["held"]

    one_output = 128 * GPT2["n_embd"] * 4
    assert activations(48) - activations(24) < 4 * one_output


@pytest.mark.runs_on("cpu")
def test_the_benchmark_prints_json() -> None:
    command = [
        str(BUILD / "bin/treadle-decode-bench"),
        "tiny",
        "q4_k",
        "--tokens",
        "2",
        "--prompt",
        "9",
        "--depth",
        "40",
        "--runs",
        "1",
    ]
    result = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert all(
        result[name]["tokens_per_second"] > 0
        for name in ("decode", "decode_waiting", "prefill", "decode_deep")
    )
    assert 0.1 < np.std(result["logits"]) < 10
