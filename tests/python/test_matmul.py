"""NumPy's matmul, and each of its kernels at sizes that fill no tile."""

import numpy as np
import pytest

import treadle as td
from support import DTYPES, assert_same, check, counting, sample
from tuned import tuned

SUMS = {"ulps": 8, "of_largest": True}
LAYOUTS = ["ab", "aB", "Ab", "AB"]  # A capital lies transposed in memory.

LARGE = "nvidia,large_tiles=0"
MEDIUM = "nvidia,medium_tiles=0"
SHALLOW = "software,plain_products=0"


def operand(values, transposed):
    return td.asarray(np.ascontiguousarray(values.mT)).mT if transposed else td.asarray(values)


def exact_product(a, b):
    if a.dtype.kind in "biu":
        return a @ b
    wide = np.complex128 if a.dtype.kind == "c" else np.float64
    return (a.astype(wide) @ b.astype(wide)).astype(a.dtype)


def check_product(shape, layout="ab", dtype="float32", kernel=""):
    *batch, rows, depth, columns = shape
    a, b = sample((*batch, rows, depth), dtype, 1), sample((*batch, depth, columns), dtype, 2)
    product = operand(a, "A" in layout) @ operand(b, "B" in layout)
    if kernel:
        assert kernel in td.debug.wgsl(product)
    assert_same(product, exact_product(a, b), **SUMS)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((5,), (5,)),
        ((3, 5), (5,)),
        ((5,), (2, 5, 3)),
        ((2, 1, 3, 5), (4, 5, 2)),
        ((2, 4, 3, 5), (2, 1, 5, 2)),
        ((2, 3, 5), (5, 2)),
        ((3, 0), (0, 2)),
        ((0, 3, 5), (5, 2)),
    ],
)
def test_batches_broadcast_and_vectors_count_as_matrices(left, right):
    check(lambda xp, a, b: a @ b, sample(left), sample(right, seed=1), **SUMS)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_dtype_multiplies(dtype):
    check_product((3, 7, 5), dtype=dtype)


def test_operands_promote_and_take_any_strides():
    check(lambda xp, a, b: a[::-2, 1:] @ b[::2].T, sample((7, 6), "int8"), sample((8, 5)), **SUMS)


def test_half_floats_accumulate_in_single_precision():
    ones = td.ones(4100, dtype=td.float16)
    assert float(ones @ ones) == 4100


@pytest.mark.parametrize(
    ("left", "right", "message"),
    [
        ((2, 3), (2, 3), r"matmul: inner sizes differ: \(2, 3\) @ \(2, 3\)"),
        ((2, 2, 3), (3, 3, 2), "batch axes do not broadcast"),
        ((), (3,), "no axes"),
    ],
)
def test_shapes_that_do_not_fit_are_named(left, right, message):
    with pytest.raises(ValueError, match=message):
        td.zeros(left) @ td.zeros(right)


@pytest.mark.parametrize("shape", [(1, 200_003, 1), (9, 70_001, 10)])
def test_a_long_depth_outlasts_the_loop_cap_and_stays_accurate(shape):
    rows, depth, columns = shape
    a, b = np.abs(sample((rows, depth))), np.abs(sample((depth, columns), seed=1))
    assert_same(td.asarray(a) @ td.asarray(b), exact_product(a, b), ulps=64)


@pytest.mark.runs_on("gpu", "baseline")
@pytest.mark.parametrize("shape", [(40, 36, 44), (1, 64, 48)])
def test_bias_activation_and_residual_share_the_products_dispatch(shape):
    rows, depth, columns = shape
    arrays = sample((rows, depth)), sample((depth, columns), seed=1), sample(columns), sample((rows, columns))
    with tuned(SHALLOW):
        a, b, bias, residual = map(td.asarray, arrays)
        with counting() as counts:
            result = np.asarray(td.maximum((2 * a) @ b + bias, 0) + residual)
    assert counts["dispatches"] == 1
    assert_same(
        result, np.maximum(exact_product(2 * arrays[0], arrays[1]) + arrays[2], 0) + arrays[3], **SUMS
    )


