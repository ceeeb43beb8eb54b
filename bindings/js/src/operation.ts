// Calls a C function as a row of the generated table describes it.
import type { Export } from "../generated/api.js";
import { type Codec, array, uint32 } from "./codecs.js";
import type { Context } from "./context.js";
import { ArgumentError } from "./errors.js";
import type { Call, WasmValue } from "./runtime.js";

/** What the binding supplies, or one of the caller's arguments. `result` is a `td_tensor **`. */
type Parameter =
  | "this"
  | "context"
  | "error"
  | "callback"
  | "result"
  | "nothing"
  | [position: number, name: string, codec: Codec, fallback?: unknown];

export type Operation = [
  symbol: Export,
  returns: "tensor" | "text" | "status" | "void" | "bool",
  ...Parameter[],
];

interface Receiver {
  context: Context;
  pointerFor?: (call: Call) => number;
}

function invoke(
  call: Call,
  receiver: Receiver,
  [symbol, returns, ...parameters]: Operation,
  given: unknown[],
): unknown {
  const { runtime } = call;
  const { context } = receiver;
  const values: WasmValue[] = [];
  const results: number[] = [];
  let taken = 0;
  for (const parameter of parameters) {
    if (typeof parameter === "string") {
      if (parameter === "this") values.push(receiver.pointerFor?.(call) ?? 0);
      if (parameter === "context") values.push(runtime.pointer);
      if (parameter === "error") values.push(call.error);
      if (parameter === "nothing") values.push(0);
      if (parameter !== "result") continue;
      const address = call.allocate(4);
      values.push(address);
      results.push(address);
      continue;
    }
    const [position, name, codec, fallback] = parameter;
    const value = given[position] ?? fallback;
    // Axes have a form of their own for null; all else that may be null is then a zero.
    values.push(value === null && codec.size === 4 ? 0 : codec.pass(call, value, name));
    if (codec.isList) values.push((value as unknown[]).length);
    taken++;
  }
  if (given.slice(taken).some((value) => value !== undefined))
    throw new ArgumentError(`${call.operation}: it takes ${taken} arguments, not ${given.length}`);

  if (parameters.includes("callback"))
    return runtime.answer(
      call,
      "results_callback",
      (callback, user) => runtime.c[symbol](...values.slice(0, -1), callback, user, call.error),
      (list, count) => {
        const tensors = array(uint32, count)
          .read(runtime, list >>> 0)
          .map((pointer) => context.adopt(pointer));
        return count === 1 ? tensors[0] : tensors;
      },
    );
  const returned = runtime.c[symbol](...values);
  if (returns === "status") call.check(returned);
  if (returns === "text") return call.text(returned);
  if (returns !== "tensor") return returns === "bool" ? Boolean(returned) : undefined;
  const first = context.adopt(returned);
  return results.length
    ? [first, ...results.map((address) => context.adopt(runtime.memory.word(address)))]
    : first;
}

export function defineOperations(prototype: object, table: Record<string, Operation>): void {
  for (const [name, operation] of Object.entries(table)) {
    function method(this: Receiver, ...given: unknown[]): unknown {
      return this.context.runtime.scoped(name, (call) => invoke(call, this, operation, given));
    }
    // A function that gives a promise never throws.
    async function promising(this: Receiver, ...given: unknown[]): Promise<unknown> {
      return await method.apply(this, given);
    }
    const value = operation.includes("callback") ? promising : method;
    Object.defineProperty(prototype, name, { value, configurable: true, writable: true });
  }
}
