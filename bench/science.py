"""Times FFTs and linear algebra, on more shapes and dtypes than run.py does.

The peer is PyTorch on CUDA, or without it NumPy. Each result is first compared with the peer's in double precision.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # NumPy on one core is the peer of emulated f64.

import argparse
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


def linalg(name: str) -> Callable[..., Any]:
    return lambda xp, *inputs: getattr(xp.linalg, name)(*inputs)


def fft(name: str) -> Callable[..., Any]:
    return lambda xp, x: getattr(xp.fft, name)(x)


def transforms(shrink: int) -> Iterator[Case]:
    side = 4096 // shrink
    for name, dtype, shape in [
        *[("fft", "complex64", (side, length)) for length in (side, 1000, 1009)],
        ("fft", "complex64", (side * side,)),
        ("fft", "complex128", (side, side)),
        ("rfft", "float32", (side, side)),
        ("rfft2", "float32", (side, side)),
    ]:
        yield Case(name, fft(name), dtype, [shape])
    yield Case("emulated fft", fft("fft"), "complex128", [(side // 4,) * 2], emulated=True)


def factorisations(shrink: int) -> Iterator[Case]:
    large, side, batch, many = 2048 // shrink, 512 // shrink, 1024 // shrink, 100_000 // shrink**2
    for dtype in "float32", "float64":
        yield Case("cholesky", linalg("cholesky"), dtype, [(large, large)])
        yield Case("solve", linalg("solve"), dtype, [(large, large), (large, 16)])
        yield Case("qr", linalg("qr"), dtype, [(large, side)])
        yield Case("eigh", linalg("eigh"), dtype, [(side, side)])
        yield Case("svd", linalg("svd"), dtype, [(side, side)])
    yield Case("qr", linalg("qr"), "float32", [(many, 64)])
    yield Case("qr", linalg("qr"), "float32", [(batch // 16, 256, 128)])
    yield Case("cholesky", linalg("cholesky"), "float32", [(batch, 64, 64)])
    yield Case("solve", linalg("solve"), "float32", [(batch, 64, 64), (batch, 64, 16)])
    yield Case("eigh", linalg("eigh"), "float32", [(batch, 32, 32)])
    yield Case("solve", linalg("solve"), "float32", [(many, 8, 8), (many, 8, 1)])
    yield Case("svdvals", linalg("svdvals"), "float32", [(many, 3, 3)])


def cases(shrink: int) -> Iterator[Case]:
    yield Case("emulated matmul", matmul, "float64", [(2048 // shrink,) * 2] * 2, emulated=True)
    yield from transforms(shrink)
    yield from factorisations(shrink)


def inputs(case: Case) -> list[Host]:
    """Uniform numbers. A first input that is factorised has its diagonal raised, for a good condition."""
    random, real = np.random.default_rng(0), np.finfo(case.dtype).dtype
    parts = np.dtype(case.dtype).itemsize // real.itemsize
    arrays = [(random.random((*shape, parts), real) - 0.5).view(case.dtype)[..., 0] for shape in case.shapes]
    if "fft" not in case.name:
        diagonal = np.arange(min(case.shapes[0][-2:]))
        arrays[0][..., diagonal, diagonal] += len(diagonal) ** 0.5
    return arrays


def measure(library: NumPy, case: Case, arrays: list[Any]) -> float:
    """Of long calls, the best of two after the one that compiles; of short ones, the median of batches."""

    def compute() -> Any:
        result = case.compute(library.xp, *arrays)
        if isinstance(result, tuple) and library.xp is td:
            td.eval(*result)  # Else the results that nothing reads would not be computed.
        return result

    times = []
    for _ in range(3):
        start = time.perf_counter()
        library.start(compute())
        library.wait()
        times.append(time.perf_counter() - start)
    return min(times) if min(times) > LONG_SECONDS else library.seconds(compute)


def unique_part(case: Case, result: Any) -> Any:
    """Factors may differ in their signs."""
    return abs(result[case.name != "eigh"]) if isinstance(result, tuple) else result


def relative_error(got: Any, case: Case, arrays: list[Host], torch: Torch | None) -> float:
    """Against the peer in double precision."""
    wide = [x.astype(np.promote_types(x.dtype, np.float64)) for x in arrays]
    if torch:
        result = case.compute(torch.xp, *(torch.xp.from_numpy(x).cuda() for x in wide))
        expected = np.asarray(unique_part(case, result).cpu())
    else:
        expected = unique_part(case, case.compute(np, *wide))
    return float(np.linalg.norm(np.asarray(unique_part(case, got)) - expected) / np.linalg.norm(expected))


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
