"""ONNX models as functions on arrays: `td.onnx.load(path).run({"input": x})`."""

import contextlib
import ctypes
import os
import weakref
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np

from . import _dtypes, errors
from ._array import Array
from ._c import c, exception
from ._call import adopt, from_dims
from ._device import Device, as_device
from ._files import Progress, _Callbacks, _decode, _encode, _file_error, _path_of

__all__ = ["Model", "Op", "Summary", "Value", "inspect", "load", "supported_ops"]

Source: TypeAlias = "str | os.PathLike[str] | bytes | bytearray | memoryview"


class Value(NamedTuple):
    """An input or an output, as the model declares it."""

    dtype: str
    shape: tuple[int | str | None, ...] | None
    """A free length is its name, or None. The whole is None for any rank."""
    optional: bool


class Op(NamedTuple):
    """A kind of node."""

    name: str
    domain: str
    opset: int
    nodes: int
    refusal: str | None
    """Why Treadle cannot run these nodes."""


class Summary(NamedTuple):
    """What a model's file tells without its weights."""

    inputs: dict[str, Value]
    outputs: dict[str, Value]
    ops: list[Op]
    metadata: dict[str, str]


def _values(handle: int, role: int) -> dict[str, Value]:
    found, value = {}, c.td_onnx_value()
    for index in range(c.td_onnx_count(handle, role)):
        c.td_onnx_describe(handle, role, index, value)
        shape = tuple(
            length if length >= 0 else value.symbols[axis] and _decode(value.symbols[axis])
            for axis, length in enumerate(from_dims(value.shape) if value.shape.count >= 0 else ())
        )
        found[_decode(value.name)] = Value(
            value.type_name.decode(), shape if value.shape.count >= 0 else None, value.is_optional
        )
    return found


def _ops(handle: int | None) -> list[Op]:
    found: list[Op] = []
    while c.td_onnx_describe_op(handle, len(found), op := c.td_onnx_op()):
        refusal = op.refusal and _decode(op.refusal)
        found.append(Op(_decode(op.name), _decode(op.domain), op.opset, op.count, refusal))
    return found


def _summary(handle: int) -> Summary:
    pairs: list[tuple[str, str]] = []
    while c.td_onnx_metadata(handle, len(pairs), key := ctypes.c_char_p(), value := ctypes.c_char_p()):
        pairs.append((_decode(key.value or b""), _decode(value.value or b"")))
    return Summary(
        _values(handle, c.TD_ONNX_INPUT), _values(handle, c.TD_ONNX_OUTPUT), _ops(handle), dict(pairs)
    )


def _open(source: Source, **fields: Any) -> tuple[int, object]:
    """A handle, and what must live until its upload."""
    content = None
    if isinstance(source, bytes | bytearray | memoryview):
        content = np.frombuffer(source if memoryview(source).c_contiguous else bytes(source), np.uint8)
        fields |= {"data": content.ctypes.data, "size": content.size}
    elif (path := _path_of(source)) is not None:
        fields["path"] = path
    else:
        raise errors.DTypeError(f"onnx: expected a path or bytes, not {type(source).__name__}")
    handle = c.td_onnx_open(c.td_onnx_desc(**fields), error := c.td_error())
    if not handle:
        raise _file_error(error, fields.get("path"))
    return handle, content


def inspect(source: Source) -> Summary:
    """Lists a model's inputs, outputs and ops, unsupported ones too. Needs no device, and reads no weight."""
    handle, _content = _open(source)
    try:
        return _summary(handle)
    finally:
        c.td_onnx_close(handle)


def supported_ops() -> list[Op]:
    """All that Treadle runs, each with the first opset in which it does."""
    return _ops(None)


