"""Arrays in files: npy, npz, safetensors and GGUF."""

import contextlib
import ctypes
import io
import os
import re
import signal
import threading
import weakref
import zipfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import IO, Any, Literal, NamedTuple, Self, TypeAlias

import numpy as np

import treadle as td

from . import _dtypes, errors
from ._array import Array
from ._c import c, choice, exception
from ._call import adopt, from_dims
from ._device import Device, _byte_count, as_device

__all__ = ["File", "FileEntry", "load", "save"]

Target: TypeAlias = "str | os.PathLike[str] | IO[bytes]"
Source: TypeAlias = "Target | bytes | bytearray | memoryview"
Progress: TypeAlias = Callable[[str, int, int], object]
"""Called with the name of the tensor under way, and the bytes done and in all. Raising stops the call."""


def _encode(text: object, what: str) -> bytes:
    if not isinstance(text, str):
        raise errors.DTypeError(f"{what} must be a string, not {text!r}")
    if "\0" in text:
        raise errors.ArgumentError(f"{what} holds a null character: {text!r}")
    with errors.translated(what):
        return text.encode(errors="surrogateescape")


def _decode(text: bytes) -> str:
    return text.decode(errors="surrogateescape")


def _buffer(address: int, size: int) -> memoryview:
    return memoryview((ctypes.c_ubyte * size).from_address(address)).cast("B")


class _Callbacks:
    """The Python side of a call's progress, reads and writes. No exception may cross the C code."""

    def __init__(self, progress: Progress | None) -> None:
        if progress is not None and not callable(progress):
            raise errors.DTypeError(f"progress must be a function, not {progress!r}")
        self._progress = progress
        self._raised: BaseException | None = None
        self.progress = c.td_progress(
            lambda _, name, done, total: self._guard(self._report, name, done, total)
        )

    def _report(self, name: bytes, done: int, total: int) -> None:
        if self._progress:
            self._progress(_decode(name), done, total)

    def _guard(self, function: Callable[..., None], *arguments: Any) -> bool:
        try:
            if self._raised is None:
                function(*arguments)
        except BaseException as cause:
            self._raised = cause
        return self._raised is None

    def transfer(self, kind: Any, stream: Any, start: int, move: Callable[[memoryview], int | None]) -> Any:
        """A td_read_at or td_write_at on a stream whose file begins at `start`."""

        def move_all(offset: int, view: memoryview) -> None:
            stream.seek(start + offset)
            while view:
                if not (count := move(view)):
                    raise errors.FileError(f"{stream!r} ended, or took no bytes")
                view = view[count:]

        def callback(_: int, offset: int, address: int, size: int, __: Any) -> Any:
            return c.TD_OK if self._guard(move_all, offset, _buffer(address, size)) else c.TD_ERROR_IO

        return kind(callback)

    @contextlib.contextmanager
    def raising(self) -> Iterator[None]:
        """Raises what a callback raised, in place of the error that the C code made of it.

        Ctrl-C could strike in a callback but outside its `try`, where ctypes would swallow it.
        """
        handler = signal.getsignal(signal.SIGINT)
        defers = callable(handler) and threading.current_thread() is threading.main_thread()
        if defers:
            signal.signal(signal.SIGINT, lambda *arguments: self._guard(handler, *arguments))  # type: ignore[arg-type]
        try:
            yield
        finally:
            if defers:
                signal.signal(signal.SIGINT, handler)
            raised, self._raised = self._raised, None
            if raised is not None:
                raise raised from None


def _file_error(error: Any, path: bytes | None, *, writing: bool = False) -> errors.Error:
    """Narrows the C library's error to the built-in that NumPy would raise for that file."""
    general = exception(error)
    if isinstance(general, errors.UnsupportedError):
        return errors.UnsupportedFileError(*general.args)
    if isinstance(general, errors.FormatError) and str(general).endswith("the file is empty"):
        return errors.EmptyFileError(*general.args)
    if isinstance(general, errors.FileError) and path is not None:
        if not path:
            return errors.MissingFileError(*general.args)
        place = Path(os.fsdecode(path))
        if os.path.isdir(place):
            return errors.FolderError(*general.args)
        if writing and not os.access(place, os.F_OK):
            place = place.parent
        if not os.access(place, os.F_OK):
            return errors.MissingFileError(*general.args)
        if not os.access(place, os.W_OK if writing else os.R_OK):
            return errors.AccessError(*general.args)
    return general


