"""Builds tests/onnx/fuzz_model.c with libFuzzer and runs it twice for TREADLE_FUZZ_SECONDS (10)."""

import json
import os
import subprocess
from pathlib import Path
from random import Random

import pytest

import onnx_node_cases
import treadle as td
from onnx_mutations import mutated
from onnx_op_cases import CASES
from support import BUILD, FUZZ, ROOT
from test_file_fuzzing import library_flags
from test_onnx import GRAPHS

pytestmark = [pytest.mark.slow, pytest.mark.runs_on("cpu")]
LONGEST_INPUT, MUTATIONS = 4096, 10


def build(folder: Path) -> None:
    commands = json.loads((BUILD / "compile_commands.json").read_text())
    sources = [Path(entry["file"]) for entry in commands if "treadle_onnx_objects" in entry["command"]]
    fetched = [f"-I{source.parent}" for source in sources if source.name == "pb_decode.c"]
    sources += [ROOT / "tests/onnx/fuzz_model.c", *ROOT.glob("src/base/*.c")]
    flags = ["-O1", "-g1", "-fsanitize=fuzzer,address,undefined", "-fno-sanitize-recover=all", *fetched]
    flags += [f"-I{ROOT / 'include'}", f"-I{ROOT / 'src'}", *library_flags(*["nanopb"] * (not fetched))]
    subprocess.run(["clang", *sources, *flags, "-o", folder / "fuzz"], check=True)


def write_seeds(folder: Path) -> None:
    one_of_each = {case.model.graph.node[-1].op_type: case.model for case in onnx_node_cases.cases()}
    models = [*one_of_each.values(), *(model for model, *_ in (*CASES.values(), *GRAPHS.values()))]
    random = Random(0)
    models = [model for model in models if model.ByteSize() < LONGEST_INPUT]
    models += [
        mutated(model, random) for model in models * MUTATIONS if b"Loop" not in model.SerializeToString()
    ]
    (folder / "corpus").mkdir()
    for number, model in enumerate(models):
        (folder / "corpus" / str(number)).write_bytes(model.SerializeToString())
    (folder / "words").write_text("".join(f'"{op.name}"\n' for op in td.onnx.supported_ops()))


@pytest.fixture(scope="module")
def folder(tmp_path_factory: pytest.TempPathFactory) -> Path:
    build(made := tmp_path_factory.mktemp("fuzz"))
    write_seeds(made)
    return made


def fuzz(folder: Path, *options: str, **environment: str) -> None:
    seconds = int(os.environ.get("TREADLE_FUZZ_SECONDS", "10"))
    usual = [f"-max_total_time={seconds}", "-seed=1", f"-max_len={LONGEST_INPUT}", "-dict=words", "corpus"]
    result = subprocess.run(
        [*FUZZ, *options, *usual], cwd=folder, env=os.environ | environment, capture_output=True, check=False
    )
    report = result.stderr.decode(errors="replace")
    print(report[-200:])
    assert result.returncode == 0, f"the input is in {folder}\n{report[-6000:]}"


def test_the_reader_survives_fuzzing_in_bounded_time_and_memory(folder: Path) -> None:
    fuzz(folder, "-timeout=20", "-malloc_limit_mb=64")


def test_damaged_models_that_load_run_or_are_refused(folder: Path) -> None:
    # A loop that never ends is a sound model, so running out of time is no failure here.
    fuzz(folder, "-timeout=5", "-timeout_exitcode=0", FUZZ_RUNS_MODELS="1")