@pytest.mark.runs_on("gpu", "baseline")
@pytest.mark.parametrize("transposed", [True, False])
def test_a_vectors_rms_norm_shares_the_products_dispatch(transposed):
    x, gain, matrix = sample((1, 68)), sample(68, seed=1), sample((68, 132), seed=2)
    normed = x / np.sqrt(np.mean(np.square(x, dtype=np.float64)) + 0.25) * gain
    with tuned(SHALLOW):
        vector, weight, weights = td.asarray(x), td.asarray(gain), operand(matrix, transposed)
        identity = td.asarray(np.eye(68, dtype=np.float32))
        with counting() as counts:
            hidden = vector @ identity
            result = np.asarray(td.nn.rms_norm(hidden, 68, weight, 0.25) @ weights + 1)
    assert counts["dispatches"] == 2
    assert_same(result, (normed @ matrix + 1).astype(np.float32), **SUMS)


@pytest.mark.runs_on("gpu")
def test_a_norm_that_is_not_the_whole_vectors_keeps_its_own_factors():
    x, matrix = sample((2, 34)), sample((68, 36), seed=1)
    normed = x / np.sqrt(np.mean(x * x, axis=1, keepdims=True) + 0.25)
    with tuned(SHALLOW):
        rows, weights = td.nn.rms_norm(td.asarray(x), 34, eps=0.25), td.asarray(matrix)
        joined, second = td.reshape(rows, (68,)) @ weights, rows[1] @ weights[:34]
        assert_same(joined, normed.ravel() @ matrix, **SUMS)
        assert_same(second, normed[1] @ matrix[:34], **SUMS)


@pytest.mark.runs_on("gpu")
def test_the_tiled_kernel_takes_each_layout_and_ragged_edges():
    with tuned(SHALLOW):
        for layout in LAYOUTS:
            check_product((2, 37, 21, 35), layout, kernel="TILE_ROWS")
        check_product((36, 20, 44), "AB", kernel="TILE_ROWS")


@pytest.mark.runs_on("gpu")
def test_the_tiled_kernel_keeps_what_lies_past_the_depth_out_of_the_sums():
    a, b = sample((20, 12)), sample((12, 20), seed=1)
    a[:, 9:], b[9:] = np.nan, np.inf
    with tuned(SHALLOW):
        check(lambda xp, a, b: a[:, :9] @ b[:9], a, b, **SUMS)


@pytest.mark.runs_on("gpu")
def test_gemv_takes_the_matrix_on_either_side_in_either_layout():
    with tuned(SHALLOW):
        for shape, layout in [
            ((1, 72, 37), "aB"),
            ((3, 67, 36), "ab"),
            ((37, 67, 2), "ab"),
            ((2, 36, 41, 1), "Ab"),
        ]:
            check_product(shape, layout, kernel="LANES")


@pytest.mark.runs_on("gpu")
def test_invocations_split_a_depth_among_themselves():
    with tuned(SHALLOW + ",k_groups=2,processors=8"):
        check_product((37, 77, 21), "aB", kernel="K_GROUPS = 2u")


@pytest.mark.runs_on("gpu")
def test_a_split_depth_adds_up():
    with tuned(SHALLOW + ",split_results=65536,split_from=64,split_depth=64"):
        check_product((2, 19, 333, 21), kernel="SPLIT = 1u")


@pytest.mark.runs_on("gpu")
@pytest.mark.parametrize(("rows", "columns"), [(1, 37), (20, 36)])
def test_a_depth_that_doubles_compiles_at_most_two_kernels(rows, columns):
    with tuned(SHALLOW), counting() as counts:
        for depth in range(65, 129, 7):
            td.eval(td.asarray(sample((rows, depth))) @ td.asarray(sample((columns, depth))).T)
    assert counts["kernels_compiled"] <= 2


def check_quantized(quantization, rows, transposed):
    gguf = pytest.importorskip("gguf")
    kind = gguf.GGMLQuantizationType[quantization.upper()]
    weights, x = sample((37, 96)), sample((rows, 96 if transposed else 37), seed=1)
    packed = td.quantize(td.asarray(weights), quantization)
    values = gguf.dequantize(gguf.quantize(weights, kind), kind)
    got = td.asarray(x) @ (packed.T if transposed else packed)
    assert_same(got, exact_product(x, values.T if transposed else values), **SUMS)


