import * as td from "treadle";
import { fails, same } from "./assert.js";
import type { Checks } from "./index.js";

const [MAP_READ, COPY_SRC, COPY_DST, VERTEX, STORAGE] = [1, 4, 8, 32, 128];
const [TEXTURE_COPIES, TEXTURE_BINDING, RENDER_ATTACHMENT] = [3, 4, 16];

async function contents(device: GPUDevice, buffer: GPUBuffer, size: number): Promise<Float32Array> {
  const staging = device.createBuffer({ size, usage: MAP_READ | COPY_DST });
  const encoder = device.createCommandEncoder();
  encoder.copyBufferToBuffer(buffer, 0, staging, 0, size);
  device.queue.submit([encoder.finish()]);
  await staging.mapAsync(MAP_READ);
  return new Float32Array(staging.getMappedRange().slice(0));
}

/** Calls `notice` with the result of each call of the device's method. */
function watch(device: GPUDevice, method: keyof GPUDevice, notice: (result: unknown) => void): void {
  const original = (device[method] as (descriptor: unknown) => unknown).bind(device);
  const value = (descriptor: unknown) => {
    const result = original(descriptor);
    notice(result);
    return result;
  };
  Object.defineProperty(device, method, { value });
}

export const sharing: Checks = {
  async "a context on the application's device leaves that device alive"(owner, device) {
    const context = await td.createContext({ device });
    same([context.device === device, await context.tensor([1, 2]).sum().item()], [true, 3]);
    context.destroy();
    same(await owner.tensor([4]).read(), [4]);
  },

  async "an imported buffer is read and assigned in place, and is never destroyed"(context, device) {
    const buffer = device.createBuffer({ size: 16, usage: STORAGE | COPY_SRC | COPY_DST });
    device.queue.writeBuffer(buffer, 0, new Float32Array([1, 2, 3, 4]));
    const x = context.importBuffer({ buffer, dtype: "float32", shape: 2, byteOffset: 4, strides: 2 });
    same(x.sharesStorage(context.importBuffer({ buffer, dtype: "uint8", shape: 1 })), true);
    x.assign(x.multiply(10));
    context.flush();
    x.dispose();
    context.trim();
    same(await contents(device, buffer, 16), [1, 20, 3, 40]);
    const plain = device.createBuffer({ size: 16, usage: VERTEX });
    await fails(
      () => context.importBuffer({ buffer: plain, dtype: "float32", shape: 1 }),
      td.UsageError,
      /storage/,
    );
  },

  async "a tensor exports its own buffer, or copies into one"(context, device) {
    const x = context.tensor([1, 2]).add(1);
    const view = x.exportBuffer(VERTEX);
    same([view.dtype, view.shape, view.byteSize, view.buffer.usage & VERTEX], ["float32", [2], 8, VERTEX]);
    same(await contents(device, view.buffer, 8), [2, 3]);
    const copy = x.toNewBuffer(COPY_SRC);
    context.tensor([7]).toBuffer(copy, 4);
    x.dispose();
    same(await contents(device, copy, 8), [2, 7]);
  },

  async "a texture takes a tensor and gives it back"(context, device) {
    const texture = device.createTexture({ size: [2, 1], format: "bgra8unorm", usage: TEXTURE_COPIES });
    context
      .tensor([
        [
          [1, 0, 0],
          [0, 0.2, 2],
        ],
      ])
      .toTexture(texture);
    same(await context.fromTexture(texture).toArray(), [
      [
        [255, 0, 0, 255],
        [0, 51, 255, 255],
      ],
    ]);
  },

  async "a program shades between the passes of one encoder, into each frame's texture"(context, device) {
    const depth = device.createTexture({
      size: [3, 2],
      format: "depth24plus",
      usage: RENDER_ATTACHMENT | TEXTURE_BINDING,
    });
    const targets = [0, 1].map(() =>
      device.createTexture({ size: [3, 2, 2], dimension: "3d", format: "rg8unorm", usage: TEXTURE_COPIES }),
    );
    const [recorded] = targets as [GPUTexture];
    const tint = context.tensor([1, 0.5, 0, 1], [2, 1, 1, 2]);
    using program = await context.record(() => {
      context.fromTexture(depth).expandDims(2).multiply(tint).toTexture(recorded, 0, "all");
    });
    const encoder = device.createCommandEncoder();
    for (const [frame, target] of targets.entries()) {
      const view = depth.createView();
      encoder
        .beginRenderPass({
          colorAttachments: [],
          depthStencilAttachment: {
            view,
            depthClearValue: 0.4 * (frame + 1),
            depthLoadOp: "clear",
            depthStoreOp: "store",
          },
        })
        .end();
      program.replaceTexture(recorded, target);
      program.encode(encoder);
    }
    device.queue.submit([encoder.finish()]);
    const corners = targets.map((target) =>
      context.fromTexture(target, 0, "all").select(2, 2).select(1, 1).read(),
    );
    same(await Promise.all(corners), [
      [102, 51, 0, 102],
      [204, 102, 0, 204],
    ]);
  },

  async "a discarded encoder loses no write"(context, device) {
    const [total, step] = [context.zeros(1).variable(), context.zeros(1).variable()];
    using program = await context.record(() => {
      total.assign(total.add(step));
    });
    for (const isSkipped of [false, true, false]) {
      const encoder = device.createCommandEncoder();
      if (isSkipped) step.write([5]);
      program.encode(encoder);
      if (isSkipped) context.discardEncoder(encoder);
      else device.queue.submit([encoder.finish()]);
    }
    same(await total.read(), [5]);
  },

  async "contexts on one device exchange a tensor without the host"(context, device) {
    using other = await td.createContext({ device });
    using host = await td.createContext({ backend: "cpu" });
    const x = context.tensor([1, 2, 3, 4, 5, 6], [2, 3], "int8").transpose();
    const moved = await x.toContext(other);
    same([context.stats().bytesDownloaded, other.stats().bytesUploaded], [0, 0]);
    same(await (await moved.toContext(host)).toArray(), [
      [1, 4],
      [2, 5],
      [3, 6],
    ]);
    await fails(() => x.take(context.tensor([7], [1], "int32")).toContext(other), td.IndexError, /7/);
  },

  async "without an adapter, the CPU backend takes over on request"() {
    const gpu = { requestAdapter: () => Promise.resolve(null) } as unknown as GPU;
    await fails(() => td.createContext({ gpu }), td.NoAdapterError, /no WebGPU adapter/);
    using context = await td.createContext({ gpu, fallback: "cpu" });
    same([context.info.backend, await context.tensor([1, 2]).sum().item()], ["cpu", 3]);
    same(
      context.info.fallbackReason,
      "no WebGPU adapter: the GPU or its driver is missing, blocked or unsupported",
    );
    using usual = await td.createContext({ fallback: "cpu" });
    same([usual.info.backend, usual.info.fallbackReason], ["webgpu", ""]);
  },

  async "the probes have answered by the start, and can be made to fail"(context, device) {
    same(context.safePaths.includes("fma"), false);
    using safe = await td.createContext({ device, environment: { TREADLE_SAFE_PATHS: "fma,sum_order" } });
    same(safe.safePaths.slice(-2), ["fma", "sumOrder"]);
    same(
      await safe
        .tensor([49, 2])
        .divide(safe.tensor([49, 8]))
        .add(1)
        .read(),
      [2, 1.25],
    );
  },

  async "each encode sees its own write, and survives the program"(context, device) {
    const [digits, next] = [context.zeros(1).variable(), context.zeros(1).variable()];
    const program = await context.record(() => {
      digits.assign(digits.multiply(10).add(next));
    });
    const encoder = device.createCommandEncoder();
    for (const digit of [1, 2, 3]) {
      next.write([digit]);
      program.encode(encoder);
    }
    program.dispose();
    next.dispose();
    context.trim();
    device.queue.submit([encoder.finish()]);
    same(await digits.read(), [123]);
  },

  async "custom kernels run, with any number of outputs"(context) {
    const x = context.tensor([0.25, 0.75, 0.5]);
    same(await context.expression("mix(x0, x1, 0.5)", [x, 1.25], "float32").read(), [0.75, 1, 0.875]);
    const { counts, twice } = context.custom({
      wgsl: "fn element(i: u32) { store_twice(i, load_x(i) * scalar_by()); atomic_add_counts(u32(load_x(i) * 2), 1); }",
      inputs: { x, by: 2.5 },
      outputs: {
        twice: { dtype: "float32", shape: 3 },
        counts: { dtype: "uint32", shape: 2, flags: ["atomic"] },
      },
    });
    same(
      [await counts.read(), await twice.read()],
      [
        [1, 2],
        [0.625, 1.875, 1.25],
      ],
    );
  },

  async "a mistake in WGSL names its line, and the context goes on"(context) {
    const wgsl = "fn element(i: u32) {\n  store_y(i, nonsense);\n}";
    const broken = () => context.custom({ wgsl, outputs: { y: { dtype: "float32", shape: 1 } } }).y;
    const x = context.zeros(1).variable();
    const attempts = [
      () => broken().read(),
      () => broken().read(),
      () => context.compile(broken()),
      () =>
        context.record(() => {
          x.assign(broken().add(1));
        }),
      () =>
        context.record(() => {
          x.assign(broken().add(1));
        }),
    ];
    for (const attempt of attempts) same((await fails(attempt, td.CompileError, /nonsense.*line 2/)).line, 2);
    same(await x.add(1).read(), [1]);
  },

  async "a mistake that is dispatched fails what depends on it, and nothing else"(context) {
    const [state, bystander] = [context.zeros(1).variable(), context.zeros(2).variable()];
    const [good, bad] = [context.tensor([1]).add(1), context.expression("nonsense", [context.ones(1)])];
    context.eval(good);
    context.eval(bad);
    state.assign(bad.add(1));
    bystander.assign(context.expression("x0 + 3", [bystander]));
    const reads = [bad, bad, state].map((x) => fails(() => x.read(), td.CompileError, /nonsense/));
    same([await good.read(), await bystander.read()], [[2], [3, 3]]);
    await Promise.all(reads);
    await fails(() => state.add(1).read(), td.CompileError, /nonsense/);
    await fails(() => context.synchronize(), td.CompileError, /nonsense/);
    await context.synchronize();
    state.write([4]);
    same(await state.add(good).read(), [6]);
  },

  async "an index out of range reaches a renderer that never reads"(context, device) {
    const [index, found] = [context.zeros(1, "int32").variable(), context.zeros(1).variable()];
    using program = await context.record(() => {
      found.assign(context.arange(0, 10).take(index));
    });
    const render = async (frames: number, first: number) => {
      for (let frame = 0; frame < frames; frame++) {
        const encoder = device.createCommandEncoder();
        index.write([frame ? 5 : first]);
        program.encode(encoder);
        device.queue.submit([encoder.finish()]);
        await device.queue.onSubmittedWorkDone();
      }
    };
    await fails(() => render(500, 77), td.IndexError, /77/);
    await render(10, 5);
    same([context.stats().bytesDownloaded, await found.read()], [0, [5]]);
  },

  async "a buffer that the application has destroyed fails the read"(context, device) {
    const buffer = device.createBuffer({ size: 16, usage: STORAGE, label: "gone" });
    const x = context.importBuffer({ buffer, dtype: "float32", shape: 4 });
    buffer.destroy();
    await fails(() => x.add(1).read(), td.DeviceError, /gone.*destroyed/);
  },

  async "what is compiled ahead makes no pipeline when it runs"(context, device) {
    const counts = { ahead: 0, late: 0 };
    watch(device, "createComputePipelineAsync", () => counts.ahead++);
    watch(device, "createComputePipeline", () => counts.late++);
    const y = context
      .tensor([
        [1, 2],
        [3, 4],
      ])
      .square()
      .sum(1);
    await context.compile(y);
    same([context.stats().dispatches, await y.read(), counts], [0, [5, 25], { ahead: 1, late: 0 }]);
  },

  async "a lost device fails the pending read and all that follows"(context, device) {
    const x = context.tensor([1]);
    const pending = x.add(1).read();
    device.destroy();
    await fails(() => pending, td.DeviceLostError, /the device was lost/);
    await fails(() => x.read(), td.DeviceLostError, /the device was lost/);
  },

  async "5,000 frames grow neither the device's memory nor WebAssembly's"(context, device) {
    const [state, time] = [context.zeros(256).variable(), context.zeros(1).variable()];
    using program = await context.record(() => {
      state.assign(state.add(time));
    });
    let buffers = 0;
    watch(device, "createBuffer", () => buffers++);
    const footprint = () => {
      const { heapBytes, bytesLive, bytesPooled, kernelsCached, plansCached, bindGroupsCached } =
        context.stats();
      return {
        buffers,
        heapBytes,
        held: bytesLive + bytesPooled,
        kernelsCached,
        plansCached,
        bindGroupsCached,
      };
    };
    let early;
    for (let frame = 1; frame <= 5200; frame++) {
      const encoder = device.createCommandEncoder();
      time.write([frame % 2]);
      program.encode(encoder);
      device.queue.submit([encoder.finish()]);
      const reading = context.scope(() => {
        const sum = state.multiply(context.tensor([frame])).sum();
        context.eval(sum);
        context.flush();
        return frame % 20 ? undefined : sum.item();
      });
      if (reading) same(Number(await reading) > 0, true);
      if (frame === 200) early = footprint();
    }
    same(footprint(), early);
    same(await state.max().item(), 2600);
  },
};
