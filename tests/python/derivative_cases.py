"""One table of functions, each written for Treadle and for PyTorch, that together use every derivative rule.

A case names the rows of scalar_ops.def and operations.def that it stands for. Its arguments are given as a shape,
or as a function of a random generator.
"""

from typing import Any, NamedTuple

import numpy as np


class Case(NamedTuple):
    ours: Any
    theirs: Any
    arguments: tuple
    covers: tuple


CASES = {}

# Their results are integers or bools, or they take only those.
WITHOUT_DERIVATIVE = {
    "signbit", "isnan", "isinf", "isfinite", "bitwise_invert", "multiply_high", "equal", "not_equal", "less",
    "less_equal", "bitwise_and", "bitwise_or", "bitwise_xor", "bitwise_left_shift", "bitwise_right_shift",
    "bit_count", "argmax", "search",
}  # fmt: skip


def case(name, covers, ours, theirs, *arguments):
    """Both functions take their library, then the arrays. With `theirs` None, one serves both."""
    CASES[name] = Case(ours, theirs or ours, arguments, tuple(covers.split()))


def within(low, high, shape=(5,)):
    return lambda random: random.uniform(low, high, shape)


def complexes(*shape):
    return lambda random: random.standard_normal(shape) + 1j * random.standard_normal(shape)


def exactly(*values):
    return lambda _: np.array(values, float)


def regular(*shape, kind=None):
    return lambda random: (
        (kind(*shape)(random) if kind else random.standard_normal(shape)) + 3 * np.eye(*shape[-2:])
    )


def of(name):
    return lambda xp, *arrays: getattr(xp, name)(*arrays)


def functional(xp):
    return xp.nn.functional if xp.__name__ == "torch" else xp.nn


def layer(name, *fixed, **options):
    return lambda xp, *arrays: getattr(functional(xp), name)(*arrays, *fixed, **options)


def adjoint(xp, x):
    return xp.conj(x).mT


def hermitian(xp, x):
    return x @ adjoint(xp, x)


for name in ["sqrt", "rsqrt", "log", "log2", "log10", "log1p"]:
    case(name, name, of(name), None, within(0.3, 3))
for name in [
    "abs",
    "negative",
    "sign",
    "exp",
    "exp2",
    "expm1",
    "sin",
    "cos",
    "tan",
    "atan",
    "sinh",
    "cosh",
    "tanh",
    "asinh",
    "erf",
    "erfc",
    "sigmoid",
]:
    case(name, name, of(name), None, within(-1.3, 1.3))
for name in ["floor", "ceil", "round", "trunc"]:
    case(name, name, lambda xp, x, name=name: getattr(xp, name)(x) * x, None, within(-3, 3))
for name in ["asin", "acos", "atanh"]:
    case(name, name, of(name), None, within(-0.9, 0.9))
case("acosh", "acosh", of("acosh"), None, within(1.2, 3))
for name in [
    "abs",
    "negative",
    "sqrt",
    "exp",
    "expm1",
    "log",
    "log2",
    "log10",
    "log1p",
    "sin",
    "cos",
    "tan",
    "asin",
    "acos",
    "atan",
]:
    case(f"complex {name}", "", of(name), None, complexes(4))
for name in ["sinh", "cosh", "tanh", "asinh", "acosh", "atanh"]:
    case(f"complex {name}", "", of(name), None, complexes(4))
case("complex sign", "", of("sign"), of("sgn"), complexes(4))
case(
    "parts", "real imag conj", lambda xp, z: xp.real(z) ** 3 * xp.imag(xp.conj(z) * z * z), None, complexes(4)
)
case("real times complex", "", lambda xp, x, z: x * z / (z + x), None, (3,), complexes(2, 3))
case("sinc", "sinpi cospi", lambda xp, x: xp.numpy.sinc(xp.numpy.asarray(x)), of("sinc"), within(0.2, 2))

for name in [
    "add",
    "subtract",
    "multiply",
    "divide",
    "maximum",
    "minimum",
    "atan2",
    "hypot",
    "copysign",
    "logaddexp",
]:
    case(name, name, of(name), None, (2, 1, 3), (4, 1))
