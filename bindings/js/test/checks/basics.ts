import * as td from "treadle";
import { fails, same } from "./assert.js";
import type { Checks } from "./index.js";

export const basics: Checks = {
  async "each typed array gives its dtype and comes back as it went"(context) {
    const kinds = {
      int8: Int8Array,
      uint16: Uint16Array,
      int32: Int32Array,
      float32: Float32Array,
      float64: Float64Array,
    };
    for (const [dtype, Kind] of Object.entries(kinds)) {
      const x = context.tensor(new Kind([9, 1, 2, 3]).subarray(1), [1, 3]);
      const values = await x.read();
      same([x.dtype, x.shape, values instanceof Kind, values], [dtype, [1, 3], true, [1, 2, 3]]);
    }
    same(await context.tensor(new BigUint64Array([2n ** 64n - 1n])).item(), 2n ** 64n - 1n);
    same(await context.tensor(new Float64Array([1, 2, 3, 4]), null, "complex64").toArray(), [
      { re: 1, im: 2 },
      { re: 3, im: 4 },
    ]);
    same(await context.tensor([[true], [false]]).toArray(), [[true], [false]]);
    same(await context.tensor([0.1], null, "float16").read(), [0.0999755859375]);
    same(
      await context
        .iota(2 ** 40, "int64")
        .slice(0, -1)
        .toArray(),
      [2n ** 40n - 1n],
    );
    same(await context.zeros([2, 0]).toArray(), [[], []]);
  },

  async "a whole number is a weak integer, and any other a weak float"(context) {
    const x = context.tensor(new Int8Array([1]));
    same([x.add(1).dtype, x.add(0.5).dtype, context.ones(1).add(0.5).dtype], ["int8", "float64", "float32"]);
    same(await context.ones(1).divide(-0).less(0).item(), true);
    await fails(() => x.add(300), td.OverflowError, /300/);
  },

  async "mistakes throw typed errors that name the cause"(context) {
    const x = context.ones([2, 3]);
    await fails(() => x.matmul(x), td.ShapeError, /matmul.*\(2, 3\)/);
    await fails(() => x.sum(2), td.AxisError, /sum/);
    await fails(() => x.bitwiseAnd(x), td.DtypeError, /float32/);
    await fails(() => x.reshape([1.5]), td.ArgumentError, /reshape: shape\[0\] must be an integer.*1\.5/);
    await fails(() => x.reshape(Array<number>(21).fill(1)), td.LimitError, /21 entries/);
    await fails(() => x.astype("float" as never), td.ArgumentError, /one of bool, int8/);
    await fails(() => x.add("1" as never), td.ArgumentError, /a tensor or a scalar, not "1"/);
    await fails(() => x.sum({ axis: 0 } as never), td.ArgumentError, /axes must be a list/);
    await fails(() => x.maxPool1d({ size: 2 } as never), td.ArgumentError, /no option "size"/);
    await fails(() => +x, td.ArgumentError, /item\(\)/);
    await fails(() => x.item(), td.ShapeError, /6 elements/);
    await fails(() => context.tensor([[1], [1, 2]]), td.ShapeError, /ragged/);
    await fails(() => context.tensor([256], null, "uint8"), td.OverflowError, /256/);
    await fails(() => context.tensor(new Float32Array(5), [2, 3]), td.ShapeError, /24 bytes, not 20/);
    await fails(() => context.zeros([2 ** 20, 2 ** 20]).read(), td.TreadleError, /bytes|limit/);
    using other = await td.createContext({ backend: "cpu" });
    await fails(() => x.add(other.ones(1)), td.ArgumentError, /different contexts/);
  },

  async "a fault that only the device can find fails the read, and no other"(context) {
    const x = context.tensor([1, 2]);
    const error = await fails(
      () => x.take(context.tensor(new Int32Array([2]))).read(),
      td.IndexError,
      /index 2/,
    );
    same([error.name, error.status], ["IndexError", "index"]);
    await fails(() => context.zeros([2, 2]).inv().read(), td.LinalgError, /singular/);
    same(await x.read(), [1, 2]);
  },

  async "a scope disposes of all but its result and what is kept"(context) {
    const before = context.stats().bytesLive;
    const made: td.Tensor[] = [];
    const { parts } = context.scope(() => {
      made.push(context.tensor([1]), context.tensor([2]).keep());
      return { parts: [context.tensor([3]).add(made[0] as td.Tensor)] };
    });
    same(
      [...made, ...parts].map((x) => x.disposed),
      [true, false, false],
    );
    same(await parts[0]?.read(), [4]);
    await fails(() => made[0]?.add(1), td.StateError, /disposed/);
    await fails(
      () => context.scope(() => made.push(context.tensor([1])) + +context.ones(1)),
      td.ArgumentError,
      /./,
    );
    {
      using x = context.tensor([5]);
      made.push(x);
    }
    same(
      made.slice(2).map((x) => x.disposed),
      [true, true],
    );
    for (const x of [...made, ...parts]) x.dispose();
    context.trim();
    same(context.stats().bytesLive <= before, true);
  },

  async "a read gives the value of its own moment"(context) {
    const x = context.tensor([1, 2]).variable();
    const reads = [x.read()];
    x.write([3, 4]);
    reads.push(x.read());
    x.slice(0, 1).assign(9);
    reads.push(x.read());
    x.assignAt(0, 0, context.tensor([7]));
    reads.push(x.read());
    x.dispose();
    same(await Promise.all(reads), [
      [1, 2],
      [3, 4],
      [3, 9],
      [7, 9],
    ]);
  },

  async "a program replays on its variables and compiles nothing more"(context) {
    const [total, step] = [context.zeros(2).variable(), context.zeros([], "float16").variable()];
    using program = await context.record(() => {
      total.assign(total.add(step));
    });
    step.write(1);
    same(await total.read(), [0, 0]);
    context.flush();
    const { kernelsCompiled } = context.stats();
    for (const value of [1, 2, 3]) {
      step.write(value);
      program.run();
    }
    same([await total.read(), context.stats().kernelsCompiled], [[6, 6], kernelsCompiled]);
  },

  async "a step's own exception comes through, and a step cannot read or wait"(context) {
    const x = context.zeros(1).variable();
    await fails(() => context.record(() => JSON.parse("{")), SyntaxError, /JSON/);
    await fails(
      () =>
        context.record(() => {
          context.eval(x);
        }),
      td.StateError,
      /recorded step/,
    );
    await fails(() => context.record(() => Promise.resolve()), td.StateError, /async/);
    same(await x.read(), [0]);
  },

  async "destroying a context fails its pending reads and later calls"(context) {
    const x = context.tensor([1]);
    const pending = x.read();
    context.destroy();
    await fails(() => pending, td.CancelledError, /destroyed/);
    await fails(() => x.add(1), td.StateError, /destroyed/);
    same(String(x), "Tensor(disposed)");
  },

  async "the memory budget refuses what does not fit, and the context goes on"(context) {
    context.setBudget(8 << 20);
    await fails(() => context.tensor(new Float32Array(4 << 20)), td.MemoryError, /budget/);
    same(await context.tensor([1]).read(), [1]);
  },

  async "no WebGPU, no adapter and no module each say so"() {
    const gpu = { requestAdapter: () => Promise.resolve(null) } as unknown as GPU;
    await fails(() => td.createContext({ gpu }), td.NoAdapterError, /driver.*backend: "cpu"/);
    await fails(() => td.createContext({ wasm: new Uint8Array(9) }), td.FormatError, /treadle\.wasm/);
    await fails(() => td.createContext({ device: {} as never }), td.ArgumentError, /a GPUDevice/);
  },

  async "a profile has an entry for each dispatch"(context) {
    const { entries, table } = await context.profile(() => context.tensor([1, 2]).exp().read());
    same(
      entries.map(({ name }) => name),
      ["map exp"],
    );
    same(table.includes("map exp"), true);
  },
};
