"""A bad file, or a bad request, gets a typed error that names the file and the cause."""

import gzip
import io
import json
import os
import pickle
import re
import struct
import warnings
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import treadle as td
from file_support import (
    entry,
    gguf_string,
    gguf_tensor,
    npy_bytes,
    raw_gguf,
    raw_npy,
    raw_safetensors,
    zip_bytes,
)  # fmt: skip
from support import sample

pytestmark = pytest.mark.runs_on("cpu")

NPY = npy_bytes(sample(64))
OBJECTS = npy_bytes(np.array([{}], object))
LFS = b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n"
ARRAY, STRING = struct.pack("<I", 9), struct.pack("<I", 8)


def patched_directory(content: bytes, field: int, value: int) -> bytes:
    """Sets a field of the archive's last directory entry."""
    at = content.rindex(b"PK\1\2") + field
    return content[:at] + struct.pack("<I", value) + content[at + 4 :]


with warnings.catch_warnings(action="ignore"):
    TWINS = zip_bytes(("a.npy", NPY), ("a.npy", NPY))
STORED = zip_bytes(("a.npy", NPY), ("b.npy", NPY))
DEFLATED = zip_bytes(("a.npy", NPY), method=zipfile.ZIP_DEFLATED)

BAD_FILES: dict[str, tuple[bytes, str]] = {
    "empty": (b"", "empty"),
    "lfs": (LFS, 'Git LFS pointer.*"git lfs pull"'),
    "lfs from Windows": (b"\xef\xbb\xbf" + LFS.replace(b"\n", b"\r\n"), "Git LFS pointer"),
    "html": (b"\n<!DOCTYPE html><title>404</title>", "HTML error page"),
    "server's json": (b'{"error": "Unauthorized"}', "JSON with no weight_map"),
    "text": (b"Entry not found\x1b[2J", r'starts with "Entry not found\\x1b'),
    "zeros": (bytes(4096), "unfinished download"),
    "gzip": (gzip.compress(NPY), "compressed"),
    **{
        f"pickle {protocol}": (pickle.dumps({"weight": [1.0]}, protocol), "pickle.*never executes.*save_file")
        for protocol in range(6)
    },
    "checkpoint": (zip_bytes(("m/data.pkl", b"\x80\2."), ("m/data/0", b"")), "PyTorch checkpoint.*convert"),
    "npy of objects": (OBJECTS, "object dtype"),
    "npy of records": (npy_bytes(np.zeros(2, [("a", "f4")])), "structured dtype"),
    "npy of text": (npy_bytes(np.array(["abc"])), "type <U3"),
    "npy version": (NPY[:6] + b"\4" + NPY[7:], "version 4.0"),
    "npy product": (raw_npy(shape=f"({2**40}, {2**40})"), "overflows"),
    "npy empty product": (raw_npy(shape=f"(0, {2**62}, {2**62})"), "overflows"),
    "npy length": (raw_npy(shape=f"({10**30},)"), "overflows"),
    "npy negative": (raw_npy(shape="(-1,)"), "negative"),
    "npy size": (raw_npy(shape=f"({2**40},)"), "exceeds the file"),
    "npy rank": (raw_npy(shape=str((1,) * 21)), "21 axes.*limit of 20"),
    "npy code": (raw_npy(shape="__import__('os')"), "invalid npy header"),
    "npy header": (b"\x93NUMPY\2\0\xff\xff\xff\xff{", "header size.*exceeds the file"),
    "npz of objects": (zip_bytes(("a.npy", NPY), ("b.npy", OBJECTS)), "b.npy: object dtype"),
    "npz of no arrays": (zip_bytes(("README", b"hello")), "no npy file"),
    "npz twins": (TWINS, "duplicate name"),
    "npz overlap": (patched_directory(STORED, 42, 0), "overlapping offsets"),
    "npz offset": (patched_directory(STORED, 42, 2**30), "out-of-range offsets"),
    "npz size": (patched_directory(STORED, 20, 2**30), "exceeds the file"),
    "npz claim": (patched_directory(DEFLATED, 24, 2**31), "zip bomb"),
    "npz padding": (zip_bytes(("a.npy", NPY + bytes(2**20)), method=zipfile.ZIP_DEFLATED), "zip bomb"),
    "npz checksum": (patched_directory(STORED, 16, 0), 'tensor "b".*CRC'),
    "npz bzip2": (zip_bytes(("a.npy", NPY), method=zipfile.ZIP_BZIP2), "neither stored nor deflated"),
    "safetensors header": (struct.pack("<Q", 2**63) + b"{}", "header size.*exceeds the file"),
    "safetensors overlap": (raw_safetensors({"a": entry(0, 4), "b": entry(2, 6)}, bytes(6)), "overlapping"),
    "safetensors range": (raw_safetensors({"a": entry(8, 12)}, bytes(4)), "out-of-range offsets"),
    "safetensors backwards": (raw_safetensors({"a": entry(4, 0, [4])}, bytes(4)), "out-of-range offsets"),
    "safetensors gap": (raw_safetensors({"a": entry(2, 4)}, bytes(4)), "belong to no tensor"),
    "safetensors size": (raw_safetensors({"a": entry(0, 4, [5])}, bytes(4)), "5 bytes.*exceeds the 4"),
    "safetensors product": (raw_safetensors({"a": entry(0, 0, [2**32, 2**32])}), "overflows"),
    "safetensors length": (raw_safetensors({"a": entry(0, 0, [2**64])}), "overflows"),
    "safetensors twins": (
        raw_safetensors(json.dumps({"a": entry(0, 1), "b": entry(0, 1)}).replace('"b"', '"a"'), b"x"),
        "duplicate name",
    ),
    "safetensors null": (raw_safetensors({"a\0b": entry(0, 0)}), "zero byte"),
    "safetensors entry": (raw_safetensors({"a": [1]}), "needs a dtype"),
    "safetensors nesting": (raw_safetensors('{"a":' + "[" * 100_000), "invalid JSON"),
    "safetensors metadata": (raw_safetensors({"__metadata__": {"a": 1}}), "not a string"),
    "safetensors fp8": (raw_safetensors({"a": entry(0, 1, dtype="F8_E4M3")}, b"x"), "type F8_E4M3"),
    "gguf version": (raw_gguf(version=1), "version 1"),
    "gguf big-endian": (raw_gguf(version=3 << 24), "big-endian"),
    "gguf tensors": (b"GGUF" + struct.pack("<IQQ", 3, 2**62, 0), "tensor count.*exceeds the file"),
    "gguf keys": (b"GGUF" + struct.pack("<IQQ", 3, 0, 2**64 - 1), "metadata count.*exceeds the file"),
    "gguf string": (raw_gguf(keys=(struct.pack("<Q", 2**64 - 1),)), "string size.*exceeds the file"),
    "gguf array": (
        raw_gguf(keys=(gguf_string(b"k") + ARRAY + STRING + b"\xff" * 8,)),
        "array count.*exceeds",
    ),
    "gguf nesting": (
        raw_gguf(keys=(gguf_string(b"k") + ARRAY + (ARRAY + struct.pack("<Q", 1)) * 99,)),
        "depth",
    ),
    "gguf twin keys": (raw_gguf(keys=(gguf_string(b"k") + STRING + bytes(8),) * 2), "duplicate name"),
    "gguf alignment": (
        raw_gguf(keys=(gguf_string(b"general.alignment") + b"\4" + bytes(7),)),
        "power of two",
    ),
    "gguf twins": (raw_gguf(gguf_tensor(b"a", [1]), gguf_tensor(b"a", [1], 32)), "duplicate name"),
    "gguf overlap": (raw_gguf(gguf_tensor(b"a", [16]), gguf_tensor(b"b", [1], 32)), "overlapping offsets"),
    "gguf range": (raw_gguf(gguf_tensor(b"a", [1], 2**64 - 32)), "out-of-range offsets"),
    "gguf misaligned": (raw_gguf(gguf_tensor(b"a", [1], 4)), "multiple of the alignment"),
    "gguf product": (raw_gguf(gguf_tensor(b"a", [2**62, 4])), "overflows"),
    "gguf blocks": (raw_gguf(gguf_tensor(b"a", [16, 2], kind=2)), "not whole q4_0 blocks"),
    "gguf type": (raw_gguf(gguf_tensor(b"\x1b[2J\xff", [1], kind=999)), r'"\\x1b\[2J\\xff".*ggml type 999'),
}


