// treadle/onnx: all of `treadle`, with contexts that can run ONNX models.
import { type Context, type CreateOptions, createContext as create, internals } from "../index.js";

export * from "../index.js";
export {
  type Feed,
  type Input,
  Model,
  type ModelOp,
  type ModelOptions,
  type ModelValue,
  loadModel,
} from "./model.js";

let module: Promise<WebAssembly.Module> | undefined;

/** As that of `treadle`, on onnx.wasm. */
export async function createContext(options: CreateOptions = {}): Promise<Context> {
  if (options.wasm || "createBuffer" in options) return create(options);
  module ??= internals.loadModule(new URL("./onnx.wasm", import.meta.url)).catch((error: unknown) => {
    module = undefined;
    throw error;
  });
  return create({ ...options, wasm: await module });
}
