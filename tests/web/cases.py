"""Prints, as JSON, JavaScript expressions with their inputs and what NumPy, PyTorch or gguf makes of them."""

import base64
import json
import re
import sys
from collections.abc import Iterable, Iterator
from typing import Any

import gguf
import ml_dtypes
import numpy as np
import numpy.typing as npt
import torch
from torch.nn import functional

from test_example_science import network_overlap, poisson_solution
from test_quantized_loads import FORMATS

Array = npt.NDArray[Any]
Case = dict[str, Any]

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
TOLERANCES = {
    "float16": 2e-3,
    "bfloat16": 2e-2,
    "float32": 2e-5,
    "complex64": 2e-5,
    "float64": 1e-12,
    "complex128": 1e-12,
}
generator = np.random.default_rng(0)


def sample(dtype: str, *shape: int) -> Array:
    if dtype in TOLERANCES:
        values = generator.normal(size=shape)
        values = values + 1j * generator.normal(size=shape) if "complex" in dtype else values
        return np.asarray(values).astype(ml_dtypes.bfloat16 if dtype == "bfloat16" else dtype)
    if dtype == "bool":
        return generator.random(shape) < 0.5
    return generator.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype=np.dtype(dtype))


def encode(values: Any) -> Case:
    array = np.asarray(values)
    return {
        "dtype": array.dtype.name,
        "shape": array.shape,
        "bytes": base64.b64encode(array.tobytes()).decode(),
    }


def case(code: str, inputs: list[Array], expected: Any) -> Case:
    """`code` calls the inputs a, b, c and d. The error is relative to the largest expected magnitude."""
    results = [np.asarray(one) for one in (expected if isinstance(expected, tuple | list) else [expected])]
    return {
        "code": code,
        "inputs": [encode(one) for one in inputs],
        "expected": [encode(one) | {"tolerance": TOLERANCES.get(one.dtype.name, 0)} for one in results],
    }


def on_host_only(cases: Iterable[Case]) -> Iterator[Case]:
    """SwiftShader takes seconds to compile each of these, and other cases run the same kernels there."""
    return (one | {"hostOnly": True} for one in cases)


def cases_on(inputs: list[Array], table: dict[str, Any]) -> Iterator[Case]:
    return (case(code, inputs, expected) for code, expected in table.items())


def calls(names: str, inputs: list[Array], arguments: str = "", *values: Any) -> Case:
    """Methods that NumPy has under the same name, a few to a kernel."""
    methods = (re.sub(r"_(\w)", lambda match: match[1].upper(), name) for name in names.split())
    with np.errstate(all="ignore"):
        expected = [getattr(np, name)(inputs[0], *values) for name in names.split()]
    return case(f"[{', '.join(f'a.{method}({arguments})' for method in methods)}]", inputs, expected)


def dtypes() -> Iterator[Case]:
    for dtype in ["bool", *INTEGERS, *TOLERANCES]:
        a, b = sample(dtype, 5, 7), sample(dtype, 7, 3)
        wide = "float32" if dtype == "bfloat16" else a.dtype
        table = {
            "a.multiply(a.flip()).add(b.select(1, 0))": a * np.flip(a) + b[:, 0],
            "[a.sum(1), a.argmax(0)]": [
                a.astype(wide).sum(1).astype(a.dtype) if dtype == "bfloat16" else a.sum(1),
                a.argmax(0),
            ],
            "a.matmul(b)": (a.astype(wide) @ b.astype(wide)).astype(a.dtype),
            "a.sort().take(ctx.tensor([4n, -1n, 0n]))": np.sort(a.astype(wide)).astype(a.dtype)[[4, -1, 0]],
        }
        yield from cases_on([a, b], table)


