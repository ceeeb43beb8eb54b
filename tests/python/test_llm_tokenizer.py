"""treadle-llm's tokenizers give the tokens that the tokenizers package does."""

import itertools
import json
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import tokenizers

import treadle as td
from llm_files import (
    LLAMA,
    PATTERNS,
    TEXTS,
    llm_output,
    llm_tokens,
    train_tokenizer,
    write_folder,
    write_gguf,
)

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


def assert_same_tokens(folder: Path, tokenizer: Any, texts: list[str]) -> None:
    write_folder(folder, LLAMA | {"vocab_size": 500})
    tokenizer.save(str(folder / "tokenizer.json"))
    model = td.llm.Model(folder)
    for text in texts:
        assert model.encode(text) == tokenizer.encode(text).ids, text


def copy_of(kind: str) -> Any:
    return tokenizers.Tokenizer.from_str(train_tokenizer(kind).to_str())


@pytest.mark.parametrize("kind", ["gpt-2", "legacy", "metaspace"])
def test_every_flag_of_an_added_token_is_followed(tmp_path: Path, kind: str) -> None:
    random, parts = (
        np.random.default_rng(0),
        ["qz", "[x]", " ", "  ", "a", "é", "_", "\n", "q z", "\u2003", "."],
    )
    texts = ["".join(random.choice(parts, 7)) for _ in range(40)]
    names = ("normalized", "lstrip", "rstrip", "single_word", "special")
    for flags in itertools.product([False, True], repeat=len(names)):
        tokenizer, chosen = copy_of(kind), dict(zip(names, flags, strict=True))
        tokenizer.add_tokens([tokenizers.AddedToken(text, **chosen) for text in ("qz", "[x]", "q z")])
        assert_same_tokens(tmp_path, tokenizer, texts)


@pytest.mark.parametrize("form", ["NFC", "NFD", "NFKC", "NFKD"])
def test_normal_forms_are_followed(tmp_path: Path, form: str) -> None:
    tokenizer = copy_of("gpt-2")
    tokenizer.normalizer = getattr(tokenizers.normalizers, form)()
    assert_same_tokens(
        tmp_path, tokenizer, [*TEXTS, "\ufb01 \u00bd \u212b a\u0323\u0307 \u1112\u1161\u11ab \0"]
    )


@pytest.mark.parametrize("pattern", PATTERNS)
def test_patterns_are_of_onigurumas_dialect(tmp_path: Path, pattern: str) -> None:
    behaviors = ["isolated", "removed", "merged_with_previous", "merged_with_next", "contiguous"]
    for behavior, invert in itertools.product(behaviors, [False, True]):
        tokenizer, steps = copy_of("gpt-2"), tokenizers.pre_tokenizers
        split = steps.Split(tokenizers.Regex(pattern), behavior, invert)
        tokenizer.pre_tokenizer = steps.Sequence(
            [split, steps.ByteLevel(add_prefix_space=False, use_regex=False)]
        )
        assert_same_tokens(tmp_path, tokenizer, [*TEXTS, jumble(100)])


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
