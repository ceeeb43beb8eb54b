// treadle/llm for Node, which reads the module, and models too, from the disk.
import { createReadStream, existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { Readable } from "node:stream";
import { type Context, type CreateOptions, IoError, createContext as create } from "../node.js";
import {
  type Checkpoint,
  type Model,
  type ModelOptions,
  type ModelSource,
  loadModel as load,
  withPlatform,
} from "./index.js";

export * from "./index.js";

let module: Promise<WebAssembly.Module> | undefined;
const packaged = () =>
  (module ??= readFile(new URL("./llm.wasm", import.meta.url)).then((bytes) => WebAssembly.compile(bytes)));

export function createContext(options: CreateOptions = {}): Promise<Context> {
  return withPlatform(create, options, packaged);
}

function fromPath(path: string): Checkpoint {
  const gguf = /\.gguf$/i.test(path) ? basename(path) : undefined;
  const folder = gguf ? dirname(path) : path;
  return {
    name: path,
    gguf,
    async read(file) {
      return readFile(join(folder, file)).catch((cause: unknown) => {
        if ((cause as NodeJS.ErrnoException).code === "ENOENT") return `in ${folder}`;
        throw new IoError((cause as Error).message, { cause });
      });
    },
    open: (file) =>
      Object.assign(Readable.toWeb(createReadStream(join(folder, file))) as ReadableStream<Uint8Array>, {
        name: file,
      }),
  };
}

/** A path that exists wins over a name. */
export function loadModel(context: Context, source: ModelSource, options: ModelOptions = {}): Promise<Model> {
  const found = typeof source === "string" && existsSync(source) ? fromPath(source) : source;
  return load(context, found, { ...options, hub: options.hub ?? (process.env.HF_ENDPOINT || undefined) });
}
