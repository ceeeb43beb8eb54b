"""The work that is timed beside PyTorch. `shrink` divides the sides of each job, for a software adapter."""

import functools
from collections.abc import Iterator
from typing import Any

import ml_dtypes
import numpy as np
from case import TOLERANCE, Case, Compute, indices, normal, normals, positive_definite
from libraries import Host, NumPy, resnet

BRIEF = {np.float16: "f16 ", ml_dtypes.bfloat16: "bf16 ", np.float32: "", np.float64: "f64 "}
TOLERANCES = {np.float16: 5e-3, ml_dtypes.bfloat16: 2e-2, np.float32: TOLERANCE, np.float64: 1e-13}
ENCODER_LAYERS, ENCODER_HEADS = 6, 12


def spelled(*shape: int) -> str:
    return "x".join(map(str, shape))


def fused_gelu(on: NumPy) -> Compute:
    def compute(a: Any, b: Any) -> Any:
        v = a * b + 1
        return 0.5 * v * (1 + on.xp.tanh(0.7978845608 * (v + 0.044715 * v * v * v)))

    return compute


def heat(on: NumPy) -> Compute:
    def compute(u: Any) -> Any:
        for _ in range(10):
            u = 0.2 * (u + on.roll(u, 1, 0) + on.roll(u, -1, 0) + on.roll(u, 1, 1) + on.roll(u, -1, 1))
        return u

    return compute


def gravity(on: NumPy) -> Compute:
    def compute(places: Any) -> Any:
        apart = places[:, None] - places[None]
        return on.xp.sum(apart * (on.xp.sum(apart * apart, axis=2, keepdims=True) + 0.01) ** -1.5, axis=1)

    return compute


def small_ops(x: Any) -> Any:
    for _ in range(50):
        x = x * 0.5 + 1
    return x


