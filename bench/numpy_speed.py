"""Times five whole NumPy programs on NumPy, on treadle.numpy, and as PyTorch ports if that has CUDA.

A time is the best of several runs after the first, whose kernels are then compiled. NumPy runs once.
"""

import argparse
import importlib.util
import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import treadle as td

Program = Callable[[int], list[float]]

# A size for a GPU, and one for a software adapter.
SIZES = {
    "kmeans": (1 << 20, 1 << 14),
    "heat": (2048, 128),
    "reaction": (2048, 128),
    "denoise": (1 << 24, 1 << 17),
    "option": (1 << 20, 1 << 15),
}
AGREEMENT = 0.05  # Each library has its own random stream.


def programs(module: str) -> dict[str, Program]:
    source = (Path(__file__).parent / "numpy_programs.py").read_text()
    namespace: dict[str, Any] = {}
    exec(source.replace("import numpy as np", f"import {module} as np"), namespace)
    return namespace


def ports() -> dict[str, Program]:
    if not importlib.util.find_spec("torch"):
        return {}
    import torch

    if not torch.cuda.is_available():
        return {}
    torch.set_default_device("cuda")
    torch.set_default_dtype(torch.float64)
    torch.manual_seed(0)
    return vars(importlib.import_module("numpy_ports"))


def timed(program: Program, size: int, runs: int, expected: list[float]) -> list[float]:
    """The seconds of each run. An empty `expected` is filled with the result."""
    seconds = []
    for _ in range(runs):
        start = time.perf_counter()
        result = program(size)
        seconds.append(time.perf_counter() - start)
        expected[:] = expected or result
        if not all(math.isclose(*pair, rel_tol=AGREEMENT) for pair in zip(result, expected, strict=True)):
            raise SystemExit(f"{program.__name__} gave {result}, and not {expected}")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"some of {', '.join(SIZES)}")
    parser.add_argument("--runs", type=int, default=5, help="after the first")
    parser.add_argument("--no-numpy", action="store_true", help="leave out the slowest column")
    arguments = parser.parse_args()
    td.set_host_fallback("error")
    info = td.default_device().info()
    is_small = info["is_software"] or info["backend"] == "cpu"
    numpy, ours, torch = programs("numpy"), programs("treadle.numpy"), ports()

    print(f"Whole NumPy programs on {info['name']}, in ms\n")
    print(
        "| program | size | Treadle, first run | Treadle | NumPy | PyTorch | NumPy / Treadle | PyTorch / Treadle |"
    )
    print("|---|" + "--:|" * 7)
    for name in arguments.names or SIZES:
        size, expected = SIZES[name][is_small], list[float]()
        host = math.nan if arguments.no_numpy else timed(numpy[name], size, 1, expected)[0]
        first, *later = timed(ours[name], size, 1 + arguments.runs, expected)
        port = min(timed(torch[name], size, 1 + arguments.runs, expected)[1:]) if torch else math.nan
        best = min(later)
        cells = [f"{1000 * seconds:,.1f}" for seconds in (first, best, host, port)]
        cells += [f"{seconds / best:.2f}" for seconds in (host, port)]
        print(f"| {name} | {size:,} | {' | '.join(cells).replace('nan', '')} |", flush=True)


if __name__ == "__main__":
    main()
