// How each C type of the API is passed to the module, written into its memory, and read from it.
import { ArgumentError, LimitError, OverflowError } from "./errors.js";
import { Resource } from "./ownership.js";
import type { Call, Runtime, WasmValue } from "./runtime.js";
import type { Complex } from "./types.js";

const MAX_RANK = 20;

export interface Codec<T = unknown> {
  size: number;
  /** As an argument. A list is two: its address and its count. */
  pass(call: Call, value: unknown, name: string): WasmValue;
  write(call: Call, address: number, value: unknown, name: string): void;
  read(runtime: Runtime, address: number): T;
  isList?: true;
}

type Storage = "Uint8" | "Int32" | "Uint32" | "BigInt64" | "BigUint64" | "Float64";

function scalar<T>(
  storage: Storage,
  pass: Codec["pass"],
  decode: (value: number, runtime: Runtime) => T,
): Codec<T> {
  return {
    size: Number(/\d+/.exec(storage)) / 8,
    pass,
    write(call, address, value, name) {
      const passed = pass(call, value, name) as never;
      call.runtime.memory.view[`set${storage}`](address, passed, true);
    },
    read: (runtime, address) => decode(Number(runtime.memory.view[`get${storage}`](address, true)), runtime),
  };
}

/** One that is passed by its address. */
function compound<T>(size: number, write: Codec["write"], read: Codec<T>["read"]): Codec<T> {
  return {
    size,
    write,
    read,
    pass(call, value, name) {
      const address = call.allocate(size);
      write(call, address, value, name);
      return address;
    },
  };
}

function integer(storage: Storage, least: number, past: number): Codec<number> {
  const convert = storage.startsWith("Big") ? BigInt : Number;
  return scalar(
    storage,
    (call, value, name) =>
      (typeof value === "bigint" || Number.isInteger(value)) &&
      (value as number) >= least &&
      (value as number) < past
        ? convert(value as number)
        : call.refuse(name, `an integer that fits ${storage.replace("Big", "").toLowerCase()}`, value),
    Number,
  );
}

export const int32 = integer("Int32", -(2 ** 31), 2 ** 31);
export const uint32 = integer("Uint32", 0, 2 ** 32);
export const int64 = integer("BigInt64", -(2 ** 63), 2 ** 63);
export const uint64 = integer("BigUint64", 0, 2 ** 64);

export const double = scalar(
  "Float64",
  (call, value, name) => (typeof value === "number" ? value : call.refuse(name, "a number", value)),
  Number,
);

export const bool = scalar(
  "Uint8",
  (call, value, name) =>
    typeof value === "boolean" ? Number(value) : call.refuse(name, "true or false", value),
  Boolean,
);

export const string = scalar(
  "Uint32",
  (call, value, name) =>
    typeof value === "string" && !value.includes("\0")
      ? call.string(value)
      : call.refuse(name, "a string without NUL", value),
  (address, runtime) => runtime.memory.string(address),
);

export function characters(capacity: number): Codec<string> {
  return compound(
    capacity,
    (call, address, value) => {
      call.runtime.memory.writeString(address, capacity, String(value));
    },
    (runtime, address) => runtime.memory.string(address),
  );
}

export interface Enumeration<T> extends Codec<T> {
  names: Map<T, number>;
  nameOf: (number: number) => T;
}

export function enumeration<T extends string>(values: Record<T, number>): Enumeration<T> {
  const names = new Map(Object.entries(values) as [T, number][]);
  const numbers = new Map([...names].map(([name, number]) => [number, name]));
  const nameOf = (number: number) => numbers.get(number) as T;
  const codec = scalar(
    "Int32",
    (call, value, name) =>
      names.get(value as T) ?? call.refuse(name, `one of ${[...names.keys()].join(", ")}`, value),
    nameOf,
  );
  return { ...codec, names, nameOf };
}

function listFrom(call: Call, value: unknown, name: string): ArrayLike<unknown> {
  const isList = Array.isArray(value) || (ArrayBuffer.isView(value) && "length" in value);
  return isList ? (value as ArrayLike<unknown>) : call.refuse(name, "a list", value);
}

export function bits<T extends string>(flag: Enumeration<T>): Codec<T[]> {
  return scalar(
    "Uint32",
    (call, value, name) =>
      Array.from(listFrom(call, value, name)).reduce<number>(
        (all, one) => all | Number(flag.pass(call, one, name)),
        0,
      ),
    (all) => [...flag.names].flatMap(([name, bit]) => (all & bit ? [name] : [])),
  );
}

