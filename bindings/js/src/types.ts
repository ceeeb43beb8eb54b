import type { Dtype } from "../generated/api.js";
import type { Tensor } from "./tensor.js";

/** A shape, or a list of axes or strides. One number is a list of one. */
export type Dims = number | readonly number[];

export interface Complex {
  re: number;
  im: number;
}

export type Scalar = number | bigint | boolean | Complex;

/** Beside a tensor, a scalar is weak, as Python's numbers are to NumPy. A whole number counts as an integer. */
export type Operand = Tensor | Scalar;

export type Nested<T> = T | readonly Nested<T>[];

export type TypedArray =
  | Int8Array
  | Int16Array
  | Int32Array
  | BigInt64Array
  | Uint8Array
  | Uint8ClampedArray
  | Uint16Array
  | Uint32Array
  | BigUint64Array
  | Float32Array
  | Float64Array;

/** A typed array (Float16Array too), nested arrays, or a scalar. */
export type Values = ArrayBufferView | Nested<Scalar>;

/** Where a tensor lies in the application's buffer. Without `strides`, counted in elements, it is row-major. */
export interface ImportedView {
  buffer: GPUBuffer;
  dtype: Dtype;
  shape: Dims;
  byteOffset?: number;
  strides?: Dims;
}
