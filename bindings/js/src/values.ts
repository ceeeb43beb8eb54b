// JavaScript's values as elements of a dtype, and back.
import type { Dtype } from "../generated/api.js";
import { isComplex } from "./codecs.js";
import { ArgumentError, DtypeError, LimitError, OverflowError, ShapeError } from "./errors.js";
import type { Nested, Scalar, TypedArray } from "./types.js";

type ArrayType = (new (source: number | ArrayBuffer) => TypedArray) & { name: string };

/** Complex elements are pairs of these. The other dtypes are read as float32. */
const ARRAYS: Partial<Record<Dtype, ArrayType>> = {
  int8: Int8Array,
  int16: Int16Array,
  int32: Int32Array,
  int64: BigInt64Array,
  uint8: Uint8Array,
  uint16: Uint16Array,
  uint32: Uint32Array,
  uint64: BigUint64Array,
  float32: Float32Array,
  float64: Float64Array,
  bool: Uint8Array,
  complex64: Float32Array,
  complex128: Float64Array,
};
const ARRAY_DTYPES = new Map<string, Dtype>([
  ...Object.entries(ARRAYS)
    .reverse()
    .map(([dtype, { name }]) => [name, dtype as Dtype] as const),
  ["Uint8ClampedArray", "uint8"],
  ["Float16Array", "float16"],
]);

export const hasArray = (dtype: Dtype) => dtype in ARRAYS;
export const arrayFor = (dtype: Dtype) => ARRAYS[dtype] ?? Float32Array;
export const isComplexDtype = (dtype: Dtype) => dtype === "complex64" || dtype === "complex128";

export function bytesOf(operation: string, data: unknown): Uint8Array {
  if (ArrayBuffer.isView(data)) return new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
  if (data instanceof ArrayBuffer) return new Uint8Array(data);
  throw new ArgumentError(`${operation}: the bytes must be an ArrayBuffer or a typed array`);
}

export interface Packed {
  bytes: Uint8Array;
  dtype: Dtype;
  shape: number[];
}

function flatten(operation: string, values: unknown): { flat: Scalar[]; shape: number[] } {
  const isList = (value: unknown): value is ArrayLike<unknown> =>
    Array.isArray(value) || ArrayBuffer.isView(value);
  const shape: number[] = [];
  for (let first = values; isList(first); first = first[0])
    if (shape.push(first.length) > 20)
      throw new LimitError(`${operation}: the lists are nested more than 20 deep`);
  const flat: Scalar[] = [];
  const visit = (value: unknown, depth: number) => {
    if (isList(value) ? value.length !== shape[depth] : depth < shape.length)
      throw new ShapeError(
        `${operation}: the lists are ragged; their first entries give the shape (${shape.join(", ")})`,
      );
    if (isList(value)) for (const part of Array.from(value)) visit(part, depth + 1);
    else if (/^(number|bigint|boolean)$/.test(typeof value) || isComplex(value)) flat.push(value as Scalar);
    else throw new ArgumentError(`${operation}: element ${flat.length} is ${typeof value}, not a number`);
  };
  visit(values, 0);
  return { flat, shape };
}

function inferDtype(flat: Scalar[]): Dtype {
  const kinds = new Set(flat.map((value) => typeof value));
  if (kinds.has("object")) return "complex64";
  return kinds.has("number") || !kinds.size ? "float32" : kinds.has("bigint") ? "int64" : "bool";
}

function fill(operation: string, flat: Scalar[], dtype: Dtype): TypedArray {
  if (isComplexDtype(dtype)) {
    const parts = flat.flatMap((value) => (isComplex(value) ? [value.re, value.im] : [Number(value), 0]));
    return dtype === "complex64" ? new Float32Array(parts) : new Float64Array(parts);
  }
  const elements = new (arrayFor(dtype))(flat.length);
  const isInteger = dtype.includes("int");
  flat.forEach((value, i) => {
    if (isComplex(value)) throw new DtypeError(`${operation}: ${dtype} cannot hold a complex number`);
    const number = dtype === "bool" ? Number(Number(value) !== 0) : Number(value);
    const whole =
      isInteger && Number.isFinite(number)
        ? BigInt(typeof value === "bigint" ? value : Math.trunc(number))
        : undefined;
    elements[i] = isInteger && dtype.endsWith("64") ? (whole ?? 0n) : number;
    if (isInteger && BigInt(elements[i] ?? 0) !== whole)
      throw new OverflowError(`${operation}: ${dtype} cannot hold ${String(value)}`);
  });
  return elements;
}

/** The result has the `wanted` dtype, or one that the device must cast to it. */
export function pack(operation: string, values: unknown, wanted?: Dtype): Packed {
  if (!ArrayBuffer.isView(values)) {
    const { flat, shape } = flatten(operation, values);
    const dtype = !wanted ? inferDtype(flat) : hasArray(wanted) ? wanted : "float64";
    return { bytes: bytesOf(operation, fill(operation, flat, dtype)), dtype, shape };
  }
  const own = ARRAY_DTYPES.get((values as TypedArray)[Symbol.toStringTag]);
  if (!own) throw new ArgumentError(`${operation}: a DataView has no dtype; fromBytes takes raw bytes`);
  const { length } = values as TypedArray;
  const bytes = bytesOf(operation, values);
  if (!wanted || !isComplexDtype(wanted)) return { bytes, dtype: own, shape: [length] };
  if ((own !== "float32" && own !== "float64") || length % 2)
    throw new DtypeError(
      `${operation}: ${wanted} takes pairs of float32 or float64, not ${length} of ${own}`,
    );
  return { bytes, dtype: own === "float32" ? "complex64" : "complex128", shape: [length / 2] };
}

export function nest(elements: TypedArray, dtype: Dtype, shape: readonly number[]): Nested<Scalar> {
  let next = 0;
  const take = () => elements[next++] ?? 0;
  const build = (depth: number): Nested<Scalar> => {
    const length = shape[depth];
    if (length !== undefined) return Array.from({ length }, () => build(depth + 1));
    if (isComplexDtype(dtype)) return { re: Number(take()), im: Number(take()) };
    return dtype === "bool" ? Boolean(take()) : take();
  };
  return build(0);
}

export const isQuantized = (dtype: Dtype): boolean => /^(i?q|mxfp)\d/.test(dtype);
