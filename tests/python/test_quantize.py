"""Quantizing gives the gguf package's bytes, and files keep them."""

from pathlib import Path
from typing import Any

import gguf
import numpy as np
import numpy.typing as npt
import pytest

import treadle as td
from file_support import assert_identical, read_gguf, write_gguf
from support import sample

Kind = gguf.GGMLQuantizationType


def hard_rows() -> npt.NDArray[np.float32]:
    """Every scale, and values on and beside the boundaries between codes."""
    random = np.random.default_rng(0)
    scaled = sample((512, 64)) * 10.0 ** random.uniform(-12, 4, (512, 1))
    boundaries = []
    for largest in (127, 8, 16):
        halves = random.integers(-largest, largest, (512, 64)) + 0.5
        halves[:, ::32] = largest
        halves[1:] *= random.uniform(-9, 9, (511, 1))
        boundaries.append(halves)
    special = np.zeros((4, 64))
    special[1], special[2, 3:5], special[3, 3:5] = -0.0, (2, -2), (-2, 2)
    return np.concatenate([scaled, *boundaries, special], dtype=np.float32)


@pytest.mark.parametrize(
    "kind", [Kind.Q8_0, Kind.Q4_0, Kind.Q4_1, Kind.Q5_0, Kind.Q5_1], ids=lambda kind: kind.name
)
def test_blocks_are_those_of_the_gguf_package(kind: Any) -> None:
    values = hard_rows()
    packed = td.quantize(td.asarray(values), kind.name)
    assert (packed.shape, packed.quantization) == (values.shape, kind.name.lower())
    np.testing.assert_array_equal(np.asarray(packed.view(td.uint8)), gguf.quantize(values, kind))


@pytest.mark.runs_on("cpu")
@pytest.mark.parametrize(
    ("kind", "plain"),
    [(Kind.Q4_K, Kind.Q4_0), (Kind.Q5_K, Kind.Q5_0), (Kind.Q6_K, Kind.Q5_1)],
    ids=lambda kind: kind.name,
)
def test_searched_scales_beat_a_plain_format(kind: Any, plain: Any) -> None:
    """The slow suite compares them with llama.cpp's."""
    values = np.random.default_rng(0).normal(0, 0.02, (64, 512)).astype(np.float32)
    values[0], values[1], values[2], values[3, :40] = 0, 0.5, -0.5, 0
    unpacked = gguf.dequantize(np.asarray(td.quantize(td.asarray(values), kind.name).view(td.uint8)), kind)
    np.testing.assert_allclose(unpacked[:3], values[:3], rtol=2e-3)
    rival = gguf.dequantize(gguf.quantize(values, plain), plain)
    assert np.linalg.norm((unpacked - values)[3:]) < np.linalg.norm((rival - values)[3:])


@pytest.mark.runs_on("cpu")
def test_any_real_view_quantizes_and_so_does_nothing() -> None:
    values = sample((32, 3, 1), "float16")
    packed = td.quantize(td.permute_dims(td.asarray(values), (2, 1, 0)), "q4_0")
    assert_identical(packed.view(td.uint8), gguf.quantize(values.T.astype(np.float32), Kind.Q4_0))
    assert td.quantize(td.zeros((0, 32)), "q8_0").shape == (0, 32)


@pytest.mark.runs_on("cpu")
@pytest.mark.parametrize(
    ("shape", "dtype", "name", "error", "cause"),
    [
        ((32, 3), "float32", "q8_0", td.errors.ShapeError, r"multiple of 32: shape \(32, 3\)"),
        ((), "float32", "q8_0", td.errors.ShapeError, "multiple of 32"),
        ((256,), "float32", "q3_k", td.errors.UnsupportedError, "not q3_k"),
        ((32,), "float32", "q4_k", td.errors.ShapeError, "multiple of 256"),
        ((32,), "complex64", "q8_0", td.errors.DTypeError, "must be real"),
    ],
)
def test_what_cannot_be_quantized_is_refused(
    shape: Any, dtype: str, name: str, error: Any, cause: str
) -> None:
    with pytest.raises(error, match=cause):
        td.quantize(td.zeros(shape, dtype=dtype), name)


@pytest.mark.parametrize(
    "name",
    ["Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q8_0", "Q2_K", "Q3_K", "Q4_K", "Q5_K", "Q6_K", "IQ4_XS", "MXFP4"],
)
def test_blocks_pass_through_gguf_unchanged(tmp_path: Path, name: str) -> None:
    blocks = np.random.default_rng(0).integers(0, 256, (3, gguf.GGML_QUANT_SIZES[Kind[name]][1]), np.uint8)
    x = td.load(write_gguf(tmp_path / "a.gguf", {"x": (blocks, Kind[name])}), "x")
    td.save(tmp_path / "b.gguf", {"x": x, "rows": x[1:]})
    saved = read_gguf(tmp_path / "b.gguf")
    assert {x.quantization.upper(), saved["x"].tensor_type.name, saved["rows"].tensor_type.name} == {name}
    assert_identical(saved["x"].data, blocks)
    assert_identical(saved["rows"].data, blocks[1:])


def test_values_are_saved_where_blocks_cannot_be(tmp_path: Path) -> None:
    blocks = gguf.quantize(sample((32, 64)), Kind.Q8_0)
    x, values = (
        td.load(write_gguf(tmp_path / "a.gguf", {"x": (blocks, Kind.Q8_0)}), "x"),
        gguf.dequantize(blocks, Kind.Q8_0),
    )
    td.save(tmp_path / "b.npy", x)
    td.save(tmp_path / "b.gguf", {"x": x.T})
    assert_identical(np.load(tmp_path / "b.npy"), values)
    assert_identical(read_gguf(tmp_path / "b.gguf")["x"].data, values.T)