def streams(shrink: int) -> Iterator[Case]:
    rows, columns, side = 16384 // shrink, 4096 // shrink, 8192 // shrink
    flat, matrix, quarter = (rows * columns,), (rows, columns), (rows * columns // 4,)
    yield Case("add", normals(flat, flat), lambda _: lambda a, b: a + b)
    yield Case("a*b + 1, then GELU written out", normals(flat, flat), fused_gelu, compiles=True)
    yield Case("heat equation, 10 steps", normals((columns, columns)), heat, compiles=True)
    yield Case("gravity", normals((side, 3)), gravity, operations=20.0 * side**2, compiles=True)
    yield Case("100 small ops", normals((256,)), lambda _: small_ops, compiles=True)
    yield Case("exp f64", normals(quarter, dtype=np.float64), lambda on: on.xp.exp, tolerance=1e-13)
    yield Case("softmax", normals(matrix), lambda on: on.softmax)
    yield Case("layer norm", normals(matrix, (columns,), (columns,)), lambda on: on.layer_norm)
    yield Case("sum of all", normals(matrix), lambda _: lambda x: x.sum())
    yield Case("sum of rows", normals(matrix), lambda _: lambda x: x.sum(axis=1))
    yield Case("sum of columns", normals(matrix), lambda _: lambda x: x.sum(axis=0))
    yield Case("argmax of rows", normals((columns, rows)), lambda on: lambda x: on.xp.argmax(x, axis=1))
    yield Case("cumulative sum", normals(quarter), lambda on: on.cumulative_sum)
    yield Case("transposed copy", normals((side, side)), lambda _: lambda x: x.T.reshape(-1))
    halves = normals((side, columns), (side, columns))
    yield Case("concat", halves, lambda on: lambda a, b: on.xp.concat([a, b], axis=1))


def indexing(shrink: int) -> Iterator[Case]:
    table, picks, values = 50000 // shrink, 65536 // shrink, 2**24 // shrink**2
    yield Case(
        "embedding",
        lambda: [normal(table, 768 // shrink), indices(table, picks)],
        lambda _: lambda rows, chosen: rows[chosen],
    )
    yield Case("mask select", normals((values,)), lambda _: lambda x: x[x > 0])
    yield Case(
        "scatter-add of rows",
        lambda: [normal(table, 256 // shrink), indices(table, picks), normal(picks, 256 // shrink, seed=1)],
        lambda on: on.scatter_add,
    )
    yield Case(
        "histogram of 256 bins",
        lambda: [normal(256), indices(256, values // 4), np.ones(values // 4, np.float32)],
        lambda on: on.scatter_add,
    )
    yield Case("sort", normals((values,)), lambda on: on.sort)
    yield Case("top 50 of rows", normals((64, 131072 // shrink**2)), lambda on: lambda x: on.top_k(x, 50))


def matmul(
    rows: int, depth: int, columns: int, batch: int = 1, transposed: bool = False, dtype: Any = np.float32
) -> Case:
    lead = (batch,) if batch > 1 else ()
    a, b = (*lead, rows, depth), (*lead, columns, depth) if transposed else (*lead, depth, columns)
    return Case(
        f"matmul {BRIEF[dtype]}{spelled(*a)} @ {spelled(*b)}" + ".T" * transposed,
        normals(a, b, dtype=dtype),
        lambda _: lambda a, b: a @ (b.T if transposed else b),
        operations=2.0 * rows * depth * columns if batch == 1 else 0,
        tolerance=TOLERANCES[dtype],
    )


def products(shrink: int) -> Iterator[Case]:
    side, tall = 4096 // shrink, 2**20 // shrink**2
    yield matmul(side, side, side)
    yield matmul(3001 // shrink, 2500 // shrink, 1777 // shrink, transposed=True)
    yield matmul(side // 8, side // 8, side // 8)
    yield matmul(64, side, side)
    yield matmul(4, 4, 4, batch=100_000 // shrink)
    yield Case(
        f"Gram matrix of {tall}x64", normals((tall, 64)), lambda _: lambda a: a.T @ a, 2.0 * tall * 64**2
    )
    yield matmul(side // 2, side // 2, side // 2, dtype=np.float64)
    yield matmul(side, side, side, dtype=np.float16)
    yield matmul(side, side, side, dtype=ml_dtypes.bfloat16)


def convolution(name: str, images: tuple[int, int, int, int], taps: int, groups: int) -> Case:
    weights = images[1], images[1] // groups, taps, taps
    return Case(
        name,
        normals(images, weights),
        lambda on: functools.partial(on.nn.conv2d, padding=taps // 2, groups=groups),
        operations=2.0 * float(np.prod(images)) * images[1] * taps**2 if groups == 1 else 0,
    )


def attention(shape: tuple[int, int, int, int], dtype: Any) -> Case:
    return Case(
        f"causal attention {BRIEF[dtype]}{spelled(*shape)}",
        normals(shape, shape, shape, dtype=dtype),
        lambda on: functools.partial(on.nn.scaled_dot_product_attention, is_causal=True),
        operations=2.0 * float(np.prod(shape)) * shape[2],
        tolerance=TOLERANCES[dtype],
    )


def encoder(batch: int, tokens: int, width: int, dtype: Any = np.float32) -> Case:
    """BERT's layers, without biases."""

    def inputs() -> list[Host]:
        shapes = (3 * width, width), (width, width), (4 * width, width), (width, 4 * width)
        weights = [(0.04 * weight).astype(dtype) for weight in normals(*shapes)()]
        return [normal(batch, tokens, width, seed=len(shapes), dtype=dtype), *weights]

    def prepare(on: NumPy) -> Compute:
        nn = on.nn

        def compute(x: Any, qkv: Any, out: Any, up: Any, down: Any) -> Any:
            for _ in range(ENCODER_LAYERS):
                heads = nn.linear(x, qkv).reshape(batch, tokens, 3, ENCODER_HEADS, -1)
                mixed = nn.scaled_dot_product_attention(*on.permute(heads, (2, 0, 3, 1, 4)))
                mixed = on.permute(mixed, (0, 2, 1, 3)).reshape(batch, tokens, width)
                x = nn.layer_norm(x + nn.linear(mixed, out), (width,))
                x = nn.layer_norm(x + nn.linear(nn.gelu(nn.linear(x, up)), down), (width,))
            return x

        return compute

    operations = ENCODER_LAYERS * batch * tokens * width * (24.0 * width + 4 * tokens)
    name = f"encoder {BRIEF[dtype]}{spelled(batch, tokens, width)}"
    return Case(name, inputs, prepare, operations, tolerance=TOLERANCES[dtype])


def resnet18(batch: int, side: int) -> Case:
    return Case(
        f"ResNet-18, batch {batch}",
        normals((batch, 3, side, side)),
        lambda on: on.resnet(resnet.random_weights()),
        operations=3.63e9 * batch * (side / 224) ** 2,
    )


def networks(shrink: int) -> Iterator[Case]:
    batch, side = 32 // shrink, 224 if shrink == 1 else 32
    yield convolution("convolution 3x3", (batch // 2, 128, 64 // shrink, 64), 3, groups=1)
    yield convolution("depthwise convolution 3x3", (batch, 192 // shrink, 56, 56), 3, groups=192 // shrink)
    yield convolution("blur 9x9", (1, 3, 1080 // shrink, 1920 // shrink), 9, groups=3)
    for dtype in np.float32, np.float16:
        yield attention((batch // 4 or 1, 16, 2048 // shrink, 64), dtype)
    yield encoder(1, 32, 384 // shrink)
    for dtype in np.float32, np.float16:
        yield encoder(batch, 128, 768 // shrink, dtype)
    yield resnet18(1, side)
    yield resnet18(batch, side)


def science(shrink: int) -> Iterator[Case]:
    side, half, small = 4096 // shrink, 2048 // shrink, 512 // shrink
    for length in side, 1000:
        signals = normals((side, length), dtype=np.complex64)
        yield Case(f"FFT {spelled(side, length)}", signals, lambda on: on.xp.fft.fft)
    yield Case(f"rfft2 {side}", normals((side, side)), lambda on: on.xp.fft.rfft2)
    yield Case(
        f"Cholesky {half}",
        lambda: [positive_definite(half, half)],
        lambda on: on.xp.linalg.cholesky,
        operations=half**3 / 3,
    )
    yield Case(
        f"solve {half}",
        lambda: [positive_definite(half, half), normal(half, 16, seed=1)],
        lambda on: on.xp.linalg.solve,
        operations=2 * half**3 / 3,
    )
    many = 100_000 // shrink
    yield Case(f"inverse {many}x4x4", lambda: [positive_definite(many, 4, 4)], lambda on: on.xp.linalg.inv)
    tall = normals((half, small))
    yield Case(f"QR {spelled(half, small)}", tall, lambda on: lambda x: abs(on.xp.linalg.qr(x)[1]))
    yield Case(
        f"eigh {small}",
        lambda: [positive_definite(small, small)],
        lambda on: lambda x: on.xp.linalg.eigh(x)[0],
    )
    yield Case(f"SVD {small}", normals((small, small)), lambda on: lambda x: on.xp.linalg.svd(x)[1])


def cases(shrink: int = 1) -> Iterator[Case]:
    for family in streams, indexing, products, networks, science:
        yield from family(shrink)
