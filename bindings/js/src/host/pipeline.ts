import type { Failure } from "../../generated/api.js";
import { messageOf } from "../errors.js";

const COMPUTE_STAGE = 4;

export interface Layout {
  group: GPUBindGroupLayout;
  pipeline: GPUPipelineLayout;
}

/** An automatic layout would drop unused bindings, and then refuse the bind group. */
export function createLayout(
  device: GPUDevice,
  count: number,
  writable: number,
  uniformBytes: number,
  hasDepthTexture: boolean,
): Layout {
  const buffers: GPUBufferBindingLayout[] = [
    { type: "uniform", hasDynamicOffset: true, minBindingSize: uniformBytes },
  ];
  for (let i = 0; i < count; i++)
    buffers.push({ type: (writable >> i) & 1 ? "storage" : "read-only-storage" });
  const entries: GPUBindGroupLayoutEntry[] = buffers.map((buffer, binding) => ({
    binding,
    visibility: COMPUTE_STAGE,
    buffer,
  }));
  if (hasDepthTexture)
    entries.push({ binding: entries.length, visibility: COMPUTE_STAGE, texture: { sampleType: "depth" } });
  const group = device.createBindGroupLayout({ entries });
  return { group, pipeline: device.createPipelineLayout({ bindGroupLayouts: [group] }) };
}

/** A kernel, compiled at its first dispatch unless `compileAhead` has finished by then. */
export class Pipeline {
  compiled?: GPUComputePipeline;
  failure?: Failure;
  /** It is known to compile. */
  isProven = false;
  #module?: GPUShaderModule;
  #ahead?: Promise<void>;

  constructor(
    readonly device: GPUDevice,
    readonly name: string,
    readonly code: string,
    readonly layout: Layout,
    /** Treadle wrote all of it, so it is expected to compile. */
    readonly isTrusted: boolean,
    /** The line of the caller's own WGSL that a line of `code` is, or 0. */
    readonly userLine: (code: string, line: number) => number,
  ) {}

  #descriptor(): GPUComputePipelineDescriptor {
    const module = (this.#module ??= this.device.createShaderModule({ label: this.name, code: this.code }));
    return { label: this.name, layout: this.layout.pipeline, compute: { module, entryPoint: "main" } };
  }

  /** The caller has an error scope open. */
  compileNow(): GPUComputePipeline {
    return (this.compiled = this.device.createComputePipeline(this.#descriptor()));
  }

  /** Never rejects: a mistake is left in `failure`. */
  compileAhead(): Promise<void> {
    return (this.#ahead ??= this.#compile());
  }

  async #compile(): Promise<void> {
    // The scope keeps a mistake from the application's handler of uncaptured errors.
    this.device.pushErrorScope("validation");
    const descriptor = this.#descriptor();
    const scope = this.device.popErrorScope().catch(() => null);
    try {
      const compiled = await this.device.createComputePipelineAsync(descriptor);
      this.compiled ??= compiled;
      this.isProven = true;
    } catch (error) {
      await this.explain((await scope)?.message ?? messageOf(error));
    }
  }

  async explain(fallback: string): Promise<Failure> {
    const info = await this.#module?.getCompilationInfo().catch(() => undefined);
    const first = info?.messages.find((message) => message.type === "error");
    const source = first && this.code.split("\n")[first.lineNum - 1]?.trim();
    const line = first ? this.userLine(this.code, first.lineNum) : 0;
    const place = `${source ? `, in \`${source}\`` : ""}${line ? ` (line ${line})` : ""}`;
    const cause = (first?.message ?? fallback).split("\n")[0] ?? "";
    return (this.failure = { status: "compile", line, message: `${this.name}: ${cause}${place}` });
  }
}
