"""Files for the tests: made by each format's own package, or byte by byte where they must be wrong."""

import io
import json
import struct
import subprocess
import zipfile
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import numpy.typing as npt

from support import BUILD

COMMAND = BUILD / "bin" / "treadle"


def treadle(*words: Any, status: int = 0, **options: Any) -> subprocess.CompletedProcess[str]:
    """Runs the command. A failure must be one line on standard error and nothing else."""
    result = subprocess.run(
        [COMMAND, *map(str, words)], capture_output=True, text=True, timeout=120, check=False, **options
    )
    assert result.returncode == status, result.stderr
    if status:
        assert (result.stdout, result.stderr.count("\n")) == ("", 1)
    return result


def assert_identical(got: Any, expected: Any) -> None:
    got, expected = np.asarray(got), np.asarray(expected)
    assert (got.shape, got.dtype) == (expected.shape, expected.dtype)
    assert got.tobytes() == expected.tobytes()


def write_gguf(
    path: Path,
    tensors: dict[str, Any],
    metadata: dict[str, Any] | None = None,
    alignment: int = 0,
    **options: Any,
) -> Path:
    """A tensor is an array, or its blocks and their type."""
    writer = gguf.GGUFWriter(path, "llama", **options)
    if alignment:
        writer.add_custom_alignment(alignment)
    for key, value in (metadata or {}).items():
        writer.add_key_value(
            key, *(value if isinstance(value, tuple) else (value, gguf.GGUFValueType.get_type(value)))
        )
    for name, tensor in tensors.items():
        data, kind = tensor if isinstance(tensor, tuple) else (tensor, None)
        writer.add_tensor(name, data, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def read_gguf(path: Path) -> dict[str, Any]:
    return {tensor.name: tensor for tensor in gguf.GGUFReader(path).tensors}


def npy_bytes(array: npt.NDArray[Any], **options: Any) -> bytes:
    np.lib.format.write_array(stream := io.BytesIO(), array, **options)
    return stream.getvalue()


def zip_bytes(*members: tuple[str, bytes], method: int = zipfile.ZIP_STORED) -> bytes:
    with zipfile.ZipFile(stream := io.BytesIO(), "w", method) as archive:
        for name, content in members:
            archive.writestr(name, content)
    return stream.getvalue()


def raw_npy(descr: str = "'<f4'", shape: str = "(2,)", data: bytes = bytes(8)) -> bytes:
    header = f"{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}, }}\n".encode()
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header + data


def raw_safetensors(header: Any, data: bytes = b"") -> bytes:
    text = header.encode() if isinstance(header, str) else json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def entry(start: int, end: int, shape: list[int] | None = None, dtype: str = "U8") -> dict[str, Any]:
    return {"dtype": dtype, "shape": [end - start] if shape is None else shape, "data_offsets": [start, end]}


def gguf_string(text: bytes) -> bytes:
    return struct.pack("<Q", len(text)) + text


def gguf_tensor(name: bytes, lengths: list[int], offset: int = 0, kind: int = 0) -> bytes:
    return gguf_string(name) + struct.pack(f"<I{len(lengths)}QIQ", len(lengths), *lengths, kind, offset)


def raw_gguf(
    *tensors: bytes, keys: tuple[bytes, ...] = (), version: int = 3, data: bytes = bytes(256)
) -> bytes:
    header = b"GGUF" + struct.pack("<IQQ", version, len(tensors), len(keys)) + b"".join(keys + tensors)
    return header + bytes(-len(header) % 32) + data
