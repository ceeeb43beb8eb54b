import * as abi from "../../generated/onnx.js";
import type { Context, Dims, Dtype, Progress, Source, Values } from "../index.js";
import { ArgumentError, IoError, StateError, Tensor, UnsupportedError, internals } from "../index.js";
import type { Call, Runtime, WasmValue } from "../runtime.js";
import { Download, addressBeside } from "./download.js";

const { array, bool, dims, int32, int64, string, struct, tensor, uint32, uint64 } = internals.codecs;

/** An input or an output, as the model declares it. */
export interface ModelValue {
  dtype: string;
  /** A free length is its name, or null. The whole is null for any rank. */
  shape: (number | string | null)[] | null;
  optional: boolean;
}

/** A kind of node. */
export interface ModelOp {
  name: string;
  domain: string;
  opset: number;
  count: number;
}

/** Numbers and nested lists take the input's dtype. A typed array keeps its own, and needs `shape`. */
export type Input = Tensor | Values | { values: Values; shape: Dims };
export type Feed = Record<string, Input | undefined>;

export interface ModelOptions {
  /** Follows the download. `total` grows as files of external data turn up, or where a server names no size. */
  onProgress?: (progress: Progress) => void;
  /** Stops the load, which rejects with a CancelledError. */
  signal?: AbortSignal;
  /** Files of external data, by the names that the model has for them. Others are fetched from beside it. */
  externalData?: Record<string, Source>;
  /** For the random ops that name none. */
  seed?: number | bigint;
}

type Library = Record<abi.Export | "address_of_onnx_reader", (...values: WasmValue[]) => number>;
const library = (runtime: Runtime) => runtime.c as unknown as Library;

/** The codec of a struct's members. */
function members<T>(
  layout: { size: number; at: Record<string, number> },
  codecs: Record<string, internals.codecs.Codec>,
) {
  const fields = Object.entries(codecs).map(([name, codec]) => [name, [layout.at[name], codec]]);
  return struct<T>(
    layout.size,
    "struct_size" in layout.at,
    Object.fromEntries(fields) as Parameters<typeof struct>[2],
  );
}

// Unlike `dims`, this takes the count of -1 that stands for any rank.
const anyDims: internals.codecs.Codec = {
  ...dims,
  read: (runtime, address) => (int32.read(runtime, address) < 0 ? null : dims.read(runtime, address)),
};
const descCodec = members(abi.td_onnx_desc, {
  path: string,
  read: uint32,
  read_user: uint32,
  size: uint64,
  seed: uint64,
});
const feedCodec = members(abi.td_onnx_feed, {
  name: string,
  tensor,
  data: uint32,
  size: uint32,
  dtype: internals.dtype,
  shape: dims,
});
const valueCodec = members<{
  name: string;
  type_name: string;
  shape: number[] | null;
  symbols: string[];
  is_optional: boolean;
}>(abi.td_onnx_value, {
  name: string,
  type_name: string,
  shape: anyDims,
  symbols: array(string, (dims.size - 8) / int64.size),
  is_optional: bool,
});
const opCodec = members<ModelOp & { refusal: string }>(abi.td_onnx_op, {
  name: string,
  domain: string,
  refusal: string,
  opset: int64,
  count: int64,
});

/** All that `describe` fills in, for the indices from 0. */
function listAll<T>(
  call: Call,
  codec: internals.codecs.Codec<T>,
  describe: (index: number, address: number) => number,
): T[] {
  const address = Number(codec.pass(call, {}, "result"));
  const found: T[] = [];
  while (describe(found.length, address)) found.push(codec.read(call.runtime, address));
  return found;
}

function listValues(call: Call, pointer: number, role: number): [string, ModelValue][] {
  const values = listAll(call, valueCodec, (i, at) =>
    library(call.runtime).td_onnx_describe(pointer, role, i, at),
  );
  return values.map(({ name, type_name, shape, symbols, is_optional }) => {
    const lengths = shape?.map((length, axis) => (length < 0 ? symbols[axis] || null : length));
    return [name, { dtype: type_name, shape: lengths ?? null, optional: is_optional }];
  });
}

const listOps = (call: Call, pointer: number) =>
  listAll(call, opCodec, (i, at) => library(call.runtime).td_onnx_describe_op(pointer, i, at));

