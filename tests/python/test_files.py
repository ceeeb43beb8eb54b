"""Each format's own package reads what Treadle writes, and the reverse."""

import io
import json
import zipfile
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import pytest
import safetensors
import safetensors.numpy

import treadle as td
from file_support import assert_identical, entry, npy_bytes, raw_npy, raw_safetensors, read_gguf, write_gguf
from support import DTYPES, sample

Kind, Value = gguf.GGMLQuantizationType, gguf.GGUFValueType
NUMPY_DTYPES = [dtype for dtype in DTYPES if dtype != td.bfloat16]
SHAPES = [(), (0,), (3, 0, 2), (7,), (2, 3, 5), (1,) * 20]
on_host = pytest.mark.runs_on("cpu")


def mixed(dtypes: list[Any]) -> dict[str, Any]:
    arrays = {str(dtype): sample((3, 5), dtype) for dtype in dtypes}
    return arrays | {"scalar": sample(()), "empty": sample((0, 4)), 'é/日本 "x"\n': sample(3)}


def assert_all_identical(got: Any, expected: dict[str, Any]) -> None:
    assert set(got) == set(expected)
    for name, array in expected.items():
        assert_identical(got[name], array)


@pytest.mark.parametrize("dtype", NUMPY_DTYPES, ids=str)
def test_npy_goes_both_ways_in_every_shape(tmp_path: Path, dtype: Any) -> None:
    for shape in SHAPES:
        expected = sample(shape, dtype)
        np.save(tmp_path / "theirs é.npy", expected)
        td.save(tmp_path / "ours é.npy", td.load(tmp_path / "theirs é.npy"))
        assert_identical(np.load(tmp_path / "ours é.npy"), expected)


@on_host
@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_npy_loads_in_either_byte_order_and_either_axis_order(version: tuple[int, int]) -> None:
    for dtype in NUMPY_DTYPES:
        expected = sample((2, 3, 4), dtype)
        for stored in (expected.astype(dtype.newbyteorder(">")), np.asfortranarray(expected)):
            assert_identical(td.load(npy_bytes(stored, version=version)), expected)


@on_host
def test_npy_from_python_2_loads() -> None:
    assert td.load(raw_npy(shape="(1L, 2L)")).shape == (1, 2)


@pytest.mark.parametrize("compress", [False, True])
def test_npz_goes_both_ways(tmp_path: Path, compress: bool) -> None:
    expected = mixed(NUMPY_DTYPES)
    (np.savez_compressed if compress else np.savez)(tmp_path / "theirs.npz", **expected)
    loaded = td.load(tmp_path / "theirs.npz")
    assert list(loaded) == list(expected)
    td.save(tmp_path / "ours.npz", loaded, compress=compress)
    assert_all_identical(np.load(tmp_path / "ours.npz"), expected)
    methods = {member.compress_type for member in zipfile.ZipFile(tmp_path / "ours.npz").infolist()}
    assert methods == {zipfile.ZIP_DEFLATED if compress else zipfile.ZIP_STORED}


@on_host
def test_npz_with_zip64_records_loads(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 16)
    np.savez(tmp_path / "a.npz", **(expected := mixed([td.int16])))
    assert b"PK\6\6" in (tmp_path / "a.npz").read_bytes()
    assert_all_identical(td.load(tmp_path / "a.npz"), expected)


def test_safetensors_goes_both_ways_with_metadata(tmp_path: Path) -> None:
    expected, notes = (
        mixed([d for d in NUMPY_DTYPES if d != td.complex128]),
        {"format": "pt", "é\x1b": 'a\0"b'},
    )
    safetensors.numpy.save_file(expected, tmp_path / "theirs.safetensors", notes)
    with td.File(tmp_path / "theirs.safetensors") as file:
        assert file.metadata == notes
        td.save(tmp_path / "ours.safetensors", dict(reversed(list(file.items()))), metadata=file.metadata)
    assert_all_identical(safetensors.numpy.load_file(tmp_path / "ours.safetensors"), expected)
    assert safetensors.safe_open(tmp_path / "ours.safetensors", "np").metadata() == notes
    content = (tmp_path / "ours.safetensors").read_bytes()
    size = int.from_bytes(content[:8], "little")
    header = json.loads(content[8 : 8 + size])
    assert all((8 + size + header[name]["data_offsets"][0]) % x.itemsize == 0 for name, x in expected.items())


