"""Treadle's exceptions. Each is a `treadle.Error`, and also the built-in that NumPy would raise."""

import numpy as np


class Error(Exception):
    """The base of every exception that Treadle raises."""


class ArgumentError(Error, ValueError):
    """A value that the operation does not take."""


class ShapeError(Error, ValueError):
    """Shapes that do not fit together."""


class DTypeError(Error, TypeError):
    """The operation has no meaning for the dtype, or for the type of an argument."""


class IndexingError(Error, IndexError):
    """An index that is out of range, or is no index."""


class AxisError(Error, np.exceptions.AxisError):
    """An axis out of range."""


class ScalarOverflowError(Error, OverflowError):
    """A Python number that the dtype cannot hold."""


class BoundsError(ScalarOverflowError, ValueError):
    """A bound of random integers that their dtype cannot hold."""


class UnsupportedError(Error, NotImplementedError, TypeError):
    """Meaningful, but not available here."""


class HostFallbackError(UnsupportedError):
    """A NumPy function would have left the device, which `set_host_fallback("error")` forbids."""


class HostFallbackWarning(UserWarning):
    """A NumPy function left the device, and ran on the host."""


class LimitError(Error, ValueError):
    """Past a limit of the device or of Treadle."""


class OutOfMemoryError(Error, MemoryError):
    """Out of host or device memory, or over the budget."""


class DeviceError(Error, RuntimeError):
    """The device refused a call."""


class NoAdapterError(DeviceError):
    """No WebGPU adapter fits the request."""


class DeviceLostError(DeviceError):
    """The device is gone, and its arrays with it."""


class CompileError(Error, ValueError):
    """A kernel did not compile."""

    line: int = 0
    """The line of the caller's WGSL, from 1; 0 if the fault is not on one."""


class StateError(Error, RuntimeError):
    """Not allowed now: while recording, or after the device was closed."""


class UsageError(Error, ValueError):
    """A buffer or texture lacks a WebGPU usage."""


class ExchangeError(Error, BufferError):
    """DLPack cannot hand the data over in the way that was asked for."""


class MissingProtocolError(Error, AttributeError):
    """An object lacks the method that a protocol needs."""


class FileError(Error, OSError):
    """Reading or writing failed."""


class FormatError(Error, ValueError):
    """A file's content is not what its format allows."""


class MissingFileError(FileError, FileNotFoundError):
    """There is no such file or folder."""


class AccessError(FileError, PermissionError):
    """The file may not be read, or may not be written."""


class FolderError(FileError, IsADirectoryError):
    """A folder is in the file's place, or holds no single model."""


class EmptyFileError(FormatError, EOFError):
    """The file has no bytes."""


class UnsupportedFileError(FormatError, UnsupportedError):
    """A format, version or dtype that Treadle does not read."""


class MissingNameError(Error, KeyError):
    """The file has no tensor of that name."""


class LinAlgError(Error, np.linalg.LinAlgError):
    """A singular or indefinite matrix, or no convergence."""


class MatrixShapeError(ShapeError, LinAlgError):
    """A shape that a factorisation does not take, for which NumPy raises its LinAlgError."""


class CancelledError(Error, RuntimeError):
    """A progress callback stopped the call."""


class LibraryError(Error, ImportError):
    """A part of the C library cannot be found or loaded."""


BY_STATUS: dict[str, type[Error]] = {
    "TD_ERROR_ARGUMENT": ArgumentError,
    "TD_ERROR_SHAPE": ShapeError,
    "TD_ERROR_DTYPE": DTypeError,
    "TD_ERROR_INDEX": IndexingError,
    "TD_ERROR_AXIS": AxisError,
    "TD_ERROR_OVERFLOW": ScalarOverflowError,
    "TD_ERROR_UNSUPPORTED": UnsupportedError,
    "TD_ERROR_LIMIT": LimitError,
    "TD_ERROR_MEMORY": OutOfMemoryError,
    "TD_ERROR_NO_ADAPTER": NoAdapterError,
    "TD_ERROR_DEVICE": DeviceError,
    "TD_ERROR_DEVICE_LOST": DeviceLostError,
    "TD_ERROR_COMPILE": CompileError,
    "TD_ERROR_STATE": StateError,
    "TD_ERROR_USAGE": UsageError,
    "TD_ERROR_IO": FileError,
    "TD_ERROR_FORMAT": FormatError,
    "TD_ERROR_LINALG": LinAlgError,
    "TD_ERROR_CANCELLED": CancelledError,
}

_BY_BUILTIN: dict[type[Exception], type[Error]] = {
    OverflowError: ScalarOverflowError,
    MemoryError: OutOfMemoryError,
    BufferError: ExchangeError,
    TypeError: DTypeError,
    ValueError: ArgumentError,
    IndexError: IndexingError,
}


class translated:
    """Raises what Python or NumPy says of an argument again, as a `treadle.Error` of the same kind."""

    def __init__(self, operation: str) -> None:
        self.operation = operation

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, cause: BaseException | None, trace: object) -> None:
        if cause is not None and isinstance(cause, tuple(_BY_BUILTIN)) and not isinstance(cause, Error):
            raise translate(self.operation, cause) from cause


def translate(operation: str, cause: BaseException) -> Error:
    """The `treadle.Error` of the same kind as a built-in exception."""
    kind = next(ours for builtin, ours in _BY_BUILTIN.items() if isinstance(cause, builtin))
    return kind(f"{operation}: {cause}")
