import * as api from "../generated/api.js";
import * as codecs from "./codecs.js";
import { ArgumentError, NoAdapterError, ShapeError, StateError, errorFrom } from "./errors.js";
import { type LoadOptions, type Source, type Weights, load } from "./files/load.js";
import { descriptorFor, requestAdapter, requestDevice } from "./host/adapter.js";
import type { Pipeline } from "./host/pipeline.js";
import { type ModuleSource, loadModule } from "./module.js";
import { defineOperations } from "./operation.js";
import { Scope } from "./ownership.js";
import { Program } from "./program.js";
import { type Call, Runtime } from "./runtime.js";
import { Tensor } from "./tensor.js";
import type { Dims, Operand, Values } from "./types.js";
import { bytesOf, pack } from "./values.js";

export interface CreateOptions extends api.ContextOptions {
  /** The adapter to make a device on; or the one that `device` came from, where that does not tell. */
  adapter?: GPUAdapter | undefined;
  /** In place of `navigator.gpu`. */
  gpu?: GPU | undefined;
  /** Where treadle.wasm is, if not beside the script; or a module with more C code linked in. */
  wasm?: ModuleSource | undefined;
  /** What that code imports. */
  imports?: WebAssembly.Imports | undefined;
  /** Without an adapter, use the CPU backend instead of rejecting; `info.fallbackReason` then says why. */
  fallback?: "cpu" | undefined;
  /** TREADLE_TUNING, TREADLE_LIMITS and TREADLE_SAFE_PATHS; in Node, `process.env` by default. */
  environment?: Record<string, string | undefined> | undefined;
}

/** docs/custom-kernels.md says what the WGSL declares and may call. */
export interface Kernel {
  name?: string;
  wgsl: string;
  inputs?: Record<string, Operand>;
  outputs: Record<string, { dtype: api.Dtype; shape: Dims; flags?: readonly api.OutputFlag[] }>;
  /** Workgroups on up to three axes. */
  grid?: Dims;
}

export interface Profile {
  entries: api.ProfileEntry[];
  /** A row for each kernel, the most costly first. */
  table: string;
  /** JSON for chrome://tracing and Perfetto. */
  trace: string;
}

const tensorList = codecs.list(codecs.tensor);

export interface Context extends api.ContextOps {}

/** A device with its memory, caches and pending work. */
export class Context {
  /** @internal */
  readonly runtime: Runtime;
  readonly info: api.DeviceInfo;
  /** Undefined on the CPU backend. */
  readonly device: GPUDevice | undefined;
  readonly #ownsDevice: boolean;
  #isRecording = false;

  /** @internal */
  constructor(runtime: Runtime, device: GPUDevice | undefined, ownsDevice: boolean) {
    this.runtime = runtime;
    this.device = device;
    this.#ownsDevice = ownsDevice;
    this.info = this.#describe("td_context_info", api.deviceInfo);
  }

  /** @internal */
  get context(): this {
    return this;
  }

