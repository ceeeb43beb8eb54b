import * as api from "../generated/api.js";
import * as codecs from "./codecs.js";
import type { Context } from "./context.js";
import { ShapeError } from "./errors.js";
import { defineOperations } from "./operation.js";
import { Resource } from "./ownership.js";
import type { Call } from "./runtime.js";
import type { Nested, Scalar, TypedArray, Values } from "./types.js";
import { arrayFor, hasArray, isQuantized, nest, pack } from "./values.js";

const [COPY_SRC, STORAGE] = [4, 128];
const OPEN_END = -(2n ** 63n);

export interface Tensor extends api.TensorOps {}

/** A lazy n-dimensional value. Ops return at once; the device works when something is read or evaluated. */
export class Tensor extends Resource {
  readonly #context: Context;
  #shape: readonly number[] | undefined;

  /** @internal */
  constructor(context: Context, pointer: number) {
    super(context.runtime, pointer, "td_release");
    this.#context = context;
  }

  #use<T>(operation: string, body: (call: Call, self: number) => T): T {
    return this.#context.runtime.scoped(operation, (call) => body(call, this.pointerFor(call)));
  }

  #dims(getter: "td_shape" | "td_strides"): readonly number[] {
    return this.#use(getter.slice(3), (call, self) => {
      const address = call.allocate(codecs.dims.size);
      call.runtime.c[getter](address, self);
      return Object.freeze(codecs.dims.read(call.runtime, address));
    });
  }

  get context(): Context {
    return this.#context;
  }

  get dtype(): api.Dtype {
    return this.#use("dtype", ({ runtime }, self) => api.dtype.nameOf(runtime.c.td_dtype_of(self)));
  }

  get shape(): readonly number[] {
    return (this.#shape ??= this.#dims("td_shape"));
  }

  get rank(): number {
    return this.shape.length;
  }

  get size(): number {
    return this.shape.reduce((product, length) => product * length, 1);
  }

  /** Where the elements lie in the tensor's storage, counted in elements, as is `offset`. */
  get strides(): readonly number[] {
    return this.#dims("td_strides");
  }

  get offset(): number {
    return this.#use("offset", ({ runtime }, self) => Number(runtime.c.td_offset(self)));
  }

  /** Whether it takes `assign` and `write`: a variable, an imported buffer, or a view of either. */
  get isVariable(): boolean {
    return this.#use("isVariable", ({ runtime }, self) => Boolean(runtime.c.td_is_variable(self)));
  }

  /** Python's `start:stop:step` along one axis. An end may be negative, past the axis, or null. */
  slice(axis: number, start?: number | null, stop?: number | null, step = 1): Tensor {
    return this.#use("slice", (call, self) => {
      const range = Object.entries({ start: start ?? OPEN_END, stop: stop ?? OPEN_END, step }).map(
        ([name, value]) => codecs.int64.pass(call, value, name),
      );
      return this.#context.adopt(
        call.runtime.c.td_slice(self, codecs.int32.pass(call, axis, "axis"), ...range),
      );
    });
  }

  /** A view for each index of `axis`. */
  unstack(axis = 0): Tensor[] {
    return this.#use("unstack", (call, self) => {
      const along = codecs.int32.pass(call, axis, "axis");
      const count = this.shape.at(axis) ?? 0;
      return this.#context.adoptAll(call, count, (parts) => {
        call.check(call.runtime.c.td_unstack(self, along, parts, count, call.error));
      });
    });
  }

  /** The elements as NumPy lays them out in row-major order; of a quantized tensor, its blocks. */
  async readBytes(): Promise<Uint8Array<ArrayBuffer>> {
    const { runtime } = this.#context;
    using source = this.#context
      .scope(() => (isQuantized(this.dtype) ? this.bitcast("uint8") : this).snapshot())
      .keep();
    const size = this.#context.byteCount(source.dtype, source.size);
    const into = runtime.allocate("read", size);
    try {
      return await source.#use("read", (call, self) => {
        const answer = runtime.answer(
          call,
          "read_callback",
          (callback, user) => runtime.c.td_read_async(self, into, size, callback, user, call.error),
          () => runtime.memory.bytes(into, size).slice(),
        );
        // While a snapshot lives, the next assignment to its variable has to copy it.
        source.dispose();
        return answer;
      });
    } finally {
      runtime.c.free(into);
    }
  }

  /**
   * The elements that it has at this call, in row-major order. Bools are bytes, complex numbers are pairs of
   * floats, and float16, bfloat16 and quantized values come as a Float32Array.
   */
  async read(): Promise<TypedArray> {
    const { dtype } = this;
    const bytes = await this.#context.scope(() =>
      (hasArray(dtype) ? this : this.astype("float32")).readBytes(),
    );
    return new (arrayFor(dtype))(bytes.buffer);
  }

  /** Nested arrays of numbers, bigints for 64-bit integers, booleans, or `{ re, im }`. */
  async toArray(): Promise<Nested<Scalar>> {
    const { dtype, shape } = this;
    return nest(await this.read(), dtype, shape);
  }

  /** The only element. */
  async item(): Promise<Scalar> {
    const { dtype, shape, size } = this;
    if (size !== 1)
      throw new ShapeError(`item: the shape (${shape.join(", ")}) has ${size} elements, not one`);
    return nest(await this.read(), dtype, []) as Scalar;
  }

  /** Sets a variable from as many values as it has elements, without waiting. */
  write(values: Values): void {
    const { dtype, shape } = this;
    const packed = pack("write", values, dtype);
    if (packed.dtype !== dtype) {
      using converted = this.#context.tensor(values, shape, dtype);
      this.assign(converted);
      return;
    }
    this.#use("write", (call, self) => {
      const { length } = packed.bytes;
      const data = call.allocate(length);
      call.runtime.memory.bytes(data, length).set(packed.bytes);
      call.check(call.runtime.c.td_write(self, data, length, call.error));
    });
  }

  /**
   * Evaluates it, flushes, and tells where it lies, copying nothing. The buffer is borrowed: it holds the
   * value while the tensor lives, and follows a variable. `usage` is GPUBufferUsage bits that it must have.
   */
  exportBuffer(usage = 0): api.BufferView {
    return this.#use("exportBuffer", (call, self) => {
      const { runtime } = call;
      const address = Number(api.bufferView.pass(call, {}, "view"));
      call.check(runtime.c.td_export(self, codecs.uint32.pass(call, usage, "usage"), address, call.error));
      const view = api.bufferView.read(runtime, address);
      runtime.host.share(view.buffer);
      return view;
    });
  }

  /** Copies it, packed, into a new buffer of the caller's own, with `usage` and COPY_DST, and flushes. */
  toNewBuffer(usage: number, label = ""): GPUBuffer {
    return this.#use("toNewBuffer", (call, self) => {
      const { c, host } = call.runtime;
      const given = [codecs.uint32.pass(call, usage, "usage"), codecs.string.pass(call, label, "label")];
      const number = call.checkPointer(c.td_to_new_buffer(self, ...given, call.error));
      const buffer = host.objects.get(number) as GPUBuffer;
      host.share(buffer);
      host.objects.release(number);
      return buffer;
    });
  }

  /**
   * A packed copy in another context. Between contexts on one device, it does not pass through the host. It
   * rejects if the value depends on a fault, such as an index out of range.
   */
  async toContext(context: Context): Promise<Tensor> {
    const { dtype, shape, size } = this;
    const { device } = this.#context;
    if (!device || device !== context.device || !size)
      return context.fromBytes(await this.readBytes(), shape, dtype);
    using packed = this.#context
      .scope(() => (isQuantized(dtype) ? this.bitcast("uint8") : this).copy())
      .keep();
    const buffer = packed.toNewBuffer(STORAGE | COPY_SRC);
    // A read of no elements fetches the faults alone.
    await this.#context.scope(() => packed.reshape([-1]).slice(0, 0, 0).readBytes());
    return context.scope(() => context.importBuffer({ buffer, dtype, shape }).snapshot());
  }

  /** Facts about its storage. Evaluates nothing. */
  describeStorage(): api.StorageInfo {
    return this.#use("describeStorage", (call, self) => {
      const address = Number(api.storageInfo.pass(call, {}, "info"));
      call.check(call.runtime.c.td_describe_storage(self, address, call.error));
      return api.storageInfo.read(call.runtime, address);
    });
  }

  override toString(): string {
    return this.disposed ? "Tensor(disposed)" : `Tensor(${this.dtype}, [${this.shape.join(", ")}])`;
  }

  /** JavaScript has no operators for tensors, and `a + b` would otherwise give a string. */
  override valueOf(): never {
    return this.#use("valueOf", (call) =>
      call.refuse("an operator's operand", "a number (see add() and item())", this),
    );
  }

  /** @internal */
  [Symbol.for("nodejs.util.inspect.custom")](): string {
    return this.toString();
  }
}

defineOperations(Tensor.prototype, api.tensorOps);
