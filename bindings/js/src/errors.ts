import type { Failure, Status } from "../generated/api.js";

/** Every error that Treadle throws. Its message names the operation, the cause and the values. */
export abstract class TreadleError extends Error {
  abstract readonly status: Status;

  override get name(): string {
    return `${this.status.charAt(0).toUpperCase()}${this.status.slice(1)}Error`;
  }
}

/** A value that the operation does not take. */
export class ArgumentError extends TreadleError {
  readonly status = "argument";
}

/** Shapes that do not fit together. */
export class ShapeError extends TreadleError {
  readonly status = "shape";
}

/** The operation has no meaning for the dtype. */
export class DtypeError extends TreadleError {
  readonly status = "dtype";
}

/** An index out of range. */
export class IndexError extends TreadleError {
  readonly status = "index";
}

/** An axis out of range. */
export class AxisError extends TreadleError {
  readonly status = "axis";
}

/** An integer that the dtype cannot hold. */
export class OverflowError extends TreadleError {
  readonly status = "overflow";
}

/** Meaningful, but not available here. */
export class UnsupportedError extends TreadleError {
  readonly status = "unsupported";
}

/** Past a limit of the device or of Treadle. */
export class LimitError extends TreadleError {
  readonly status = "limit";
}

/** Out of host or device memory, or over the budget. */
export class MemoryError extends TreadleError {
  readonly status = "memory";
}

/** No WebGPU here, or no adapter. */
export class NoAdapterError extends TreadleError {
  readonly status = "noAdapter";
}

/** The device refused a call. */
export class DeviceError extends TreadleError {
  readonly status = "device";
}

/** The device is gone. Create a new context. */
export class DeviceLostError extends TreadleError {
  readonly status = "deviceLost";
}

/** A kernel did not compile. */
export class CompileError extends TreadleError {
  readonly status = "compile";
  /** In the caller's WGSL, from 1; 0 if the mistake lies elsewhere. */
  line = 0;
}

/** Not allowed now: while recording, or on something disposed of. */
export class StateError extends TreadleError {
  readonly status = "state";
}

/** A buffer or texture lacks a WebGPU usage. */
export class UsageError extends TreadleError {
  readonly status = "usage";
}

/** A download or a file's reading failed. */
export class IoError extends TreadleError {
  readonly status = "io";
}

/** A file's content is not what its format allows. */
export class FormatError extends TreadleError {
  readonly status = "format";
}

/** A singular or indefinite matrix, or no convergence. */
export class LinalgError extends TreadleError {
  readonly status = "linalg";
}

/** Stopped by a signal, or by the context's end. */
export class CancelledError extends TreadleError {
  readonly status = "cancelled";
}

const classes: Record<Status, new (message: string) => TreadleError> = {
  argument: ArgumentError,
  shape: ShapeError,
  dtype: DtypeError,
  index: IndexError,
  axis: AxisError,
  overflow: OverflowError,
  unsupported: UnsupportedError,
  limit: LimitError,
  memory: MemoryError,
  noAdapter: NoAdapterError,
  device: DeviceError,
  deviceLost: DeviceLostError,
  compile: CompileError,
  state: StateError,
  usage: UsageError,
  io: IoError,
  format: FormatError,
  linalg: LinalgError,
  cancelled: CancelledError,
};

export function errorFrom({ status, message, line }: Failure): TreadleError {
  const error = new classes[status](message);
  if (error instanceof CompileError) error.line = line;
  return error;
}

export function messageOf(cause: unknown): string {
  return cause instanceof Error ? cause.message : String(cause);
}
