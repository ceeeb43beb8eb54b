"""The C++ header, and its page of the manual."""

import re
import subprocess
from pathlib import Path

import pytest

from c_programs import cached
from support import BUILD, ROOT

pytestmark = pytest.mark.runs_on("cpu")
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wshadow", "-Werror"]


def run_cpp(compiler, source, folder):
    webgpu = Path(cached("TREADLE_WEBGPU_LIBRARY")).parent
    libraries = [f"-L{BUILD}", "-ltreadle", f"-Wl,-rpath,{BUILD}:{webgpu}"]
    command = [*compiler.split(), *STRICT, f"-I{ROOT / 'include'}", source, *libraries]
    subprocess.run(command, cwd=folder, check=True)
    return subprocess.run(["./a.out"], cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.mark.parametrize(
    "compiler", ["c++ -std=c++17", pytest.param("clang++ -std=c++20", marks=pytest.mark.slow)]
)
def test_the_header_owns_converts_and_throws(compiler, tmp_path):
    assert run_cpp(compiler, ROOT / "tests/cpp/header.cpp", tmp_path) == ""


def test_the_pages_program_prints_what_the_page_says(tmp_path):
    program, printed = re.findall(r"```\w+\n(.*?)```", (ROOT / "docs/cpp.md").read_text(), re.DOTALL)
    (tmp_path / "program.cpp").write_text(program)
    assert run_cpp("c++ -std=c++17", "program.cpp", tmp_path) == printed