@on_host
def test_bfloat16_stays_where_the_format_has_it_and_else_widens(tmp_path: Path) -> None:
    expected = sample((2, 3), td.bfloat16)
    assert_identical(td.load(safetensors.numpy.save({"x": expected}), "x"), expected)
    for name in ("a.safetensors", "a.gguf", "a.npy"):
        td.save(tmp_path / name, expected)
    assert_identical(safetensors.numpy.load_file(tmp_path / "a.safetensors")["arr_0"], expected)
    stored = read_gguf(tmp_path / "a.gguf")["arr_0"]
    assert (stored.tensor_type, stored.data.tobytes()) == (Kind.BF16, expected.tobytes())
    assert_identical(np.load(tmp_path / "a.npy"), expected.astype(np.float32))


@on_host
@pytest.mark.parametrize("size", [0x7B, 0x3C, 0x280, 0x4B50, 0x8B1F, 0x683C, 0xFEFF])
def test_a_safetensors_header_size_that_looks_like_a_magic_is_no_matter(size: int) -> None:
    header = json.dumps({"x": entry(0, 1)}).ljust(size)
    assert_identical(td.load(raw_safetensors(header, b"\7"), "x"), np.uint8([7]))


@pytest.mark.parametrize("alignment", [0, 8, 4096])
def test_gguf_goes_both_ways(tmp_path: Path, alignment: int) -> None:
    dtypes = [td.int8, td.int16, td.int32, td.int64, td.float16, td.float32, td.float64]
    expected = mixed(dtypes) | {"four": sample((2, 3, 4, 5))}
    with td.File(write_gguf(tmp_path / "theirs.gguf", expected, alignment=alignment)) as file:
        assert_all_identical(file, expected)
        td.save(tmp_path / "ours.gguf", file, metadata=file.metadata)
    assert (tmp_path / "ours.gguf").read_bytes() == (tmp_path / "theirs.gguf").read_bytes()


@on_host
def test_gguf_metadata_of_every_type_survives(tmp_path: Path) -> None:
    numbers = {
        Value.UINT8: np.uint8(255), Value.INT8: np.int8(-128), Value.UINT16: np.uint16(65535),
        Value.INT16: np.int16(-2), Value.UINT32: np.uint32(2**32 - 1), Value.INT32: np.int32(-3),
        Value.UINT64: np.uint64(2**64 - 1), Value.INT64: np.int64(-(2**63)), Value.BOOL: np.True_,
        Value.FLOAT32: np.float32(1e-5), Value.FLOAT64: np.float64(0.1),
    }  # fmt: skip
    others: dict[str, Any] = {
        "text": "é\0x",
        "words": ["a", "", "日本"],
        "list": [1, 2],
        "nested": [[1], [2, 3]],
    }
    metadata = {kind.name: (value.item(), kind) for kind, value in numbers.items()} | others
    theirs = write_gguf(tmp_path / "theirs.gguf", {"x": sample(2)}, metadata)
    with td.File(theirs) as file:
        got = file.metadata
        td.save(tmp_path / "ours.gguf", file, metadata=got)
    for kind, value in numbers.items():
        assert_identical(got[kind.name], value)
    np.testing.assert_equal({key: got[key] for key in others}, others)
    assert (tmp_path / "ours.gguf").read_bytes() == theirs.read_bytes()

    td.save(tmp_path / "ours.safetensors", {}, metadata=got)
    texts = safetensors.safe_open(tmp_path / "ours.safetensors", "np").metadata()
    assert [texts[key] for key in ("text", "nested", "FLOAT32", "UINT64", "BOOL")] == [
        "é\0x", "[[1], [2, 3]]", "1e-05", str(2**64 - 1), "true",
    ]  # fmt: skip


