/// <reference lib="esnext.disposable" preserve="true" />
/// <reference types="@webgpu/types" preserve="true" />
export { Context, createContext, type CreateOptions, type Kernel, type Profile } from "./context.js";
export { Tensor } from "./tensor.js";
export { Program } from "./program.js";
export { Scope } from "./ownership.js";
export {
  customVjp,
  grad,
  jvp,
  stopGradient,
  valueAndGrad,
  vjp,
  type GradOptions,
  type Pullback,
} from "./transforms/derivatives.js";
export { checkpoint, jit, vmap, type Axes, type Compiled } from "./transforms/staging.js";
export { Adam, AdamW, Optimizer, SGD, type AdamOptions, type SgdOptions } from "./transforms/optimizers.js";
export {
  TreadleError,
  ArgumentError,
  ShapeError,
  DtypeError,
  IndexError,
  AxisError,
  OverflowError,
  UnsupportedError,
  LimitError,
  MemoryError,
  NoAdapterError,
  DeviceError,
  DeviceLostError,
  CompileError,
  StateError,
  UsageError,
  IoError,
  FormatError,
  LinalgError,
  CancelledError,
} from "./errors.js";
export type { Complex, Dims, ImportedView, Nested, Operand, Scalar, TypedArray, Values } from "./types.js";
export type { LoadOptions, Progress, Source, Weights } from "./files/load.js";
export type {
  AttentionOptions,
  BufferView,
  ConvOptions,
  DeviceInfo,
  Dtype,
  FftNorm,
  Limits,
  Norm,
  PadMode,
  PoolOptions,
  Probe,
  ProfileEntry,
  RopePairs,
  ScatterMode,
  Stats,
  Status,
  StorageInfo,
} from "../generated/api.js";
/** @internal */
export * as internals from "./internals.js";