def elementwise() -> Iterator[Case]:
    for dtype in ("float32", "float64"):
        a, b = sample(dtype, 40), sample(dtype, 40)
        a[:4] = [np.nan, np.inf, -0.0, 0.5]
        for names in (
            "abs negative positive sign signbit square sqrt reciprocal",
            "floor ceil round trunc isnan isinf isfinite logical_not",
            "exp expm1 exp2",
            "log log2 log10 log1p",
            "sin cos tan",
            "asin acos atan",
            "sinh cosh tanh",
            "asinh acosh atanh",
        ):
            yield calls(names, [a])
        for names in (
            "add subtract multiply divide maximum minimum copysign nextafter",
            "equal not_equal less less_equal greater greater_equal logical_and logical_or logical_xor",
            "floor_divide remainder hypot",
            "pow atan2 logaddexp",
        ):
            yield calls(names, [a, b], "b", b)
    for dtype in ("int8", "int64"):
        a, b = sample(dtype, 40), sample(dtype, 40) % 7
        names = (
            "bitwise_and bitwise_or bitwise_xor bitwise_left_shift bitwise_right_shift floor_divide remainder"
        )
        yield calls(names, [a, b], "b", b)
        yield calls("bitwise_invert", [a])
    for dtype in ("complex64", "complex128"):
        yield calls("real imag conj abs sqrt exp", [sample(dtype, 9)])
    a, b = sample("float32", 9), sample("float32", 9)
    t = torch.tensor(a)
    table = {
        "[a.abs().rsqrt(), a.erf(), a.erfc(), a.sigmoid()]": [
            t.abs().rsqrt(),
            t.erf(),
            t.erfc(),
            t.sigmoid(),
        ],
        "[a.greater(0).where(a, -1), a.clip(-0.5, b.abs()), a.complex(b)]": [
            np.where(a > 0, a, -1),
            np.clip(a, -0.5, abs(b)),
            a + 1j * b,
        ],
        "[a.multiply(100).astype('int16'), a.astype('float16'), a.add({ re: 1, im: 2 }), a.add(true)]": [
            (a * 100).astype("int16"),
            a.astype("float16"),
            a + (1 + 2j),
            a + True,
        ],
    }
    yield from cases_on([a, b], table)


def creation() -> Iterator[Case]:
    f = np.float32
    table = {
        "[ctx.zeros(2), ctx.ones([2, 1], 'int8'), ctx.full(3, 2.5), ctx.eye(2, 3, 'float64', 1)]": [
            np.zeros(2, f),
            np.ones((2, 1), "int8"),
            np.full(3, 2.5, f),
            np.eye(2, 3, 1),
        ],
        "[ctx.iota([2, 2]), ctx.arange(1, 2), ctx.arangeInt(-3, 2n ** 40n, 'int64', 2 ** 38)]": [
            np.arange(4, dtype="int32").reshape(2, 2),
            np.arange(1, 2, dtype=f),
            np.arange(-3, 2**40, 2**38),
        ],
        "[ctx.linspace(0, 1, 5), ctx.fftfreq(5), ctx.rfftfreq(6, 'float64', 0.5)]": [
            np.linspace(0, 1, 5, dtype=f),
            np.fft.fftfreq(5).astype(f),
            np.fft.rfftfreq(6, 0.5),
        ],
        "ctx.meshgrid([ctx.iota(2), ctx.iota(3)], true)": np.meshgrid(
            np.arange(2, dtype="int32"), np.arange(3, dtype="int32")
        ),
        # The first word of Philox4x32-10's published answer for a zero key and counter.
        "ctx.randomBits(0, 0, 1)": np.array([0x6627E8D5], "uint32"),
        "[ctx.randomUniform(1, 0, 4000).mean().subtract(0.5), ctx.randomNormal(1, 0, 4000).std().subtract(1), "
        "ctx.randomIntegers(1, 0, 4000, 0, 2).astype('float32').mean().subtract(0.5)].map((x) => x.abs().less(0.05))": [
            True
        ]
        * 3,
    }
    yield from cases_on([], table)


def layout() -> Iterator[Case]:
    a = sample("int16", 2, 3, 4)
    table = {
        "[a.reshape([4, -1]), a.permute([2, 0, 1]), a.transpose(), a.swapaxes(0, 1), a.moveaxis(0, 2)]": [
            a.reshape(4, -1),
            a.transpose(2, 0, 1),
            a.mT,
            a.swapaxes(0, 1),
            np.moveaxis(a, 0, 2),
        ],
        "[a.slice(2, null, 0, -2), a.expandDims().squeeze(), a.broadcastTo([2, 2, 3, 4]), a.diagonal(1)]": [
            a[..., :0:-2],
            a,
            np.broadcast_to(a, (2, 2, 3, 4)),
            np.linalg.diagonal(a, offset=1),
        ],
        "[a.asStrided(3, 2, 1), a.storage(), a.bitcast('uint8'), a.contiguous().copy().snapshot().withUsage(32)]": [
            a.ravel()[1:7:2],
            a.ravel(),
            a.view("uint8"),
            a,
        ],
        "[ctx.concat([a, a], 1), ctx.stack([a, a]), ...a.unstack()]": [
            np.concat([a, a], 1),
            np.stack([a, a]),
            *a,
        ],
        "[a.tile([2, 1]), a.repeat(2, 1), a.roll(1, 2), a.tril(), a.triu(1)]": [
            np.tile(a, (2, 1)),
            a.repeat(2, 1),
            np.roll(a, 1, 2),
            np.tril(a),
            np.triu(a, 1),
        ],
        "[a.pad(1, 0), a.pad(1, 2, 'reflect'), a.diff()]": [
            np.pad(a, (1, 0)),
            np.pad(a, (1, 2), "reflect"),
            np.diff(a),
        ],
    }
    yield from cases_on([a], table)


