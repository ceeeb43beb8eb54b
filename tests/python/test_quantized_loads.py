"""Every width of load gives the gguf package's values for every block format."""

from typing import Any

import gguf
import numpy as np
import pytest

import treadle as td
from support import assert_same, counting, sample
from treadle._transfer import from_blocks
from tuned import tuned

FORMATS = [
    "Q4_0",
    "Q4_1",
    "Q5_0",
    "Q5_1",
    "Q8_0",
    "Q2_K",
    "Q3_K",
    "Q4_K",
    "Q5_K",
    "Q6_K",
    "IQ4_NL",
    "IQ4_XS",
    "MXFP4",
]


def random_matrix(name: str, rows: int = 9, length: int = 3) -> tuple[td.Array, Any]:
    """Rows of `length` blocks. Three start at every even offset from a multiple of 16."""
    kind, random = gguf.GGMLQuantizationType[name], np.random.default_rng(0)
    blocks = random.integers(0, 256, (rows, length * gguf.GGML_QUANT_SIZES[kind][1]), np.uint8)
    # Any two bytes may be a float16 scale: those of most rows are finite, and of the first subnormal.
    blocks[:, 1::2] &= np.where(blocks[:, 1::2] & 0x7C == 0x7C, 0xBF, 0xFF).astype(np.uint8)
    blocks[0, 1::2] &= 0x83
    if name == "MXFP4":  # Exponents near 0.
        blocks[:, ::17] = blocks[:, ::17] % 16 + 120
    return from_blocks(blocks, name), gguf.dequantize(blocks, kind)


@pytest.mark.runs_on("gpu", "cpu")
@pytest.mark.parametrize("name", FORMATS)
def test_single_values_are_exact(name: str) -> None:
    packed, values = random_matrix(name)
    np.testing.assert_array_equal(td.astype(packed[:, ::-1], td.float32), values[:, ::-1])


@pytest.mark.runs_on("gpu")
@pytest.mark.parametrize("width", [pytest.param(4, marks=pytest.mark.slow), 8, 32])
def test_wide_loads_feed_a_matrix_vector_product(width: int) -> None:
    with tuned(f"plain_products=0,quantized_width={width},gemv_quantized_outputs=1"):
        for name in FORMATS:
            packed, values = random_matrix(name)
            vector = sample(values.shape[1])
            # Rows differ in size by orders of magnitude, and a wrong code must show in each.
            sizes = np.abs(values).max(axis=1)
            product = np.asarray(packed @ td.asarray(vector))
            assert_same(product / sizes, values @ vector / sizes, ulps=32, of_largest=True)


# Where there are tensor cores, they take the products of many rows; tests/driver covers those.
NO_CORES = f"cores_least_side={1 << 30}"


def rounded_to_bytes(x: Any) -> Any:
    runs = x.reshape(-1, 32).astype(np.float64)
    steps = np.maximum(np.abs(runs).max(axis=1, keepdims=True), 1e-30) / 127
    return (np.round(runs / steps) * steps).reshape(x.shape)


@pytest.mark.runs_on("gpu")
@pytest.mark.parametrize(
    ("name", "tuning"),
    [
        ("Q4_0", "int8_staged=2"),
        ("Q4_K", "int8_staged=1"),
        *(
            pytest.param(name, "", marks=pytest.mark.slow)
            for name in ("Q4_1", "Q5_0", "Q5_1", "Q8_0", "Q5_K")
        ),
        pytest.param("Q4_0", "nvidia,int8_invocations=0", marks=pytest.mark.slow),
    ],
)
def test_an_int8_product_is_that_of_the_rounded_rows(name: str, tuning: str) -> None:
    with tuned(f"{tuning},int8_rows=32,{NO_CORES}", int8_matmul=True):
        packed, values = random_matrix(name, rows=38)
        # Thirds keep every value well away from a tie between two codes.
        x = sample((3, 23, values.shape[1]), "int32").astype(np.float32) / 3
        x[..., ::32], x[0, 0] = 127 * 5 / 11, 0
        x[1, 1, 5] = np.nan
        sizes = np.abs(values).max(axis=1)
        product = np.asarray(td.asarray(x) @ packed.T * 2)
        expected = (rounded_to_bytes(x) @ values.T * 2).astype(np.float32)
        assert_same(product / sizes, expected / sizes, ulps=32, of_largest=True)


@pytest.mark.runs_on("gpu")
@pytest.mark.parametrize(
    ("name", "tuning"),
    [
        ("Q4_0", "int8_gemv_outputs=2,int8_gemv_steps=2"),
        ("Q8_0", "int8_gemv_lanes=32"),
        ("Q4_K", ""),
        *(pytest.param(name, "nvidia", marks=pytest.mark.slow) for name in ("Q4_1", "Q5_0", "Q5_1", "Q5_K")),
    ],
)
def test_an_int8_product_of_one_row_takes_its_norm_along(name: str, tuning: str) -> None:
    with tuned(f"{tuning},int8_gemv_products=1", int8_matmul=True):
        packed, values = random_matrix(name, rows=38, length=22 if name[-1] != "K" else 3)
        x = sample(values.shape[1], "int32").astype(np.float32) / 3
        x[::32] = 127 * 5 / 11
        sizes, vector = np.abs(values).max(axis=1), td.asarray(x)
        norm = 1 / np.sqrt(np.mean(x.astype(np.float64) ** 2) + 1e-5)
        for row, factor in ((lambda: vector, 1), (lambda: td.nn.rms_norm(vector, len(x), eps=1e-5), norm)):
            with counting() as counts:
                product = np.asarray(row() @ packed.T)
            assert counts["dispatches"] == 2
            expected = (rounded_to_bytes(x) @ values.T * factor).astype(np.float32)
            assert_same(product / sizes, expected / sizes, ulps=32, of_largest=True)


@pytest.mark.runs_on("gpu")
@pytest.mark.parametrize(
    ("name", "rows", "allowed"),
    [("Q4_0", 38, False), ("Q6_K", 38, True), ("IQ4_NL", 38, True), ("Q4_0", 9, True)],
)
def test_rows_are_not_rounded_unless_that_is_allowed_and_suits(name: str, rows: int, allowed: bool) -> None:
    with tuned(f"int8_rows=32,{NO_CORES}", int8_matmul=allowed):
        packed, values = random_matrix(name, rows)
        x = sample((32, values.shape[1]))
        assert_same(td.asarray(x) @ packed.T, x @ values.T, ulps=32, of_largest=True)