const collected = new FinalizationRegistry<[WeakRef<Runtime>, number]>(([owner, pointer]) => {
  const runtime = owner.deref();
  if (runtime?.pointer) library(runtime).td_onnx_close(pointer);
});

/** A model with its weights on the device. It belongs to no scope. */
export class Model {
  readonly inputs: Record<string, ModelValue>;
  readonly outputs: Record<string, ModelValue>;
  readonly ops: ModelOp[];
  readonly metadata = new Map<string, string>();
  readonly context: Context;
  readonly #outputNames: string[];
  #pointer: number;

  /** @internal */
  constructor(context: Context, call: Call, pointer: number) {
    this.context = context;
    this.#pointer = pointer;
    const outputs = listValues(call, pointer, abi.TD_ONNX_OUTPUT);
    this.#outputNames = outputs.map(([name]) => name);
    this.outputs = Object.fromEntries(outputs);
    this.inputs = Object.fromEntries(listValues(call, pointer, abi.TD_ONNX_INPUT));
    this.ops = listOps(call, pointer).map(({ name, domain, opset, count }) => ({
      name,
      domain,
      opset,
      count,
    }));
    const pair = call.allocate(2 * string.size);
    for (let i = 0; library(call.runtime).td_onnx_metadata(pointer, i, pair, pair + string.size); i++)
      this.metadata.set(...(array(string, 2).read(call.runtime, pair) as [string, string]));
    collected.register(this, [new WeakRef(context.runtime), pointer], this);
  }

  #use<T>(body: (call: Call, c: Library) => T): T {
    if (!this.#pointer) throw new StateError("onnx: the model has been disposed of");
    return this.context.runtime.scoped("onnx", (call) => body(call, library(call.runtime)));
  }

  /** The float initializers, by name. A feed may replace any of them. */
  weights(): Record<string, Tensor> {
    return this.#use((call, c) =>
      Object.fromEntries(
        listValues(call, this.#pointer, abi.TD_ONNX_WEIGHT).map(([name], i) => [
          name,
          this.context.adopt(c.td_onnx_weight(this.#pointer, i)),
        ]),
      ),
    );
  }

