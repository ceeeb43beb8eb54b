"""What treadle-llm cannot do gets one line on standard error that names the cause."""

from pathlib import Path
from typing import Any

import pytest

from llm_files import GPT2, LLAMA, change_json, llm_output, run_llm, write_folder, write_gguf

pytestmark = pytest.mark.runs_on("cpu")


def assert_refused(model: Path, words: str, *options: Any, status: int = 1, **process: Any) -> None:
    done = run_llm(model, *(options or ("--prompt", "Hello")), **process)
    message = done.stderr.decode()
    assert (done.returncode, done.stdout, message.count("\n")) == (status, b"", 1), message
    assert words in message
    assert message[:-1].isprintable()


@pytest.mark.parametrize(
    ("words", "options"),
    [
        ("either --prompt or", ["--tokens", 3]),
        ('unknown argument "--tok"', ["--prompt", "a", "--tok", 3]),
        ("--tokens needs a value", ["--prompt", "a", "--tokens"]),
        ('not "-1"', ["--prompt", "a", "--tokens=-1"]),
        ('not "3x"', ["--prompt", "a", "--tokens", "3x"]),
        ('not "nan"', ["--prompt", "a", "--temperature", "nan"]),
        ("--top-p takes a number", ["--prompt", "a", "--top-p", 1.5]),
        ("f32 or f16", ["--prompt", "a", "--cache", "q4_0"]),
    ],
)
def test_wrong_usage_has_status_2(tmp_path: Path, words: str, options: list[Any]) -> None:
    assert_refused(tmp_path, words, *options, status=2)


def test_help_and_version_need_no_model(tmp_path: Path) -> None:
    assert "--top-k K" in llm_output(tmp_path, "--help")
    assert llm_output(tmp_path, "--version").startswith("treadle-llm 0.")


def test_a_prompt_that_is_too_long_or_not_utf8_is_refused(tmp_path: Path) -> None:
    write_folder(tmp_path, GPT2)
    assert_refused(tmp_path, "it has 600 tokens, and the model's context is 512", "--prompt", "~" * 600)
    assert_refused(tmp_path, "use --tokens 12 or less", "--prompt", "~" * 500, "--tokens", 13)
    assert_refused(
        tmp_path, "not UTF-8: byte 3 is 0xe9", "--prompt-file", "-", input="café au".encode("latin-1")
    )
    assert_refused(tmp_path, "is UTF-16", "--prompt-file", "-", input="café".encode("utf-16"))
    assert_refused(tmp_path, "fewer than one window of 512", "--perplexity", "--prompt", "short")


@pytest.mark.parametrize(
    ("words", "changes"),
    [
        ('architecture "bert\\x1b[2J" is not supported', {"model_type": "bert\x1b[2J"}),
        ('hidden_size is "64"', {"hidden_size": "64"}),
        ("num_hidden_layers is 1e+12", {"num_hidden_layers": 10**12}),
        ("num_attention_heads is 0", {"num_attention_heads": 0}),
        ("does not divide", {"num_key_value_heads": 3}),
        ('type is "proportional"', {"rope_scaling": {"type": "proportional", "factor": 2}}),
        ('hidden_act is "gelu"', {"hidden_act": "gelu"}),
        ("asks for gptq", {"quantization_config": {"quant_method": "gptq"}}),
        ("lack the tensor layers.2.input_layernorm.weight", {"num_hidden_layers": 3}),
        ("(96, 64), but the model's settings call for (128, 64)", {"intermediate_size": 128}),
    ],
)
def test_settings_that_cannot_be_followed_are_named(
    tmp_path: Path, words: str, changes: dict[str, Any]
) -> None:
    change_json(write_folder(tmp_path, LLAMA) / "config.json", changes)
    assert_refused(tmp_path, words)


@pytest.mark.parametrize(
    ("words", "changes"),
    [
        ('normalizer "Nmt"', {"normalizer": {"type": "Nmt"}}),
        ('pre-tokenizer "Whitespace"', {"pre_tokenizer": {"type": "Whitespace"}}),
        (
            "pattern fails",
            {"pre_tokenizer": {"type": "Split", "behavior": "Isolated", "pattern": {"Regex": "("}}},
        ),
        ('type is "Unigram"', {"model": {"type": "Unigram", "vocab": []}}),
        ("two tokens have the id 0", {"model": {"vocab": {"a": 0, "b": 0}, "merges": []}}),
        ("the limits are", {"model": {"vocab": {"a": 2**40}, "merges": []}}),
        ("merge 0 is not a pair", {"model": {"vocab": {"a": 0}, "merges": [7]}}),
        ("has the id 5000", {"added_tokens": [{"id": 5000, "content": "Hello"}]}),
    ],
)
def test_tokenizers_that_cannot_be_followed_are_named(
    tmp_path: Path, words: str, changes: dict[str, Any]
) -> None:
    change_json(write_folder(tmp_path, LLAMA) / "tokenizer.json", changes)
    assert_refused(tmp_path, words)


@pytest.mark.parametrize("name", ["config.json", "tokenizer.json", "model.safetensors"])
def test_a_failed_download_is_named(tmp_path: Path, name: str) -> None:
    file = write_folder(tmp_path, LLAMA) / name
    contents = {
        "empty": b"",
        "truncated": file.read_bytes()[:150],
        "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5\n",
        "HTML": b"<!DOCTYPE html>\n<html><body>404</body></html>",
    }
    for words, content in contents.items():
        file.write_bytes(content)
        assert_refused(tmp_path, words)
        assert_refused(tmp_path, name)
    file.unlink()
    assert_refused(tmp_path, name.removeprefix("model."))


def test_a_path_that_is_no_model_is_named(tmp_path: Path) -> None:
    folder = write_folder(tmp_path / "folder", LLAMA)
    assert_refused(tmp_path / "absent", "absent: No such file")
    assert_refused(folder / "model.safetensors", "name the folder")
    write_gguf(folder, tmp_path / "model.gguf", "unheard-of")
    assert_refused(tmp_path / "model.gguf", 'model.gguf: the pre-tokenizer "unheard-of"')


def test_a_full_disk_is_named(tmp_path: Path) -> None:
    with open("/dev/full", "wb") as full:
        done = run_llm(write_folder(tmp_path, LLAMA), "--prompt", "Hello", "--quiet", stdout=full)
    assert (done.returncode, done.stderr.count(b"\n")) == (1, 1)
    assert b"No space left" in done.stderr