def reductions() -> Iterator[Case]:
    a, b = sample("float32", 6, 9), sample("float32", 70, 1100)
    yield calls("sum prod max min mean", [a])
    yield calls("argmin all any count_nonzero var std", [a], "1", 1)
    yield calls("sum argmax", [b], "1", 1)
    table = {
        "[a.logsumexp([0], true), a.var(null, 1)]": [torch.tensor(a).logsumexp(0, True), a.var(ddof=1)],
        "[a.cumulativeProd(0), a.cumulativeMax(), a.cumulativeMin()]": [
            a.cumprod(0),
            np.maximum.accumulate(a, 1),
            np.minimum.accumulate(a, 1),
        ],
        "b.cumulativeSum()": b.astype("float64").cumsum(1).astype("float32"),
        "b.matmul(b.transpose())": b @ b.T,
    }
    yield from cases_on([a, b], table)


def indexing() -> Iterator[Case]:
    a, b, c = sample("float32", 5, 4), np.array([3, 0, 3, 1, 2]), sample("float32", 3000)
    added, placed, mask = a.copy(), a.copy(), a > 0
    np.add.at(added, b, a)
    np.put_along_axis(placed, b[:, None], 9, 1)
    unique = np.unique_all(b)
    table = {
        "[a.takeAlongAxis(b.expandDims(1)), a.index([b, b], [0, 1])]": [
            np.take_along_axis(a, b[:, None], 1),
            a[b, b],
        ],
        "a.scatter([b], 0, a, 'add')": added,
        "[a.scatterAlongAxis(b.expandDims(1), 1, 9), a.scatterMask(a.greater(0), 7)]": [
            placed,
            np.where(mask, 7, a),
        ],
        "[await a.greater(0).nonzero(), await a.compress(a.greater(0)), await a.repeatBy(b)]": [
            np.stack(mask.nonzero()),
            a[mask],
            a.repeat(b, 0),
        ],
        "await b.unique()": list(unique),
        "[...b.nonzeroPadded(5), ...b.compressPadded(b.greater(2), 3), ...b.repeatByPadded(b, 9)]": [
            [[0, 2, 3, 4, 0]],
            4,
            [3, 3, 0],
            2,
            b.repeat(b),
            9,
        ],
        "b.uniquePadded(4)": [*unique, 4],
        "[c.argsort(), c.sort().searchsorted(a), ...c.topK(3)]": [
            c.argsort(stable=True),
            np.sort(c).searchsorted(a),
            *torch.tensor(c).topk(3),
        ],
    }
    yield from cases_on([a, b, c], table)


def networks() -> Iterator[Case]:
    inputs = [sample("float32", *shape) for shape in [(2, 3, 10, 8), (4, 3, 3, 3), (8,), (5, 8)]]
    a, b, c, d = map(torch.tensor, inputs)
    f = functional
    turned = torch.complex(d[:, :4], d[:, 4:]) * torch.exp(1j * torch.arange(5)[:, None] * c[:4])
    table = {
        "[a.softmax(), a.logSoftmax(1)]": [a.softmax(-1), a.log_softmax(1)],
        "[a.layerNorm(-1, c, c), a.rmsNorm(), a.batchNorm()]": [
            f.layer_norm(a, (8,), c, c),
            f.rms_norm(a, (8,), eps=1e-5),
            f.batch_norm(a, None, None, training=True),
        ],
        "[a.relu(), a.silu(), a.gelu(), a.geluTanh(), a.linear(d)]": [
            a.relu(),
            f.silu(a),
            f.gelu(a),
            f.gelu(a, approximate="tanh"),
            f.linear(a, d),
        ],
        "d.rope(ctx.iota(5), c.slice(0, 0, 4))": torch.cat([turned.real, turned.imag], 1),
        "a.attention(a, a, { causal: true })": f.scaled_dot_product_attention(a, a, a, is_causal=True),
        "a.conv2d(b, null, { stride: 2, padding: [1, 0] })": f.conv2d(a, b, None, 2, (1, 0)),
        "a.select(2, 0).conv1d(b.select(2, 0))": f.conv1d(a[:, :, 0], b[:, :, 0]),
        "[a.maxPool2d({ kernel: 2 }), a.avgPool2d({ kernel: 3, ceilMode: true }), a.resizeBilinear(4, 11)]": [
            f.max_pool2d(a, 2),
            f.avg_pool2d(a, 3, ceil_mode=True),
            f.interpolate(a, (4, 11), mode="bilinear"),
        ],
        "[d.maxPool1d({ kernel: 2 }), d.avgPool1d({ kernel: 2 }), ...d.maxPool1dWithIndices({ kernel: 3 })]": [
            f.max_pool1d(d, 2),
            f.avg_pool1d(d, 2),
            *f.max_pool1d_with_indices(d, 3),
        ],
        "a.maxPool2dWithIndices({ kernel: 2 })": f.max_pool2d_with_indices(a, 2),
    }
    yield from cases_on(inputs, table)


