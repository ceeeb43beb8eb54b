"""Times half precision beside PyTorch, on the wgpu driver's tensor cores, and checks each result.

    python bench/cores.py [--small] [--profile] [--tune SETTINGS]... [WORD]...

A WORD picks the rows that have it in their names. Each --tune adds a column, with that TREADLE_TUNING.
"""

import argparse
import concurrent.futures
import dataclasses
import functools
import importlib
import math
import os
from collections.abc import Callable
from typing import Any

import numpy as np
from libraries import NumPy, Torch, Treadle

import treadle as td

# Of the whole result, against PyTorch in float32 on the same operands.
MOST_ERROR = {"float16": 0.005, "bfloat16": 0.03}


@dataclasses.dataclass(frozen=True)
class Row:
    name: str
    compute: Callable[..., Any]  # Of a library's layers, and the operands.
    shapes: list[tuple[int, ...]]
    operations: float
    dtype: str = "float16"


def permuted(x: Any, *axes: int) -> Any:
    return td.permute_dims(x, axes) if isinstance(x, td.Array) else x.permute(axes)


def encoder(nn: Any, x: Any, qkv: Any, out: Any, up: Any, down: Any) -> Any:
    batch, tokens, width = x.shape
    for _ in range(6):
        q, k, v = permuted(nn.linear(x, qkv).reshape(batch, tokens, 3, 12, width // 12), 2, 0, 3, 1, 4)
        mixed = permuted(nn.scaled_dot_product_attention(q, k, v), 0, 2, 1, 3).reshape(x.shape)
        x = nn.layer_norm(x + nn.linear(mixed, out), (width,))
        x = nn.layer_norm(x + nn.linear(nn.gelu(nn.linear(x, up)), down), (width,))
    return x


def product(m: int, k: int, n: int, form: str = "a @ b", batch: int = 1, **more: Any) -> Row:
    forms: dict[str, tuple[Callable[..., Any], list[tuple[int, ...]]]] = {
        "a @ b": (lambda _, a, b: a @ b, [(batch, m, k), (batch, k, n)]),
        "a @ b.T": (lambda _, a, b: a @ b.T, [(m, k), (n, k)]),
        "a.T @ b": (lambda _, a, b: a.T @ b, [(k, m), (k, n)]),
        "fused": (lambda nn, a, b, c: nn.gelu(nn.linear(a * 2, b, c)), [(m, k), (n, k), (n,)]),
    }
    name = f"matmul {f'{batch} of ' * (batch > 1)}{m}x{k}x{n}, {form}"
    return Row(name, *forms[form], 2.0 * batch * m * k * n, **more)


def attention(*shape: int, causal: bool = True, **more: Any) -> Row:
    return Row(
        f"{'causal ' * causal}attention {'x'.join(map(str, shape))}",
        lambda nn, *given: nn.scaled_dot_product_attention(*given, is_causal=causal),
        [shape] * 3,
        (2.0 if causal else 4.0) * math.prod(shape) * shape[-2],
        **more,
    )


def convolution(images: int, channels: int, side: int, **more: Any) -> Row:
    return Row(
        f"3x3 convolution {images}x{channels}x{side}x{side}",
        lambda nn, x, weight: nn.conv2d(x, weight, padding=1),
        [(images, channels, side, side), (channels, channels, 3, 3)],
        18.0 * images * (channels * side) ** 2,
        **more,
    )


def rows(shrink: int) -> list[Row]:
    side, tokens, width = 4096 // shrink, 2048 // shrink, 768 // shrink
    layers: list[tuple[int, ...]] = [
        (3 * width, width),
        (width, width),
        (4 * width, width),
        (width, 4 * width),
    ]
    sentences, heads = max(32 // shrink, 1), max(16 // shrink, 1)
    layer_operations = 2.0 * sentences * 128 * (12 * width**2 + 2 * 128 * width)
    return [
        product(side, side, side),
        product(side, side, side, dtype="bfloat16"),
        product(side, side, side, "a @ b.T"),
        product(side, side, side, "a.T @ b"),
        product(side, side, side, "fused"),
        product(3001 // shrink, 2500 // shrink, 1777 // shrink, "a @ b.T"),
        product(side // 8, side // 2, side // 2, "a @ b.T"),
        product(side // 8, side // 8, side // 8, batch=64 // shrink),
        attention(8, heads, tokens, 64),
        attention(4, heads, tokens, 128),
        attention(4, heads, tokens, 128, dtype="bfloat16"),
        attention(4, heads, 1500 // shrink, 80, causal=False),
        attention(2, heads, tokens, 256),
        Row(
            "six encoder layers",
            encoder,
            [(sentences, 128, width), *layers],
            6 * layer_operations,
        ),
        convolution(heads, 128 // min(shrink, 4), 64 // min(shrink, 4)),
        convolution(4 * heads, 256 // min(shrink, 8), 14),
    ]


@functools.cache
def normal(count: int, seed: int) -> Any:
    return np.random.default_rng(seed).standard_normal(count, np.float32)


def operands(row: Row, device: td.Device) -> list[Any]:
    """All but the first are scaled as weights are, unless they have its shape."""
    given = []
    for seed, shape in enumerate(row.shapes):
        scale = 1 if shape == row.shapes[0] else math.prod(shape[1:]) ** -0.5
        values = td.asarray(normal(math.prod(shape), seed).reshape(shape), device=device)
        given.append(td.astype(values * scale, getattr(td, row.dtype)))
    td.eval(*given)
    return given


def first_run(row: Row, device: td.Device) -> tuple[list[Any], Any]:
    given = operands(row, device)
    return given, np.asarray(td.astype(row.compute(td.nn, *given), td.float32))


def peer_of(row: Row, given: list[Any]) -> tuple[Any, float | None]:
    """The expected result, and PyTorch's time. Without PyTorch, the CPU backend gives the first."""
    values = [np.asarray(td.astype(x, td.float32)) for x in given]
    if not Torch.is_available():
        host = td.Device("cpu")
        return np.asarray(row.compute(td.nn, *(td.asarray(x, device=host) for x in values))), None
    nn, exact, peer = importlib.import_module("torch.nn.functional"), Torch("float32"), Torch(row.dtype)
    expected = exact.download(row.compute(nn, *map(exact.upload, values)))
    uploaded = [peer.upload(x).to(peer.dtype) for x in values]
    return expected, peer.seconds(lambda: row.compute(nn, *uploaded))


def figure(row: Row, library: NumPy, given: list[Any], peer_seconds: float | None) -> str:
    seconds = library.seconds(lambda: row.compute(td.nn, *given))
    speed = f", {peer_seconds / seconds:.2f}x" if peer_seconds else ""
    return f"{seconds * 1e6:,.0f} µs, {row.operations / seconds / 1e12:.0f} TFLOP/s{speed}"


def tuned_device(settings: str) -> td.Device:
    os.environ["TREADLE_TUNING"] = settings
    return td.Device("webgpu")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("words", nargs="*", metavar="WORD")
    parser.add_argument("--small", action="store_true", help="the default on a software adapter")
    parser.add_argument("--profile", action="store_true", help="print each row's kernels")
    parser.add_argument("--tune", action="append", default=[], metavar="SETTINGS")
    chosen = parser.parse_args()
    devices = [tuned_device(settings) for settings in [os.environ.get("TREADLE_TUNING", ""), *chosen.tune]]
    info = devices[0].info()
    cores = "with" if "subgroup_matrix" in info["features"] else "without"
    print(f"Half precision on {info['name']}, through {info['implementation']}, {cores} tensor cores\n")
    print("| work | PyTorch | Treadle |" + "".join(f" {settings} |" for settings in chosen.tune))
    print("|---|" + "--:|" * (1 + len(devices)))
    are_right = True
    for row in rows(16 if chosen.small or info["is_software"] else 1):
        if chosen.words and not any(word in row.name for word in chosen.words):
            continue
        with concurrent.futures.ThreadPoolExecutor() as pool:
            runs = list(pool.map(functools.partial(first_run, row), devices))
        expected, peer_seconds = peer_of(row, runs[0][0])
        cells = [f"{peer_seconds * 1e6:,.0f} µs" if peer_seconds else ""]
        for device, (given, result) in zip(devices, runs, strict=True):
            error = np.linalg.norm(result - expected) / np.linalg.norm(expected)
            is_right = bool(error < MOST_ERROR[row.dtype])
            are_right &= is_right
            cells.append(
                figure(row, Treadle(device), given, peer_seconds) + f", WRONG by {error:.2g}" * (not is_right)
            )
        print(f"| {row.name}, {row.dtype} | {' | '.join(cells)} |", flush=True)
        if chosen.profile:
            with td.debug.profile(devices[0]) as profile:
                td.eval(row.compute(td.nn, *runs[0][0]))
            print(profile.table)
    if not are_right:
        raise SystemExit("a result is wrong")


if __name__ == "__main__":
    main()
