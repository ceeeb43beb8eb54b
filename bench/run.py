"""Times Treadle beside PyTorch and llama.cpp, under the adapter's limits and WebGPU's baseline.

Prints a table, and writes it as JSON and as a chart. docs/benchmarks.md has the method.
"""

import argparse
import functools
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import report
from cases import Case, cases, inputs
from decode.compare import compare
from libraries import Host, NumPy, Torch, Treadle
from report import Row

import treadle as td

# The norm of the error over that of the float64 result. TF32 would give 3e-4, and a wrong element more.
TOLERANCE = 5e-5
SOFTWARE_SHRINK = 16
TRANSFER_BYTES = 256 << 20
DECODE_TARGETS = {"135m:f16": 2.0, "1b:f16": 1.2}
LIMITS = {"full": "", "baseline": "baseline"}


def relative_error(got: Host, expected: Host) -> float:
    return float(np.linalg.norm(np.ravel(got - expected)) / np.linalg.norm(np.ravel(expected)))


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
        yield f"Adapter: {self.info['name']} ({self.info['driver']})"
        if not self.has_gpu:
            yield "There is no GPU: the sizes are small, and these times say nothing about one."
        yield f"Peer: PyTorch {self.peer.xp.__version__}" if self.peer else "PyTorch with CUDA is not here."
        if not self.options.llama_cpp:
            yield "llama.cpp is left out: set LLAMA_CPP to the folder of its Vulkan libraries."

    def ceilings(self) -> dict[str, float]:
        """The best rates that the peer reaches, or without one Treadle itself."""
        library, side = self.peer or self.ours["full"], 4096 // self.shrink
        x = library.upload(inputs(cases(self.shrink)[0])[0])
        square = x[: side * side].reshape(side, side)
        return {
            "bytes_per_second": 2 * 4 * x.shape[0] / library.seconds(x.clone if self.peer else lambda: -x),
            "operations_per_second": 2 * side**3 / library.seconds(lambda: square @ square),
        }

    def measure(self, case: Case) -> Row:
        arrays = inputs(case)

        def bind(library: NumPy, compiled: bool = False) -> Any:
            compute = case.prepare(library)
            return functools.partial(
                library.xp.compile(compute) if compiled else compute, *map(library.upload, arrays)
            )

        expected = self.reference.download(bind(self.reference)())
        moved = 4 * (expected.size + sum(array.size for array in arrays))
        row = Row(case.name, case.target, operations=case.operations, bytes=0 if case.operations else moved)
        for name, library in self.ours.items():
            compute = bind(library)
            row.errors[name] = relative_error(library.download(compute()), expected)
            row.agrees &= row.errors[name] < TOLERANCE
            row.seconds[name] = library.seconds(compute)
        if self.peer:
            row.seconds["peer"] = self.peer.seconds(bind(self.peer))
        if self.peer and case.compiles and not self.options.no_compile:
            row.seconds["torch.compile"] = self.peer.seconds(bind(self.peer, compiled=True))
        return row

    def transfers(self) -> Iterator[Row]:
        values = np.random.default_rng(0).random(TRANSFER_BYTES // 4 // self.shrink**2, np.float32)
        up, down = (
            Row("upload", 1, transferred=values.nbytes),
            Row("download", 0.8, transferred=values.nbytes),
        )
        for name, library in {**self.ours, **({"peer": self.peer} if self.peer else {})}.items():
            x = library.upload(values)
            up.seconds[name] = library.seconds(functools.partial(library.upload, values))
            down.seconds[name] = library.seconds(functools.partial(library.download, x))
            up.agrees = down.agrees = up.agrees and np.array_equal(library.download(x), values)
        yield from (up, down)

    def decode(self, case: str, target: float | None) -> Row:
        row = Row(f"decode {case}, a token", target)
        for name, limit in LIMITS.items():
            with mock.patch.dict(os.environ, TREADLE_LIMITS=limit):
                peer = None if limit else self.options.llama_cpp
                sizes = {} if self.has_gpu else {"tokens": 8, "prompt": 8, "runs": 1}
                row.details[name] = result = compare(
                    self.options.build / "bin/treadle-decode-bench", case, peer, **sizes
                )
            row.seconds[name] = 1 / result["decode_waiting"]["tokens_per_second"]
            if peer:
                row.seconds["peer"], row.agrees = 1 / result["llama_cpp"]["decode"], result["agrees"]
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
        models = DECODE_TARGETS if self.has_gpu else {"tiny:f16": None}
        yield from (
            self.decode(case, target) for case, target in models.items() if self.wants(f"decode {case}")
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help='run the rows whose names hold one of these words, or "host"')
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--output", type=Path, help="the folder for results.json and results.svg")
    parser.add_argument("--llama-cpp", type=Path, metavar="LIBRARIES")
    parser.add_argument("--no-compile", action="store_true", help="leave out torch.compile")
    options = parser.parse_args()
    bench = Bench(options)
    notes, ceilings = list(bench.notes()), bench.ceilings()
    print(*notes, report.ceilings(ceilings), "", report.HEADER, sep="\n")
    rows = []
    for row in bench.rows():
        rows.append(row)
        print(report.line(row, ceilings), flush=True)
    host = bench.host() if bench.wants("host") else {}
    print(*report.host_lines(host, rows), sep="\n")

    folder = options.output or options.build / "bench"
    folder.mkdir(parents=True, exist_ok=True)
    results = {"notes": notes, "ceilings": ceilings, "rows": [vars(row) for row in rows], "host": host}
    (folder / "results.json").write_text(json.dumps(results, indent=1) + "\n")
    (folder / "results.svg").write_text(report.chart(rows, bench.info["name"]))
    print(f"\nWrote results.json and results.svg in {folder}")
    if wrong := [row.name for row in rows if not row.agrees]:
        sys.exit(f"Wrong results: {'; '.join(wrong)}")


if __name__ == "__main__":
    main()
