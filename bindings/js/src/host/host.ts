// The JavaScript side of src/gpu/web/host.h.
import * as api from "../../generated/api.js";
import { messageOf } from "../errors.js";
import type { Runtime } from "../runtime.js";
import { Commands } from "./commands.js";
import { Objects } from "./objects.js";
import { type Layout, Pipeline, createLayout } from "./pipeline.js";

const MAP_READ = 1;
const TIME_TO_LEARN_OF_LOSS = 200;
const NUDGE_INTERVAL = 1;
const POLLS_SLOWLY = (globalThis as { navigator?: { userAgent?: string } }).navigator?.userAgent?.includes(
  "Firefox/",
);

interface Group {
  group: GPUBindGroup;
  buffers: GPUBuffer[];
}

interface Mapping {
  buffer: GPUBuffer;
  size: number;
  range?: ArrayBuffer;
}

// An application's device may outlive many contexts, so its promise must not keep one alive.
function watchForLoss(device: GPUDevice, host: WeakRef<Host>): void {
  void device.lost.then(({ message, reason }) => {
    host.deref()?.fail("deviceLost", `the device was lost: ${message || reason}`);
  });
}

export class Host {
  readonly objects = new Objects();
  /** Pipelines that are neither compiled nor known to fail. */
  readonly uncompiled = new Set<Pipeline>();
  /** Mistakes in the caller's kernels that were found after their dispatch, and not yet told by `synchronize`. */
  readonly lateFailures: api.Failure[] = [];
  #device!: GPUDevice;
  #adapterInfo: GPUAdapterInfo | undefined;
  #address = 0;
  /** Buffers to destroy at their release. One that the application may still use is left to the collector. */
  readonly #unshared = new WeakSet();
  readonly #layouts = new Map<number, Layout>();
  readonly #mappings = new Map<number, Mapping>();
  #bindings: (GPUBufferBinding | GPUTextureView)[] = [];
  #commands: Commands | undefined;
  #querySet: GPUQuerySet | undefined;
  #lastEncoder: unknown;
  #lastMapping: Promise<void> = Promise.resolve();
  #waits = 0;
  #nudging: ReturnType<typeof setInterval> | undefined;
  #gathered: Set<Pipeline> | undefined;
  /** Settles when every call so far has been judged, in order, so that the first fault is the one told. */
  #verdict: Promise<void> = Promise.resolve();

  constructor(readonly runtime: Runtime) {}

  use(device: GPUDevice, adapter?: GPUAdapter): void {
    this.#device = device;
    this.#adapterInfo = adapter?.info ?? (device as Partial<GPUDevice>).adapterInfo;
    watchForLoss(device, new WeakRef(this));
  }

  share(buffer: GPUBuffer): void {
    this.#unshared.delete(buffer);
  }

