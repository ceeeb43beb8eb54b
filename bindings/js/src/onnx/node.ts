// treadle/onnx for Node, which reads the module from the disk.
import { readFile } from "node:fs/promises";
import { type Context, type CreateOptions, createContext as create } from "../node.js";

export * from "./index.js";

let module: Promise<WebAssembly.Module> | undefined;

export async function createContext(options: CreateOptions = {}): Promise<Context> {
  if (options.wasm || "createBuffer" in options) return create(options);
  module ??= readFile(new URL("./onnx.wasm", import.meta.url)).then((bytes) => WebAssembly.compile(bytes));
  return create({ ...options, wasm: await module });
}