case("remainder", "remainder", of("remainder"), None, within(-9, 9), within(1, 2))
case(
    "floor_divide",
    "floor_divide",
    lambda xp, a, b: a // b * a,
    lambda xp, a, b: (a // b).detach() * a,
    within(-9, 9),
    within(1, 2),
)
case("nextafter", "nextafter", lambda xp, a, b: xp.nextafter(a, b) ** 2, None, (3,), (3,))
case("pow", "pow", of("pow"), None, within(0.3, 2), within(-2, 2))
case("complex pow", "", of("pow"), None, complexes(3), complexes(3))
case("whole powers", "", lambda xp, x: x**0 + x**1 + x**2 + x**3 + x**4, None, exactly(0, -2, 1.5))
case("where", "", lambda xp, a, b: xp.where(a > b, a * b, b * b), None, (3, 4), (4,))
case(
    "ties",
    "",
    lambda xp, a, b: xp.maximum(a, b) * xp.minimum(a, b + 1),
    None,
    exactly(1, 2, 3),
    exactly(1, 1, 4),
)
case(
    "kinks",
    "",
    lambda xp, x: functional(xp).relu(x) + 2 * xp.abs(x) + 4 * xp.clip(x, -1, 1) + 8 * xp.clip(x, min=0),
    None,
    exactly(0, -1, 1, 2, -3),
)
case(
    "clip to arrays", "", of("clip"), None, exactly(-1, 0, 1, 3), exactly(-1, -1, -1, 0), exactly(1, 1, 1, 2)
)
case(
    "norm at zero",
    "",
    lambda xp, x: xp.linalg.vector_norm(x) + xp.linalg.vector_norm(x, ord=3),
    None,
    exactly(0, 0),
)
case("norms", "", lambda xp, x: xp.linalg.vector_norm(x) * xp.linalg.vector_norm(x, ord=1.5), None, (2, 3))

case("slices", "", lambda xp, x: x[1:, ::2] * x[:-1, 1::2] + x[0, 1] * x[-1, :2], None, (3, 4))
case("flip", "", lambda xp, x: x[::-1, 3:0:-2] ** 2, lambda xp, x: x.flip(0)[:, [3, 1]] ** 2, (3, 4))
case("permute", "", lambda xp, x: xp.moveaxis(x, 0, 2).reshape(6, 4) ** 2, None, (2, 3, 4))
case("broadcast", "", lambda xp, x: xp.broadcast_to(x[:, None], (2, 3, 4, 2)) ** 2, None, (3, 2))
case("diagonal", "", lambda xp, x: xp.linalg.diagonal(x, offset=1) ** 2, None, (2, 3, 4))
case(
    "windows",
    "",
    lambda xp, x: xp.lib.stride_tricks.sliding_window_view(x, 3) ** 2,
    lambda xp, x: x.unfold(0, 3, 1) ** 2,
    (6,),
)
case("tile", "", lambda xp, x: xp.tile(x, (2, 2)) ** 2, None, (2, 3))
case("triangles", "", lambda xp, x: xp.tril(x) @ xp.triu(x), None, (3, 3))
case(
    "concat",
    "concat",
    lambda xp, a, b: xp.concat([a, b * b, a]) * xp.stack([a[0], b[0]]).sum(0),
    None,
    (2, 3),
    (1, 3),
)
case(
    "roll",
    "roll",
    lambda xp, x: xp.roll(x, (1, -2), axis=(0, 1)) * x,
    lambda xp, x: xp.roll(x, (1, -2), (0, 1)) * x,
    (3, 5),
)
for ours, theirs in [
    ("constant", "constant"),
    ("edge", "replicate"),
    ("reflect", "reflect"),
    ("wrap", "circular"),
]:
    case(
        f"pad {ours}", "pad",
        lambda xp, x, mode=ours: np.pad(x, ((0, 0), (1, 2), (2, 0)), mode) ** 2,
        lambda xp, x, mode=theirs: functional(xp).pad(x, (2, 0, 1, 2), mode) ** 2,
        (2, 3, 4),
    )  # fmt: skip


def assigned(xp, x, y):
    z = x * 1
    z[1:, ::2] = y * z[:-1, 1::2].sum()
    z[0] *= y[0, 0]
    return z * x


def assigned_parts(xp, z, x):
    w = z * 1
    w.real[1:] = x * x
    return w * w


def assigned_by_index(xp, x, y):
    z = x * 1
    z[[2, 0]] = y * y
    z[x > 0.5] = 0
    return z * x


REPEATS = [2, 0, 2, 2, 1]
case("assignment", "", assigned, None, (3, 4), (2, 2))
case("assignment to parts", "complex", assigned_parts, None, complexes(3), (2,))
case("assignment by index", "", assigned_by_index, None, (3, 2), (2, 2))
case("repeated indices", "pick", lambda xp, x: x[REPEATS] ** 2 * x[:, REPEATS].sum(), None, (3, 4))
case("paired indices", "", lambda xp, x: x[[0, 1, 1], :, [2, 0, 0]] ** 2, None, (2, 2, 3))
case(
    "take_along_axis", "",
    lambda xp, x: xp.take_along_axis(x, xp.asarray([[0, 0], [2, 1]]), axis=1) ** 2,
    lambda xp, x: xp.take_along_dim(x, xp.asarray([[0, 0], [2, 1]]), 1) ** 2,
    (2, 3),
)  # fmt: skip


def scattered(ufunc):
    def ours(xp, x, values):
        z = xp.numpy.array(x)
        getattr(xp.numpy, ufunc).at(z, REPEATS, values)
        return z * z

    return ours


for ufunc, reduction in [("add", "sum"), ("multiply", "prod"), ("maximum", "amax"), ("minimum", "amin")]:
    case(
        f"scatter {ufunc}", "scatter", scattered(ufunc),
        lambda xp, x, values, reduction=reduction: x.scatter_reduce(0, xp.asarray(REPEATS), values, reduction) ** 2,
        exactly(1.5, -2, 3, 4), exactly(3, 0.5, 3, -1, -2),
    )  # fmt: skip

case("sums", "reduce", lambda xp, x: x.sum(1) * x.mean((0, 1)) * x.sum(), None, (2, 3, 4))
case("spread", "", lambda xp, x: xp.var(x, axis=0, correction=1) * xp.std(x, correction=0), None, (3, 4))
case("extremes", "", lambda xp, x: x.max(0) * x.min(), lambda xp, x: x.amax(0) * x.min(), (3, 4))
case("tied extremes", "", lambda xp, x: x.max() ** 2, None, exactly(1, 3, 3, 3))
case("product", "", lambda xp, x: x.prod(1) * x.prod(), None, complexes(2, 3, 2))
case(
    "product of zeros",
    "",
    lambda xp, x: x.reshape(2, 3).prod(1),
    lambda xp, x: x[::3] * x[1::3] * x[2::3],
    exactly(0, 2, 3, 0, 0, 5),
)
case("logsumexp", "", lambda xp, x: xp.logsumexp(x, axis=1), None, (2, 5))
case("running sum", "scan", lambda xp, x: x.cumsum(1) ** 2, None, (2, 5, 2))
case("running product", "", lambda xp, x: x.cumprod(0), None, complexes(5, 2))
case(
    "running product of zeros",
    "",
    lambda xp, x: x.cumprod(0),
    lambda xp, x: xp.stack([x[0], x[0] * x[1], x[0] * x[1] * x[2], x[0] * x[1] * x[2] * x[3]]),
    exactly(2, 0, 3, 0),
)
case(
    "running maximum",
    "",
    lambda xp, x: xp.numpy.maximum.accumulate(x) ** 2,
    lambda xp, x: x.cummax(0)[0] ** 2,
    exactly(1, 3, 2, 3, 5, 4),
)
case("sort", "sort", lambda xp, x: xp.sort(x, axis=0) ** 2, lambda xp, x: x.sort(0)[0] ** 2, (5, 2))
case("top_k", "", lambda xp, x: xp.top_k(x, 2)[0] ** 2, lambda xp, x: x.topk(2)[0] ** 2, (2, 6))

case("matmul", "contract", lambda xp, a, b: a @ b, None, (2, 1, 3, 4), (3, 4, 2))
case(
    "complex matmul",
    "",
    lambda xp, a, b, v: a.mT @ b.mT @ v,
    None,
    complexes(3, 2),
    complexes(4, 3),
    complexes(4),
)
case(
    "einsum", "", lambda xp, a, b, c: xp.einsum("bij,jk,kkb->ib", a, b, c), None, (2, 3, 4), (4, 2), (2, 2, 2)
)
case("linear", "", layer("linear"), None, (2, 3, 4), (5, 4), (5,))
for name in ("softmax", "log_softmax"):
    case(name, "softmax", layer(name, 1), None, (2, 4, 3))
for name in ("gelu", "silu"):
    case(name, "", layer(name), None, (6,))
case("layer_norm", "", lambda xp, x, w, b: functional(xp).layer_norm(x, (4,), w, b), None, (3, 4), (4,), (4,))
for name, options in {
    "plain": {"padding": 1},
    "strided": {"stride": (2, 3), "padding": (2, 0)},
    "dilated groups": {"stride": 2, "dilation": (2, 3), "padding": 3, "groups": 2},
    "far apart": {"stride": 5},
    "gaps": {"stride": 4, "padding": 4},
}.items():
    case(
        f"conv {name}",
        "conv",
        layer("conv2d", **options),
        None,
        (2, 4, 7, 6),
        (2, 4 // options.get("groups", 1), 3, 2),
        (2,),
    )
case("conv1d", "", layer("conv1d", stride=2), None, (2, 8), (3, 2, 3))
for label, kind in [("", lambda *shape: shape), ("complex ", complexes)]:
    case(
        f"{label}convolve", "filter",
        lambda xp, x, taps: xp.numpy.convolve(xp.numpy.asarray(x), xp.numpy.asarray(taps)),
        lambda xp, x, taps: xp.conv1d(x[None], taps.flip(0)[None, None], padding=2)[0],
        kind(7), kind(3),
    )  # fmt: skip
case(
    "max_pool",
    "pool",
    lambda xp, x: layer("max_pool2d", 3, 2, 1, ceil_mode=True)(xp, x) ** 2,
    None,
    (1, 2, 6, 5),
)
case("dilated max_pool", "", lambda xp, x: layer("max_pool1d", 2, 1, dilation=3)(xp, x) ** 2, None, (2, 9))
case("avg_pool", "", lambda xp, x: layer("avg_pool2d", (2, 3), (3, 2), 1)(xp, x) ** 2, None, (2, 7, 6))


def against_classes(name, **options):
    def loss(xp, x, weight):
        target = xp.asarray([[2, 0], [-100, 1], [2, 2]])
        return getattr(functional(xp), name)(
            x, target, weight.detach() if xp.__name__ == "torch" else xp.stop_gradient(weight), **options
        )

    return loss


case(
    "cross_entropy",
    "",
    against_classes("cross_entropy", label_smoothing=0.2),
    None,
    (3, 4, 2),
    within(1, 2, 4),
)
case("nll_loss", "", against_classes("nll_loss", reduction="none"), None, (3, 4, 2), within(1, 2, 4))
case(
    "plain cross_entropy", "", lambda xp, x: functional(xp).cross_entropy(x, xp.asarray([1, 0])), None, (2, 3)
)
case(
    "soft cross_entropy", "", layer("cross_entropy", label_smoothing=0.1), None, (2, 3), within(0, 1, (2, 3))
)
for name in ("mse_loss", "l1_loss", "huber_loss", "smooth_l1_loss", "binary_cross_entropy_with_logits"):
    case(name, "", layer(name), None, within(-2, 2), within(0, 1))
case(
    "binary_cross_entropy",
    "",
    layer("binary_cross_entropy", reduction="sum"),
    None,
    within(0.1, 0.9),
    within(0, 1),
)
case("kl_div", "", layer("kl_div", reduction="batchmean"), None, (2, 3), within(0.1, 1, (2, 3)))
case(
    "activations",
    "",
    lambda xp, x: functional(xp).leaky_relu(x) * functional(xp).softplus(x, 2),
    None,
    exactly(0, -1, 2, 30),
)
case("embedding", "", lambda xp, w: functional(xp).embedding(xp.asarray(REPEATS), w, 1) ** 2, None, (3, 2))
case(
    "segment_sum",
    "",
    lambda xp, x: xp.segment_sum(x, REPEATS, 4) ** 2,
    lambda xp, x: x.new_zeros(4, 2).index_add(0, xp.asarray(REPEATS), x) ** 2,
    (5, 2),
)
case(
    "batch_norm",
    "",
    lambda xp, x, w, b: functional(xp).batch_norm(x, None, None, w, b, True),
    None,
    (3, 2, 2),
    (2,),
    (2,),
)
case("group_norm", "", lambda xp, x, w, b: functional(xp).group_norm(x, 2, w, b), None, (2, 4, 3), (4,), (4,))
case("conv3d", "", layer("conv3d", padding=1, stride=(2, 1, 2)), None, (1, 2, 3, 3, 4), (2, 2, 2, 3, 2))
case("conv_transpose", "", layer("conv_transpose2d", None, 2, 1, 1), None, (1, 2, 3, 2), (2, 3, 3, 2))
for mode, options in [
    ("nearest", {"scale_factor": 1.5}),
    ("bilinear", {"size": (5, 2)}),
    ("bicubic", {"scale_factor": (2, 0.8)}),
]:
    case(
        f"interpolate {mode}",
        "",
        lambda xp, x, mode=mode, options=options: functional(xp).interpolate(x, mode=mode, **options) ** 2,
        None,
        (1, 2, 3, 4),
    )
case(
    "grid_sample",
    "",
    layer("grid_sample", align_corners=False),
    None,
    (1, 2, 3, 4),
    within(-1.2, 1.2, (1, 2, 3, 2)),
)


def attention(**options):
    def ours(xp, *arrays):
        return xp.nn.scaled_dot_product_attention(*arrays, **options)

    def theirs(xp, *arrays):
        with xp.nn.attention.sdpa_kernel(xp.nn.attention.SDPBackend.MATH):
            return xp.nn.functional.scaled_dot_product_attention(*arrays, **options)

    return ours, theirs


case("attention", "attention attention_gradient", *attention(), (2, 3, 4), (2, 5, 4), (2, 5, 3), (3, 5))
case(
    "causal attention",
    "",
    *attention(is_causal=True, enable_gqa=True),
    (1, 4, 3, 2),
    (1, 2, 3, 2),
    (1, 2, 3, 2),
)

for name in ("fft", "ifft", "irfft", "hfft", "fftn"):
    case(name, "fft", lambda xp, z, name=name: getattr(xp.fft, name)(z) ** 2, None, complexes(2, 5))
for name in ("rfft", "ihfft"):
    case(
        name,
        "",
        lambda xp, x, name=name: getattr(xp.fft, name)(x, n=6) * getattr(xp.fft, name)(x, n=7),
        None,
        (2, 5),
    )
case("odd irfft", "", lambda xp, z: xp.fft.irfft(z, n=5, norm="ortho") ** 2, None, complexes(3))


def eigenspaces(xp, x):
    values, vectors = xp.linalg.eigh(hermitian(xp, x))
    return vectors * xp.sin(values)[..., None, :] @ adjoint(xp, vectors)


def singular_spaces(xp, x):
    u, values, vh = xp.linalg.svd(x, full_matrices=False)
    return u * xp.sin(values) @ vh + (xp.abs(u) ** 2).sum(1)[:, None] ** 2


def factors(xp, x):
    q, r = xp.linalg.qr(x)
    return q**2 @ r**3


for label, kind in [("", None), ("complex ", complexes)]:
    square, batch = regular(3, 3, kind=kind), regular(2, 3, 3, kind=kind)
    case(
        f"{label}solve",
        "solve",
        lambda xp, a, b: xp.linalg.solve(a, b),
        None,
        square,
        regular(2, 3, 2, kind=kind),
    )
    case(f"{label}inv", "", lambda xp, a: xp.linalg.inv(a), None, batch)
    case(
        f"{label}cholesky",
        "cholesky substitute",
        lambda xp, a: xp.linalg.cholesky(hermitian(xp, a)),
        None,
        batch,
    )
    case(f"{label}det", "det", lambda xp, a: xp.linalg.det(a), None, batch)
    case(
        f"{label}slogdet",
        "slogdet",
        lambda xp, a: xp.linalg.slogdet(a)[0] * xp.linalg.slogdet(a)[1],
        None,
        batch,
    )
    case(f"{label}eigh", "eigh", eigenspaces, None, batch)
    case(f"{label}eigvalsh", "", lambda xp, a: xp.linalg.eigvalsh(hermitian(xp, a)), None, square)
    case(f"{label}svdvals", "", lambda xp, a: xp.linalg.svdvals(a), None, regular(4, 2, kind=kind))
    for shape in [(4, 2), (3, 3), (2, 4)]:
        case(f"{label}qr {shape}", "qr", factors, None, regular(*shape, kind=kind))
        case(f"{label}svd {shape}", "svd", singular_spaces, None, regular(*shape, kind=kind))
case("pinv", "", lambda xp, a: xp.linalg.pinv(a), None, regular(4, 3))


def softplus_with_own_derivative(xp, x):
    softplus = xp.custom_vjp(lambda x: xp.log1p(xp.exp(x)))
    softplus.defvjp(lambda x: (softplus(x), x), lambda x, g: (g * xp.sigmoid(x),))
    return softplus(x) * x


case(
    "custom_vjp", "derived", softplus_with_own_derivative, lambda xp, x: functional(xp).softplus(x) * x, (4,)
)
case(
    "checkpoint", "",
    lambda xp, x, w: xp.checkpoint(lambda y: xp.tanh(y @ w) @ w)(x * x),
    lambda xp, x, w: xp.tanh(x * x @ w) @ w,
    (2, 3), (3, 3),
)  # fmt: skip
case(
    "stop_gradient",
    "",
    lambda xp, x: xp.stop_gradient(x * x) * x * x,
    lambda xp, x: (x * x).detach() * x * x,
    (3,),
)