export function array<T>(element: Codec<T>, count: number): Codec<T[]> {
  return compound(
    element.size * count,
    (call, address, value, name) => {
      const items = listFrom(call, value, name);
      for (let i = 0; i < count; i++)
        element.write(call, address + i * element.size, items[i], `${name}[${i}]`);
    },
    (runtime, address) =>
      Array.from({ length: count }, (_, i) => element.read(runtime, address + i * element.size)),
  );
}

/** A pointer and the count that follows it. */
export function list(element: Codec): Codec<undefined> {
  const pass: Codec["pass"] = (call, value, name) =>
    array(element, listFrom(call, value, name).length).pass(call, value, name);
  return {
    size: 8,
    isList: true,
    pass,
    write(call, address, value, name) {
      uint32.write(call, address, pass(call, value, name), name);
      uint32.write(call, address + 4, (value as unknown[]).length, name);
    },
    read: () => undefined,
  };
}

export const dims = compound(
  8 + 8 * MAX_RANK,
  (call, address, value, name) => {
    const values = typeof value === "number" ? [value] : listFrom(call, value, name);
    if (values.length > MAX_RANK)
      throw new LimitError(
        `${call.operation}: ${name} has ${values.length} entries, past the limit of ${MAX_RANK} axes`,
      );
    int32.write(call, address, values.length, name);
    array(int64, values.length).write(call, address + 8, values, name);
  },
  (runtime, address) => array(int64, int32.read(runtime, address)).read(runtime, address + 8),
);

/** Dims, where null is every axis. */
export const axes = compound(
  dims.size,
  (call, address, value, name) => {
    (value === null ? int32 : dims).write(call, address, value ?? -1, name);
  },
  () => undefined,
);

/** Members that are undefined or null stay zero, which means their default. */
export function struct<T>(
  size: number,
  startsWithSize: boolean,
  fields: Record<string, [offset: number, codec: Codec]>,
): Codec<T> {
  return compound(
    size,
    (call, address, value, name) => {
      if (typeof value !== "object" || !value) return call.refuse(name, "an object", value);
      if (startsWithSize) uint32.write(call, address, size, name);
      for (const [key, member] of Object.entries(value)) {
        const field = Object.hasOwn(fields, key) ? fields[key] : undefined;
        if (!field)
          throw new ArgumentError(
            `${call.operation}: there is no option "${key}"; there are ${Object.keys(fields).join(", ")}`,
          );
        if (member !== undefined && member !== null) field[1].write(call, address + field[0], member, key);
      }
    },
    (runtime, address) =>
      Object.fromEntries(
        Object.entries(fields).map(([key, [offset, codec]]) => [key, codec.read(runtime, address + offset)]),
      ) as T,
  );
}

/** A WebGPU object, known by one of its methods, since Node has no globals for the classes. */
export function object(kind: string, method: string): Codec {
  return scalar(
    "Uint32",
    (call, value, name) => {
      if (typeof value !== "object" || !value || !(method in value))
        return call.refuse(name, `a ${kind}`, value);
      const { objects } = call.runtime.host;
      const number = objects.add(value);
      call.afterwards(() => objects.release(number));
      return number;
    },
    (number, runtime) => runtime.host.objects.get(number),
  );
}

export const buffer = object("GPUBuffer", "mapAsync");
export const texture = object("GPUTexture", "createView");
export const commandEncoder = object("GPUCommandEncoder", "beginComputePass");

const ALL_LAYERS = 0xffffffff;
export const layer: Codec<number> = {
  ...uint32,
  pass: (call, value, name) => uint32.pass(call, value === "all" ? ALL_LAYERS : value, name),
};

export function isComplex(value: unknown): value is Complex {
  const { re, im } = Object(value) as Partial<Complex>;
  return typeof re === "number" && typeof im === "number";
}

// The C scope of the call owns a scalar's tensor.
function passTensor(call: Call, value: unknown, name: string): number {
  if (value instanceof Resource && "shape" in value) return value.pointerFor(call);
  const { c, pointer: context } = call.runtime;
  if (typeof value === "boolean")
    return c.td_not_equal(c.td_scalar_int(context, BigInt(value)), c.td_scalar_int(context, 0n));
  if (typeof value === "number")
    return Number.isSafeInteger(value) && !Object.is(value, -0)
      ? c.td_scalar_int(context, BigInt(value))
      : c.td_scalar(context, value);
  if (typeof value === "bigint") {
    if (value === BigInt.asIntN(64, value)) return c.td_scalar_int(context, value);
    if (value === BigInt.asUintN(64, value)) return c.td_scalar_uint(context, value);
    throw new OverflowError(`${call.operation}: ${value} does not fit 64 bits`);
  }
  return isComplex(value)
    ? c.td_scalar_complex(context, value.re, value.im)
    : call.refuse(name, "a tensor or a scalar", value);
}

export const tensor = scalar("Uint32", (call, value, name) => passTensor(call, value, name) >>> 0, Number);
