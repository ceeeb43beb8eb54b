// A td_function, with trees of tensors in and out.
import * as codecs from "../codecs.js";
import type { Context } from "../context.js";
import { StateError } from "../errors.js";
import { Resource } from "../ownership.js";
import type { Call } from "../runtime.js";
import type { Tensor } from "../tensor.js";
import { tensorsOf } from "./tree.js";

export const [TRACE_VALUES, TRACE_SHAPES] = [0, 1];

type Application =
  "td_function_vjp" | "td_function_jvp" | "td_function_call" | "td_function_map" | "td_function_checkpoint";

/** A pointer and a count. A null in the list is a NULL. */
export function passTensors(call: Call, tensors: readonly unknown[]): [number, number] {
  const pointers = tensors.map((x) => (x === null ? 0 : codecs.tensor.pass(call, x, "each value")));
  return [
    Number(codecs.array(codecs.uint32, tensors.length).pass(call, pointers, "tensors")),
    tensors.length,
  ];
}

/** @internal The ops that `body` applies to tensors that stand for `given`. It belongs to no scope. */
export class Trace<T = unknown> extends Resource {
  /** What `body` returned; its tensors are the results. */
  readonly value: T;

  constructor(
    readonly name: string,
    readonly context: Context,
    tracing: number,
    given: readonly Tensor[],
    body: (parameters: Tensor[]) => T,
  ) {
    const { runtime } = context;
    const { c } = runtime;
    let pointer = 0;
    const parameters = runtime.scoped(name, (call) =>
      context.adoptAll(call, given.length, (into) => {
        pointer = call.checkPointer(
          c.td_function_begin(runtime.pointer, tracing, ...passTensors(call, given), into, call.error),
        );
      }),
    );
    super(runtime, pointer, "td_function_destroy");
    this.keep();
    try {
      this.value = body(parameters);
      if (this.value instanceof Promise) throw new StateError(`${name}: the function must not be async`);
      runtime.scoped(name, (call) => {
        call.check(c.td_function_end(pointer, ...passTensors(call, tensorsOf(this.value)), call.error));
      });
    } catch (error) {
      this.dispose();
      throw error;
    }
  }

  #fill(count: number, fill: (call: Call, self: number, into: number) => number): Tensor[] {
    return this.context.runtime.scoped(this.name, (call) =>
      this.context.adoptAll(call, count, (into) => {
        call.check(fill(call, this.pointerFor(call), into));
      }),
    );
  }

  /** By default it gives a tensor for each result. */
  apply(symbol: Application, given: readonly unknown[], count = tensorsOf(this.value).length): Tensor[] {
    return this.#fill(count, (call, self, into) =>
      call.runtime.c[symbol](self, ...passTensors(call, given), into, call.error),
    );
  }

  /** The outputs, with this function as their derivative. */
  derive(inputs: readonly Tensor[], outputs: readonly Tensor[]): Tensor[] {
    return this.#fill(outputs.length, (call, self, into) =>
      call.runtime.c.td_with_derivative(
        self,
        ...passTensors(call, inputs),
        ...passTensors(call, outputs),
        into,
        call.error,
      ),
    );
  }
}
