"""Builds tests/llm/fuzz_documents.c with libFuzzer and runs it for TREADLE_FUZZ_SECONDS (10)."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

import treadle as td
from llm_files import LLAMA, train_tokenizer, write_folder, write_gguf
from llm_templates import TEMPLATES
from support import BUILD, FUZZ, ROOT
from test_file_fuzzing import library_flags

TEXT = " <s> aab  the café <tool> 12 ▁日本\n".encode().rjust(48)
KINDS = ("smollm", "llama-bpe", "legacy", "metaspace")


def write_seeds(folder: Path, scratch: Path) -> None:
    folder.mkdir()
    for number, (name, template) in enumerate(TEMPLATES.items()):
        description = json.loads(train_tokenizer(KINDS[number % len(KINDS)]).to_str())
        # With few pieces, most changes fall on the settings.
        pieces = ["<unk>", "<s>", "</s>", "a", "b", "aa", "aab", "▁", "Ġ", "<0x0A>", "<tool>"]
        description["model"]["vocab"] = {piece: id for id, piece in enumerate(pieces)}
        description["model"]["merges"] = [["a", "a"], "aa b"]
        description["added_tokens"][-1]["id"] = len(pieces) - 1
        documents = [LLAMA, description, {"chat_template": template, "bos_token": "<s>", "eos_token": "</s>"}]
        (folder / name).write_text("\0".join(json.dumps(each, separators=(",", ":")) for each in documents))
    for kind in KINDS:
        write_gguf(write_folder(scratch, LLAMA, kind), scratch / "model.gguf", kind)
        metadata = td.File(scratch / "model.gguf").metadata
        (folder / kind).write_text(json.dumps(metadata, default=lambda value: np.asarray(value).tolist()))
    for seed in folder.iterdir():
        seed.write_bytes(seed.read_bytes() + TEXT)


@pytest.mark.slow
@pytest.mark.runs_on("cpu")
def test_settings_tokenizers_and_templates_survive_fuzzing(tmp_path: Path) -> None:
    sources = [ROOT / "tests/llm/fuzz_documents.c", ROOT / "src/llm/native/platform.c"]
    sources += [ROOT / "src/base/error.c", ROOT / "src/base/alloc.c"]
    sources += [
        file for file in (ROOT / "src/llm").rglob("*.c") if file.parent.name not in ("native", "bench")
    ]
    flags = ["-O1", "-g", "-fsanitize=fuzzer,address,undefined", "-fno-sanitize-recover=all"]
    flags += [f"-I{ROOT / 'include'}", f"-I{ROOT / 'src'}", str(BUILD / "libtreadle_io.so")]
    subprocess.run(
        ["clang", *sources, *flags, *library_flags("oniguruma", "utf8proc"), "-lm", "-o", tmp_path / "fuzz"],
        check=True,
    )
    write_seeds(tmp_path / "corpus", tmp_path / "scratch")
    limit = f"-max_total_time={os.environ.get('TREADLE_FUZZ_SECONDS', '10')}"
    command = [*FUZZ, limit, "-seed=1", "-timeout=20", "corpus"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)
    report = result.stderr.decode(errors="replace")
    print(report[-200:])
    assert result.returncode == 0, f"the input is in {tmp_path}\n{report[-6000:]}"
