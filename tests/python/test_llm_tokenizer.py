"""treadle-llm's tokenizers give the tokens that the tokenizers package does."""

import json
from pathlib import Path

import numpy as np
import pytest
import tokenizers

from llm_files import LLAMA, TEXTS, llm_output, llm_tokens, train_tokenizer, write_folder, write_gguf

pytestmark = pytest.mark.runs_on("cpu")


def jumble(count: int) -> str:
    """Short cuts of the sample texts, joined at random."""
    source, random = "".join(TEXTS[:6]), np.random.default_rng(0)
    return "".join(
        source[start : start + random.integers(1, 9)] for start in random.integers(0, len(source), count)
    )


@pytest.mark.parametrize("kind", ["gpt-2", "smollm", "llama-bpe", "legacy", "metaspace"])
def test_tokenizer_json_gives_the_same_tokens(tmp_path: Path, kind: str) -> None:
    write_folder(tmp_path, LLAMA, kind)
    for text in [*TEXTS, jumble(2000), ""]:
        assert llm_tokens(tmp_path, text) == train_tokenizer(kind).encode(text).ids, text


@pytest.mark.parametrize("kind", ["gpt-2", "smollm", "llama-bpe", "legacy"])
def test_gguf_metadata_gives_the_same_tokens(tmp_path: Path, kind: str) -> None:
    write_gguf(write_folder(tmp_path / "folder", LLAMA, kind), tmp_path / "model.gguf", kind)
    for text in [*TEXTS, jumble(2000)]:
        assert llm_tokens(tmp_path / "model.gguf", text) == train_tokenizer(kind).encode(text).ids, text


@pytest.mark.parametrize(
    ("kind", "old", "new"),
    [
        ("gpt-2", '"add_prefix_space": false', '"add_prefix_space": true'),
        ("smollm", '"individual_digits": true', '"individual_digits": false'),
        ("gpt-2", '"lstrip": false', '"lstrip": true'),
        ("gpt-2", '"rstrip": false', '"rstrip": true'),
        ("metaspace", '"split": false', '"split": true'),
        ("metaspace", '"first"', '"always"'),
        ("metaspace", '"first"', '"never"'),
        ("legacy", '"byte_fallback": true', '"byte_fallback": false'),
    ],
)
def test_each_setting_is_followed(tmp_path: Path, kind: str, old: str, new: str) -> None:
    file = write_folder(tmp_path, LLAMA, kind) / "tokenizer.json"
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))
    for text in TEXTS:
        assert llm_tokens(tmp_path, text) == tokenizers.Tokenizer.from_file(str(file)).encode(text).ids, text


def test_a_byte_order_mark_crlf_and_an_accented_path_are_read(tmp_path: Path) -> None:
    folder = write_folder(tmp_path / "mon modèle", LLAMA)
    for file in (folder / "config.json", folder / "tokenizer.json"):
        file.write_text(json.dumps(json.loads(file.read_text()), indent=1), "utf-8-sig", newline="\r\n")
    assert llm_tokens(folder, TEXTS[1]) == train_tokenizer("gpt-2").encode(TEXTS[1]).ids


def test_one_very_long_word_is_read_from_standard_input(tmp_path: Path) -> None:
    text = "a" * 200_000
    output = llm_output(
        write_folder(tmp_path, LLAMA), "--tokenize", "--prompt-file", "-", input=text.encode()
    )
    assert list(map(int, output.split())) == train_tokenizer("gpt-2").encode(text).ids
