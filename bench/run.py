"""Times Treadle beside PyTorch and llama.cpp, under the adapter's limits and WebGPU's baseline.

Prints a table, and writes it as JSON and as a chart. docs/benchmarks.md has the method.
"""

import argparse
import functools
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import report
from case import Case, normal
from cases import cases
from decode.compare import compare
from libraries import NumPy, Torch, Treadle
from report import Row

import treadle as td

SOFTWARE_SHRINK = 16
TRANSFER_BYTES = 256 << 20
DECODERS = [("135m:f16", 0), ("1b:f16", 0), ("1b:f16", 8000)]  # A model, and the tokens in its cache.
# Where Treadle, NVIDIA and Mesa keep compiled shaders.
CACHE_FOLDERS = ["XDG_CACHE_HOME", "__GL_SHADER_DISK_CACHE_PATH", "MESA_SHADER_CACHE_DIR"]
LIMITS = {"full": "", "baseline": "baseline"}


class Bench:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.ours = {name: Treadle(td.Device(baseline=bool(limit))) for name, limit in LIMITS.items()}
        self.info = self.ours["full"].device.info()
        self.has_gpu = self.info["backend"] == "webgpu" and not self.info["is_software"]
        self.shrink = 1 if self.has_gpu else SOFTWARE_SHRINK
        self.peer = Torch("float32") if self.has_gpu and Torch.is_available() else None
        self.reference = Torch("float64") if self.peer else NumPy()

    def notes(self) -> Iterator[str]:
        yield f"Adapter: {self.info['name']} ({self.info['driver']}), through {self.info['implementation']}"
        if self.has_gpu and "subgroup_matrix" not in self.info["features"]:
            yield "This device has no tensor cores."
        if not self.has_gpu:
            yield "There is no GPU: the sizes are small, and these times say nothing about one."
        yield f"Peer: PyTorch {self.peer.xp.__version__}" if self.peer else "PyTorch with CUDA is not here."
        if not self.options.llama_cpp:
            yield "llama.cpp is left out: set LLAMA_CPP to the folder of its Vulkan libraries."

    def ceilings(self) -> dict[str, float]:
        """The best rates that the peer reaches, or without one Treadle itself."""
        library, side = self.peer or self.ours["full"], 4096 // self.shrink
        x = library.upload(normal(4 * side * side))
        square = x[: side * side].reshape(side, side)
        return {
            "bytes_per_second": 2 * 4 * x.shape[0] / library.seconds(x.clone if self.peer else lambda: -x),
            "operations_per_second": 2 * side**3 / library.seconds(lambda: square @ square),
        }

    def measure(self, case: Case) -> Row:
        arrays = case.inputs()

        def bind(library: NumPy, compiled: bool = False) -> Any:
            compute = case.prepare(library)
            return functools.partial(
                library.xp.compile(compute) if compiled else compute, *map(library.upload, arrays)
            )

        expected = bind(self.reference)()
        row = Row(case.name, operations=case.operations)
        for name, library in self.ours.items():
            compute = bind(library)
            result = library.download(compute())
            row.bytes = 0 if case.operations else result.nbytes + sum(array.nbytes for array in arrays)
            row.errors[name] = self.reference.error(result, expected)
            row.agrees &= row.errors[name] < case.tolerance
            row.seconds[name] = library.seconds(compute)
        if self.peer:
            row.seconds["peer"] = self.peer.seconds(bind(self.peer))
        if self.peer and case.compiles and not self.options.no_compile:
            row.seconds["torch.compile"] = self.peer.seconds(bind(self.peer, compiled=True))
        return row

    def transfers(self) -> Iterator[Row]:
        values = np.random.default_rng(0).random(TRANSFER_BYTES // 4 // self.shrink**2, np.float32)
        up, down = (
            Row("upload", transferred=values.nbytes),
            Row("download", transferred=values.nbytes),
        )
        for name, library in {**self.ours, **({"peer": self.peer} if self.peer else {})}.items():
            x = library.upload(values)
            up.seconds[name] = library.seconds(functools.partial(library.upload, values))
            down.seconds[name] = library.seconds(functools.partial(library.download, x))
            up.agrees = down.agrees = up.agrees and np.array_equal(library.download(x), values)
        yield from (up, down)

    def decode(self, case: str, depth: int) -> Row:
        row = Row(f"decode {case}, a token" + (f" after {depth:,}" if depth else ""))
        figure = "decode_deep" if depth else "decode"
        for name, limit in LIMITS.items():
            with mock.patch.dict(os.environ, TREADLE_LIMITS=limit):
                peer = None if limit else self.options.llama_cpp
                sizes = {} if self.has_gpu else {"tokens": 8, "prompt": 8, "runs": 1}
                program = self.options.build / "bin/treadle-decode-bench"
                result = compare(program, case, peer, depth=depth, **sizes)
            if not depth:
                row.details[name] = result
            row.seconds[name] = 1 / result[f"{figure}_waiting"]["tokens_per_second"]
            if peer:
                row.seconds["peer"], row.agrees = 1 / result["llama_cpp"][figure], result["agrees"]
        return row

    def host(self) -> dict[str, Any]:
        """What the C program measures, in a new process for each setting."""
        program = [self.options.build / "bin/treadle-host-bench", str(self.shrink)]
        return {
            name: json.loads(subprocess.check_output(program, env=os.environ | {"TREADLE_LIMITS": limit}))
            for name, limit in LIMITS.items()
        }

    def wants(self, name: str) -> bool:
        return not self.options.only or any(word in name for word in self.options.only)

    def rows(self) -> Iterator[Row]:
        yield from (self.measure(case) for case in cases(self.shrink) if self.wants(case.name))
        if self.wants("upload, download"):
            yield from self.transfers()
        models = DECODERS if self.has_gpu else [("tiny:f16", 0)]
        yield from (self.decode(case, depth) for case, depth in models if self.wants(f"decode {case}"))

    def first_calls(self) -> dict[str, dict[str, float]]:
        """The seconds of each row's first call, in a new process: with empty caches on disk, and again."""
        names = [case.name for case in cases(self.shrink) if self.wants(case.name)]
        program = [sys.executable, str(Path(__file__).with_name("first_call.py")), str(self.shrink), *names]
        with tempfile.TemporaryDirectory() as folder:
            environment = os.environ | dict.fromkeys(CACHE_FOLDERS, folder)
            return {
                state: json.loads(subprocess.check_output(program, env=environment))
                for state in ("cold", "warm")
            }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help='run the rows whose names hold one of these words, or "host"')
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--output", type=Path, help="the folder for results.json and results.svg")
    parser.add_argument("--llama-cpp", type=Path, metavar="LIBRARIES")
    parser.add_argument("--no-compile", action="store_true", help="leave out torch.compile")
    parser.add_argument("--no-first-calls", action="store_true", help="leave out the times of first calls")
    options = parser.parse_args()
    bench = Bench(options)
    notes, ceilings = list(bench.notes()), bench.ceilings()
    print(*notes, report.ceilings(ceilings), "", report.HEADER, sep="\n")
    rows = []
    for row in bench.rows():
        rows.append(row)
        print(report.line(row, ceilings), flush=True)
    first_calls = {} if options.no_first_calls else bench.first_calls()
    print(*report.summary(rows, first_calls), sep="\n")
    host = bench.host() if bench.wants("host") else {}
    print(*report.host_lines(host, rows), sep="\n")

    folder = options.output or options.build / "bench"
    folder.mkdir(parents=True, exist_ok=True)
    results = {"notes": notes, "ceilings": ceilings, "rows": [vars(row) for row in rows], "host": host}
    results["first_calls"] = first_calls
    (folder / "results.json").write_text(json.dumps(results, indent=1) + "\n")
    (folder / "results.svg").write_text(report.chart(rows, bench.info["name"]))
    print(f"\nWrote results.json and results.svg in {folder}")
    if wrong := [row.name for row in rows if not row.agrees]:
        sys.exit(f"Wrong results: {'; '.join(wrong)}")


if __name__ == "__main__":
    main()
