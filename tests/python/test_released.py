"""What was written against a release keeps working: its ABI, its programs and its files (tests/released/)."""

import inspect
import json
import operator
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import treadle as td
from c_programs import build, run_c
from support import ROOT

RELEASES = sorted(
    path for path in (ROOT / "tests/released").iterdir() if path.is_dir() and path.name[0].isdigit()
)
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
LIBRARIES = ["libtreadle", "libtreadle_io", "libtreadle_llm", "libtreadle_onnx"]


def python_names() -> dict[str, list[str]]:
    """Every public name, with its parameters if it has any. Those of treadle.numpy are NumPy's to fix."""
    paths = "Array Device nn fft linalg random interop debug errors optim optim.Optimizer onnx onnx.Model llm"
    paths += " llm.Model llm.Conversation llm.Reply"
    owners = {"": td} | {f"{path}.": operator.attrgetter(path)(td) for path in paths.split()}
    names = {}
    for prefix, owner in owners.items():
        for name in getattr(owner, "__all__", None) or [name for name in vars(owner) if name[0] != "_"]:
            value = getattr(owner, name)
            if prefix != "errors." or inspect.isclass(value):
                names[prefix + name] = (
                    list(inspect.signature(value).parameters) if inspect.isfunction(value) else []
                )
    return names


def libraries_with_types() -> Path:
    return build(
        "abi", "treadle_llm treadle_onnx", "-DTREADLE_BUILD_TESTS=OFF", "-DCMAKE_C_FLAGS=-O0", debug="-g"
    )


def record(release: Path) -> None:
    """Run this file with a release's folder to record that release."""
    options = ["--no-corpus-path", "--no-comp-dir-path", "--no-show-locs", "--no-elf-needed", "--short-locs"]
    options += ["--drop-undefined-syms", "--drop-private-types", "--exported-interfaces-only"]
    folder = libraries_with_types()
    for name in LIBRARIES:
        paths = [
            "--headers-dir",
            ROOT / "include",
            "--out-file",
            release / f"{name}.abi",
            folder / f"{name}.so",
        ]
        subprocess.run(["abidw", *options, *paths], check=True)
    entries = ",\n".join(
        f" {json.dumps(name)}: {json.dumps(value)}" for name, value in sorted(python_names().items())
    )
    (release / "python.json").write_text(f"{{\n{entries}\n}}\n")


@each_release
def test_its_c_program_passes(release: Path, tmp_path: Path) -> None:
    assert run_c((release / "program.c").read_text(), tmp_path) == "done\n"


@each_release
def test_its_python_program_passes_and_its_files_open(release: Path) -> None:
    runpy.run_path(str(release / "program.py"), run_name="__main__")


@each_release
@pytest.mark.runs_on("cpu")
def test_its_python_names_and_parameters_remain(release: Path) -> None:
    now = python_names()
    for name, parameters in json.loads((release / "python.json").read_text()).items():
        assert now[name][: len(parameters)] == parameters, name


@each_release
@pytest.mark.slow
@pytest.mark.runs_on("cpu")
def test_its_abi_remains(release: Path) -> None:
    folder = libraries_with_types()
    for record in release.glob("*.abi"):
        options = [
            "--no-added-syms",
            "--no-architecture",
            "--suppressions",
            ROOT / "tests/released/growth.abignore",
        ]
        subprocess.run(["abidiff", *options, record, folder / f"{record.stem}.so"], check=True)


if __name__ == "__main__":
    record(Path(sys.argv[1]))
