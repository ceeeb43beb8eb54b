// Derivatives of functions on trees of tensors. Each call runs in a scope of its own.
import { ArgumentError, DtypeError, ShapeError } from "../errors.js";
import { Tensor } from "../tensor.js";
import { TRACE_SHAPES, TRACE_VALUES, Trace } from "./trace.js";
import { contextOf, leavesOf, mapLeaves, matching, tensorsOf, withTensors } from "./tree.js";

type Numbers = number | readonly number[];
type Chosen<A extends unknown[], N> = N extends number
  ? A[N]
  : { -readonly [K in keyof N]: A[N[K] & number] };
type Untyped = (...given: unknown[]) => unknown;

export interface GradOptions<N extends Numbers = 0, Aux extends boolean = false> {
  /** The argument to differentiate with respect to, or a list of them; the first by default. */
  argnums?: N;
  /** The function returns `[loss, anything]`, and the second is passed on. */
  hasAux?: Aux;
}

/** From a cotangent like the function's value, a gradient for each primal. It keeps the intermediate results alive. */
export type Pullback<A, R> = ((cotangent: R) => A) & Disposable & { dispose(): void };

function linearize<A extends unknown[], R>(name: string, f: (...given: A) => R, primals: A): Trace<R> {
  if (!Array.isArray(primals)) throw new ArgumentError(`${name}: the primals must be a list of arguments`);
  const other = leavesOf(primals).find(
    (leaf) => leaf !== null && leaf !== undefined && !(leaf instanceof Tensor),
  );
  if (other !== undefined)
    throw new DtypeError(
      `${name}: only tensors have derivatives, and an argument holds a value of type ${typeof other}`,
    );
  return new Trace(name, contextOf(name, primals), TRACE_VALUES, tensorsOf(primals), (parameters) =>
    f(...withTensors(primals, parameters)),
  );
}

function pull<A>(trace: Trace, primals: A, cotangent: unknown): A {
  const cotangents = matching(`${trace.name}: the cotangent`, trace.value, cotangent);
  return withTensors(primals, trace.apply("td_function_vjp", cotangents, tensorsOf(primals).length));
}

/** The value of `f` at the primals, and the pullback there. */
export function vjp<A extends unknown[], R>(f: (...given: A) => R, primals: [...A]): [R, Pullback<A, R>] {
  return contextOf("vjp", primals).scope(() => {
    const trace = linearize("vjp", f, primals);
    const dispose = () => {
      trace.dispose();
    };
    const pullback = (cotangent: R) => pull<A>(trace, primals, cotangent);
    return [trace.value, Object.assign(pullback, { dispose, [Symbol.dispose]: dispose })];
  });
}

/** The value of `f` at the primals, and its derivative there along the tangents. */
export function jvp<A extends unknown[], R>(
  f: (...given: A) => R,
  primals: [...A],
  tangents: [...A],
): [R, R] {
  return contextOf("jvp", primals).scope(() => {
    using trace = linearize("jvp", f, primals);
    const along = matching("jvp: the tangents", primals, tangents);
    return [trace.value, withTensors(trace.value, trace.apply("td_function_jvp", along))];
  });
}

function checkLoss(loss: unknown): Tensor {
  if (!(loss instanceof Tensor) || !loss.dtype.includes("float"))
    throw new DtypeError(
      `grad: the function must return one real float, not ${loss instanceof Tensor ? loss.dtype : typeof loss}; see hasAux and vjp`,
    );
  if (loss.rank)
    throw new ShapeError(
      `grad: the function must return a scalar, not shape (${loss.shape.join(", ")}); sum it, or use vjp`,
    );
  return loss;
}

/** As `grad`, but the new function returns `[what f does, the gradient]`. */
export function valueAndGrad<
  A extends unknown[],
  R extends Tensor | readonly [Tensor, unknown],
  const N extends Numbers = 0,
>(f: (...given: A) => R, options?: GradOptions<N, boolean>): (...given: A) => [R, Chosen<A, N>];
export function valueAndGrad(f: Untyped, options: GradOptions<Numbers, boolean> = {}): Untyped {
  const { argnums = 0, hasAux, ...unknown } = options;
  const [extra] = Object.keys(unknown);
  if (extra) throw new ArgumentError(`grad: there is no option "${extra}"; there are argnums, hasAux`);
  const chosen = [argnums].flat();
  return (...given) => {
    if (chosen.some((n, i) => !Object.hasOwn(given, n) || chosen.indexOf(n) < i))
      throw new ArgumentError(
        `grad: argnums is ${String(argnums)}, but must name some of ${given.length} arguments, each once`,
      );
    const primals = chosen.map((n) => given[n]);
    const context = contextOf("grad", primals);
    return context.scope(() => {
      let value: unknown;
      const loss = (...parameters: unknown[]) => {
        value = f(...given.map((x, n) => (chosen.includes(n) ? parameters[chosen.indexOf(n)] : x)));
        if (!hasAux) return checkLoss(value);
        if (Array.isArray(value) && value.length === 2) return checkLoss(value[0]);
        throw new DtypeError("grad: with hasAux, the function must return a pair");
      };
      using trace = linearize("grad", loss, primals);
      const gradients = pull(trace, primals, context.ones([], trace.value.dtype));
      return [value, typeof argnums === "number" ? gradients[0] : gradients];
    });
  };
}

/** A function that gives the gradient of a scalar one, with the structure of the argument; with `hasAux`, `[gradient, aux]`. */
export function grad<A extends unknown[], const N extends Numbers = 0>(
  f: (...given: A) => Tensor,
  options?: GradOptions<N>,
): (...given: A) => Chosen<A, N>;
export function grad<A extends unknown[], Aux, const N extends Numbers = 0>(
  f: (...given: A) => readonly [Tensor, Aux],
  options: GradOptions<N, true> & { hasAux: true },
): (...given: A) => [Chosen<A, N>, Aux];
export function grad(
  f: (...given: unknown[]) => Tensor | readonly [Tensor, unknown],
  options: GradOptions<Numbers, boolean> = {},
): Untyped {
  const both = valueAndGrad(f, options);
  return (...given) =>
    contextOf("grad", given).scope(() => {
      const [value, gradient] = both(...given);
      return value instanceof Tensor ? gradient : [gradient, value[1]];
    });
}

/** The same values, through which no gradient flows. */
export function stopGradient<T>(tree: T): T {
  return mapLeaves(tree, (leaf) => (leaf instanceof Tensor ? leaf.stopGradient() : leaf));
}

/**
 * A function with a derivative of the caller's own, as a custom kernel needs. `forward` returns
 * `[value, residuals]`, and `backward` a list with a gradient, or null, for each argument.
 */
export function customVjp<A extends unknown[], R, Residuals>(
  forward: (...given: A) => readonly [R, Residuals],
  backward: (residuals: Residuals, cotangent: R) => { [K in keyof A]: A[K] | null },
): (...given: A) => R {
  return (...given) => {
    const context = contextOf("customVjp", given);
    return context.scope(() => {
      const [value, residuals] = forward(...given);
      if (!context.isTracing()) return value;
      const [inputs, outputs] = [tensorsOf(given), tensorsOf(value)];
      using trace = new Trace("customVjp", context, TRACE_SHAPES, outputs, (cotangents) => {
        const gradients = matching(
          "customVjp: what backward returns",
          given,
          backward(residuals, withTensors(value, cotangents)),
        );
        return inputs.map((x, i) => gradients[i] ?? context.zeros(x.shape, x.dtype));
      });
      return withTensors(value, trace.derive(inputs, outputs));
    });
  };
}
