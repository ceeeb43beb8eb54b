// Checks that run unchanged in Chromium and in Node, each on a context of its own.
import { type Context, createContext } from "treadle";
import { basics } from "./basics.js";
import { sharing } from "./device.js";
import { loading } from "./loading.js";
import { transforms } from "./transforms.js";

export { runCases } from "./cases.js";
export { compareModel, onnxNames, runOnnxCheck } from "./onnx.js";

/** `url` is where the test's files are served. */
export type Checks = Record<string, (context: Context, device: GPUDevice, url: string) => Promise<void>>;

const all = { ...basics, ...sharing, ...loading, ...transforms };
export const names = Object.keys(all);

export async function runCheck(name: string, url: string): Promise<void> {
  using context = await createContext();
  const device = context.device as GPUDevice;
  const uncaptured: string[] = [];
  device.onuncapturederror = ({ error }) => uncaptured.push(error.message);
  await all[name]?.(context, device, url);
  if (uncaptured.length) throw new Error(`the application was given errors: ${uncaptured.join()}`);
}
