// Times the npm package in Node beside jax-js, on one Dawn instance. docs/benchmarks.md has the method.
//   npm run bench -- [--native build/bench/results.json] [--tune TUNING]...
import { readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { parseArgs } from "node:util";
import * as jax from "@jax-js/jax";
import { create, globals } from "webgpu";
import { packageFolder } from "../scripts/paths.js";
import type * as Treadle from "../src/node.js";
import { type Tensor, floatsOf, randomValues, relativeError, seconds, secondsOf } from "./measure.js";
import { LLAMA_1B, TINY, prefill } from "./prefill.js";

const { values: options } = parseArgs({
  options: {
    native: { type: "string" },
    package: { type: "string" },
    tune: { type: "string", multiple: true },
  },
});
const gpu = create(["enable-dawn-features=allow_unsafe_apis,vulkan_enable_f16_on_nvidia"]);
Object.assign(globalThis, globals);
Object.defineProperty(globalThis, "navigator", { value: { gpu, userAgent: "Node" } });
const entry = pathToFileURL(join(resolve(options.package ?? packageFolder), "node.js"));
const { createContext } = (await import(entry.href)) as typeof Treadle;
const context = await createContext();
const shrink = context.info.isSoftware ? 32 : 1;
const [rows, side] = [16384 / shrink, 4096 / shrink];
const model = shrink > 1 ? TINY : LLAMA_1B;
const [first, second] = [randomValues(rows * side, 1), randomValues(rows * side, 2)];
const micro = (time: number | undefined) => (time ? `${(time * 1e6).toFixed(0)} µs` : "");

function check(name: string, error: number, tolerance: number): void {
  if (error < tolerance) return;
  console.error(`${name}: the result is off by ${error}`);
  process.exitCode = 1;
}

interface Case {
  /** The start of the row's name in the native benchmark. */
  name: string;
  shape: number[];
  ours: (a: Tensor, b: Tensor) => Tensor;
  theirs: (a: jax.numpy.Array, b: jax.numpy.Array) => jax.numpy.Array;
}

const cases: Case[] = [
  {
    name: `matmul ${side}x`,
    shape: [side, side],
    ours: (a, b) => a.matmul(b),
    theirs: (a, b) => jax.numpy.matmul(a, b),
  },
  {
    name: "a*b + 1, then GELU",
    shape: [rows, side],
    ours: (a, b) => {
      const v = a.multiply(b).add(1);
      const inner = v.multiply(0.044715).multiply(v).multiply(v).add(v).multiply(0.7978845608);
      return v.multiply(0.5).multiply(inner.tanh().add(1));
    },
    theirs: (a, b) => {
      const v = a.mul(b).add(1);
      const inner = v.ref.mul(0.044715).mul(v.ref).mul(v.ref).add(v.ref).mul(0.7978845608);
      return v.mul(0.5).mul(jax.numpy.tanh(inner).add(1));
    },
  },
  {
    name: "softmax",
    shape: [rows, side],
    ours: (a) => a.softmax(-1),
    theirs: (a, b) => {
      b.dispose();
      return jax.nn.softmax(a, -1);
    },
  },
];

// jax-js submits a result's work when it is awaited, so `together` of them are awaited at a time.
function jaxSeconds(compute: () => jax.numpy.Array, together: number): Promise<number> {
  let wanted = 0;
  return seconds(
    () => wanted++,
    async () => {
      for (; wanted > 0; wanted = Math.max(wanted - together, 0)) {
        const results = Array.from({ length: Math.min(wanted, together) }, compute);
        await Promise.all(results.map((result) => result.blockUntilReady()));
        for (const result of results) result.dispose();
      }
      await jax.getWebGPUDevice().queue.onSubmittedWorkDone();
    },
  );
}

async function compare({ name, shape, ours, theirs }: Case): Promise<void> {
  const size = shape.reduce((a, b) => a * b);
  const upload = <T>(make: (values: Float32Array<ArrayBuffer>) => T): [T, T] => [
    make(first.subarray(0, size)),
    make(second.subarray(0, size)),
  ];
  const scope = context.scope();
  const [a, b] = upload((values) => context.tensor(values, shape));
  const [x, y] = upload((values) => jax.numpy.array(values).reshape(shape));
  const compiled = jax.jit(theirs);
  const expected = (await compiled(x.ref, y.ref).data()) as Float32Array;
  check(name, relativeError(await floatsOf(ours(a, b)), expected), 1e-5);
  const time = await secondsOf(context, () => ours(a, b));
  const peer = Math.min(
    await jaxSeconds(() => compiled(x.ref, y.ref), 1),
    await jaxSeconds(() => compiled(x.ref, y.ref), 8),
  );
  for (const array of [x, y]) array.dispose();
  const results = options.native ? readFileSync(options.native, "utf8") : '{"rows": []}';
  const native = (JSON.parse(results) as { rows: { name: string; seconds: { full: number } }[] }).rows.find(
    (row) => row.name.startsWith(name),
  );
  console.log(`| ${name} | ${micro(time)} | ${micro(peer)} | ${micro(native?.seconds.full)} |`);
  scope.end();
}

async function halfMatmul(on: Treadle.Context): Promise<string> {
  const half = (values: Float32Array<ArrayBuffer>) =>
    on.tensor(values.subarray(0, side * side), [side, side]).astype("float16");
  const [a, b] = [half(first), half(second)];
  on.eval(a, b);
  const expected = a.slice(0, -64).astype("float32").matmul(b.astype("float32"));
  const got = a.matmul(b);
  on.eval(got);
  check("f16 matmul", relativeError(await floatsOf(got.slice(0, -64)), await floatsOf(expected)), 2 ** -11);
  return `f16 matmul ${side}³: ${((2 * side ** 3) / (await secondsOf(on, () => a.matmul(b))) / 1e12).toFixed(1)} TFLOP/s`;
}

async function prefillRate(on: Treadle.Context, expected?: Float32Array): Promise<string> {
  const forward = prefill(on, model);
  const logits = on.zeros([1, model.vocabulary], "float32").variable();
  using program = await on.record(() => {
    logits.assign(forward());
  });
  const run = () => {
    program.run();
  };
  const time = await seconds(run, () => on.synchronize());
  if (expected) check("prefill", relativeError(await floatsOf(logits), expected), 0.02);
  const profile = options.tune
    ? `\n${(await on.profile(run)).table.split("\n").slice(0, 10).join("\n")}`
    : "";
  return `prefill of ${model.tokens} tokens, Q4_0: ${(model.tokens / time).toFixed(0)} tokens/s${profile}`;
}

async function withTuning<T>(tuning: string, measure: (on: Treadle.Context) => Promise<T>): Promise<T> {
  const on = await createContext({ environment: { TREADLE_TUNING: tuning } });
  const result = await measure(on);
  on.destroy();
  return result;
}

console.log(`Adapter: ${context.info.name}; features: ${context.info.features.join(", ")}`);
if (shrink > 1) console.log("There is no GPU: the sizes are small, and these times say nothing about one.");
for (const tuning of options.tune ?? [])
  console.log(
    `${tuning}: ${await withTuning(tuning, tuning.includes("quantized") ? prefillRate : halfMatmul)}`,
  );
if (!options.tune) {
  console.log(await withTuning("", halfMatmul));
  const inF32 = await withTuning(`cores_least_side=${2 ** 29}`, (on) =>
    floatsOf(on.scope(prefill(on, model))),
  );
  console.log(await withTuning("", (on) => prefillRate(on, inF32)));
  await jax.init("webgpu");
  jax.defaultDevice("webgpu");
  console.log("\n| work | Treadle | jax-js | native Treadle |\n|---|--:|--:|--:|");
  for (const each of cases) await compare(each);
}
// Dawn keeps the process alive for as long as jax-js has its device.
process.exit();