  #entry(call: Call, name: string, input: Input): object {
    if (input instanceof Tensor) return { name, tensor: input };
    const isShaped = Object(input) === input && "shape" in (input as object);
    const { values, shape } = isShaped
      ? (input as { values: Values; shape: Dims })
      : { values: input as Values, shape: undefined };
    const declared = this.inputs[name]?.dtype as Dtype;
    const wanted = internals.dtype.names.has(declared) ? declared : undefined;
    const { bytes, ...packed } = internals.pack(`onnx: the input "${name}"`, values, wanted);
    if (wanted && packed.dtype !== wanted && !ArrayBuffer.isView(values)) {
      // JavaScript has no array for this dtype, so the device converts it.
      const converted = this.context.tensor(values, shape, wanted);
      call.afterwards(() => {
        converted.dispose();
      });
      return { name, tensor: converted };
    }
    const data = call.allocate(bytes.length);
    call.runtime.memory.bytes(data, bytes.length).set(bytes);
    return { name, data, size: bytes.length, dtype: packed.dtype, shape: shape ?? packed.shape };
  }

  #pass(call: Call, feed: Feed): [number, WasmValue, number] {
    if (Object(feed) !== feed || feed instanceof Tensor || Array.isArray(feed))
      call.refuse("the feed", `an object with ${Object.keys(this.inputs).join(", ")}`, feed);
    const entries = Object.entries(feed).flatMap(([name, input]) =>
      input === undefined ? [] : [this.#entry(call, name, input)],
    );
    return [this.#pointer, array(feedCodec, entries.length).pass(call, entries, "feed"), entries.length];
  }

  #adopt(list: number): Record<string, Tensor> {
    const pointers = array(uint32, this.#outputNames.length).read(this.context.runtime, list >>> 0);
    return Object.fromEntries(
      this.#outputNames.flatMap((name, i) => (pointers[i] ? [[name, this.context.adopt(pointers[i])]] : [])),
    );
  }

  /**
   * The outputs by name. With a tensor among the inputs, they are lazy and fuse with the ops before and after
   * them. With host values alone, shapes that recur replay a recorded program, which is the fastest way.
   */
  async run(feed: Feed = {}): Promise<Record<string, Tensor>> {
    return this.#use((call, c) => {
      const given = this.#pass(call, feed);
      const start = (callback: number, user: number) =>
        c.td_onnx_run_async(...given, callback, user, call.error);
      return call.runtime.answer(call, "results_callback", start, (list) => this.#adopt(list));
    });
  }

  /** As `run`, at once, for a scope or a recorded step. Throws if a shape or a branch depends on device values. */
  apply(feed: Feed = {}): Record<string, Tensor> {
    return this.#use((call, c) => {
      const list = call.allocate(uint32.size * this.#outputNames.length);
      call.check(c.td_onnx_run(...this.#pass(call, feed), list, call.error));
      return this.#adopt(list);
    });
  }

  /** Frees the weights. Outputs live on, and so do runs under way. */
  dispose(): void {
    collected.unregister(this);
    if (this.context.runtime.pointer) library(this.context.runtime).td_onnx_close(this.#pointer);
    this.#pointer = 0;
  }

  [Symbol.dispose](): void {
    this.dispose();
  }
}

function open(call: Call, main: Download, user: number, seed: ModelOptions["seed"]): number {
  const c = library(call.runtime);
  const desc = {
    path: main.name || undefined,
    read: c.address_of_onnx_reader(),
    read_user: user,
    size: main.size,
    seed,
  };
  return call.checkPointer(c.td_onnx_open(descCodec.pass(call, desc, "options"), call.error));
}

function requireSupport(call: Call, pointer: number, where: string): void {
  const refused = listOps(call, pointer).filter(({ refusal }) => refusal);
  const names = refused.map(({ domain, name, refusal }) => `${domain}${domain && "."}${name} (${refusal})`);
  if (names.length) throw new UnsupportedError(`${where || "onnx"}: not supported: ${names.join(", ")}`);
}

/** Downloads a model and uploads its weights. One with unsupported ops is refused, with all of them named. */
export async function loadModel(
  context: Context,
  source: Source,
  options: ModelOptions = {},
): Promise<Model> {
  const { onProgress, signal, externalData = {}, seed, ...others } = options;
  const runtime = (context as Partial<Context> | undefined)?.runtime;
  if (!runtime || !("td_onnx_open" in runtime.c))
    throw new ArgumentError('loadModel: the context must come from the createContext of "treadle/onnx"');
  for (const key of Object.keys(others))
    throw new ArgumentError(
      `loadModel: there is no option "${key}"; there are onProgress, signal, externalData, seed`,
    );

  const c = library(runtime);
  const files = new Map<string, Download>();
  async function download(name: string, from: Source): Promise<Download> {
    const before = [...files.values()].reduce((sum, file) => sum + file.size, 0);
    const file = await new Download().fetch(from, signal, (loaded, total) =>
      onProgress?.({ loaded: before + loaded, total: before + total }),
    );
    files.set(name, file);
    return file;
  }
  const main = await download("", source);
  const user = runtime.register((file, offset, into, size, error) => {
    if (files.get(runtime.memory.string(file))?.read(Number(offset), runtime.memory.bytes(into, size >>> 0)))
      return 0;
    return runtime.report(error, {
      status: "format",
      message: `it ends before byte ${Number(offset) + size}`,
      line: 0,
    });
  });
  let pointer = 0;
  try {
    runtime.scoped("loadModel", (call) => {
      requireSupport(call, (pointer = open(call, main, user, seed)), main.name);
    });
    for (let i = 0, name; (name = runtime.memory.string(c.td_onnx_external_file(pointer, i))); i++) {
      const from = Object.hasOwn(externalData, name) ? externalData[name] : addressBeside(source, name);
      if (!from)
        throw new IoError(`${main.name || "onnx"}: it needs the file "${name}"; pass that in externalData`);
      await download(name, from);
    }
    return runtime.scoped("loadModel", (call) => {
      call.check(c.td_onnx_upload(pointer, runtime.pointer, call.error));
      return new Model(context, call, pointer);
    });
  } catch (error) {
    c.td_onnx_close(pointer);
    throw error;
  } finally {
    runtime.callbacks.delete(user);
  }
}
