// The kernels on subgroup matrices, against sums in doubles. Dawn offers them on lavapipe too.
import assert from "node:assert/strict";
import { join } from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { packageFolder } from "../scripts/paths.js";
import type * as Treadle from "../src/node.js";

type Tensor = Treadle.Tensor;
const { createContext } = (await import(
  pathToFileURL(join(packageFolder, "node.js")).href
)) as typeof Treadle;
const context = await createContext();
after(() => {
  context.destroy();
});

function stored(x: Tensor): Tensor {
  x.context.eval(x);
  return x;
}

let seed = 0;
function random(shape: number[], dtype: Treadle.Dtype = "float16", on = context): Tensor {
  const values = Float32Array.from({ length: shape.reduce((a, b) => a * b) }, () => {
    seed = (Math.imul(seed, 1664525) + 1013904223) | 0;
    return seed / 2 ** 31;
  });
  return stored(on.tensor(values, shape).astype(dtype));
}

const rowsOf = async (x: Tensor) => (await x.astype("float32").toArray()) as number[][];
const dot = (a: number[], b: number[]) => a.reduce((sum, value, i) => sum + value * (b[i] ?? NaN), 0);

async function kernelsOf(x: Tensor): Promise<string> {
  const { entries } = await x.context.profile(() => {
    x.context.eval(x);
  });
  return entries.map((entry) => entry.name).join();
}

/** Each row is within `tolerance` of its greatest expected value. */
async function assertRows(got: Tensor, expected: number[][], tolerance: number): Promise<void> {
  (await rowsOf(got)).forEach((row, i) => {
    const wanted = expected[i] ?? [];
    const error = Math.max(...wanted.map((value, j) => Math.abs(value - (row[j] ?? NaN))));
    assert.ok(error <= tolerance * Math.max(...wanted.map(Math.abs)), `row ${i} is off by ${error}`);
  });
}

async function product(a: Tensor, b: Tensor): Promise<number[][]> {
  const columns = await rowsOf(b.transpose());
  return (await rowsOf(a)).map((row) => columns.map((column) => dot(row, column)));
}

const F16_ROUNDING = 2 ** -11;

for (const [name, make] of Object.entries<() => [Tensor, Tensor]>({
  "in vectors": () => [random([72, 104]), random([104, 136])],
  "both transposed": () => [random([104, 72]).transpose(), random([136, 104]).transpose()],
  "at ragged sizes": () => [random([35, 77]), random([77, 67])],
  "in parts": () => [random([32, 16500]), random([32, 16500]).transpose()],
}))
  test(`f16 matmul sums in f32, ${name}`, async () => {
    const [a, b] = make();
    const result = a.matmul(b);
    assert.match(await kernelsOf(result), /matmul_cores/);
    await assertRows(result, await product(a, b), 1.1 * F16_ROUNDING);
  });

test("a quantized product takes rows far outside f16's range, and an epilogue", async () => {
  const weights = stored(random([70, 160], "float32").quantize("q4_0"));
  const sizes = context.tensor(
    Float32Array.from({ length: 40 }, (_, row) => 10 ** (row - 20)),
    [40, 1],
  );
  const x = stored(random([40, 160], "float32").multiply(sizes));
  const result = x.linear(weights).negative();
  assert.match(await kernelsOf(result), /matmul_cores/);
  await assertRows(result, await product(x.negative(), weights.transpose()), 2 * F16_ROUNDING);
});

test("f32 matmul is rounded to f16 only on request", async () => {
  const rounding = await createContext({ flags: ["f16Matmul"] });
  for (const on of [context, rounding]) {
    const [a, b] = [random([64, 96], "float32", on), random([96, 64], "float32", on)];
    const result = a.matmul(b);
    assert.equal((await kernelsOf(result)).includes("matmul_cores"), on === rounding);
    await assertRows(result, await product(a, b), on === rounding ? 2 * F16_ROUNDING : 2 ** -20);
  }
  rounding.destroy();
});

test("attention over an f16 cache sees only the keys up to each query", async () => {
  const [features, position] = [40, 30];
  const queries = random([70, features], "float32");
  const [keys, values] = [random([100, features]), random([100, 72])];
  const cache = (x: Tensor) => stored(x.pad([0, 0], [50, 0], "constant", NaN));
  const result = queries.attention(cache(keys), cache(values), { causal: true, position: BigInt(position) });
  assert.match(await kernelsOf(result), /attention_cores/);
  const [keyRows, columns] = [await rowsOf(keys), await rowsOf(values.transpose())];
  const expected = (await rowsOf(queries)).map((query, row) => {
    const weights = keyRows
      .slice(0, position + row + 1)
      .map((key) => Math.exp(dot(query, key) / Math.sqrt(features)));
    return columns.map((column) => dot(weights, column) / weights.reduce((a, b) => a + b));
  });
  await assertRows(result, expected, 2 * F16_ROUNDING);
});
