"""Builds tests/io/fuzz_files.c with libFuzzer and runs it for TREADLE_FUZZ_SECONDS (20)."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

import treadle as td
from file_support import npy_bytes
from support import BUILD, FUZZ, ROOT, sample
from test_file_errors import BAD_FILES

WORDS = [
    "__metadata__", "weight_map", "general.alignment", "split.count", "split.no", "null", "\\\\u0000", "True",
    "9223372036854775807", "4294967296", "BF16", ">c8",
]  # fmt: skip


def write_seeds(folder: Path) -> None:
    arrays = {"a": sample((2, 3)), "b": sample((), "int16"), "c": sample((0, 2), "float64")}
    metadata = {"text": "é", "words": ["a", "b"], "nested": [[1], [2.5]], "general.alignment": np.uint32(8)}
    folder.mkdir()
    td.save(folder / "a.gguf", arrays | {"q": td.quantize(td.ones(32), "q4_0")}, metadata=metadata)
    td.save(folder / "split.gguf", arrays, shard_bytes=1)
    td.save(folder / "a.safetensors", arrays, metadata=metadata)
    td.save(folder / "stored.npz", arrays)
    td.save(folder / "deflated.npz", arrays, compress=True)
    (folder / "a.npy").write_bytes(npy_bytes(sample((2, 3)).astype(">f4", order="F"), version=(2, 0)))
    (folder / "index").write_text(
        json.dumps({"metadata": {"total_size": 1}, "weight_map": {"a": "x", "b": "y"}})
    )
    for number, (content, _) in enumerate(BAD_FILES.values()):
        (folder / f"bad{number}").write_bytes(content)


def library_flags(*names: str) -> list[str]:
    """For the core and these libraries, wherever the build found them."""
    lines = (BUILD / "CMakeCache.txt").read_text().splitlines()
    cache = {line.partition(":")[0]: line.partition("=")[2] for line in lines}
    libraries = [Path(cache[f"TREADLE_{name}_LIBRARY"]) for name in names] + [BUILD / "libtreadle.so"]
    flags = [f"-I{cache[f'TREADLE_{name}_INCLUDE_DIR']}" for name in names]
    return flags + [flag for path in libraries for flag in (str(path), f"-Wl,-rpath,{path.parent}")]


@pytest.mark.slow
@pytest.mark.runs_on("cpu")
def test_the_parsers_survive_fuzzing(tmp_path: Path) -> None:
    sources = [ROOT / "tests/io/fuzz_files.c", *ROOT.glob("src/io/*.c"), *ROOT.glob("src/base/*.c")]
    flags = ["-O1", "-g", "-fsanitize=fuzzer,address,undefined", "-fno-sanitize-recover=all"]
    includes = [f"-I{ROOT / 'include'}", f"-I{ROOT / 'src'}"]
    subprocess.run(
        ["clang", *flags, *includes, *sources, *library_flags("jansson", "zip"), "-o", tmp_path / "fuzz"],
        check=True,
    )
    write_seeds(tmp_path / "corpus")
    (tmp_path / "words").write_text("".join(f'"{word}"\n' for word in WORDS))
    seconds = int(os.environ.get("TREADLE_FUZZ_SECONDS", "20"))
    options = [
        f"-max_total_time={seconds}",
        "-seed=1",
        "-max_len=2048",
        "-timeout=20",
        "-malloc_limit_mb=64",
        "-dict=words",
    ]
    result = subprocess.run([*FUZZ, *options, "corpus"], cwd=tmp_path, capture_output=True, check=False)
    report = result.stderr.decode(errors="replace")
    print(report[-200:])
    assert result.returncode == 0, f"the input is in {tmp_path}\n{report[-6000:]}"
