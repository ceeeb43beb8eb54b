// The transforms that trace a function by the shapes of its arguments: jit, vmap and checkpoint.
import type { Context } from "../context.js";
import { ArgumentError } from "../errors.js";
import type { Program } from "../program.js";
import { Tensor } from "../tensor.js";
import { isQuantized } from "../values.js";
import { TRACE_SHAPES, Trace } from "./trace.js";
import { contextOf, matching, signature, tensorsOf, withTensors } from "./tree.js";

const MOST_TRACES = 256;

/** An axis for every tensor, null for none, or a tree of those with one for each part. */
export type Axes = number | null | readonly Axes[] | { readonly [key: string]: Axes };

export interface Compiled<A extends unknown[], R> extends Disposable {
  (...given: A): R;
  /**
   * Adds one call to the application's encoder; submit that before any other use of the results or variables.
   * It is fastest where the arguments are the same variables each time, or there are none.
   */
  encode(encoder: GPUCommandEncoder, ...given: A): R;
  /** Frees its traces now, and not when it is collected. A later call traces again. */
  dispose(): void;
}

const identities = new WeakMap<object, number>();
let lastIdentity = 0;

function identify(leaf: unknown): string {
  if (ArrayBuffer.isView(leaf))
    throw new ArgumentError("jit: an argument holds a typed array; make a tensor of it");
  if (Object(leaf) !== leaf) return Object.is(leaf, -0) ? "-0" : typeof leaf + JSON.stringify(String(leaf));
  if (!identities.has(leaf as object)) identities.set(leaf as object, ++lastIdentity);
  return `#${String(identities.get(leaf as object))}`;
}

/** A trace, and stand-ins for its results that hold on to no memory. */
interface Staged<R> {
  trace: Trace<R>;
  models: [shape: readonly number[], dtype: Tensor["dtype"]][];
}

/**
 * Traces `f` once for each set of shapes and dtypes, and replays that trace at later calls. It updates the
 * variables that it closes over; any other tensor that it closes over is fixed. An argument that is no tensor,
 * such as a number, is part of the trace. `context` is needed only where no argument is a tensor.
 */
export function jit<A extends unknown[], R>(f: (...given: A) => R, context?: Context): Compiled<A, R> {
  const traces = new Map<string, Staged<R>>();
  let encoded: { key: string; program: Program; outputs: R } | undefined;

  function stage(given: A): Staged<R> {
    if (!context && !tensorsOf(given).length)
      throw new ArgumentError("jit: no argument is a tensor, so pass the context, as jit(f, context)");
    const owner = context ?? contextOf("jit", given);
    const key =
      identify(owner) +
      signature(given, (leaf) => (leaf instanceof Tensor ? leaf.toString() : identify(leaf)));
    let staged = traces.get(key);
    if (!staged) {
      using _ = owner.scope();
      const trace = new Trace("jit", owner, TRACE_SHAPES, tensorsOf(given), (parameters) =>
        f(...withTensors(given, parameters)),
      );
      staged = { trace, models: tensorsOf(trace.value).map((x) => [x.shape, x.dtype]) };
    }
    traces.delete(key);
    traces.set(key, staged);
    for (const [oldest, { trace }] of traces) {
      if (traces.size <= MOST_TRACES) break;
      traces.delete(oldest);
      trace.dispose();
    }
    return staged;
  }

  function run(...given: A): R {
    const { trace } = stage(given);
    return withTensors(trace.value, trace.apply("td_function_call", tensorsOf(given)));
  }

  function dropProgram(): void {
    encoded?.program.dispose();
    for (const output of tensorsOf(encoded?.outputs)) output.dispose();
    encoded = undefined;
  }

  function encode(encoder: GPUCommandEncoder, ...given: A): R {
    const key = signature(given, identify);
    if (encoded?.key !== key) {
      dropProgram();
      const { trace, models } = stage(given);
      using _ = trace.context.scope();
      const variables = models.map((model) => trace.context.zeros(...model).variable());
      const program = trace.context.recordNow(() => {
        tensorsOf(run(...given)).forEach((result, i) => variables[i]?.assign(result));
      });
      encoded = {
        key,
        program,
        outputs: withTensors(
          trace.value,
          variables.map((x) => x.keep()),
        ),
      };
    }
    encoded.program.encode(encoder);
    return withTensors(
      encoded.outputs,
      tensorsOf(encoded.outputs).map((x) => x.snapshot()),
    );
  }

  function dispose(): void {
    dropProgram();
    for (const { trace } of traces.values()) trace.dispose();
    traces.clear();
  }

  return Object.assign(run, { encode, dispose, [Symbol.dispose]: dispose });
}

/** Traces `f` with parameters for some of the arguments' tensors, and applies it to `actual` once. */
function applyOnce<A extends unknown[], R>(
  name: "vmap" | "checkpoint",
  f: (...given: A) => R,
  given: A,
  actual: (Tensor | null)[],
  standIn: (x: Tensor) => Tensor,
): R {
  const traced = actual.filter((x) => x !== null);
  using trace = new Trace(name, contextOf(name, given), TRACE_SHAPES, traced.map(standIn), (parameters) =>
    f(
      ...withTensors(
        given,
        tensorsOf(given).map((x, i) => (actual[i] ? parameters.shift() : x)),
      ),
    ),
  );
  return withTensors(
    trace.value,
    trace.apply(name === "vmap" ? "td_function_map" : "td_function_checkpoint", traced),
  );
}

/** The same function, whose gradient computes its intermediate results again instead of keeping them. */
export function checkpoint<A extends unknown[], R>(f: (...given: A) => R): (...given: A) => R {
  return (...given) =>
    contextOf("checkpoint", given).scope(() => {
      const actual = tensorsOf(given).map((x) => (isQuantized(x.dtype) ? null : x));
      return applyOnce("checkpoint", f, given, actual, (x) => x);
    });
}

function place(result: Tensor, axis: unknown): Tensor {
  if (axis !== null) return result.moveaxis(0, axis as number);
  if (result.strides[0])
    throw new ArgumentError("vmap: outAxes is null for a result that depends on a mapped argument");
  return result.select(0, 0);
}

/** `f` applied to each index along an axis of its arguments, as batched ops. A list of `inAxes` has one for each argument. */
export function vmap<A extends unknown[], R>(
  f: (...given: A) => R,
  inAxes: Axes = 0,
  outAxes: Axes = 0,
): (...given: A) => R {
  return (...given) => {
    const context = contextOf("vmap", given);
    return context.scope(() => {
      const from = matching("vmap: inAxes", given, inAxes, true);
      const batches = tensorsOf(given).map((x, i) =>
        from[i] === null ? null : x.moveaxis(from[i] as number, 0),
      );
      const results = applyOnce("vmap", f, given, batches, (x) => context.zeros(x.shape.slice(1), x.dtype));
      const to = matching("vmap: outAxes", results, outAxes, true);
      return withTensors(
        results,
        tensorsOf(results).map((x, i) => place(x, to[i])),
      );
    });
  };
}
