// Written against release 0.1. It must pass, unchanged, against every later one.
import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { ShapeError, TreadleError, createContext } from "treadle";

const ctx = await createContext();
const a = ctx.tensor(new Float32Array([1, 2, 3, 4]), [2, 2]);
assert.deepEqual(await a.matmul(a).sum().read(), new Float32Array([54]));
assert.deepEqual(await ctx.scope(() => a.add(1).sum(0, true)).toArray(), [[6, 8]]);
assert.equal(await a.argmax().item(), 3n);
assert.deepEqual([ctx.zeros([2]).dtype, a.astype("float64").transpose().shape], ["float32", [2, 2]]);
assert.throws(
  () => a.reshape([3]),
  (error) => error instanceof ShapeError && error instanceof TreadleError && error.status === "shape",
);

const total = ctx.zeros(1).variable();
const program = await ctx.record(() => total.assign(total.add(ctx.expression("x0 * 2", [a]).max())));
total.write([1]);
program.run();
assert.equal(await total.item(), 9);

for (const name of ["arrays.safetensors", "arrays.gguf"]) {
  const { tensors } = await ctx.load(await readFile(new URL(`files/${name}`, import.meta.url)));
  assert.deepEqual(await tensors.get("wide").toArray(), [2n ** 53n + 1n, -7n]);
  assert.deepEqual(await tensors.get("half").toArray(), [0.5, -Infinity]);
}
ctx.destroy();
console.log("ok");
