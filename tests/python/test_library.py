"""What the built library and its headers promise to a program that links them."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from support import BUILD, ROOT
from treadle import _c

pytestmark = [
    pytest.mark.runs_on("cpu"),
    pytest.mark.skipif(sys.platform != "linux", reason="reads ELF files"),
]
CORE = BUILD / "libtreadle.so"
each_library = pytest.mark.parametrize("library", sorted(set(_c.headers.library_of.values())))


def output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def symbols(library: Path, *options: str) -> set[str]:
    return {line.split()[0].split("@")[0] for line in output("nm", "-P", *options, library).splitlines()}


def test_the_stripped_core_is_under_one_and_a_quarter_mebibytes(tmp_path: Path) -> None:
    output("strip", "-o", tmp_path / "stripped", CORE)
    assert (tmp_path / "stripped").stat().st_size < 1.25 * 2**20


@each_library
def test_a_library_exports_what_its_headers_declare_and_nothing_else(library: str) -> None:
    exported = symbols(BUILD / f"lib{library}.so", "-D", "--defined-only")
    assert exported == {name for name, owner in _c.headers.library_of.items() if owner == library}
    assert all(name.startswith("td_") for name in exported)


@pytest.mark.parametrize("library", ["treadle", "treadle_llm"])
def test_a_static_library_defines_only_prefixed_names(library: str) -> None:
    defined = {name for name in symbols(BUILD / f"lib{library}.a", "-g", "--defined-only") if ":" not in name}
    assert {name for name in defined if not name.startswith(("td_", "tdi_"))} == set()


@each_library
def test_a_library_cannot_end_the_process_or_print(library: str) -> None:
    forbidden = {"abort", "exit", "_exit", "_Exit", "__assert_fail", "printf", "puts", "stdout", "stderr"}
    assert symbols(BUILD / f"lib{library}.so", "-D", "--undefined-only") & forbidden == set()


def test_the_core_needs_only_libc_and_webgpu() -> None:
    needed = re.findall(r"\(NEEDED\).*\[(.*)\]", output("readelf", "-d", CORE))
    assert all(re.match(r"lib(c|m|dl|wgpu_native(-release)?)\.so|ld-linux", name) for name in needed), needed


@pytest.mark.parametrize("compiler", ["cc -x c -std=c11", "c++ -x c++ -std=c++17"])
def test_the_headers_compile_strictly(compiler: str, tmp_path: Path) -> None:
    source = tmp_path / "user"
    source.write_text(
        "".join(f"#include <{header.name}>\n" for header in ROOT.glob("include/*.h"))
        + "td_tensor *f(td_tensor *x, size_t n) {\n"
        "    x = td_sum(td_reshape(x, TD_DIMS((int64_t)n, -1)), TD_NO_DIMS, false);\n"
        "    return td_sum(x, TD_ALL_AXES, false);\n"
        "}\n"
    )
    flags = "-fsyntax-only -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Werror"
    assert output(*compiler.split(), *flags.split(), "-I", ROOT / "include", source) == ""


def test_the_first_example_runs_on_the_cpu_without_a_driver(monkeypatch: pytest.MonkeyPatch) -> None:
    for name in ("TREADLE_BACKEND", "VK_ADD_DRIVER_FILES", "VK_DRIVER_FILES"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("VK_ICD_FILENAMES", "/nonexistent.json")
    text = output(BUILD / "bin/examples/hello")
    assert "Fell back to the CPU" in text
    assert text.count("correct") == 2
