// One instance of the module, which serves one context, and calls into it.
import * as api from "../generated/api.js";
import { ArgumentError, MemoryError, StateError, type TreadleError, errorFrom } from "./errors.js";
import { Host } from "./host/host.js";
import { Memory } from "./memory.js";
import type { Scope } from "./ownership.js";

export type WasmValue = number | bigint;
type CallbackKind = "read_callback" | "profile_callback" | "results_callback" | "reader" | "step";
type Marked = "_initialize" | "tdi_web_failed" | "tdi_web_mapped" | "tdi_web_wanted_feature";
type Exports = Record<api.Export | Marked | `address_of_${CallbackKind}`, (...values: WasmValue[]) => number>;
type Callback = (...values: number[]) => unknown;

/** The memory and references that one call's arguments need, given up when it ends. */
export class Call {
  readonly #allocations: number[] = [];
  readonly #cleanups: (() => void)[] = [];
  #error = 0;

  constructor(
    readonly runtime: Runtime,
    readonly operation: string,
  ) {}

  /** Filled with zeros. */
  allocate(size: number): number {
    const address = this.runtime.allocate(this.operation, size);
    this.#allocations.push(address);
    return address;
  }

  string(text: string): number {
    const capacity = 3 * text.length + 1;
    const address = this.allocate(capacity);
    this.runtime.memory.writeString(address, capacity, text);
    return address;
  }

  /** The address of a td_error. */
  get error(): number {
    return (this.#error ||= this.allocate(api.error.size));
  }

  /** Throws what C has left in `error`, unless the status is TD_OK. */
  check(status: number): void {
    if (status) throw this.runtime.errorAt(this.error);
  }

  /** For calls that fail by returning NULL. */
  checkPointer(pointer: number): number {
    this.check(Number(!pointer));
    return pointer;
  }

  text(pointer: number): string {
    const { c, memory } = this.runtime;
    const text = memory.string(c.td_text_string(this.checkPointer(pointer)));
    c.td_text_destroy(pointer);
    return text;
  }

  refuse(name: string, wanted: string, value: unknown): never {
    throw new ArgumentError(`${this.operation}: ${name} must be ${wanted}, not ${show(value)}`);
  }

  afterwards(cleanup: () => void): void {
    this.#cleanups.push(cleanup);
  }

  /** The pointer and user value of a C callback that lasts for this call. */
  callback(kind: CallbackKind, body: Callback): [number, number] {
    const user = this.runtime.register(body);
    this.afterwards(() => this.runtime.callbacks.delete(user));
    return [this.runtime.c[`address_of_${kind}`](), user];
  }

  end(): void {
    for (const cleanup of this.#cleanups.reverse()) cleanup();
    for (const address of this.#allocations) this.runtime.c.free(address);
  }
}

function show(value: unknown): string {
  if (Array.isArray(value))
    return value.length > 8 ? `a list of ${value.length}` : `[${value.map(show).join(", ")}]`;
  if (typeof value === "string") return JSON.stringify(value.slice(0, 80));
  return Object(value) === value ? Object.prototype.toString.call(value) : String(value);
}

export class Runtime {
  c!: Exports;
  memory!: Memory;
  readonly host = new Host(this);
  readonly scopes: Scope[] = [];
  readonly callbacks = new Map<number, Callback>();
  /** The td_context; 0 before its start and after its end. */
  pointer = 0;
  #lastUser = 0;

  async start(
    module: WebAssembly.Module,
    environment: Record<string, string | undefined>,
    imports?: WebAssembly.Imports,
  ): Promise<void> {
    const callback = (user: number, ...values: number[]) => this.callbacks.get(user)?.(...values);
    const variables = new Map<string, number>();
    const unavailable = () => 52; // WASI's ENOSYS: the C library links these in, and Treadle never needs them.
    const { exports } = await WebAssembly.instantiate(module, {
      ...imports,
      gpu: this.host.imports(),
      Math: Math as unknown as WebAssembly.ModuleImports,
      binding: {
        callback,
        profileCallback: callback,
        resultsCallback: callback,
        reader: callback,
        step: (context: number, user: number, error: number) => callback(user, error),
        getenv: (name: number) => variables.get(this.memory.string(name)) ?? 0,
      },
      wasi_snapshot_preview1: {
        fd_close: unavailable,
        fd_seek: unavailable,
        fd_write: unavailable,
        clock_time_get: (clock: number, precision: bigint, into: number) => {
          this.memory.view.setBigUint64(into >>> 0, BigInt(Math.round(performance.now() * 1e6)), true);
          return 0;
        },
      },
    });
    this.c = exports as Exports;
    this.memory = new Memory(exports.memory as WebAssembly.Memory);
    this.c._initialize();
    const lasting = new Call(this, "createContext");
    for (const [name, value] of Object.entries(environment))
      if (value) variables.set(name, lasting.string(value));
  }

  allocate(operation: string, size: number): number {
    const address = size < 2 ** 32 ? this.c.calloc(size || 1, 1) >>> 0 : 0;
    if (!address)
      throw new MemoryError(`${operation}: WebAssembly's memory has no room for ${size} more bytes`);
    return address;
  }

  call<T>(operation: string, body: (call: Call) => T): T {
    const call = new Call(this, operation);
    try {
      return body(call);
    } finally {
      call.end();
    }
  }

  /** A call that needs the context, in a C scope: what is not retained by its end is released. */
  scoped<T>(operation: string, body: (call: Call) => T): T {
    if (!this.pointer) throw new StateError(`${operation}: the context has been destroyed`);
    return this.call(operation, (call) => {
      const scope = call.allocate(api.scope.size);
      this.c.td_scope_begin(scope, this.pointer);
      call.afterwards(() => this.pointer && this.c.td_scope_end(scope, 0));
      return body(call);
    });
  }

  errorAt(address: number): TreadleError {
    return errorFrom(api.error.read(this, address >>> 0));
  }

  /** Fills a td_error, which may be NULL, and returns its status. */
  report(address: number, failure: api.Failure): number {
    return this.call("error", (call) => {
      if (address) api.error.write(call, address >>> 0, failure, "error");
      return Number(api.status.pass(call, failure.status, "status"));
    });
  }

  register(body: Callback): number {
    this.#lastUser = (this.#lastUser % 0x7fffffff) + 1;
    this.callbacks.set(this.#lastUser, body);
    return this.#lastUser;
  }

  /**
   * Starts a C call that answers once through a callback, whose last argument is the error. `take` gets the
   * others while they are valid.
   */
  answer<T>(
    call: Call,
    kind: CallbackKind,
    start: (callback: number, user: number) => number,
    take: (...values: number[]) => T,
  ): Promise<T> {
    return new Promise<T>((resolve, reject) => {
      const user = this.register((...values) => {
        this.callbacks.delete(user);
        try {
          const error = values.pop();
          if (error) reject(this.errorAt(error));
          else resolve(take(...values));
        } catch (error) {
          reject(error instanceof Error ? error : new Error(String(error)));
        }
      });
      const status = start(this.c[`address_of_${kind}`](), user);
      if (status) this.callbacks.delete(user);
      call.check(status);
      // No mapping will announce an answer on the CPU backend, or one without bytes.
      this.pollSoon();
    });
  }

  pollSoon(): void {
    queueMicrotask(() => this.pointer && this.c.td_poll(this.pointer));
  }
}