def _path_of(place: object) -> bytes | None:
    return _encode(os.fsdecode(place), "a path") if isinstance(place, str | os.PathLike) else None


def _check_stream(stream: Any, method: str, ability: str) -> None:
    if not hasattr(stream, method) or hasattr(stream, "encoding"):
        raise errors.DTypeError(f"expected a path or a binary file, not {type(stream).__name__}")
    if getattr(stream, "closed", False) or not stream.seekable():
        raise errors.ArgumentError(f"{stream!r} is closed or cannot seek; go through io.BytesIO")
    if hasattr(stream, ability) and not getattr(stream, ability)():
        raise errors.FileError(f"{stream!r} is not {ability}")


def _from_metadata(item: Any) -> Any:
    values: list[Any]
    if item.kind == c.TD_METADATA_NESTED:
        inner = ctypes.cast(item.values, ctypes.POINTER(c.td_metadata))
        return [_from_metadata(inner[i]) for i in range(item.count)]
    if item.kind == c.TD_METADATA_STRING:
        # Not as td_string, whose text ctypes would end at the first zero.
        pairs = ctypes.cast(item.values, ctypes.POINTER(ctypes.c_size_t))
        values = [_decode(ctypes.string_at(pairs[2 * i], pairs[2 * i + 1])) for i in range(item.count)]
        return values if item.is_array else values[0]
    dtype = _dtypes.from_code(item.dtype)
    numbers = np.frombuffer(ctypes.string_at(item.values, item.count * dtype.itemsize), dtype)
    return numbers if item.is_array else numbers[0]


def _to_metadata(key: bytes | None, value: Any, keep: list[Any]) -> Any:
    """`keep` gets the memory that the result points to."""
    is_list = isinstance(value, list | tuple)
    values = value if is_list else [value]
    item = c.td_metadata(key=key, is_array=is_list, count=len(values))
    if all(isinstance(each, str) for each in values):
        texts = [each.encode(errors="surrogateescape") for each in values]
        item.kind = c.TD_METADATA_STRING
        keep.append((c.td_string * len(texts))(*((text, len(text)) for text in texts)))
    elif is_list and all(isinstance(each, list | tuple | np.ndarray) for each in values):
        item.kind = c.TD_METADATA_NESTED
        keep.append((c.td_metadata * len(values))(*(_to_metadata(None, each, keep) for each in values)))
    else:
        numbers = np.asarray(value)
        if numbers.dtype.kind not in "biuf":
            raise TypeError(f"metadata must be numbers, strings or lists of one kind, not {value!r}")
        if numbers.ndim > 1:
            return _to_metadata(key, list(numbers), keep)
        numbers = numbers.astype(numbers.dtype.newbyteorder("="))
        item.kind, item.dtype = c.TD_METADATA_NUMBER, _dtypes.to_code(numbers.dtype)
        item.is_array, item.count = numbers.ndim == 1, numbers.size
        keep.append(ctypes.create_string_buffer(numbers.tobytes()))
    item.values = ctypes.addressof(keep[-1])
    return item


_REAL_KEY_ENDINGS = ("epsilon", "freq_base", "freq_base_swa", "factor", "softcapping", "scores", "scale")


