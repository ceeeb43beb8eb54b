"""Pending work that reaches each family of kernels, and each function of the math library. None of it runs."""

import contextlib
import functools

import numpy as np

import treadle as td
from treadle._transfer import from_blocks

UNARY = """abs negative sign signbit square sqrt reciprocal exp expm1 log log2 log10 log1p sin cos tan asin acos
    atan sinh cosh tanh asinh acosh atanh floor ceil round trunc isnan isinf isfinite conj bitwise_invert"""
BINARY = """add subtract multiply divide floor_divide remainder pow maximum minimum atan2 hypot copysign nextafter
    logaddexp equal less less_equal bitwise_left_shift bitwise_right_shift"""
FUNCTIONS_IN_A_KERNEL = 4
KINDS = ["bool", "int8", "uint32", "int64", "float16", "bfloat16", "float32", "float64", "complex64"]


def stored(dtype, *shape):
    return td.asarray(np.zeros(shape, getattr(td, dtype)))


def functions(dtypes=("float32",)):
    for dtype in dtypes:
        a, b = stored(dtype, 100), stored(dtype, 100)
        results = []
        for name in [*UNARY.split(), *BINARY.split()]:
            with contextlib.suppress(td.errors.DTypeError):
                result = getattr(td, name)(*([a] if name in UNARY.split() else [a, b]))
                # Of integers, most functions are those of float64.
                if result.dtype != td.float64 or dtype == "float64":
                    results.append(td.astype(result, dtype))
        for first in range(0, len(results), FUNCTIONS_IN_A_KERNEL):
            yield functools.reduce(td.add, results[first : first + FUNCTIONS_IN_A_KERNEL])


def integer_functions():
    yield from functions(["int32", "int64"])


def wide_functions():
    yield from functions(["float64", "complex64"])


def maps():
    for dtype in KINDS:
        x = stored(dtype, 515, 512)
        yield x + stored(dtype, 512)
        yield td.astype(x.mT, "complex64")
    yield td.nn.rope(stored("float32", 4, 9, 64), stored("int32", 9), stored("float32", 32))
    yield td.nn.gelu(stored("float32", 100))
    yield td.quantize(stored("float32", 64, 64), "q8_0")


def reductions():
    for dtype in ["int8", "float32"]:
        yield td.sum(stored(dtype, 64, 4096), axis=0)
        yield td.sum(stored(dtype, 1 << 20))
    yield td.argmax(stored("float32", 8, 5000), axis=1)
    yield td.nn.softmax(stored("float16", 512, 100), 1)
    yield td.nn.layer_norm(stored("float32", 64, 4096), 4096)


def matmul():
    for rows, depth, columns in [(3, 4, 5), (70, 131, 67), (1, 777, 76), (1, 20000, 9)]:
        yield stored("float32", rows, depth) @ stored("float32", depth, columns)
    yield td.nn.linear(stored("float32", 1, 512), td.quantize(stored("float32", 512, 512), "q4_0"))


def quantized():
    for dtype, row_bytes in {"q8_0": 272, "q4_k": 144, "q6_k": 210, "iq4_xs": 136, "mxfp4": 136}.items():
        weight = from_blocks(np.zeros((256, row_bytes), np.uint8), dtype)
        yield td.nn.linear(stored("float32", 1, 256), weight)
    yield td.nn.linear(stored("float32", 128, 256), weight)


def large_matmul():
    for dtype in ["float16", "float32", "complex64"]:
        yield stored(dtype, 1024, 256) @ stored(dtype, 256, 1024)


def attention():
    for rows in [1, 200]:
        cache = stored("float32", 4, 200, 64)
        yield td.nn.scaled_dot_product_attention(stored("float32", 4, rows, 64), cache, cache, is_causal=True)
    yield td.grad(lambda x: td.sum(td.nn.scaled_dot_product_attention(x, x, x)))(cache)
    yield td.grad(lambda q: td.sum(td.nn.scaled_dot_product_attention(q, cache, cache)))(cache)


def convolution():
    x = stored("float32", 4, 64, 28, 28)
    yield td.nn.conv2d(x, stored("float32", 64, 64, 3, 3), padding=1)
    yield td.nn.conv2d(x, stored("float32", 64, 1, 3, 3), groups=64)
    yield td.nn.conv2d(stored("float32", 8, 64, 56, 56), stored("float32", 64, 64, 3, 3), padding=1)
    yield td.nn.conv2d(x, stored("float32", 64, 1, 3, 3), padding=1, groups=64)
    yield td.nn.max_pool2d(x, 3)
    yield td.numpy.convolve(stored("float32", 5000), stored("float32", 9), "valid")


def scan():
    yield td.cumulative_sum(stored("float32", 1 << 19))
    yield td.cumulative_sum(stored("int64", 300, 300), axis=1)


def sort():
    yield td.argsort(stored("float32", 1 << 17))
    yield td.argsort(stored("float32", 1 << 13))
    yield td.searchsorted(stored("int32", 1000), stored("int32", 50))


def indexing():
    x, indices = td.variable(stored("float16", 1000, 4)), stored("int64", 300)
    yield td.take(x, indices, axis=0)
    x[indices] = stored("float16", 300, 4)
    yield x
    for width in [1, 32]:
        yield td.scatter_add(stored("float32", 50, width), indices, stored("float32", 300, width))


def fft():
    for length in [60, 97, 1024, 1 << 16]:
        yield td.fft.fft(stored("complex64", 4, length))
    yield td.fft.irfft(td.fft.rfft(stored("float32", 1000, 70)))


def linalg():
    for batch, side in [(1000, 3), (2, 14), (1, 100)]:
        x = stored("float32", batch, side, side)
        yield from [td.linalg.solve(x, x), td.linalg.det(x), td.linalg.cholesky(x), td.linalg.qr(x)[0]]
        yield from [td.linalg.eigh(x)[1], td.linalg.svd(x)[0]]
    yield td.linalg.qr(stored("complex64", 3000, 20))[0]


GENERATED = [functions, integer_functions, wide_functions, maps, reductions]
FAMILIES = [
    *GENERATED,
    matmul,
    quantized,
    large_matmul,
    attention,
    convolution,
    scan,
    sort,
    indexing,
    fft,
    linalg,
]
