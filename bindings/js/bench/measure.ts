// Timing and checking, for the benchmark in Node.
import type * as Treadle from "../src/node.js";

export type Tensor = Treadle.Tensor;

/** The median time of one `start`, over batches of about 100 ms that each end with `finish`. */
export async function seconds(start: () => void, finish: () => Promise<unknown>): Promise<number> {
  async function batch(count: number): Promise<number> {
    const begun = performance.now();
    for (let i = 0; i < count; i++) start();
    await finish();
    return (performance.now() - begun) / 1e3 / count;
  }
  await batch(2);
  // The wait at a batch's end weighs on a short one, so the count is worked out twice.
  const countFor = async (trial: number) => Math.min(Math.ceil(0.1 / (await batch(trial))), 500);
  const count = await countFor(await countFor(3));
  const times = [];
  for (let round = 0; round < 5; round++) times.push(await batch(count));
  return times.sort((a, b) => a - b)[2] ?? NaN;
}

export function secondsOf(context: Treadle.Context, compute: () => Tensor): Promise<number> {
  return seconds(
    () => {
      context.scope(() => {
        context.eval(context.scope(compute));
      });
    },
    () => context.synchronize(),
  );
}

/** Seeded values from -1 to 1. */
export function randomValues(count: number, seed: number): Float32Array<ArrayBuffer> {
  const values = new Float32Array(count);
  for (let i = 0; i < count; i++) values[i] = (seed = (Math.imul(seed, 1664525) + 1013904223) | 0) / 2 ** 31;
  return values;
}

/** The norm of the difference over that of `expected`. */
export function relativeError(got: ArrayLike<number>, expected: ArrayLike<number>): number {
  let [difference, size] = [0, 0];
  for (let i = 0; i < expected.length; i++) {
    difference += ((got[i] ?? NaN) - (expected[i] ?? NaN)) ** 2;
    size += (expected[i] ?? NaN) ** 2;
  }
  return Math.sqrt(difference / size);
}

export const floatsOf = async (x: Tensor) => (await x.astype("float32").read()) as Float32Array;