def _for_llama_cpp(metadata: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """llama.cpp refuses a setting of 64 bits, which is what NumPy makes of Python's numbers."""
    prefixes = ("general.", "tokenizer.ggml.", f"{metadata.get('general.architecture', 'llama')}.")
    for key, value in metadata.items():
        is_setting = isinstance(key, str) and key.startswith(prefixes)
        first = value[0] if isinstance(value, list | tuple) and value else value
        is_numeric = isinstance(first, int | float | np.number) or isinstance(value, np.ndarray)
        numbers = np.asarray(value if is_numeric and (is_setting or type(value) is int) else None)
        if numbers.dtype not in (np.int64, np.float64):
            yield key, value
        elif numbers.dtype == np.float64 or (is_setting and key.endswith(_REAL_KEY_ENDINGS)):
            yield key, numbers.astype(np.float32)
        else:
            is_signed = numbers.ndim > 0 or numbers < 0 or key == "general.sampling.top_k"
            narrow = numbers.astype(np.int32 if is_signed else np.uint32)
            yield key, narrow if np.array_equal(narrow, numbers) else value


class FileEntry(NamedTuple):
    """A tensor as a file lists it."""

    dtype: str
    """Such as "float16" or "q4_k", or the file's word for a type that Treadle cannot load."""
    shape: tuple[int, ...]
    nbytes: int


class File(Mapping[str, Array]):
    """A file's listing, from which `file[name]` loads one array. Opening needs no device.

    `source` is a path, a binary file that can seek, or the content as bytes. The format is told from the
    content. The path of an index, of a part of a split GGUF or of a model's folder opens all its shards.
    An npz that inflates past `max_inflated_bytes` is refused as a zip bomb. Its arrays of strings, dates or
    records have no form on a device, and are given as NumPy arrays.
    """

    format: str
    entries: dict[str, FileEntry]

    def __init__(
        self,
        source: Source,
        *,
        device: Device | None = None,
        progress: Progress | None = None,
        max_inflated_bytes: int = 0,
    ) -> None:
        self._device, self._source = device, source
        self._lock = threading.RLock()
        self._callbacks = _Callbacks(progress)
        self._descriptor = c.td_file_desc(
            progress=self._callbacks.progress,
            max_inflated_bytes=_byte_count("max_inflated_bytes", max_inflated_bytes),
        )
        self._describe_source(source)
        error = c.td_error()
        with self._callbacks.raising():
            self._handle = c.td_file_open_from(self._descriptor, error)
            self._close = weakref.finalize(self, c.td_file_close, self._handle)
        if not self._handle:
            raise _file_error(error, self._descriptor.path)
        self.format = c.td_format_name(c.td_file_format(self._handle)).decode()
        self.entries = {}
        for index in range(c.td_file_count(self._handle)):
            c.td_file_describe(self._handle, index, entry := c.td_file_entry())
            self.entries[_decode(entry.name)] = FileEntry(
                _decode(entry.dtype_name), from_dims(entry.shape), entry.bytes
            )

    def _describe_source(self, source: Any) -> None:
        descriptor = self._descriptor
        if isinstance(source, bytes | bytearray | memoryview):
            self._content = np.frombuffer(
                source if memoryview(source).c_contiguous else bytes(source), np.uint8
            )
            descriptor.data, descriptor.size = self._content.ctypes.data, self._content.size
        elif (path := _path_of(source)) is not None:
            descriptor.path = path
        else:
            _check_stream(source, "readinto", "readable")
            start = source.tell()
            descriptor.size = max(source.seek(0, os.SEEK_END) - start, 0)
            descriptor.read = self._callbacks.transfer(c.td_read_at, source, start, source.readinto)
            descriptor.path = _path_of(getattr(source, "name", None))

    @contextlib.contextmanager
    def _opened(self) -> Iterator[int]:
        with self._lock:
            if not self._close.alive:
                raise errors.StateError("the file has been closed")
            yield self._handle

    @property
    def metadata(self) -> dict[str, Any]:
        """Strings, NumPy scalars and arrays, and lists of those: `save` writes them back unchanged."""
        with self._opened() as handle:
            items = c.td_file_metadata(handle, count := ctypes.c_size_t())
            return {_decode(items[i].key): _from_metadata(items[i]) for i in range(count.value)}

    def _load(self, name: str | None) -> list[Array]:
        """One array, or all for None."""
        device, error = as_device(self._device), c.td_error()
        with self._opened() as handle, device._context as context, self._callbacks.raising():
            scope = c.td_scope_begin(context)
            try:
                tensors: Any = (ctypes.c_void_p * (len(self) if name is None else 1))()
                if name is None:
                    c.td_file_load_all(handle, context, tensors, error)
                else:
                    tensors[0] = c.td_file_load(handle, context, _encode(name, "a name"))
                    c.td_check(tensors[0], error)
                if error.status:
                    raise _file_error(error, None)
                return [adopt(device, tensor) for tensor in tensors]
            finally:
                c.td_scope_end(scope, None)

    def _stays_on_host(self, name: str) -> bool:
        """Whether it is an npz's array of strings, dates or records, which NumPy reads without a pickle."""
        dtype = self.entries[name].dtype
        return (
            self.format == "npz" and dtype != "object" and not c.td_dtype_from_name(_encode(dtype, "a dtype"))
        )

    def _load_on_host(self, name: str) -> Any:
        source: Any = self._source
        if self._descriptor.data:
            source = io.BytesIO(self._content.data)
        elif not self._descriptor.read and os.path.isdir(source):
            source = next(Path(source).glob("[!.]*.[nN][pP][zZ]"))
        with self._opened():
            try:
                with zipfile.ZipFile(source) as archive:
                    member = next(one for one in archive.namelist() if re.sub(r"(?i)\.npy$", "", one) == name)
                    return np.lib.format.read_array(archive.open(member))
            except Exception as cause:
                raise errors.FormatError(f"{self!r}: cannot read {name!r}: {cause}") from cause

    def load_all(self) -> dict[str, Array]:
        """Every array, by name, in the order of the file's data."""
        if any(map(self._stays_on_host, self)):
            return dict(self)
        return dict(zip(self.entries, self._load(None), strict=True))

    def close(self) -> None:
        """Loaded arrays live on, and so does `entries`."""
        with self._lock:
            self._close()

    def __getitem__(self, name: str) -> Array:
        if name not in self:
            raise errors.MissingNameError(f"{self!r} has no tensor named {name!r}")
        array: Array = self._load_on_host(name) if self._stays_on_host(name) else self._load(name)[0]
        return array

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and name in self.entries

    def __iter__(self) -> Iterator[str]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        name = _decode(self._descriptor.path or b"in memory")
        return f"<treadle.File {name!r}: {self.format}, {len(self)} tensors>"


def load(
    source: Source,
    name: str | None = None,
    *,
    device: Device | None = None,
    progress: Progress | None = None,
    max_inflated_bytes: int = 0,
) -> Any:
    """The array of an npy file, or of that `name`; else a dict of all the file's arrays. See `File`."""
    with File(source, device=device, progress=progress, max_inflated_bytes=max_inflated_bytes) as file:
        if name is None and file.format != "npy":
            return file.load_all()
        return file["" if name is None else name]


def _describe_target(descriptor: Any, target: Any, callbacks: _Callbacks) -> None:
    if (path := _path_of(target)) is not None:
        descriptor.path = path
        return
    _check_stream(target, "write", "writable")
    descriptor.write = callbacks.transfer(c.td_write_at, target, target.tell(), target.write)
    descriptor.path = _path_of(getattr(target, "name", None))


def save(
    target: Target,
    arrays: Any,
    *,
    format: Literal["npy", "npz", "safetensors", "gguf"] | None = None,
    metadata: Mapping[str, Any] | None = None,
    compress: bool = False,
    shard_bytes: int = 0,
    progress: Progress | None = None,
) -> None:
    """Writes an array, or a mapping of names to arrays, to a path or to a binary file that can seek.

    A path gets the whole new file or keeps the old one, and its extension is the default `format`. A lone
    array is named "arr_0". `compress` deflates an npz; `shard_bytes` splits safetensors or GGUF.
    """
    named = dict(arrays) if isinstance(arrays, Mapping) else {"arr_0": arrays}
    device = as_device(next((x.device for x in named.values() if isinstance(x, Array)), None))
    named = {
        _encode(name, "a name"): td.asarray(x, device=device)
        if not isinstance(x, Array) or x.device is not device
        else x
        for name, x in named.items()
    }
    if not isinstance(metadata, Mapping | None):
        raise errors.DTypeError(f"save: metadata must be a mapping, not {type(metadata).__name__}")
    keep: list[Any] = []
    with errors.translated("save"):
        name = _path_of(target) or _path_of(getattr(target, "name", None)) or b""
        if metadata and (format == "gguf" or (format is None and name.lower().endswith(b".gguf"))):
            metadata = dict(_for_llama_cpp(metadata))
        items = [_to_metadata(_encode(key, "a key"), value, keep) for key, value in (metadata or {}).items()]
    callbacks, error = _Callbacks(progress), c.td_error()
    descriptor = c.td_save_desc(
        format=choice("TD_FORMAT_", format),
        count=len(named),
        metadata=(c.td_metadata * len(items))(*items),
        metadata_count=len(items),
        compress=bool(compress),
        shard_bytes=_byte_count("shard_bytes", shard_bytes),
        progress=callbacks.progress,
    )
    _describe_target(descriptor, target, callbacks)
    is_npz = (descriptor.format or c.td_format_from_name(descriptor.path)) == c.TD_FORMAT_NPZ
    if is_npz and "a" in str(getattr(target, "mode", "")):
        raise errors.ArgumentError(f"save: an npz's headers are filled in later, but {target!r} only appends")
    with device._context, callbacks.raising():
        descriptor.items = (c.td_save_item * len(named))(*((name, x._tensor()) for name, x in named.items()))
        if c.td_save_all(descriptor, error):
            raise _file_error(error, descriptor.path, writing=True)
