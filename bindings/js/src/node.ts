// The entry for Node, which reads the module from the disk and gets WebGPU from the npm package `webgpu`.
import { readFile } from "node:fs/promises";
import { type Context, type CreateOptions, NoAdapterError, createContext as create } from "./index.js";

export * from "./index.js";

// Dawn hides subgroup matrices behind the first, and f16 on NVIDIA's Vulkan driver behind the second.
const DAWN_OPTIONS = ["enable-dawn-features=allow_unsafe_apis,vulkan_enable_f16_on_nvidia"];

let module: Promise<WebAssembly.Module> | undefined;
// Dawn crashes if its instance is collected while a device lives.
let dawn: GPU | undefined;

async function findGpu(): Promise<GPU> {
  const own = (globalThis as { navigator?: { gpu?: GPU } }).navigator?.gpu;
  if (own) return own;
  try {
    const webgpu = await import("webgpu");
    return (dawn ??= webgpu.create(DAWN_OPTIONS));
  } catch (cause) {
    throw new NoAdapterError(
      'no WebGPU adapter: Node needs a working "npm install webgpu"; createContext({ backend: "cpu" }) runs without one',
      { cause },
    );
  }
}

// The package is loaded inside the request, so that its absence counts as a lack of adapters.
const lazyGpu = { requestAdapter: async (options) => (await findGpu()).requestAdapter(options) } as GPU;

export async function createContext(options: CreateOptions = {}): Promise<Context> {
  if ("createBuffer" in options) return create(options);
  const environment = options.environment ?? process.env;
  const hasSource = Boolean(options.device ?? options.adapter ?? options.gpu);
  const backend =
    options.backend ?? (!hasSource && environment.TREADLE_BACKEND === "cpu" ? "cpu" : undefined);
  module ??= readFile(new URL("./treadle.wasm", import.meta.url)).then((bytes) => WebAssembly.compile(bytes));
  return create({
    ...options,
    backend,
    environment,
    wasm: options.wasm ?? (await module),
    gpu: hasSource || backend === "cpu" ? options.gpu : lazyGpu,
  });
}
