"""Builds the core with other compilers and sanitizers. TREADLE_FUZZ_RUNS sets how long the fuzzer runs."""

import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest

from c_programs import build, cached
from support import FUZZ, ROOT
from treadle._header import Headers, Variable

pytestmark = [pytest.mark.slow, pytest.mark.runs_on("cpu")]

headers = Headers(ROOT / "include/treadle.json", ["treadle"])
DRAWS = {
    "td_tensor*": "draw_tensor()",
    "td_context*": "context",
    "td_dims": "draw_dims()",
    "td_dtype": "draw_dtype()",
    "bool": "draw(2)",
    "double": "draw_real()",
    "size_t": "draw(4)",
    "td_dims*": "(td_dims[]){draw_dims(), draw_dims(), draw_dims()}",
}
# These take memory, files or ownership, which the fuzzer handles itself or not at all.
LEFT_OUT = {"td_retain", "td_detach", "td_scope_end", "td_from_file", "td_poison", "td_require"}


def draw(variable: Variable) -> str | None:
    """A C expression for a random value of the parameter or field, if the fuzzer can make one."""
    kind = variable.type
    if variable.name == "struct_size" or variable.length:
        return None
    if kind in DRAWS:
        return DRAWS[kind]
    if kind == "char*":
        return "draw_text()"
    if kind == "td_tensor**":
        return "&tensors[draw(TENSORS - 3)]" if variable.is_const else "draw(4) ? output++ : NULL"
    if kind.endswith("_desc*"):
        fields = [(field.name, draw(field)) for field in headers.structs[kind[:-1]][1:]]
        if any(value is None for _, value in fields):
            return None
        values = "".join(f", .{name} = draw(2) ? {value} : zero.{name}" for name, value in fields)
        return f"&({kind[:-1]}){{sizeof({kind[:-1]}){values}}}".replace("zero.", f"({kind[:-1]}){{0}}.")
    is_number = "*" not in kind and kind not in headers.structs and kind not in headers.callbacks
    return f"({kind})draw_integer()" if is_number else None


def calls() -> Iterator[str]:
    for name, (result, parameters) in headers.functions.items():
        arguments = [draw(parameter) for parameter in parameters]
        if result == "td_tensor*" and name not in LEFT_OUT and all(arguments):
            values = "".join(f"__auto_type a{i} = {value}; " for i, value in enumerate(arguments))
            yield f"{values}keep({name}({', '.join(f'a{i}' for i in range(len(arguments)))}));"


def write_calls(path: Path) -> None:
    cases = [f"    case {number}: {{ {text} break; }}\n" for number, text in enumerate(calls())]
    assert len(cases) > 200
    path.write_text(
        "static void call(unsigned number) {\n    td_tensor *outputs[8] = {0}, **output = outputs;\n"
        f"    switch (number % {len(cases)}) {{\n{''.join(cases)}    }}\n"
        "    while (output > outputs) keep(*--output);\n}\n"
    )


def test_random_api_sequences_pass_the_sanitizers():
    sanitizers = "address,undefined"
    folder = build("fuzz", "treadle_static", "-DCMAKE_C_COMPILER=clang", "-DTREADLE_BUILD_TESTS=OFF",
                   f"-DTREADLE_SANITIZE={sanitizers}", "-DCMAKE_C_FLAGS=-O1 -fsanitize=fuzzer-no-link")  # fmt: skip
    write_calls(folder / "calls.inc")
    webgpu = Path(cached("TREADLE_WEBGPU_LIBRARY"))
    flags = [
        "-g1",
        f"-fsanitize=fuzzer,{sanitizers}",
        "-fno-sanitize-recover=all",
        f"-I{ROOT / 'include'}",
        "-I.",
    ]
    libraries = ["libtreadle.a", webgpu, f"-Wl,-rpath,{webgpu.parent}"]
    subprocess.run(
        ["clang", *flags, ROOT / "tests/hardening/fuzz_api.c", *libraries, "-o", "fuzz"],
        cwd=folder,
        check=True,
    )
    runs = int(os.environ.get("TREADLE_FUZZ_RUNS", "10000"))
    # Comparisons of pointers would make each run's inputs differ.
    options = [f"-runs={runs}", "-seed=1", "-max_len=256", "-len_control=0", "-use_cmp=0", "-timeout=120"]
    result = subprocess.run([*FUZZ, *options], cwd=folder, capture_output=True, check=False)
    assert result.returncode == 0, result.stderr[-6000:].decode(errors="replace")


def test_contexts_on_separate_threads_pass_the_thread_sanitizer():
    folder = build(
        "threads", "test_hardening_threads", "-DCMAKE_C_COMPILER=clang", "-DTREADLE_SANITIZE=thread"
    )
    # The driver is not instrumented, so its own synchronisation cannot be seen.
    environment = os.environ | {"TSAN_OPTIONS": "halt_on_error=1:ignore_noninstrumented_modules=1"}
    for backend in ("cpu", "webgpu"):
        command = [folder / "tests/test_hardening_threads"]
        subprocess.run(command, env=environment | {"TREADLE_BACKEND": backend}, check=True)
