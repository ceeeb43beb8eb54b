// Checks of treadle/onnx, on the files that tests/web/onnx_files.py writes.
import * as plain from "treadle";
import {
  CancelledError,
  DtypeError,
  FormatError,
  IoError,
  ShapeError,
  StateError,
  UnsupportedError,
} from "treadle";
import { type Context, type Feed, type Progress, type Tensor, createContext, loadModel } from "treadle/onnx";
import { fails, same } from "./assert.js";

const valuesOf = (outputs: Record<string, Tensor>) =>
  Promise.all(Object.values(outputs).map((x) => x.toArray()));

const checks: Record<string, (context: Context, url: string) => Promise<void>> = {
  async "a model tells its inputs, and takes lists, typed arrays and tensors"(context, url) {
    using model = await loadModel(context, `${url}affine.onnx`);
    same(model.inputs, { x: { dtype: "float32", shape: ["rows", 2], optional: false } });
    same(model.metadata.get("author"), "é");
    const feeds = [[[1, 2]], { values: new Float32Array([1, 2]), shape: [1, 2] }, context.tensor([[1, 2]])];
    for (const x of [...feeds, ...feeds]) same(await valuesOf(await model.run({ x })), [[[7, 10]]]);
    same(await valuesOf(await model.run({ x: [[1, 2]], w: model.weights().w?.multiply(2) })), [[[14, 20]]]);
    await fails(
      () => model.run({ x: [1, 2] }),
      ShapeError,
      /"x" wants float32 \(rows, 2\), not float32 \(2,\)/,
    );
    await fails(
      () => model.run({ x: { values: new Int32Array(2), shape: [1, 2] } }),
      DtypeError,
      /"x" wants float32/,
    );
    model.dispose();
    await fails(() => model.run(), StateError, /disposed/);
  },

  async "a model is recorded with the steps round it"(context, url) {
    using model = await loadModel(context, await (await fetch(`${url}affine.onnx`)).blob());
    const x = context.tensor([[1, 2]]).variable();
    const program = await context.record(() => {
      x.assign(model.apply({ x: x.add(1) }).y?.negative() ?? 0);
    });
    program.run();
    same(await x.toArray(), [[-11, -16]]);
  },

  async "runs wait, side by side, for the values that decide a loop and a shape"(context, url) {
    using model = await loadModel(context, `${url}waits.onnx`);
    const feed = (x: number[]): Feed => ({ x: context.tensor(x), most: context.tensor(9n) });
    const runs = [model.run(feed([0, 1, 3])), model.run(feed([30, 0, 0]))];
    await fails(() => model.apply(feed([1])), plain.TreadleError, /needs values from the device/);
    model.dispose();
    same(await Promise.all(runs.map(async (run) => valuesOf(await run))), [
      [[0, 32, 96], [[1n, 2n]]],
      [[120, 0, 0], [[0n]]],
    ]);
  },

  async "external data comes from beside the model, with progress, or from the caller"(context, url) {
    const reports: Progress[] = [];
    const address = "document" in globalThis ? "onnx/external.onnx" : `${url}external.onnx`;
    const beside = await loadModel(context, address, {
      onProgress: (each) => reports.push(each),
    });
    same(await valuesOf(await beside.run({ index: [700_000] })), [[700_000]]);
    same([reports.length > 2, reports.at(-1)?.loaded], [true, reports.at(-1)?.total]);
    const bytes = await (await fetch(`${url}external.onnx`)).arrayBuffer();
    await fails(() => loadModel(context, bytes), IoError, /needs the file "the table.bin"/);
    const given = (size: number) => ({ externalData: { "the table.bin": new Float32Array(size).fill(5) } });
    same(await valuesOf(await (await loadModel(context, bytes, given(750_000))).run({ index: [3] })), [[5]]);
    await fails(() => loadModel(context, bytes, given(10)), FormatError, /the table.bin.*ends before/);
  },

  async "what cannot be loaded is refused with the cause"(context, url) {
    await fails(
      () => loadModel(context, `${url}unsupported.onnx`),
      UnsupportedError,
      /local.First.*local.Second/,
    );
    await fails(() => loadModel(context, `${url}nothing.onnx`), IoError, /404/);
    await fails(() => loadModel(context, new TextEncoder().encode("<html>")), FormatError, /web page/);
    await fails(
      () => loadModel(context, `${url}affine.onnx`, { signal: AbortSignal.abort() }),
      CancelledError,
      /stopped/,
    );
    using other = await plain.createContext({ backend: "cpu" });
    await fails(
      () => loadModel(other, `${url}affine.onnx`),
      plain.ArgumentError,
      /createContext of "treadle\/onnx"/,
    );
  },
};

export const onnxNames = Object.keys(checks);

export async function runOnnxCheck(name: string, url: string): Promise<void> {
  using context = await createContext();
  await checks[name]?.(context, url);
}

/** For each file of inputs and expected outputs, the largest difference as a share of the largest value. */
export async function compareModel(url: string, cases: string[]): Promise<number[]> {
  using context = await createContext();
  using model = await loadModel(context, url);
  const differences: number[] = [];
  for (const address of cases) {
    const { tensors } = await context.load(address);
    const outputs = await model.run(
      Object.fromEntries(Object.keys(model.inputs).map((name) => [name, tensors.get(name)])),
    );
    for (const [name, got] of Object.entries(outputs)) {
      const expected = tensors.get(name) as Tensor;
      same(got.shape, expected.shape);
      differences.push(Number(await got.subtract(expected).abs().max().divide(expected.abs().max()).item()));
    }
  }
  return differences;
}
