"""Times f64 matmul, FFT and linear algebra beside PyTorch on CUDA, or without it beside NumPy.

Every result is first compared with the peer's. docs/science.md has the method.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # NumPy on one core is the peer of emulated f64.

import argparse
import functools
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from libraries import Host, NumPy, Torch, Treadle

import treadle as td

SOFTWARE_SHRINK = 16
LONG_SECONDS = 0.02


class Case(NamedTuple):
    name: str
    compute: Callable[..., Any]  # Of a namespace, then the inputs.
    dtype: str
    shapes: list[tuple[int, ...]]
    emulated: bool = False  # Under baseline limits, beside NumPy.


def matmul(_: Any, a: Any, b: Any) -> Any:
    return a @ b


def fft(xp: Any, x: Any) -> Any:
    return xp.fft.fft(x)


def solve(xp: Any, a: Any, b: Any) -> Any:
    return xp.linalg.solve(a, b)


def cases(shrink: int) -> Iterator[Case]:
    side, half, large, many = 4096 // shrink, 2048 // shrink, 1024 // shrink, 100_000 // shrink**2
    yield Case("matmul", matmul, "float64", [(side, side)] * 2)
    yield Case("emulated matmul", matmul, "float64", [(half, half)] * 2, emulated=True)
    yield Case("matmul", matmul, "float64", [(half, half)] * 2)
    yield Case("fft", fft, "complex64", [(side, side)])
    yield Case("fft", fft, "complex64", [(side, 1000)])
    yield Case("fft", fft, "complex64", [(side, 1009)])
    yield Case("fft", fft, "complex128", [(side, side)])
    yield Case("emulated fft", fft, "complex128", [(large, large)], emulated=True)
    yield Case("solve", solve, "float32", [(many, 8, 8), (many, 8, 1)])
    yield Case("small svd", lambda xp, a: xp.linalg.svdvals(a), "float32", [(many, 3, 3)])
    yield Case("large solve", solve, "float32", [(large, large), (large, 1)])
    yield Case("large qr", lambda xp, a: abs(xp.linalg.qr(a).Q), "float32", [(large, large)])
    yield Case("large eigvalsh", lambda xp, a: xp.linalg.eigvalsh(a), "float32", [(large, large)])
    yield Case("large svdvals", lambda xp, a: xp.linalg.svdvals(a), "float32", [(large, large)])


def inputs(case: Case) -> list[Host]:
    """Uniform numbers; the first input's diagonal is raised, so that its condition is good."""
    random, real = np.random.default_rng(0), np.finfo(case.dtype).dtype
    parts = np.dtype(case.dtype).itemsize // real.itemsize
    arrays = [(random.random((*shape, parts), real) - 0.5).view(case.dtype)[..., 0] for shape in case.shapes]
    diagonal = np.arange(min(case.shapes[0][-2:]))
    arrays[0][..., diagonal, diagonal] += len(diagonal) ** 0.5
    return arrays


def measure(library: NumPy, case: Case, arrays: list[Any]) -> float:
    """Of long calls, the best of two after the one that compiles; of short ones, the median of batches."""
    compute, times = functools.partial(case.compute, library.xp, *arrays), []
    for _ in range(3):
        start = time.perf_counter()
        library.start(compute())
        library.wait()
        times.append(time.perf_counter() - start)
    return min(times) if min(times) > LONG_SECONDS else library.seconds(compute)


def relative_error(got: Any, case: Case, arrays: list[Host], torch: Torch | None) -> float:
    """Against the peer in double precision."""
    wide = [x.astype(np.promote_types(x.dtype, np.float64)) for x in arrays]
    if torch:
        expected = np.asarray(case.compute(torch.xp, *(torch.xp.from_numpy(x).cuda() for x in wide)).cpu())
    else:
        expected = case.compute(np, *wide)
    return float(np.linalg.norm(np.asarray(got) - expected) / np.linalg.norm(expected))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="run the rows whose names start with one of these")
    only = tuple(parser.parse_args().only) or ("",)
    full, baseline = Treadle(td.Device()), Treadle(td.Device(baseline=True))
    info = full.device.info()
    has_gpu = info["backend"] == "webgpu" and not info["is_software"]
    torch = Torch("float32") if has_gpu and Torch.is_available() else None
    print(f"Adapter: {info['name']}" + ("" if has_gpu else "; these times say nothing about a GPU"))
    print("| work | dtype | shape | Treadle, ms | peer | peer, ms | speed ratio | relative error |")
    print("|---" * 8 + "|")
    for case in cases(1 if has_gpu else SOFTWARE_SHRINK):
        if not case.name.startswith(only):
            continue
        arrays, ours = inputs(case), baseline if case.emulated else full
        uploaded = [ours.upload(x) for x in arrays]
        error = relative_error(case.compute(td, *uploaded), case, arrays, torch)
        seconds = measure(ours, case, uploaded)
        if torch and not case.emulated:
            peer = f"PyTorch {torch.xp.__version__}"
            peer_seconds = measure(torch, case, [torch.xp.from_numpy(x).cuda() for x in arrays])
        else:
            peer, peer_seconds = "NumPy, one core", measure(NumPy(), case, arrays)
        print(
            f"| {case.name} | {case.dtype} | {case.shapes[0]} | {seconds * 1e3:.3g} | {peer} "
            f"| {peer_seconds * 1e3:.3g} | {peer_seconds / seconds:.2f} | {error:.0e} |",
            flush=True,
        )
        if not error < 1000 * np.finfo(case.dtype).eps:
            raise SystemExit(f"{case.name}: the results disagree")


if __name__ == "__main__":
    main()