  fail(status: api.Status, message: string, line = 0): void {
    if (!this.#address) return;
    this.runtime.call("device", (call) => {
      this.runtime.c.tdi_web_failed(this.#address, api.error.pass(call, { status, message, line }, "error"));
    });
    this.runtime.pollSoon();
  }

  /** Resolves once the device has done, and judged, all that it was given. */
  async idle(): Promise<void> {
    await Promise.all([
      this.#verdict,
      this.#hurried(this.#device.queue.onSubmittedWorkDone()).catch(() => undefined),
    ]);
  }

  /** Resolves once C has been told of every mapping that it has asked for. */
  mapped(): Promise<void> {
    return this.#lastMapping;
  }

  /** Firefox looks for finished work every 100 ms, and at each submit. */
  async #hurried<T>(waiting: Promise<T>): Promise<T> {
    if (!POLLS_SLOWLY) return waiting;
    if (!this.#waits++) this.#nudging = setInterval(() => this.#device.queue.submit([]), NUDGE_INTERVAL);
    try {
      return await waiting;
    } finally {
      if (!--this.#waits) clearInterval(this.#nudging);
    }
  }

  /** The pipelines that `plan` needs and that are not compiled yet. C checks each one that it plans to use. */
  gather(plan: () => void): Pipeline[] {
    const outer = this.#gathered;
    const gathered = (this.#gathered = new Set<Pipeline>());
    try {
      plan();
      return [...gathered];
    } finally {
      this.#gathered = outer;
    }
  }

  /** Resolves to the first failure among the pipelines. */
  async compile(pipelines: Pipeline[]): Promise<api.Failure | undefined> {
    await Promise.all(pipelines.map((pipeline) => pipeline.compileAhead()));
    for (const pipeline of pipelines) this.uncompiled.delete(pipeline);
    return pipelines.find((pipeline) => pipeline.failure)?.failure;
  }

  #closeScope(report: (message: string) => void | Promise<void>, pass?: () => void): void {
    const caught = this.#device.popErrorScope().catch(() => null);
    this.#verdict = this.#verdict.then(async () => {
      const error = await caught;
      if (error) await report(error.message);
      else pass?.();
    });
  }

  #closeValidation(operation: string, isExplained = () => false): void {
    this.#closeScope((message) => {
      if (!isExplained()) this.fail("device", `${operation}: ${message.trim().replace(/\s*\n\s*/g, " ")}`);
    });
  }

  #validated<T>(operation: string, action: () => T, isExplained?: () => boolean): T {
    this.#device.pushErrorScope("validation");
    try {
      return action();
    } finally {
      this.#closeValidation(operation, isExplained);
    }
  }

  #member(object: number, name: string): unknown {
    const value = this.objects.get(object);
    const info = this.#adapterInfo;
    if (value !== this.#device) return (value as Record<string, unknown>)[name];
    if (name === "name")
      return (
        [info?.vendor, info?.architecture, info?.device].filter(Boolean).join(" ") ||
        "the application's device"
      );
    return Reflect.get(this.#device.limits, name) ?? (info && Reflect.get(info, name));
  }

  #buffer(number: number): GPUBuffer {
    const buffer = this.objects.get(number) as GPUBuffer;
    if (this.#commands?.borrowed) this.share(buffer);
    return buffer;
  }

  #createBuffer(size: number, usage: number, label: string): GPUBuffer {
    this.#device.pushErrorScope("out-of-memory");
    try {
      const buffer = this.#validated("buffer", () => this.#device.createBuffer({ size, usage, label }));
      this.#unshared.add(buffer);
      return buffer;
    } finally {
      this.#closeScope(() => {
        this.fail("memory", `out of device memory for a buffer of ${size} bytes`);
      });
    }
  }

  #compiled(pipeline: Pipeline): GPUComputePipeline {
    if (pipeline.compiled) return pipeline.compiled;
    this.#device.pushErrorScope("validation");
    const compiled = pipeline.compileNow();
    this.uncompiled.delete(pipeline);
    this.#closeScope(
      async (message) => {
        const failure = await pipeline.explain(message);
        if (pipeline.isTrusted) this.fail(failure.status, failure.message, failure.line);
        else this.lateFailures.push(failure);
      },
      () => (pipeline.isProven = true),
    );
    return compiled;
  }

  // A mistake spoils its whole command buffer, so a kernel that may have one goes alone. C fails the reads that
  // depend on it.
  #dispatch(commands: Commands, pipeline: Pipeline, add: (compiled: GPUComputePipeline) => void): void {
    if (pipeline.failure) return;
    const compiled = this.#compiled(pipeline);
    if (pipeline.isTrusted || pipeline.isProven || commands.borrowed) {
      add(compiled);
      return;
    }
    commands.cut(this.#device);
    const submitAlone = () => {
      add(compiled);
      commands.cut(this.#device);
    };
    this.#validated("submit", submitAlone, () => Boolean(pipeline.failure));
  }

  // A submit that was refused leaves zeros, so a read counts only once all calls before it have passed.
  async #map(address: number, mapping: Mapping): Promise<void> {
    const mapped = this.#validated("read", () =>
      this.#hurried(mapping.buffer.mapAsync(MAP_READ, 0, mapping.size)),
    ).then(
      () => true,
      () => false,
    );
    const [succeeded] = await Promise.all([mapped, this.#verdict]);
    const isWanted = () => this.#mappings.get(address) === mapping;
    if (!succeeded && isWanted()) await new Promise((resume) => setTimeout(resume, TIME_TO_LEARN_OF_LOSS));
    if (isWanted()) this.runtime.c.tdi_web_mapped(this.#address, address, Number(succeeded));
  }

  #resources() {
    const { objects, runtime } = this;
    const userLine = (code: string, line: number) =>
      runtime.call("compile", (call) => runtime.c.tdi_wgsl_user_line(call.string(code), line));
    return {
      attach: (address: number) => {
        this.#address = address;
        if (!address) this.#querySet?.destroy();
      },
      number: (object: number, name: number) =>
        Number(this.#member(object, runtime.memory.string(name)) ?? 0),
      text: (object: number, name: number, into: number, capacity: number) => {
        const text = this.#member(object, runtime.memory.string(name));
        runtime.memory.writeString(into, capacity, typeof text === "string" ? text : "");
      },
      hasFeature: (name: number) => this.#device.features.has(runtime.memory.string(name)),
      matrixConfiguration: (index: number) => {
        const found = (this.#adapterInfo as { subgroupMatrixConfigs?: object[] } | undefined)
          ?.subgroupMatrixConfigs?.[index];
        return found ? objects.add(found) : 0;
      },
      retain: (object: number) => objects.add(objects.get(object) as object),
      release: (object: number) => {
        const released = objects.release(object);
        if (released instanceof Pipeline) this.uncompiled.delete(released);
        else if (released && this.#unshared.has(released)) (released as GPUBuffer).destroy();
      },
      createBuffer: (size: number, usage: number, label: number) =>
        objects.add(this.#createBuffer(size, usage, runtime.memory.string(label))),
      createPipeline: (
        name: number,
        wgsl: number,
        count: number,
        writable: number,
        uniformBytes: number,
        isTrusted: number,
        depth: number,
      ) => {
        const key = (writable * 32 + count) * 2 + depth;
        const layout =
          this.#layouts.get(key) ?? createLayout(this.#device, count, writable, uniformBytes, Boolean(depth));
        this.#layouts.set(key, layout);
        const pipeline = new Pipeline(
          this.#device,
          runtime.memory.string(name),
          runtime.memory.string(wgsl),
          layout,
          Boolean(isTrusted),
          userLine,
        );
        this.uncompiled.add(pipeline);
        return objects.add(pipeline);
      },
      checkPipeline: (pipeline: number, error: number) => {
        const checked = objects.get(pipeline) as Pipeline;
        if (!checked.compiled) this.#gathered?.add(checked);
        return checked.failure ? runtime.report(error, checked.failure) : 0;
      },
      bind: (buffer: number, offset: number, size: number) => {
        this.#bindings.push({ buffer: this.#buffer(buffer), offset, size });
      },
      bindDepth: (texture: number, baseMipLevel: number, baseArrayLayer: number) => {
        const range = { baseMipLevel, mipLevelCount: 1, baseArrayLayer, arrayLayerCount: 1 };
        this.#bindings.push(
          this.#validated("bind", () =>
            (objects.get(texture) as GPUTexture).createView({
              ...range,
              dimension: "2d",
              aspect: "depth-only",
            }),
          ),
        );
      },
      createGroup: (pipeline: number) => {
        const bindings = this.#bindings.splice(0);
        const layout = (objects.get(pipeline) as Pipeline).layout.group;
        const entries = bindings.map((resource, binding) => ({ binding, resource }));
        const group = this.#validated("bind", () => this.#device.createBindGroup({ layout, entries }));
        return objects.add({
          group,
          buffers: bindings.flatMap((bound) => ("buffer" in bound ? [bound.buffer] : [])),
        } satisfies Group);
      },
    };
  }

  #encoding() {
    const { objects } = this;
    return {
      begin: (given: number, label: number, timestamps: number, mostTimed: number) => {
        this.#device.pushErrorScope("validation");
        const encoder = given
          ? (objects.get(given) as GPUCommandEncoder)
          : this.#device.createCommandEncoder();
        const timing = timestamps
          ? {
              querySet: (this.#querySet ??= this.#device.createQuerySet({
                type: "timestamp",
                count: 2 * mostTimed,
              })),
              buffer: this.#buffer(timestamps),
            }
          : undefined;
        this.#commands = new Commands(encoder, given !== 0, this.runtime.memory.string(label), timing);
      },
      end: () => {
        const commands = this.#commands;
        this.#commands = undefined;
        try {
          commands?.end();
          if (commands && !commands.borrowed) this.#device.queue.submit([commands.encoder.finish()]);
        } finally {
          this.#closeValidation(commands?.borrowed ? "encode" : "submit");
        }
      },
      dispatch: (pipeline: number, bound: number, offset: number, x: number, y: number, z: number) => {
        const { group, buffers } = objects.get(bound) as Group;
        const commands = this.#commands;
        if (!commands) return;
        if (commands.borrowed) for (const buffer of buffers) this.share(buffer);
        this.#dispatch(commands, objects.get(pipeline) as Pipeline, (compiled) => {
          commands.dispatch(compiled, group, offset, x, y, z);
        });
      },
      copy: (source: number, from: number, target: number, to: number, size: number) => {
        this.#commands
          ?.outsidePass()
          .copyBufferToBuffer(this.#buffer(source), from, this.#buffer(target), to, size);
      },
      clear: (buffer: number, offset: number, size: number) => {
        this.#commands?.outsidePass().clearBuffer(this.#buffer(buffer), offset, size);
      },
      copyTexture: (
        buffer: number,
        offset: number,
        bytesPerRow: number,
        texture: number,
        mipLevel: number,
        z: number,
        y: number,
        width: number,
        height: number,
        layers: number,
        toTexture: number,
        depthOnly: number,
      ) => {
        const rows = { buffer: this.#buffer(buffer), offset, bytesPerRow, rowsPerImage: height };
        const texels: GPUTexelCopyTextureInfo = {
          texture: objects.get(texture) as GPUTexture,
          mipLevel,
          origin: { x: 0, y, z },
          aspect: depthOnly ? "depth-only" : "all",
        };
        const encoder = this.#commands?.outsidePass();
        if (toTexture) encoder?.copyBufferToTexture(rows, texels, [width, height, layers]);
        else encoder?.copyTextureToBuffer(texels, rows, [width, height, layers]);
      },
      isSameEncoder: (encoder: number) => this.#lastEncoder === (this.#lastEncoder = objects.get(encoder)),
    };
  }

  #transfers() {
    const { runtime } = this;
    return {
      write: (buffer: number, offset: number, data: number, size: number) => {
        this.#validated("write", () =>
          this.#device.queue.writeBuffer(this.#buffer(buffer), offset, runtime.memory.bytes(data, size)),
        );
      },
      map: (address: number, buffer: number, size: number) => {
        const mapping = { buffer: this.#buffer(buffer), size };
        this.#mappings.set(address, mapping);
        const earlier = this.#lastMapping;
        this.#lastMapping = this.#map(address, mapping).then(() => earlier);
      },
      readMapped: (address: number, offset: number, into: number, size: number) => {
        const mapping = this.#mappings.get(address);
        if (!mapping) return;
        mapping.range ??= mapping.buffer.getMappedRange(0, mapping.size);
        runtime.memory.bytes(into, size).set(new Uint8Array(mapping.range, offset, size));
      },
      unmap: (address: number) => {
        this.#mappings.get(address)?.buffer.unmap();
        this.#mappings.delete(address);
      },
    };
  }

  /** An exception must not unwind C's frames, so it fails the device instead. */
  imports(): WebAssembly.ModuleImports {
    const functions = Object.entries({ ...this.#resources(), ...this.#encoding(), ...this.#transfers() });
    const guard =
      (name: string, body: (...values: number[]) => unknown) =>
      (...values: number[]) => {
        try {
          return body(...values);
        } catch (error) {
          this.fail("device", `${name}: ${messageOf(error)}`);
          return 0;
        }
      };
    return Object.fromEntries(functions.map(([name, body]) => [name, guard(name, body)]));
  }
}