  #describe<T>(getter: "td_context_info" | "td_context_stats", codec: codecs.Codec<T>): T {
    return this.runtime.scoped(getter.slice(11), (call) => {
      const address = Number(codec.pass(call, {}, "result"));
      this.runtime.c[getter](this.runtime.pointer, address);
      return codec.read(this.runtime, address);
    });
  }

  get version(): string {
    return this.runtime.memory.string(this.runtime.c.td_version());
  }

  /** The probes that the adapter failed, for which slower code gives the same results (docs/other-gpus.md). */
  get safePaths(): api.Probe[] {
    const failed = this.runtime.scoped("safePaths", ({ runtime }) =>
      runtime.c.td_context_probe(runtime.pointer),
    );
    return [1, 2, 4, 8, 16].filter((bit) => failed & bit).map((bit) => api.probe.nameOf(bit));
  }

  /** Counts since the context was created, and the size of WebAssembly's memory. */
  stats(): api.Stats & { heapBytes: number } {
    return {
      ...this.#describe("td_context_stats", api.stats),
      heapBytes: this.runtime.memory.wasm.buffer.byteLength,
    };
  }

  /** @internal Retains a C tensor, or throws what poisoned it. */
  adopt(pointer: number): Tensor {
    const { c } = this.runtime;
    if (c.td_check(pointer, 0))
      this.runtime.call("tensor", (call) => {
        call.check(c.td_check(pointer, call.error));
      });
    return new Tensor(this, c.td_retain(pointer));
  }

  /** @internal */
  adoptAll(call: Call, count: number, fill: (address: number) => void): Tensor[] {
    const address = call.allocate(4 * count);
    fill(address);
    return codecs
      .array(codecs.uint32, count)
      .read(this.runtime, address)
      .map((pointer) => this.adopt(pointer));
  }

  /** The bytes that so many elements take. */
  byteCount(dtype: api.Dtype, elements: number): number {
    return this.runtime.call("byteCount", (call) => {
      const code = api.dtype.pass(call, dtype, "dtype");
      return (elements / this.runtime.c.td_dtype_block(code)) * this.runtime.c.td_dtype_size(code);
    });
  }

  /** NumPy 2's promotion. */
  promoteTypes(a: api.Dtype, b: api.Dtype): api.Dtype {
    return this.runtime.call("promoteTypes", (call) =>
      api.dtype.nameOf(
        this.runtime.c.td_promote_types(api.dtype.pass(call, a, "a"), api.dtype.pass(call, b, "b")),
      ),
    );
  }

  /** @internal The bytes pass through the module's memory a few MiB at a time. */
  upload(operation: string, pieces: Uint8Array[], shape: Dims, dtype: api.Dtype): Tensor {
    const { c, memory } = this.runtime;
    return this.runtime.scoped(operation, (call) => {
      const described = [api.dtype.pass(call, dtype, "dtype"), codecs.dims.pass(call, shape, "shape")];
      const lengths = typeof shape === "number" ? [shape] : Array.from(shape, Number);
      const wanted = this.byteCount(
        dtype,
        lengths.reduce((product, length) => product * length, 1),
      );
      const given = pieces.reduce((sum, piece) => sum + piece.length, 0);
      if (wanted !== given && Number.isInteger(wanted) && wanted >= 0)
        throw new ShapeError(
          `${operation}: ${dtype} (${lengths.join(", ")}) takes ${wanted} bytes, not ${given}`,
        );
      const waiting = [...pieces].reverse();
      const reader = call.callback("reader", (into, size) => {
        for (let done = 0, piece; done < size && (piece = waiting.pop()); done += piece.length) {
          memory.bytes(into + done, size - done).set(piece.subarray(0, size - done));
          if (piece.length > size - done) waiting.push(piece.subarray(size - done));
        }
        return 0;
      });
      return this.adopt(c.td_from_reader(this.runtime.pointer, ...described, ...reader));
    });
  }

  /**
   * Copies row-major values to the device. A typed array gives its own dtype; numbers give float32, bigints
   * int64 and `{ re, im }` complex64. For a complex `dtype`, a typed array holds pairs.
   */
  tensor(values: Values, shape?: Dims | null, dtype?: api.Dtype): Tensor {
    const packed = pack("tensor", values, dtype);
    const uploaded = this.upload("tensor", [packed.bytes], shape ?? packed.shape, packed.dtype);
    if (!dtype || dtype === packed.dtype) return uploaded;
    using source = uploaded;
    return source.astype(dtype);
  }

  /** Copies elements in NumPy's byte layout, or the blocks of a quantized dtype. */
  fromBytes(bytes: ArrayBuffer | ArrayBufferView, shape: Dims, dtype: api.Dtype): Tensor {
    return this.upload("fromBytes", [bytesOf("fromBytes", bytes)], shape, dtype);
  }

  /** Streams a safetensors or GGUF file to the device. */
  load(source: Source, options?: LoadOptions): Promise<Weights> {
    return load(this, source, options);
  }

  /** Views of one shape, in which `lines[i]` runs along axis i. `cartesian` swaps the first two axes. */
  meshgrid(lines: readonly Tensor[], cartesian = false): Tensor[] {
    return this.runtime.scoped("meshgrid", (call) => {
      const given = [
        tensorList.pass(call, lines, "lines"),
        lines.length,
        codecs.bool.pass(call, cartesian, "cartesian"),
      ];
      return this.adoptAll(call, lines.length, (grids) => {
        call.check(this.runtime.c.td_meshgrid(...given, grids, call.error));
      });
    });
  }

  /** einsum with numbers for letters: `labels[i]` names the axes of `operands[i]`. */
  einsumLabels(operands: readonly Tensor[], labels: readonly Dims[], output: Dims): Tensor {
    return this.runtime.scoped("einsumLabels", (call) => {
      const list = tensorList.pass(call, operands, "operands");
      const named = codecs.array(codecs.dims, operands.length).pass(call, labels, "labels");
      return this.adopt(
        this.runtime.c.td_einsum_labels(
          list,
          operands.length,
          named,
          codecs.dims.pass(call, output, "output"),
        ),
      );
    });
  }

  /**
   * An elementwise op that fuses like a built-in: one WGSL expression of the operands x0, x1, ... Its type
   * must be that of `dtype`, which is the operands' promoted dtype by default.
   */
  expression(wgsl: string, operands: readonly Operand[], dtype?: api.Dtype): Tensor {
    return this.runtime.scoped("expression", (call) => {
      const text = codecs.string.pass(call, wgsl, "wgsl");
      const code = dtype ? api.dtype.pass(call, dtype, "dtype") : 0;
      const list = tensorList.pass(call, operands, "operands");
      return this.adopt(this.runtime.c.td_expression(text, code, list, operands.length));
    });
  }

  /** The caller's own WGSL as a lazy op. Gives the outputs by name. */
  custom<K extends Kernel>(kernel: K): Record<keyof K["outputs"], Tensor> {
    return this.runtime.scoped("custom", (call) => {
      if (!(kernel as Partial<Kernel> | undefined)?.outputs)
        call.refuse("the kernel", "an object with wgsl and outputs", kernel);
      const inputs = Object.entries(kernel.inputs ?? {}).map(([name, tensor]) => ({ name, tensor }));
      const outputs = Object.entries(kernel.outputs).map(([name, output]) => ({ ...output, name }));
      const desc = api.kernelDesc.pass(call, { ...kernel, inputs, outputs }, "kernel");
      const results = this.adoptAll(call, outputs.length, (address) => {
        call.check(
          this.runtime.c.td_check(this.runtime.c.td_custom(this.runtime.pointer, desc, address), call.error),
        );
      });
      return Object.fromEntries(outputs.map(({ name }, i) => [name, results[i]])) as Record<
        keyof K["outputs"],
        Tensor
      >;
    });
  }

  /**
   * Disposes of the tensors that `body` makes, but for those in its result. The scope ends when `body`
   * returns, which for an async function is at its first `await`. Without `body`, it ends at `end()`.
   */
  scope<T>(body: () => T): T;
  scope(): Scope;
  scope(body?: () => unknown): unknown {
    if (!body) return new Scope(this.runtime);
    using scope = new Scope(this.runtime);
    return scope.end(body());
  }

  #plan(symbol: "td_eval" | "td_compile", tensors: Tensor[]): void {
    this.runtime.scoped(symbol.slice(3), (call) => {
      call.check(
        this.runtime.c[symbol](tensorList.pass(call, tensors, "tensors"), tensors.length, call.error),
      );
    });
  }

  /** Starts computing the tensors, fused together, and keeps their values. Never waits. */
  eval(...tensors: Tensor[]): void {
    this.#plan("td_eval", tensors);
  }

  #needs(tensors: Tensor[]): Pipeline[] {
    return this.runtime.host.gather(() => {
      this.#plan("td_compile", tensors);
    });
  }

  async #compileAhead(pipelines: Pipeline[]): Promise<void> {
    const failure = await this.runtime.host.compile(pipelines);
    if (failure) throw errorFrom(failure);
  }

  /**
   * Compiles, in the background, the kernels that `eval` of these tensors would need, and runs nothing.
   * With no tensors, it compiles all that has been planned and has not run, as by C code linked in.
   */
  async compile(...tensors: Tensor[]): Promise<void> {
    await this.#compileAhead(tensors.length ? this.#needs(tensors) : [...this.runtime.host.uncompiled]);
  }

  /**
   * Calls `step` once, in a scope, records what it assigns to variables, and compiles that in the
   * background. Changes no variable. Inputs that vary between runs are variables, set by `write`.
   */
  async record(step: () => unknown): Promise<Program> {
    let program!: Program;
    const pipelines = this.runtime.host.gather(() => (program = this.recordNow(step)));
    await this.#compileAhead(pipelines).catch((error: unknown) => {
      program.dispose();
      throw error;
    });
    return program;
  }

  /** @internal */
  recordNow(step: () => unknown): Program {
    return this.runtime.scoped("record", (call) => {
      const thrown: unknown[] = [];
      const callback = call.callback("step", (error) => {
        this.#isRecording = true;
        try {
          using scope = this.scope();
          if (scope.end(step() instanceof Promise))
            throw new StateError("record: the step must not be async");
          return 0;
        } catch (cause) {
          thrown.push(cause);
          return this.runtime.report(error, { status: "cancelled", message: "", line: 0 });
        } finally {
          this.#isRecording = false;
        }
      });
      const pointer = this.runtime.c.td_record(this.runtime.pointer, ...callback, call.error);
      if (thrown.length) throw thrown[0];
      return new Program(this.runtime, call.checkPointer(pointer));
    });
  }

  /** Flushes, and resolves when the device is idle. Rejects if it has failed, or once for a kernel that did not compile. */
  async synchronize(): Promise<void> {
    this.flush();
    if (this.device) await this.runtime.host.idle();
    this.flush();
    const [failure] = this.runtime.host.lateFailures.splice(0);
    if (failure) throw errorFrom(failure);
  }

  /** Times each dispatch that `body` causes. A device needs the feature "timestamp-query" for it. */
  async profile(body: () => unknown): Promise<Profile> {
    const { runtime } = this;
    const { c } = runtime;
    runtime.scoped("profile", (call) => {
      call.check(c.td_profile_begin(runtime.pointer, call.error));
    });
    const end = () =>
      runtime.scoped("profile", (call) =>
        runtime.answer(
          call,
          "profile_callback",
          (callback, user) => c.td_profile_end_async(runtime.pointer, callback, user, call.error),
          (profile) => this.#takeProfile(profile),
        ),
      );
    try {
      await body();
    } catch (error) {
      await end().catch(() => undefined);
      throw error;
    }
    return end();
  }

  #takeProfile(profile: number): Profile {
    const { c } = this.runtime;
    return this.runtime.call("profile", (call) => {
      call.afterwards(() => c.td_profile_destroy(profile));
      const address = Number(api.profileEntry.pass(call, {}, "entry"));
      const entries: api.ProfileEntry[] = [];
      while (c.td_profile_get(profile, entries.length, address))
        entries.push(api.profileEntry.read(this.runtime, address));
      return {
        entries,
        table: call.text(c.td_profile_table(profile, call.error)),
        trace: call.text(c.td_profile_trace(profile, call.error)),
      };
    });
  }

  /** Fails pending reads and frees the device's memory, and the device if the context made it. */
  destroy(): void {
    const { pointer } = this.runtime;
    if (this.#isRecording) throw new StateError("destroy: not allowed inside a recorded step");
    if (!pointer) return;
    this.runtime.pointer = 0;
    this.runtime.c.td_context_destroy(pointer);
    if (this.#ownsDevice) this.device?.destroy();
  }

  [Symbol.dispose](): void {
    this.destroy();
  }
}

defineOperations(Context.prototype, api.contextOps);

function wantedFeatures({ c, memory }: Runtime): string[] {
  const names: string[] = [];
  for (let name; (name = c.tdi_web_wanted_feature(names.length));) names.push(memory.string(name));
  return names;
}

/**
 * Works on `device`, within its limits and features, or else on a device of its own with the adapter's best.
 * Without WebGPU it rejects with a NoAdapterError; the CPU backend has to be asked for, as the `backend` or the `fallback`.
 */
export async function createContext(options: CreateOptions = {}): Promise<Context> {
  if ("createBuffer" in options) throw new ArgumentError("createContext: pass the device as { device }");
  const { fallback, ...rest } = options;
  if (![undefined, "cpu"].includes(fallback))
    throw new ArgumentError(`createContext: fallback must be "cpu", not ${JSON.stringify(fallback)}`);
  try {
    return await open(rest);
  } catch (error) {
    if (!fallback || !(error instanceof NoAdapterError)) throw error;
    const context = await open({ ...rest, backend: "cpu", adapter: undefined });
    context.info.fallbackReason = error.message.replace(/; createContext.*/, "");
    return context;
  }
}

async function open(options: CreateOptions): Promise<Context> {
  const { adapter: givenAdapter, gpu, wasm, imports, environment = {}, ...desc } = options;
  const runtime = new Runtime();
  const ownsDevice = desc.backend !== "cpu" && !desc.device;
  const [adapter] = await Promise.all([
    givenAdapter ?? (ownsDevice ? requestAdapter(gpu, desc.power) : undefined),
    loadModule(wasm).then((module) => runtime.start(module, environment, imports)),
  ]);
  if (ownsDevice && adapter) {
    const isBaseline = environment.TREADLE_LIMITS === "baseline" || desc.flags?.includes("baseline");
    desc.device = await requestDevice(
      adapter,
      isBaseline ? {} : descriptorFor(adapter, wantedFeatures(runtime)),
    );
  }
  try {
    runtime.call("createContext", (call) => {
      const address = api.contextDesc.pass(call, desc, "options");
      if (desc.device) runtime.host.use(desc.device, adapter);
      runtime.pointer = call.checkPointer(runtime.c.td_context_create(address, call.error));
    });
  } catch (error) {
    if (ownsDevice) desc.device?.destroy();
    throw error;
  }
  // C cannot wait for a probe when a kernel first needs one.
  if (runtime.c.td_context_probe(runtime.pointer)) await runtime.host.mapped();
  runtime.host.lateFailures.length = 0;
  return new Context(runtime, desc.device, ownsDevice);
}
