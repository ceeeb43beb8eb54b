"""Every key, field and tensor of a checkpoint is followed or refused."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import pytest
import safetensors.numpy

import llm_reference
import treadle as td
from llm_files import LLAMA, change_json, read_folder, run_llm, train_tokenizer, write_folder, write_gguf

pytestmark = pytest.mark.runs_on("cpu")

TOKENS = list(range(100, 140))
EMBEDDING = "model.embed_tokens.weight"


def change_weights(folder: Path, change: Callable[[dict[str, Any]], object]) -> None:
    change(weights := read_folder(folder)[1])
    safetensors.numpy.save_file(weights, folder / "model.safetensors")


def change_metadata(path: Path, change: Callable[[dict[str, Any]], object]) -> None:
    with td.File(path) as file:
        change(metadata := file.metadata)
        td.save(path, file.load_all(), metadata=metadata)


def assert_logits(model: Path, config: dict[str, Any], weights: dict[str, Any]) -> None:
    expected = llm_reference.logits(config, weights, TOKENS)
    np.testing.assert_allclose(
        td.llm.load(model).conversation(cache="float32").logits(TOKENS), expected, atol=1e-4
    )


def test_a_head_in_the_file_is_used_although_the_config_ties_it(tmp_path: Path) -> None:
    config, weights = read_folder(write_folder(tmp_path, LLAMA))
    change_json(tmp_path / "config.json", {"tie_word_embeddings": True})
    assert_logits(tmp_path, config, weights)


def test_tied_weights_may_be_saved_as_the_head_alone(tmp_path: Path) -> None:
    config, weights = read_folder(write_folder(tmp_path, LLAMA | {"tie_word_embeddings": True}))
    change_weights(tmp_path, lambda all: all.update({"lm_head.weight": all.pop(EMBEDDING)}))
    assert_logits(tmp_path, config, weights)


def test_keys_that_nothing_uses_may_be_odd_and_the_context_absent(tmp_path: Path) -> None:
    config, weights = read_folder(write_folder(tmp_path, LLAMA))
    odd = {
        "a": float("nan"),
        "b": float("-inf"),
        "c": 10**30,
        "d": "\0\ud83d",
        "sliding_window": "no",
        "pad_token_id": -1,
    }
    del config["max_position_embeddings"]
    (tmp_path / "config.json").write_text(json.dumps(config | odd))
    assert_logits(tmp_path, config, weights)
    assert td.llm.Model(tmp_path).context == 2048


def test_yarn_lengthens_the_context(tmp_path: Path) -> None:
    yarn = {"type": "yarn", "factor": 4.0, "original_max_position_embeddings": 1024}
    assert td.llm.Model(write_folder(tmp_path, LLAMA | {"rope_scaling": yarn})).context == 4096


@pytest.mark.parametrize("kind", ["llama-bpe", "legacy", "metaspace"])
def test_a_prompt_that_starts_with_the_opening_token_gets_no_second(tmp_path: Path, kind: str) -> None:
    expected = train_tokenizer(kind).encode("<s>The fox", add_special_tokens=False).ids
    assert td.llm.Model(write_folder(tmp_path, LLAMA, kind)).encode("<s>The fox") == expected


def test_each_of_17_end_tokens_ends_the_text(tmp_path: Path) -> None:
    tokens = llm_reference.continuation(*read_folder(write_folder(tmp_path, LLAMA)), TOKENS, 4)
    ends = [token for token in range(30) if token not in tokens][:16] + tokens[-1:]
    change_json(tmp_path / "generation_config.json", {"eos_token_id": ends})
    list(reply := td.llm.load(tmp_path).generate(TOKENS, temperature=0))
    assert (reply.tokens, reply.finish) == (tokens, "end")


def test_a_gguf_ends_at_a_token_that_is_spelled_as_an_end(tmp_path: Path) -> None:
    weights = write_gguf(write_folder(tmp_path / "folder", LLAMA), tmp_path / "a.gguf", "gpt-2")
    tool = train_tokenizer("gpt-2").token_to_id("<tool>")
    change_metadata(
        tmp_path / "a.gguf", lambda all: all["tokenizer.ggml.tokens"].__setitem__(tool, "<|eot_id|>")
    )
    assert tool in td.llm.Model(tmp_path / "a.gguf").end_tokens
    assert_logits(tmp_path / "a.gguf", read_folder(tmp_path / "folder")[0], weights)


def test_what_the_checkpoint_recommends_is_the_default(tmp_path: Path) -> None:
    def written(**options: Any) -> str:
        return "".join(td.llm.load(tmp_path).generate(TOKENS, tokens=30, **options))

    write_folder(tmp_path, LLAMA)
    plain, penalized = written(temperature=0), written(temperature=0, repetition_penalty=2)
    change_json(tmp_path / "generation_config.json", {"do_sample": False, "repetition_penalty": 2})
    assert written() == penalized != plain == written(repetition_penalty=1)


@pytest.mark.parametrize(
    ("file", "changes", "words"),
    [
        ("config.json", {"num_hidden_layers": 1}, "nothing reads the tensor model.layers.1."),
        (
            "config.json",
            {"eos_token_id": [2, 9000]},
            "config.json: eos_token_id has 9000, a token that the tokenizer lacks",
        ),
        ("config.json", {"vocab_size": 7}, "embed_tokens.weight has the shape"),
        ("config.json", {"attention_bias": True}, "lack the tensor layers.0.self_attn.q_proj.bias"),
        ("config.json", {"partial_rotary_factor": 0.5}, "partial_rotary_factor is 0.5"),
        ("generation_config.json", {"eos_token_id": "2"}, "generation_config.json: eos_token_id must be"),
        ("generation_config.json", {"eos_token_id": 9000}, "a token that the tokenizer lacks"),
        ("generation_config.json", {"suppress_tokens": [3]}, "suppress_tokens is a list"),
        ("config.json", {"no_repeat_ngram_size": 2}, "config.json: no_repeat_ngram_size is 2"),
        ("generation_config.json", {"num_beams": 4}, "num_beams is 4"),
        ("tokenizer_config.json", {"eos_token": "<|im_end|>"}, "a token that tokenizer.json lacks"),
        ("tokenizer_config.json", {"added_tokens_decoder": {"999": {"content": "<new>"}}}, '"<new>"'),
    ],
)
def test_files_that_disagree_are_refused(tmp_path: Path, file: str, changes: Any, words: str) -> None:
    change_json(write_folder(tmp_path, LLAMA) / file, changes)
    with pytest.raises(td.Error, match=words):
        td.llm.Model(tmp_path)


@pytest.mark.parametrize("name", ["generation_config.json", "tokenizer_config.json"])
@pytest.mark.parametrize("content", ["", '{"eos_token_id": [2,', "[2]"])
def test_a_damaged_optional_file_is_an_error(tmp_path: Path, name: str, content: str) -> None:
    (write_folder(tmp_path, LLAMA) / name).write_text(content)
    with pytest.raises(td.errors.FormatError, match=name):
        td.llm.Model(tmp_path)


def test_a_stray_tensor_and_a_tokenizer_past_the_embedding_are_errors(tmp_path: Path) -> None:
    change_weights(
        write_folder(tmp_path, LLAMA), lambda all: all.update({"model.norm.bias": np.ones(64, "f4")})
    )
    with pytest.raises(td.errors.FormatError, match=r"nothing reads the tensor model\.norm\.bias"):
        td.llm.Model(tmp_path)
    with pytest.raises(td.errors.FormatError, match="ids, but the embedding has only 300 rows"):
        td.llm.Model(write_folder(tmp_path, LLAMA | {"vocab_size": 300}))


def test_a_gguf_setting_that_nothing_reads_is_refused(tmp_path: Path) -> None:
    write_gguf(write_folder(tmp_path / "folder", LLAMA), tmp_path / "a.gguf", "gpt-2")
    change_metadata(tmp_path / "a.gguf", lambda all: all.update({"llama.logit_scale": 0.5}))
    with pytest.raises(td.errors.UnsupportedError, match=r"llama\.logit_scale is 0\.5"):
        td.llm.Model(tmp_path / "a.gguf")


@pytest.mark.runs_on("cpu", "gpu")
@pytest.mark.parametrize("options", [("--temperature", 0), (), ("--perplexity", "--context", 8)])
def test_one_logit_that_is_nan_is_an_error(tmp_path: Path, options: Any) -> None:
    change_weights(write_folder(tmp_path, LLAMA), lambda all: all["lm_head.weight"][77].fill(np.nan))
    done = run_llm(tmp_path, "--prompt", "a b c d e f g h", *options)
    assert (done.returncode, done.stdout) == (1, b"")
    assert b"NaN" in done.stderr


def test_pythons_numbers_get_the_types_that_llama_cpp_demands(tmp_path: Path) -> None:
    types = gguf.GGUFValueType
    cases = {
        "general.architecture": ("qwen2", [types.STRING]),
        "general.alignment": (64, [types.UINT32]),
        "qwen2.block_count": (np.int64(2), [types.UINT32]),
        "qwen2.rope.freq_base": (10000, [types.FLOAT32]),
        "qwen2.attention.layer_norm_rms_epsilon": (0.25, [types.FLOAT32]),
        "tokenizer.ggml.token_type": ([1, 3], [types.ARRAY, types.INT32]),
        "tokenizer.ggml.add_bos_token": (True, [types.BOOL]),
        "own.count": (-3, [types.INT32]),
        "own.large": (2**40, [types.INT64]),
        "own.ratio": (0.1, [types.FLOAT64]),
    }
    td.save(tmp_path / "a.gguf", {}, metadata={key: value for key, (value, _) in cases.items()})
    fields = gguf.GGUFReader(tmp_path / "a.gguf").fields
    assert {key: (fields[key].contents(), fields[key].types) for key in cases} == cases