def training() -> Iterator[Case]:
    inputs = [sample("float32", *shape) for shape in [(2, 4, 5, 6), (4, 2, 3, 3), (2, 3, 3, 2)]]
    a, b, c = map(torch.tensor, inputs)
    f, mean, variance = functional, torch.zeros(4), torch.ones(4)
    table = {
        "a.convTranspose(b, null, { stride: 2 })": f.conv_transpose2d(a, b, stride=2),
        "a.expandDims(1).conv3d(b.expandDims(1))": f.conv3d(a[:, None], b[:, None]),
        "[a.groupNorm(2), a.gridSample(c)]": [f.group_norm(a, 2), f.grid_sample(a, c, align_corners=False)],
        "a.interpolate({ size: [7, 4], mode: 'cubic' })": f.interpolate(a, (7, 4), mode="bicubic"),
        "a.resample(ctx.tensor([0.5, 4]))": torch.stack([a[..., :2].mean(-1), a[..., 4]], -1),
        "((m, v) => [a.batchNormTraining(m, v), m, v])(ctx.zeros(4).variable(), ctx.ones(4).variable())": [
            f.batch_norm(a, mean, variance, training=True),
            mean,
            variance,
        ],
        "[a.dropout(0, 1, ctx.tensor(0n)), a.dropout(1, 1, ctx.tensor(0n))]": [a, a * 0],
        "a.stopGradient().require(a.isfinite(), 'argument', 'not finite')": a,
        "ctx.tensor(6n).schedule('linear', 1, 0, 2, 10, 'float32')": np.float32(0.5),
    }
    yield from cases_on(inputs, table)
    inputs = [sample("float32", 3, 5), generator.random((3, 5), np.float32), np.array([4, 0, 2])]
    a, b, c = map(torch.tensor, inputs)
    table = {
        "[a.crossEntropy(c), a.nllLoss(c)]": [f.cross_entropy(a, c), f.nll_loss(a, c)],
        "[a.mseLoss(b), a.l1Loss(b, 'sum'), a.huberLoss(b), a.klDiv(b, false, 'none')]": [
            f.mse_loss(a, b),
            f.l1_loss(a, b, reduction="sum"),
            f.huber_loss(a, b),
            f.kl_div(a, b, reduction="none"),
        ],
        "[a.sigmoid().binaryCrossEntropy(b), a.binaryCrossEntropyWithLogits(b)]": [
            f.binary_cross_entropy(a.sigmoid(), b),
            f.binary_cross_entropy_with_logits(a, b),
        ],
    }
    yield from cases_on(inputs, table)


def statistics() -> Iterator[Case]:
    a, b, c = sample("float32", 9), np.sort(sample("float32", 4)), np.array([2, 0, 2, 1, 0, 2, 2, 1, 0])
    table = {
        "[a.median(), a.nanmedian()]": [np.median(a)] * 2,
        "[a.quantile(0.3), a.nanquantile(0.3, null, 'lower')]": [
            np.quantile(a, 0.3), np.quantile(a, 0.3, method="lower")
        ],
        "[c.bincount(4), a.histogram(b)]": [np.bincount(c, minlength=4), np.histogram(a, b)[0]],
        "a.segmentSum(c, 3)": np.bincount(c, a).astype("float32"),
        "[a.convolve(b), a.correlate(b, 'valid')]": [np.convolve(a, b), np.correlate(a, b)],
        "a.interp(b, b.square())": np.interp(a, b, b * b).astype("float32"),
        "ctx.randomBetween(1, ctx.tensor(0n), 'int64', 9, c, c)": c,
    }  # fmt: skip
    yield from cases_on([a, b, c], table)
    m = sample("float32", 9, 2)
    yield from on_host_only([case("a.lstsq(b)[0]", [m, a], np.linalg.lstsq(m, a)[0])])


