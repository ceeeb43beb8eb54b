"""Nodes that the `onnx` package's tests leave out: early opsets, rarer settings, and ONNX Runtime's own ops."""

import numpy as np
from onnx import helper

from onnx_support import one_node

RANDOM = np.random.default_rng(0)
CASES = {}


def normal(*shape):
    return RANDOM.normal(size=shape).astype(np.float32)


def uniform(*shape, low=0.01, high=0.05):
    return RANDOM.uniform(low, high, shape).astype(np.float32)


def codes(*shape, dtype=np.uint8, most=100):
    return RANDOM.integers(0 if dtype == np.uint8 else -most // 2, most, shape).astype(dtype)


def ints(*values, dtype=np.int64):
    return np.array(values, dtype)


def floats(*values):
    return np.array(values, np.float32)


def case(op, *inputs, tolerance=1e-5, **settings):
    CASES[f"{op.rpartition('.')[2]}-{len(CASES)}"] = (*one_node(op, inputs, **settings), tolerance)


def microsoft(op, *inputs, **settings):
    case(f"com.microsoft.{op}", *inputs, **settings)


def early_opsets():
    x = normal(2, 3, 4, 5)
    for op in ("Softmax", "LogSoftmax", "Hardmax"):
        case(op, x, opset=11)
    case("Clip", x, opset=7, min=-0.5)
    case("Pad", x, opset=7, pads=[0, 1, 2, -1, 0, 0, 1, 2], value=1.5)
    case("Slice", x, opset=9, starts=[1, -3], ends=[100, -1], axes=[1, 3])
    case("Slice", x, ints(-100, 100), ints(-200, -(2**63)), ints(2, 3), ints(-1, -2))
    case("Split", x, opset=11, outputs=2, axis=-1, split=[1, 4])
    case("Squeeze", normal(1, 3, 1), opset=11, axes=[-1])
    case("Unsqueeze", x, opset=11, axes=[5, 0])
    case("TopK", x, opset=9, outputs=2, k=2, axis=2)
    case("ReduceSum", x, opset=11, axes=[1, -1], keepdims=0)
    case("ReduceMean", codes(4, 5, dtype=np.int32), opset=13, axes=[1])
    case("BatchNormalization", x, *(uniform(3, 4, 5) for _ in range(4)), opset=7, spatial=0)
    case("Dropout", x, opset=7, ratio=0.3)
    case("Upsample", x, opset=7, scales=[1.0, 1.0, 2.0, 1.5], mode="linear")
    case("Upsample", x, floats(1, 1, 2.5, 3), opset=9)
    case("Resize", x, floats(1, 1, 0.6, 1.4), opset=10)
    case(
        "Resize",
        x,
        floats(),
        floats(),
        ints(2, 3, 7, 3),
        opset=11,
        coordinate_transformation_mode="tf_half_pixel_for_nn",
    )
    case("GridSample", x, normal(2, 3, 3, 2), opset=16, mode="bicubic", padding_mode="reflection")
    case("DFT", normal(2, 6, 5, 1), opset=17, onesided=1)


def windows():
    x = normal(2, 4, 7, 6)
    case(
        "Conv", x, normal(6, 2, 3, 2), normal(6), group=2, pads=[0, 2, 1, 0], dilations=[2, 1], strides=[1, 2]
    )
    case("Conv", x, normal(4, 1, 4, 4), group=4, auto_pad="SAME_LOWER", strides=[2, 3])
    case("Conv", normal(1, 2, 5, 4, 6), normal(3, 2, 2, 3, 2), auto_pad="SAME_UPPER")
    case("ConvTranspose", x, normal(4, 3, 3, 4), normal(6), group=2, strides=[2, 3], pads=[0, 1, 2, 3])
    case("ConvTranspose", x, normal(4, 1, 3, 3), strides=[2, 2], auto_pad="SAME_LOWER")
    case("ConvTranspose", normal(1, 2, 5), normal(2, 2, 5), strides=[3], output_shape=[14])
    case(
        "AveragePool",
        x,
        kernel_shape=[3, 3],
        strides=[3, 2],
        ceil_mode=1,
        count_include_pad=1,
        pads=[1] * 4,
        opset=19,
    )
    case("AveragePool", x, kernel_shape=[3, 2], pads=[2, 0, 0, 1])
    case("MaxPool", x, outputs=2, kernel_shape=[2, 3], strides=[2, 2], pads=[1, 0, 0, 2], ceil_mode=1)
    case("MaxPool", codes(1, 2, 5, 5, dtype=np.int8), kernel_shape=[2, 2], auto_pad="SAME_UPPER")
    case("LRN", x, size=3, alpha=0.1)
    for rounding in ("floor", "ceil", "round_prefer_floor", "round_prefer_ceil"):
        case("Resize", x, None, None, ints(2, 4, 14, 9), nearest_mode=rounding)
    case("Resize", x, None, None, ints(2, 4, 3, 11), mode="cubic", antialias=1, exclude_outside=1)


def detection():
    x, regions = normal(2, 3, 9, 8), floats([0, 1, 6, 7], [2.5, 2, 3, 9], [-3, 4, 12, 5])
    for mode, ratio in (("avg", 0), ("avg", 2), ("max", 0)):
        case(
            "RoiAlign",
            x,
            regions,
            ints(1, 0, 1),
            mode=mode,
            sampling_ratio=ratio,
            output_height=2,
            output_width=3,
        )
    case("RoiAlign", x, regions, ints(1, 0, 1), opset=10, spatial_scale=0.5, output_height=2)
    case("MaxRoiPool", x, np.c_[floats(1, 0, 1), regions], pooled_shape=[2, 3], spatial_scale=0.9)
    corners = uniform(2, 200, 2, high=10)
    boxes, scores = (
        np.concatenate([corners, corners + uniform(2, 200, 2, low=1, high=4)], 2),
        uniform(2, 3, 200, high=1),
    )
    case("NonMaxSuppression", boxes, scores, ints(2**63 - 1), floats(0.2))
    case("NonMaxSuppression", boxes, scores, ints(7), floats(0.1), floats(0.6), center_point_box=1)
    chain = np.arange(40, dtype=np.float32)[None, :, None] * floats(0, 1, 0, 1) + floats(0, 0, 1, 2)
    case("NonMaxSuppression", chain, -chain[:, None, :, 1], ints(100), floats(0.2))


def recurrent():
    x, lengths = normal(5, 3, 4), ints(5, 2, 4, dtype=np.int32)

    def layer(gates):
        return (
            x,
            normal(2, 6 * gates, 4),
            normal(2, 6 * gates, 6) / 2,
            normal(2, 12 * gates),
            lengths,
            normal(2, 3, 6),
        )

    both = {"direction": "bidirectional", "hidden_size": 6}
    case(
        "RNN",
        *layer(1),
        outputs=2,
        activations=["LeakyRelu", "Softsign"],
        activation_alpha=[0.2, 0.0],
        **both,
    )
    case("GRU", *layer(3), outputs=2, linear_before_reset=1, clip=1.5, **both)
    case("GRU", *layer(3), outputs=[1], opset=7, **both)
    case("LSTM", *layer(4), normal(2, 3, 6), normal(2, 18), outputs=3, **both)
    case("LSTM", *layer(4), outputs=3, input_forget=1, clip=2.0, **both)
    weights = codes(1, 4, 24, dtype=np.int8, most=60), codes(1, 6, 24, dtype=np.int8, most=60)
    scales = uniform(1, 24), np.zeros((1, 24), np.int8), uniform(1), np.zeros(1, np.int8)
    microsoft(
        "DynamicQuantizeLSTM",
        x,
        *weights,
        normal(1, 48),
        *[None] * 4,
        *scales,
        outputs=3,
        hidden_size=6,
        tolerance=1e-4,
    )


def fused():
    x, vector = normal(2, 3, 8), normal(8)
    for op, extra in (("Gelu", []), ("QuickGelu", []), ("BiasGelu", [vector]), ("FastGelu", [vector])):
        microsoft(op, x, *extra)
    case("SimplifiedLayerNormalization", x, vector, epsilon=0.1)
    microsoft(
        "SkipLayerNormalization",
        x,
        normal(2, 3, 8),
        vector,
        normal(8),
        normal(8),
        outputs=[0, 3],
        epsilon=0.1,
    )
    microsoft("SkipSimplifiedLayerNormalization", x, normal(2, 3, 8), vector, outputs=[0, 3], epsilon=0.1)
    tokens = ints([1, 4, 2], [0, 3, 3], dtype=np.int32)
    tables = normal(5, 8), normal(4, 8), normal(2, 8), vector, normal(8)
    microsoft(
        "EmbedLayerNormalization",
        tokens,
        tokens % 2,
        *tables,
        ints([1, 1, 0], [1, 1, 1], dtype=np.int32),
        outputs=3,
    )
    microsoft("FusedMatMul", normal(3, 2, 8), normal(2, 5, 8), alpha=0.5, transB=1, transBatchA=1)
    microsoft("FusedGemm", x[0], normal(8, 4), normal(4), activation="LeakyRelu", activation_alpha=0.3)
    microsoft(
        "FusedConv",
        normal(1, 2, 5, 5),
        normal(3, 2, 3, 3),
        normal(3),
        activation="Clip",
        activation_params=[-1.0, 2.0],
    )


def attention():
    x, weights, bias = normal(2, 3, 8), normal(8, 24) / 3, normal(24)
    padding, past = ints([1, 1, 0], [1, 0, 1], dtype=np.int32), normal(2, 2, 2, 4, 4)
    for mask in (
        None,
        padding,
        ints(2, 3, dtype=np.int32),
        ints(3, 2, 1, 0, dtype=np.int32),
        padding[:, None] * padding[..., None],
    ):
        microsoft(
            "Attention", x, weights, bias, mask, num_heads=2, tolerance=1e-3 if np.ndim(mask) == 3 else 1e-5
        )
    microsoft("Attention", x, weights, bias, None, past, outputs=2, num_heads=2, unidirectional=1)
    microsoft(
        "Attention",
        x,
        weights,
        bias,
        None,
        None,
        normal(1, 2, 3, 3),
        num_heads=2,
        qkv_hidden_sizes=[6, 6, 12],
        scale=0.3,
    )
    microsoft(
        "MultiHeadAttention",
        x,
        normal(2, 3, 8),
        normal(2, 3, 8),
        bias,
        padding,
        normal(2, 2, 3, 3),
        num_heads=2,
    )
    microsoft("MultiHeadAttention", x, past[0], past[1], bias, num_heads=2)
    microsoft(
        "MultiHeadAttention", x, x * 2, -x, None, None, None, *past, outputs=3, num_heads=2, unidirectional=1
    )
    angles = normal(12, 8)
    tables = np.cos(angles), np.sin(angles)
    microsoft("RotaryEmbedding", normal(2, 3, 32), ints(2), *tables)
    microsoft(
        "RotaryEmbedding",
        normal(2, 2, 3, 20),
        ints([1, 5, 2], [0, 9, 3]),
        *tables,
        interleaved=1,
        rotary_embedding_dim=16,
        num_heads=2,
    )

    def grouped(rows, cached, last, *more, packed=False, **settings):
        batch = len(last)
        parts = [normal(batch, rows, 16 * heads) for heads in (4, 2, 2)]
        parts = [np.concatenate(parts, 2), None, None] if packed else parts
        cache = [normal(batch, 2, cached, 16) for _ in range(2)]
        lengths = ints(*last, dtype=np.int32), np.int32(cached + rows)
        microsoft(
            "GroupQueryAttention",
            *parts,
            *cache,
            *lengths,
            *more,
            outputs=3,
            num_heads=4,
            kv_num_heads=2,
            **settings,
        )

    grouped(3, 0, [2, 2], *tables, do_rotary=1)
    grouped(1, 5, [5, 3], *tables, do_rotary=1, rotary_interleaved=1, packed=True)
    grouped(3, 4, [6], local_window_size=3, softcap=2.0, scale=0.4)
    grouped(1, 4, [4], None, None, None, normal(1, 4, 1, 5), normal(4))
    grouped(2, 0, [1], smooth_softmax=1)


def quantized():
    x, a, b = normal(2, 3, 80), codes(3, 40), codes(40, 5, dtype=np.int8, most=60)
    scale, zero = np.float32(0.05), np.uint8(40)
    for bits in (2, 4, 8):
        packed, scales = codes(5, 3, 4 * bits, most=256), uniform(15)
        settings = {"K": 80, "N": 5, "bits": bits, "block_size": 32}
        microsoft("MatMulNBits", x, packed, scales, **settings)
        microsoft(
            "MatMulNBits",
            x,
            packed,
            scales,
            codes(5 * -(-3 * bits // 8), most=256),
            None,
            normal(5),
            **settings,
        )
    microsoft(
        "MatMulNBits",
        x,
        codes(5, 3, 16, most=256),
        uniform(15),
        uniform(15, high=9),
        K=80,
        N=5,
        bits=4,
        block_size=32,
    )
    for kind in (0, 1):
        microsoft(
            "MatMulBnb4", x, codes(200, most=256), uniform(7), K=80, N=5, block_size=64, quant_type=kind
        )
    table = codes(6, 24, most=256), ints([1, 5], [0, -1]), uniform(6, 3)
    microsoft("GatherBlockQuantized", *table, block_size=16)
    microsoft("GatherBlockQuantized", *table, codes(6, 2, most=256), block_size=16)
    case("MatMulInteger", a, b, zero, codes(5, dtype=np.int8, most=5))
    microsoft("MatMulIntegerToFloat", a, b, scale, uniform(5), zero, None, normal(5))
    microsoft("DynamicQuantizeMatMul", normal(2, 3, 40), b, uniform(5), None, normal(5))
    square = codes(8, 24, dtype=np.int8, most=20)
    microsoft(
        "QAttention", codes(2, 3, 8), square, normal(24), scale, scale, None, zero, np.int8(0), num_heads=2
    )
    # A result that is half way between two codes may round either way.
    near = {"tolerance": 1}
    weights = codes(4, 2, 3, 3, dtype=np.int8, most=60), uniform(4), np.zeros(4, np.int8)
    bias = codes(4, dtype=np.int32)
    case("QLinearConv", codes(1, 2, 5, 5), scale, zero, *weights, scale * 4, zero, bias, pads=[1] * 4, **near)
    microsoft(
        "QGemm",
        a,
        scale,
        zero,
        b.T,
        scale,
        np.int8(1),
        codes(5, dtype=np.int32),
        scale * 9,
        zero,
        transB=1,
        **near,
    )
    operand, picture = (a, scale, zero), (codes(1, 2, 4, 4), scale, zero)
    for op in ("QLinearAdd", "QLinearMul"):
        microsoft(op, *operand, codes(40), scale / 2, zero, scale, zero, **near)
    microsoft("QLinearSigmoid", *operand, scale / 9, zero, **near)
    microsoft("QLinearLeakyRelu", *operand, scale, zero, alpha=0.2, **near)
    microsoft("QLinearSoftmax", *operand, np.float32(1 / 256), np.uint8(0), opset=13, **near)
    CASES[next(reversed(CASES))][0].graph.node[0].attribute.append(helper.make_attribute("opset", 13))
    microsoft("QLinearGlobalAveragePool", *picture, scale / 2, zero, **near)
    microsoft("QLinearAveragePool", *picture, scale, zero, kernel_shape=[2, 2], **near)
    microsoft("QLinearConcat", scale, zero, *operand, a, scale / 2, zero, axis=1, **near)


for family in (early_opsets, windows, detection, recurrent, fused, attention, quantized):
    family()
