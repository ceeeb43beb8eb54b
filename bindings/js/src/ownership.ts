import { ArgumentError, StateError } from "./errors.js";
import type { Call, Runtime } from "./runtime.js";

// Where the language lacks it, this is the symbol that compilers of `using` look for.
(Symbol as { dispose?: symbol }).dispose ??= Symbol.for("Symbol.dispose");

const KINDS = {
  td_release: "tensor",
  td_program_destroy: "program",
  td_function_destroy: "function",
  td_optimizer_destroy: "optimizer",
};
type Release = keyof typeof KINDS;

const collected = new FinalizationRegistry<[WeakRef<Runtime>, Release, number]>(
  ([owner, release, pointer]) => {
    const runtime = owner.deref();
    if (runtime?.pointer) runtime.c[release](pointer);
  },
);

/** A C object that belongs to a scope, or else to the garbage collector, until it is disposed of. */
export abstract class Resource {
  readonly #runtime: Runtime;
  readonly #release: Release;
  #pointer: number;
  #scope: Scope | undefined;

  /** @internal Takes over one reference. */
  constructor(runtime: Runtime, pointer: number, release: Release) {
    this.#runtime = runtime;
    this.#pointer = pointer;
    this.#release = release;
    this.#join(runtime.scopes.at(-1));
  }

  #join(scope: Scope | undefined): void {
    this.#scope = scope;
    if (scope) scope.members.add(this);
    else collected.register(this, [new WeakRef(this.#runtime), this.#release, this.#pointer], this);
  }

  #leave(): void {
    if (this.#scope) this.#scope.members.delete(this);
    else collected.unregister(this);
  }

  /** @internal */
  moveTo(scope: Scope | undefined): void {
    if (!this.#pointer) return;
    this.#leave();
    this.#join(scope);
  }

  /** @internal */
  pointerFor(call: Call): number {
    if (call.runtime !== this.#runtime)
      throw new ArgumentError(`${call.operation}: the tensors belong to different contexts`);
    if (this.#pointer) return this.#pointer;
    throw new StateError(
      `${call.operation}: the ${KINDS[this.#release]} has been disposed of; keep() lets one outlive its scope`,
    );
  }

  get disposed(): boolean {
    return !this.#pointer || !this.#runtime.pointer;
  }

  /** Takes it out of its scope: it lasts until `dispose`, or until it is collected. */
  keep(): this {
    this.moveTo(undefined);
    return this;
  }

  /** Work that was started with it, and tensors that were made from it, are not affected. */
  dispose(): void {
    if (!this.disposed) this.#runtime.c[this.#release](this.#pointer);
    this.#leave();
    this.#pointer = 0;
  }

  [Symbol.dispose](): void {
    this.dispose();
  }
}

/** Owns the tensors that are made while it is the innermost scope of its context. */
export class Scope {
  /** @internal */
  readonly members = new Set<Resource>();
  readonly #open: Scope[];

  /** @internal */
  constructor(runtime: Runtime) {
    this.#open = runtime.scopes;
    this.#open.push(this);
  }

  #pass(value: unknown, outer: Scope | undefined, seen: Set<unknown>): void {
    if (value instanceof Resource) {
      if (this.members.has(value)) value.moveTo(outer);
      return;
    }
    if (typeof value !== "object" || !value || ArrayBuffer.isView(value) || seen.has(value)) return;
    seen.add(value);
    const parts: Iterable<unknown> =
      value instanceof Map || value instanceof Set ? value.values() : Object.values(value);
    for (const part of parts) this.#pass(part, outer, seen);
  }

  /** Disposes of its tensors, but hands those in `result`, at any depth, to the outer scope. */
  end<T>(result: T): T;
  end(): void;
  end(result?: unknown): unknown {
    const depth = this.#open.indexOf(this);
    if (depth < 0) return result;
    this.#open.splice(depth, 1);
    this.#pass(result, this.#open[depth - 1], new Set());
    for (const member of this.members) member.dispose();
    return result;
  }

  [Symbol.dispose](): void {
    this.end();
  }
}