def quantized() -> Iterator[Case]:
    a = sample("float32", 1, 256)
    for name in FORMATS:
        kind = gguf.GGMLQuantizationType[name]
        block, size = gguf.GGML_QUANT_SIZES[kind]
        # Without this bit, no two bytes are an infinite f16.
        b = sample("uint8", 6, 256 // block * size) & 0xBF
        if name == "MXFP4":  # Exponents near 0.
            b[:, ::size] = b[:, ::size] % 4 + 126
        values = gguf.dequantize(b, kind)
        weights = f"b.bitcast('{name.lower()}')"
        yield case(f"[{weights}.astype('float32'), a.linear({weights})]", [a, b], [values, a @ values.T])
    yield case("a.quantize('q8_0').bitcast('uint8')", [a], gguf.quantize(a, gguf.GGMLQuantizationType.Q8_0))


def fourier() -> Iterator[Case]:
    fft = np.fft
    for dtype, length in (("complex64", 64), ("complex64", 67)):
        a = sample(dtype, 3, length)
        yield case("a.fft()", [a], fft.fft(a))
    a = sample("float32", 8, 8)
    table = {
        "[a.ifft(), a.rfft(), a.ihfft(8, 0, 'ortho')]": [
            fft.ifft(a),
            fft.rfft(a),
            fft.ihfft(a, 8, 0, "ortho"),
        ],
        "[a.irfft(8), a.hfft(8)]": [fft.irfft(a, 8), fft.hfft(a, 8)],
        "[a.fftn(), a.ifftn(), a.rfftn(), a.irfftn([8, 8])]": [
            fft.fftn(a),
            fft.ifftn(a),
            fft.rfftn(a),
            fft.irfftn(a, (8, 8), (0, 1)),
        ],
        "[a.fftshift(), a.ifftshift(0)]": [fft.fftshift(a), fft.ifftshift(a, 0)],
    }
    yield from on_host_only(cases_on([a], table))


def algebra() -> Iterator[Case]:
    linalg = np.linalg
    for dtype, side in (("float32", 3), ("float32", 20), ("complex128", 3)):
        noise = sample(dtype, 2, side, side)
        a, b = noise @ noise.conj().mT / side + np.eye(side, dtype=dtype), noise
        table = {
            "a.solve(b)": linalg.solve(a, b),
            "a.cholesky()": linalg.cholesky(a),
            "a.eigvalsh()": linalg.eigvalsh(a),
        }
        solving, *others = cases_on([a, b], table | {"b.qr()": list(linalg.qr(b))})
        yield solving
        yield from others if (dtype, side) == ("float32", 3) else on_host_only(others)
    a = sample("float32", 3, 3) + 3 * np.eye(3, dtype="float32")
    table = {
        "[a.inv(), a.det(), ...a.slogdet()]": [linalg.inv(a), linalg.det(a), *linalg.slogdet(a)],
        "a.eigh().map((x) => x.abs())": [abs(x) for x in linalg.eigh(a)],
        "a.svd().map((x) => x.abs())": [abs(x) for x in linalg.svd(a)],
        "[a.svdvals(), a.pinv(), a.matrixRank()]": [linalg.svdvals(a), linalg.pinv(a), linalg.matrix_rank(a)],
        "[a.matrixPower(3), a.trace(), a.cross(a.flip())]": [
            linalg.matrix_power(a, 3),
            a.trace(),
            np.cross(a, np.flip(a)),
        ],
        "[a.vectorNorm(), a.matrixNorm('maxRowSum')]": [
            linalg.vector_norm(a),
            linalg.matrix_norm(a, ord=np.inf),
        ],
        "[ctx.einsum('ij,jk,kk->i', [a, a, a]), a.tensordot(a, 0, 1), a.vecdot(a), a.diagonal().outer(a.diagonal())]": [
            np.einsum("ij,jk,kk->i", a, a, a),
            np.tensordot(a, a, (0, 1)),
            np.vecdot(a, a),
            np.outer(a.diagonal(), a.diagonal()),
        ],
    }
    yield from cases_on([a], table)


def examples() -> Iterator[Case]:
    yield case("examples.solvePoisson(examples.poissonSource(ctx))", [], poisson_solution())
    yield case("examples.overlap(ctx)", [], network_overlap())


families = [
    dtypes,
    elementwise,
    creation,
    layout,
    reductions,
    indexing,
    networks,
    training,
    statistics,
    quantized,
    fourier,
    algebra,
    examples,
]
json.dump({family.__name__: list(family()) for family in families}, sys.stdout)
