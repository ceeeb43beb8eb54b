"""Builds tests/llm/fuzz_tokenizer.c with libFuzzer and runs it for TREADLE_FUZZ_SECONDS (10)."""

import json
import os
import subprocess
from pathlib import Path

import gguf
import pytest

from llm_files import LLAMA, add_settings, add_tokenizer, train_tokenizer
from support import BUILD, FUZZ, ROOT
from test_file_fuzzing import library_flags

TEXT = " <s> aab  the café <tool> 12 ▁日本\n".encode().rjust(48)


def write_seeds(folder: Path) -> None:
    folder.mkdir()
    for kind in ("smollm", "llama-bpe", "legacy", "metaspace"):
        description = json.loads(train_tokenizer(kind).to_str())
        writer = gguf.GGUFWriter(folder / f"{kind}.gguf", "llama")
        add_settings(writer, LLAMA | {"bos_token_id": 1, "eos_token_id": 2})
        add_tokenizer(writer, description, kind)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.close()
        # With few pieces, most changes fall on the settings.
        pieces = ["<unk>", "<s>", "</s>", "a", "b", "aa", "aab", "▁", "Ġ", "<0x0A>"]
        description["model"]["vocab"] = {piece: id for id, piece in enumerate(pieces)}
        description["model"]["merges"] = [["a", "a"], "aa b"]
        (folder / f"{kind}.json").write_text(json.dumps(description, separators=(",", ":")))
    for seed in folder.iterdir():
        seed.write_bytes(seed.read_bytes() + TEXT)


@pytest.mark.slow
@pytest.mark.runs_on("cpu")
def test_the_tokenizers_survive_fuzzing(tmp_path: Path) -> None:
    tool = ROOT / "tools/llm"
    sources = [ROOT / "tests/llm/fuzz_tokenizer.c", tool / "utf8.c", *tool.glob("*/*.c")]
    flags = ["-O1", "-g", "-fsanitize=fuzzer,address,undefined", "-fno-sanitize-recover=all"]
    flags += [f"-I{ROOT / 'include'}", f"-I{tool}", str(BUILD / "libtreadle_io.so")]
    subprocess.run(
        ["clang", *sources, *flags, *library_flags("jansson", "pcre2"), "-lm", "-o", tmp_path / "fuzz"],
        check=True,
    )
    write_seeds(tmp_path / "corpus")
    limit = f"-max_total_time={os.environ.get('TREADLE_FUZZ_SECONDS', '10')}"
    command = [*FUZZ, limit, "-seed=1", "-timeout=20", "corpus"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)
    report = result.stderr.decode(errors="replace")
    print(report[-200:])
    assert result.returncode == 0, f"the input is in {tmp_path}\n{report[-6000:]}"