class Model:
    """A model with its weights on a device. Make one with `load`."""

    def __init__(
        self, source: Source, *, device: Device | None = None, progress: Progress | None = None, seed: int = 0
    ) -> None:
        if not isinstance(seed, int) or not 0 <= seed < 2**64:
            raise errors.ArgumentError(f"onnx: the seed must be from 0 to 2**64 - 1, not {seed!r}")
        self.device, callbacks = as_device(device), _Callbacks(progress)
        report = c.td_onnx_progress(
            lambda _, name, done, total: callbacks._guard(callbacks._report, name, done, total)
        )
        self._handle, _content = _open(source, progress=report, seed=seed)
        # Closing releases tensors, and so must wait for the device's lock.
        self._close = weakref.finalize(
            self, self.device._context.garbage.append, (c.td_onnx_close, self._handle)
        )
        self.inputs, self.outputs, self.ops, self.metadata = _summary(self._handle)
        self._output_names = []
        for index in range(c.td_onnx_count(self._handle, c.TD_ONNX_OUTPUT)):
            c.td_onnx_describe(self._handle, c.TD_ONNX_OUTPUT, index, value := c.td_onnx_value())
            self._output_names.append(_decode(value.name))
        if refused := [op for op in self.ops if op.refusal]:
            names = ", ".join(f"{op.domain}{'.' * bool(op.domain)}{op.name} ({op.refusal})" for op in refused)
            where = os.fsdecode(source) if isinstance(source, str | os.PathLike) else "onnx"
            message = "".join(
                mark if mark.isprintable() else "?" for mark in f"{where}: not supported: {names}"
            )
            raise errors.UnsupportedError(message)
        with self.device._context as context, callbacks.raising():
            if c.td_onnx_upload(self._handle, context, error := c.td_error()):
                raise exception(error)

    @contextlib.contextmanager
    def _scope(self) -> Iterator[None]:
        with self.device._context as context:
            if not self._close.alive:
                raise errors.StateError("onnx: the model has been closed")
            scope = c.td_scope_begin(context)
            try:
                yield
            finally:
                c.td_scope_end(scope, None)

    @property
    def weights(self) -> dict[str, Array]:
        """The float initializers, by name. A feed may replace any of them, and so take a derivative by it."""
        with self._scope():
            names = _values(self._handle, c.TD_ONNX_WEIGHT)
            return {
                name: adopt(self.device, c.td_onnx_weight(self._handle, i)) for i, name in enumerate(names)
            }

    def _on_host(self, name: str, value: Any) -> Any:
        """Python's numbers and lists take the input's dtype, if it is of their kind."""
        host = np.asarray(value, order="C")
        if not isinstance(value, np.ndarray | np.generic) and name in self.inputs:
            code = c.td_dtype_from_name(self.inputs[name].dtype.encode())
            wanted = _dtypes.from_code(code) if code else host.dtype
            if host.dtype.kind in "iu" or (host.dtype.kind == "f" and wanted in _dtypes.INEXACT):
                host = np.asarray(value, wanted)
        return host.astype(_dtypes.as_dtype(host.dtype), copy=False)

    def run(self, feed: Mapping[str, Any] | None = None, /, **more: Any) -> dict[str, Array]:
        """The outputs by name, from NumPy or Treadle arrays by name.

        With a Treadle array among the inputs, the model is lazy and fuses with the ops before and after it.
        With NumPy arrays alone, shapes that recur replay a recorded program, which is the fastest way.
        """
        if feed is not None and not isinstance(feed, Mapping):
            raise errors.DTypeError(f"onnx: the feed must be a dict of {', '.join(self.inputs)}")
        given = {name: value for name, value in {**(feed or {}), **more}.items() if value is not None}
        feeds: Any = (c.td_onnx_feed * len(given))()
        for entry, (name, value) in zip(feeds, given.items(), strict=True):
            entry.name = _encode(name, "an input's name")
            if isinstance(value, Array):
                if value.device is not self.device:
                    raise errors.ArgumentError(
                        f'onnx: the input "{name}" is on another device than the model'
                    )
                continue
            try:
                host = given[name] = self._on_host(name, value)
                entry.shape = c.td_dims(host.ndim, host.shape)
            except (TypeError, ValueError, OverflowError, IndexError) as cause:
                raise errors.DTypeError(
                    f'onnx: the input "{name}" is no array of numbers that fits: {cause}'
                ) from None
            entry.data, entry.size, entry.dtype = host.ctypes.data, host.nbytes, _dtypes.to_code(host.dtype)
        tensors = (ctypes.c_void_p * len(self._output_names))()
        with self._scope():
            for entry, value in zip(feeds, given.values(), strict=True):
                if isinstance(value, Array):
                    entry.tensor = value._tensor()
            if c.td_onnx_run(self._handle, feeds, len(feeds), tensors, error := c.td_error()):
                raise exception(error)
            pairs = zip(self._output_names, tensors, strict=True)
            return {name: adopt(self.device, tensor) for name, tensor in pairs if tensor}

    __call__ = run

    def close(self) -> None:
        """Frees the weights. Outputs live on."""
        self._close()
        with contextlib.suppress(errors.StateError), self.device._context:
            pass

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> Any:
        raise errors.UnsupportedError("a model cannot be pickled or copied; load it again")

    def __repr__(self) -> str:
        return f"<treadle.onnx.Model: {', '.join(self.inputs)} -> {', '.join(self.outputs)}>"


def load(
    source: Source, *, device: Device | None = None, progress: Progress | None = None, seed: int = 0
) -> Model:
    """Loads a model from its path or its bytes. A model with unsupported ops is refused, with all of them named.

    `progress(name, done, total)` follows the upload, and `seed` serves the random ops that name none.
    """
    return Model(source, device=device, progress=progress, seed=seed)