@on_host
def test_gguf_version_2_loads(tmp_path: Path) -> None:
    content = write_gguf(tmp_path / "a.gguf", {"x": sample(4)}).read_bytes()
    assert_identical(td.load(b"GGUF\2" + content[5:], "x"), sample(4))


@on_host
def test_every_ggml_type_is_listed_with_its_size(tmp_path: Path) -> None:
    # The package still has Q8_1's old size; ggml's is 36 bytes.
    sizes = {kind: size for kind, size in gguf.GGML_QUANT_SIZES.items() if kind != Kind.Q8_1}
    tensors = {kind.name: (np.zeros((2, size), np.uint8), kind) for kind, (_, size) in sizes.items()}
    with td.File(write_gguf(tmp_path / "a.gguf", tensors)) as file:
        for kind, (block, size) in sizes.items():
            assert file.entries[kind.name][1:] == ((2, block), 2 * size)
        assert file["Q6_K"].quantization == "q6_k"
        with pytest.raises(td.errors.UnsupportedError, match=r"a\.gguf.*type IQ2_XS"):
            file["IQ2_XS"]


@on_host
def test_a_split_gguf_opens_from_any_part_or_its_folder(tmp_path: Path) -> None:
    expected = {f"t{i}": sample((2, 8), seed=i) for i in range(5)}
    write_gguf(tmp_path / "m.gguf", expected, {"note": "first"}, split_max_tensors=2)
    parts = sorted(tmp_path.iterdir())
    assert len(parts) == 3
    for path in [*parts, tmp_path]:
        with td.File(path) as file:
            assert_all_identical(file, expected)
            assert file.metadata["note"] == "first"
    parts[1].unlink()
    with pytest.raises(td.errors.FileError, match=r"m-00002-of-00003\.gguf: cannot open"):
        td.load(parts[0])


@on_host
def test_gguf_is_split_as_its_package_does(tmp_path: Path) -> None:
    expected = {f"t{i}": sample((2, 8), seed=i) for i in range(5)}
    write_gguf(tmp_path / "theirs.gguf", expected, split_max_tensors=2)
    td.save(tmp_path / "ours.gguf", expected, metadata={"general.architecture": "llama"}, shard_bytes=128)
    for part in (f"-0000{i}-of-00003.gguf" for i in (1, 2, 3)):
        assert (tmp_path / f"ours{part}").read_bytes() == (tmp_path / f"theirs{part}").read_bytes()


@on_host
def test_sharded_safetensors_go_both_ways(tmp_path: Path) -> None:
    expected = {f"t{i}": sample((2, 8), seed=i) for i in range(5)}
    td.save(tmp_path / "model.safetensors", expected, metadata={"format": "pt"}, shard_bytes=128)
    index_path = tmp_path / "model.safetensors.index.json"
    index = json.loads(index_path.read_text())
    assert index["metadata"]["total_size"] == 5 * 64
    assert index["weight_map"]["t4"] == "model-00003-of-00003.safetensors"
    for name, shard in index["weight_map"].items():
        arrays = safetensors.numpy.load_file(tmp_path / shard)
        assert_identical(arrays[name], expected[name])
        safetensors.numpy.save_file(arrays, tmp_path / shard, {"format": "pt"})

    index_path.write_text(json.dumps(index, indent=2), encoding="utf-8-sig", newline="\r\n")
    for path in (index_path, tmp_path):
        with td.File(path) as file:
            assert_all_identical(file.load_all(), expected)
            assert file.metadata == {"format": "pt"}


@on_host
@pytest.mark.parametrize("name", ["npy", "npz", "safetensors", "gguf"])
def test_the_content_tells_the_format_from_a_path_memory_or_a_stream(tmp_path: Path, name: Any) -> None:
    td.save(tmp_path / "misnamed.npy", sample(6), format=name)
    content = (tmp_path / "misnamed.npy").read_bytes()
    stream = io.BytesIO(b"before")
    stream.seek(0, io.SEEK_END)
    td.save(stream, sample(6), format=name)
    assert (stream.getvalue(), stream.tell()) == (b"before" + content, 6 + len(content))
    stream.seek(6)
    for source in (tmp_path / "misnamed.npy", content, stream):
        with td.File(source) as file:
            assert file.format == name
            assert_identical(*file.values(), sample(6))


