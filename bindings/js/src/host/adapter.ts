import { NoAdapterError, messageOf } from "../errors.js";

const LIMITS = [
  "maxBufferSize",
  "maxStorageBufferBindingSize",
  "maxStorageBuffersPerShaderStage",
  "maxComputeWorkgroupStorageSize",
  "maxComputeInvocationsPerWorkgroup",
  "maxComputeWorkgroupSizeX",
  "maxComputeWorkgroupSizeY",
  "maxComputeWorkgroupsPerDimension",
] as const;

const ADVICE = '; createContext({ backend: "cpu" }) runs without one';

export async function requestAdapter(
  given: GPU | undefined,
  power: "low" | "high" | undefined,
): Promise<GPUAdapter> {
  const { navigator, isSecureContext } = globalThis as {
    navigator?: { gpu?: GPU };
    isSecureContext?: boolean;
  };
  const gpu = given ?? navigator?.gpu;
  if (!gpu) {
    const reason =
      isSecureContext === false
        ? "a page gets WebGPU only over HTTPS or from localhost"
        : "this browser has no WebGPU";
    throw new NoAdapterError(`no WebGPU adapter: ${reason}${ADVICE}`);
  }
  const adapter = await gpu.requestAdapter({
    powerPreference: power === "low" ? "low-power" : "high-performance",
  });
  if (adapter) return adapter;
  throw new NoAdapterError(
    `no WebGPU adapter: the GPU or its driver is missing, blocked or unsupported${ADVICE}`,
  );
}

/** The adapter's best limits, and those of the features that it has. */
export function descriptorFor(adapter: GPUAdapter, features: string[]): GPUDeviceDescriptor {
  return {
    requiredFeatures: features.filter((name) => adapter.features.has(name)) as GPUFeatureName[],
    requiredLimits: Object.fromEntries(LIMITS.map((name) => [name, adapter.limits[name]])),
  };
}

export async function requestDevice(
  adapter: GPUAdapter,
  descriptor: GPUDeviceDescriptor,
): Promise<GPUDevice> {
  try {
    return await adapter.requestDevice({ label: "treadle", ...descriptor });
  } catch (cause) {
    throw new NoAdapterError(`the WebGPU adapter gave no device: ${messageOf(cause)}`, { cause });
  }
}
