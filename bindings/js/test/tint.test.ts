// Tint is stricter than naga. Dawn's null backend validates kernels without the time that a driver takes.
import assert from "node:assert/strict";
import { test } from "node:test";
import { create } from "webgpu";
import { treadle } from "./support/package.js";
import { type Make, scalarFunctions, workloads } from "./support/workloads.js";

const gpu = create(["backend=null", "enable-dawn-features=allow_unsafe_apis"]);
const STORAGE_AND_COPIES = 0x8c;
const FEATURES = ["shader-f16", "subgroups"] as const;
// Above the null adapter's own, so these kernels are checked as modules, and not as pipelines.
const LARGE_LIMITS = {
  maxComputeInvocationsPerWorkgroup: 1024,
  maxComputeWorkgroupSizeX: 1024,
  maxComputeWorkgroupStorageSize: 49152,
};
const ADAPTERS = [
  { tuning: "software", features: ["subgroups"], large: false },
  { tuning: "generic", features: [], large: false },
  { tuning: "nvidia", features: FEATURES, large: false },
  { tuning: "nvidia", features: FEATURES, large: true },
] as const;

const seen = new Set<string>();

async function requestDevice(requiredFeatures: readonly GPUFeatureName[], large = false): Promise<GPUDevice> {
  const adapter = await gpu.requestAdapter();
  assert.ok(adapter);
  const device = await adapter.requestDevice({ requiredFeatures });
  const value: unknown = Object.assign(Object.create(null), copyOf(device.limits), LARGE_LIMITS);
  return large ? Object.defineProperty(device, "limits", { value }) : device;
}

function copyOf(limits: GPUSupportedLimits): object {
  const copy: Record<string, unknown> = {};
  for (const name in limits) copy[name] = Reflect.get(limits, name);
  return copy;
}

async function complaints(device: GPUDevice, code: string, asPipeline: boolean): Promise<string[]> {
  device.pushErrorScope("validation");
  const module = device.createShaderModule({ code });
  if (asPipeline) device.createComputePipeline({ layout: "auto", compute: { module, entryPoint: "main" } });
  const error = await device.popErrorScope();
  const { messages } = await module.getCompilationInfo();
  // A warning would fill the console of every page.
  const found = messages
    .filter(({ type }) => type !== "info")
    .map(({ message, lineNum }) => `${message}: ${code.split("\n")[lineNum - 1]?.slice(0, 300) ?? ""}`);
  return (found.length || !error ? found : [error.message]).map(
    (text) => `${code.slice(0, code.indexOf("\n"))}: ${text}`,
  );
}

async function check(
  workload: typeof scalarFunctions,
  { tuning, features, large }: (typeof ADAPTERS)[number],
) {
  const device = await requestDevice(features, large);
  using context = await treadle.createContext({
    device,
    flags: ["int8Matmul"],
    environment: { TREADLE_TUNING: tuning },
  });
  const buffers = Array.from({ length: 4 }, () =>
    device.createBuffer({ size: 40 << 20, usage: STORAGE_AND_COPIES }),
  );
  let made = 0;
  const make: Make = (dtype, ...shape) =>
    context.importBuffer({ buffer: buffers[made++ % buffers.length] as GPUBuffer, dtype, shape });
  const texts = Array.from(workload(make, context), (tensors) => context.graphWgsl([tensors].flat()));
  const kernels = new Set(
    [...texts, context.wgsl()].flatMap((text) => text.split(/^(?=\/\/ ==== )/m)).filter(Boolean),
  );
  assert.ok(kernels.size > 0);
  const found: string[] = [];
  for (const code of kernels) {
    if (!seen.has(code)) found.push(...(await complaints(device, code, !large)));
    seen.add(code);
  }
  device.destroy();
  assert.deepEqual([...new Set(found)].slice(0, 10), []);
}

test("the check itself catches a barrier in control flow that is not uniform", async () => {
  const code = `// ==== bad
    @compute @workgroup_size(4) fn main(@builtin(local_invocation_index) i: u32) { if (i == 0) { workgroupBarrier(); } }`;
  assert.match((await complaints(await requestDevice([]), code, true)).join(), /uniform/);
});

for (const adapter of ADAPTERS) {
  const name = [adapter.tuning, ...adapter.features, adapter.large ? "large limits" : "default limits"].join(
    ", ",
  );
  for (const [family, workload] of Object.entries(
    adapter.tuning === "software" ? workloads : { scalarFunctions, ...workloads },
  ))
    test(`Tint accepts ${family} for ${name}`, () => check(workload, adapter));
}

test("the workloads reach thousands of kernels", (t) => {
  t.diagnostic(`${seen.size} kernels`);
  assert.ok(seen.size > 2000);
});
