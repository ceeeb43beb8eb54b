"""Compiles C against the build tree, and runs it."""

import subprocess
from pathlib import Path

from support import BUILD, ROOT


def cached(name: str) -> str:
    """A variable of the main build."""
    lines = (BUILD / "CMakeCache.txt").read_text().splitlines()
    return next(line.partition("=")[2] for line in lines if line.startswith(f"{name}:"))


def run_c(source: str, folder: Path, headers: Path = ROOT / "include") -> str:
    """Runs the program in `folder`, and returns what it prints."""
    (folder / "program.c").write_text(source)
    webgpu = Path(cached("TREADLE_WEBGPU_LIBRARY")).parent
    libraries = [
        f"-L{BUILD}",
        *(f"-ltreadle{part}" for part in ("_onnx", "_llm", "_io", "")),
        "-lm",
        f"-Wl,-rpath,{BUILD}:{webgpu}",
    ]
    command = ["cc", "-std=c11", "-Wall", "-Wextra", "-Werror", f"-I{headers}", "program.c", *libraries]
    subprocess.run(command, cwd=folder, check=True)
    return subprocess.run(["./a.out"], cwd=folder, check=True, capture_output=True, text=True).stdout


def build(name: str, targets: str, *options: str, debug: str = "-g1") -> Path:
    """Builds the space-separated targets in a folder of their own, with the libraries that the main build found."""
    libraries = ("WEBGPU", "cmocka", "jansson", "zip", "oniguruma", "utf8proc")
    found = [f"TREADLE_{library}_{part}" for library in libraries for part in ("LIBRARY", "INCLUDE_DIR")]
    usual = ["-DTREADLE_BUILD_PROGRAMS=OFF", "-DTREADLE_FETCH=none", "-DCMAKE_BUILD_TYPE=Debug"]
    usual += [f"-DCMAKE_C_FLAGS_DEBUG={debug}", *(f"-D{variable}={cached(variable)}" for variable in found)]
    subprocess.run(["cmake", "-S", ROOT, "-B", BUILD / name, *usual, *options], check=True)
    subprocess.run(["cmake", "--build", BUILD / name, "--target", *targets.split()], check=True)
    return BUILD / name