@on_host
@pytest.mark.parametrize("name", ["a.npz", "a.safetensors", "a.gguf"])
def test_a_file_may_hold_nothing(tmp_path: Path, name: str) -> None:
    td.save(tmp_path / name, {})
    readers: dict[str, Any] = {
        "a.npz": np.load,
        "a.safetensors": safetensors.numpy.load_file,
        "a.gguf": read_gguf,
    }
    assert dict(readers[name](tmp_path / name)) == td.load(tmp_path / name) == {}


def test_a_view_or_a_pending_result_is_saved_in_its_logical_order(tmp_path: Path) -> None:
    def views(xp: Any, x: Any) -> dict[str, Any]:
        return {"t": x.T, "steps": x[::-2, 1::3], "wide": xp.broadcast_to(x[0], (3, 7)), "sum": (x + x).T}

    x = sample((5, 7), "int16")
    td.save(tmp_path / "a.npz", views(td, td.asarray(x)))
    assert_all_identical(np.load(tmp_path / "a.npz"), views(np, x))


def test_large_tensors_move_in_pieces_with_progress(tmp_path: Path) -> None:
    expected = np.arange(2 * 2_200_003, dtype=np.float32).reshape(-1, 2)
    np.save(tmp_path / "a.npy", expected.astype(">f4"))
    loads: list[Any] = []
    saves: list[Any] = []
    x = td.load(tmp_path / "a.npy", progress=lambda *report: loads.append(report))
    td.save(tmp_path / "b.npz", {"rows": x, "long": x.T}, progress=lambda *report: saves.append(report))
    assert_all_identical(np.load(tmp_path / "b.npz"), {"rows": expected, "long": expected.T})
    for reports, name, total in ((loads, "", expected.nbytes), (saves, "long", 2 * expected.nbytes)):
        assert reports[-1] == (name, total, total)
        steps = np.diff([0] + [done for _, done, _ in reports])
        assert 0 < steps.min() <= steps.max() <= 2**23


@on_host
def test_listing_reads_no_tensor_and_loading_one_reads_no_other() -> None:
    class Counting(io.BytesIO):
        count = 0

        def readinto(self, view: Any) -> int:
            self.count += len(view)
            return super().readinto(view)

    for name in ("npz", "safetensors", "gguf"):
        td.save(stream := Counting(), {"large": sample(2**20), "small": sample(3)}, format=name)
        stream.seek(0)
        with td.File(stream) as file:
            assert file.entries["large"] == ("float32", (2**20,), 2**22)
            assert_identical(file["small"], sample(3))
        assert stream.count < 2**18


@on_host
@pytest.mark.parametrize("name", ["a.npy", "a.npz", "a.safetensors", "a.gguf"])
def test_a_stopped_save_keeps_the_old_file_and_leaves_nothing(tmp_path: Path, name: str) -> None:
    def stop(*_: Any) -> None:
        raise KeyboardInterrupt

    td.save(tmp_path / name, sample(3))
    old = (tmp_path / name).read_bytes()
    with pytest.raises(KeyboardInterrupt):
        td.save(tmp_path / name, sample(9), progress=stop)
    with pytest.raises(KeyboardInterrupt):
        td.load(tmp_path / name, progress=stop)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [old]


@on_host
def test_a_save_follows_a_link_and_keeps_the_mode(tmp_path: Path) -> None:
    (real := tmp_path / "real").touch(0o640)
    (link := tmp_path / "link.npy").symlink_to("real")
    td.save(link, sample(3))
    assert link.is_symlink()
    assert real.stat().st_mode & 0o777 == 0o640
    assert_identical(np.load(real), sample(3))