@pytest.mark.parametrize("case", BAD_FILES)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(tmp_path: Path, case: str) -> None:
    content, cause = BAD_FILES[case]
    (path := tmp_path / "mé file.bin").write_bytes(content)
    with pytest.raises(td.Error, match=f"^{re.escape(str(path))}: .*{cause}") as caught:
        td.load(path)
    assert isinstance(caught.value, ValueError)
    assert str(caught.value).isprintable()


@pytest.mark.parametrize("name", ["npy", "npz", "safetensors", "gguf"])
def test_a_file_cut_anywhere_is_called_truncated(name: Any) -> None:
    metadata = {"words": ["a", "b"]} if name in ("safetensors", "gguf") else None
    td.save(stream := io.BytesIO(), sample(16), format=name, metadata=metadata)
    content = stream.getvalue()
    for size in range(1, len(content)):
        with pytest.raises(td.errors.FormatError, match="truncated"):
            td.load(content[:size])


def test_a_zip_bomb_is_refused_unless_the_caller_allows_its_size(tmp_path: Path) -> None:
    size = 2**28 + 1
    with (
        zipfile.ZipFile(tmp_path / "a.npz", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("a.npy", "w") as member,
    ):
        member.write(raw_npy("'|u1'", f"({size},)", b"\0"))
        for _ in range(size // 2**20):
            member.write(bytes(2**20))
    with pytest.raises(td.errors.LimitError, match="zip bomb"):
        td.File(tmp_path / "a.npz")
    assert td.File(tmp_path / "a.npz", max_inflated_bytes=2**29).entries["a"].nbytes == size


@pytest.mark.parametrize(
    ("start", "cause"),
    [
        (struct.pack("<Q", 2**24 + 1) + b"{", "limit of 16 MiB"),
        (raw_gguf(keys=(gguf_string(b"k") + STRING + struct.pack("<Q", 2**29),)), "limit of 40 MiB"),
        (b"\x93NUMPY\2\0" + struct.pack("<I", 2**29), "limit of 1048576"),
        (b"GGUF" + struct.pack("<IQQ", 3, 2**24, 0), "limit of 131072"),
        (b"GGUF" + struct.pack("<IQQ", 3, 0, 2**24), "limit of 65536"),
    ],
    ids=["json", "metadata", "npy", "tensors", "keys"],
)
def test_a_header_past_a_limit_is_refused(tmp_path: Path, start: bytes, cause: str) -> None:
    (path := tmp_path / "sparse").write_bytes(start)
    os.truncate(path, 2**30)
    with pytest.raises(td.errors.LimitError, match=cause):
        td.File(path)


@pytest.mark.parametrize(
    ("shards", "cause"),
    [
        ({"x": "../a.safetensors"}, "outside the index's folder"),
        ({"x": "/a.safetensors"}, "outside the index's folder"),
        ({"x": "absent.safetensors"}, r"absent\.safetensors: cannot open"),
        ({"x": "lfs.safetensors"}, r"lfs\.safetensors: this is a Git LFS pointer"),
        ({"x": "index.json"}, "not a safetensors file"),
        ({"y": "a.safetensors"}, r'tensor "y" in a\.safetensors, which lacks it'),
        ({"x": "a.safetensors", "y": "b.safetensors"}, "duplicate name"),
    ],
)
def test_a_bad_index_is_refused(tmp_path: Path, shards: dict[str, str], cause: str) -> None:
    for name in "ab":
        td.save(tmp_path / f"{name}.safetensors", {"x": sample(1)})
    (tmp_path / "lfs.safetensors").write_bytes(LFS)
    (tmp_path / "index.json").write_text(json.dumps({"weight_map": shards}))
    with pytest.raises(td.Error, match=cause):
        td.load(tmp_path / "index.json")


def test_a_file_that_shrinks_after_it_is_opened_fails_the_load(tmp_path: Path) -> None:
    np.save(tmp_path / "a.npy", np.zeros(2**20))
    with td.File(tmp_path / "a.npy") as file:
        os.truncate(tmp_path / "a.npy", 2**21)
        with pytest.raises(td.errors.FileError, match="truncated after it was opened"):
            file[""]


def test_errors_are_also_the_built_ins_that_numpy_raises(tmp_path: Path) -> None:
    os.mkfifo(tmp_path / "pipe.npy")
    (tmp_path / "folder.npy").mkdir()
    td.save(stream := io.BytesIO(), {"x": 1.0}, format="npz")
    cases: list[tuple[type[Exception], Any]] = [
        (FileNotFoundError, lambda: td.load(tmp_path / "absent.npy")),
        (FileNotFoundError, lambda: td.save(tmp_path / "absent" / "a.npy", 1.0)),
        (IsADirectoryError, lambda: td.load(tmp_path / "folder.npy")),
        (IsADirectoryError, lambda: td.save(tmp_path / "folder.npy", 1.0)),
        (OSError, lambda: td.load(tmp_path / "pipe.npy")),
        (OSError, lambda: td.save(tmp_path / "pipe.npy", 1.0)),
        (FileNotFoundError, lambda: td.load("")),
        (OSError, lambda: td.save(io.BufferedReader(io.BytesIO()), 1.0, format="npy")),
        (TypeError, lambda: td.load(NPY, progress=3)),  # type: ignore[arg-type]
        (EOFError, lambda: td.load(b"")),
        (KeyError, lambda: td.load(stream.getvalue(), "y")),
        (TypeError, lambda: td.load(3)),  # type: ignore[arg-type]
        (ValueError, lambda: td.load("a\0.npy")),
    ]
    for built_in, attempt in cases:
        with pytest.raises(built_in) as caught:
            attempt()
        assert isinstance(caught.value, td.Error)


@pytest.mark.parametrize(
    ("name", "arrays", "options", "cause"),
    [
        ("a.bin", 1.0, {}, r"does not end in \.npy"),
        ("a.npy", {"a": 1.0, "b": 2.0}, {}, "npy holds one tensor, not 2"),
        ("a.npz", 1.0, {"metadata": {"a": "b"}}, "npz has no metadata"),
        ("a.npz", 1.0, {"shard_bytes": 1}, "can be split"),
        ("a.npz", {1: 1.0}, {}, "must be a string"),
        ("a.npz", {"\udcff": 1.0}, {}, "not UTF-8"),
        ("a.gguf", {"mask": [True]}, {}, 'gguf cannot hold tensor "mask", whose dtype is bool'),
        ("a.gguf", 1.0, {"metadata": {"general.alignment": 3}}, "power of two"),
        ("a.gguf", 1.0, {"metadata": {"a": {}}}, "numbers, strings or lists"),
        ("a.gguf", 1.0, {"compress": True}, "only npz"),
        ("a.safetensors", 1j, {}, "complex128"),
        ("a.safetensors", {"__metadata__": 1.0}, {}, "reserves the name"),
    ],
)
def test_a_bad_save_writes_nothing(tmp_path: Path, name: str, arrays: Any, options: Any, cause: str) -> None:
    with pytest.raises(td.Error, match=cause):
        td.save(tmp_path / name, arrays, **options)
    assert not list(tmp_path.iterdir())