def test_quantized_weights_multiply_as_their_values():
    with tuned(SHALLOW):
        check_quantized("q4_0", 1, transposed=True)
        check_quantized("q8_0", 20, transposed=True)


def test_an_exponential_fused_after_a_product_keeps_its_range_reduction():
    """Mesa 22 compiles this kernel with the values of some of its uniforms."""
    a, b = sample((8, 768), seed=1), sample((768, 3072), seed=2) / 30
    v = a.astype("f8") @ b
    expected = 0.5 * v * (1 + np.tanh(np.sqrt(2 / np.pi) * (v + 0.044715 * v**3)))
    got = td.nn.gelu(td.asarray(a) @ td.asarray(b), approximate="tanh")
    assert_same(got, expected.astype("f4"), **SUMS)


@pytest.mark.slow
@pytest.mark.runs_on("gpu", "baseline")
@pytest.mark.parametrize(
    ("tuning", "shape", "layout", "dtype", "kernel"),
    [
        (LARGE, (131, 37, 133), "aB", "float32", "COLUMN_QUADS = 2u"),
        (LARGE, (132, 52, 140), "Ab", "float16", "COLUMN_QUADS = 2u"),
        (LARGE, (50, 52, 140), "ab", "int32", "COLUMN_QUADS = 2u"),
        (LARGE + ",even_products=0", (70, 48, 133), "ab", "float32", "EVEN = 1u"),
        ("nvidia,even_products=0", (2, 37, 1152, 70), "AB", "float32", "SPLIT = 1u"),
        (MEDIUM, (2, 67, 41, 70), "ab", "float32", "TILE_ROWS = 64u"),
        (MEDIUM, (67, 41, 70), "AB", "complex64", "TILE_ROWS"),
        ("nvidia", (19, 1100, 35), "aB", "float32", "SPLIT = 1u"),
        ("nvidia", (19, 40, 35), "ab", "bool", "TILE_ROWS"),
        ("nvidia", (19, 40, 35), "ab", "float64", "main"),
        ("nvidia", (19, 40, 35), "aB", "int64", "TILE_ROWS"),
        ("nvidia", (1001, 4, 4, 4), "ab", "float32", "results"),
        ("nvidia", (1, 584, 77), "aB", "float16", "WIDTH = 8u"),
        ("nvidia,gemv_many_outputs=1", (1, 2056, 77), "aB", "bfloat16", "WIDTH = 8u"),
        ("nvidia", (7, 331, 77), "aB", "float32", "VECTORS = 8u"),
        ("nvidia", (1, 777, 76), "ab", "float32", "ALONG_DEPTH = 0u"),
        ("nvidia", (5, 300, 72), "ab", "float16", "ALONG_DEPTH = 0u"),
        ("nvidia", (77, 300, 3), "Ab", "complex64", "MATRIX_IS_A = 1u"),
        ("nvidia", (1, 20_000, 9), "aB", "float32", "SPLIT = 1u"),
    ],
)
def test_a_gpus_kernels_agree_with_numpy(tuning, shape, layout, dtype, kernel):
    with tuned(tuning):
        check_product(shape, layout, getattr(td, dtype), kernel)


@pytest.mark.slow
@pytest.mark.runs_on("gpu")  # Joining the groups takes more than the baseline's 16 KiB.
def test_a_workgroup_splits_the_depth_among_its_invocations():
    with tuned("nvidia,even_products=0"):
        check_product((2, 37, 1152, 70), "AB", td.float32, "JOINS_GROUPS = 1u")


@pytest.mark.slow
@pytest.mark.runs_on("gpu")
@pytest.mark.parametrize(("rows", "transposed"), [(1, True), (3, True), (1, False), (20, True), (20, False)])
def test_a_gpus_kernels_read_quantized_weights(rows, transposed):
    with tuned("nvidia"):
        check_quantized("q4_0", rows, transposed)
