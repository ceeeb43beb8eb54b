// treadle/llm: all of `treadle`, with contexts that can run language models.
import { type Context, type CreateOptions, createContext as create, internals } from "../index.js";
import { withPlatform } from "./platform.js";

export * from "../index.js";
export type { Checkpoint } from "./checkpoint.js";
export { Conversation, type ConversationOptions, type Finish, Reply, type Usage } from "./conversation.js";
export type { Message, ReplyOptions, TemplateOptions } from "./library.js";
export { Model, type ModelOptions, type ModelSource, loadModel } from "./model.js";
/** @internal */
export { withPlatform };

let module: Promise<WebAssembly.Module> | undefined;

function packaged(): Promise<WebAssembly.Module> {
  return (module ??= internals.loadModule(new URL("./llm.wasm", import.meta.url)).catch((error: unknown) => {
    module = undefined;
    throw error;
  }));
}

/** As that of `treadle`, on llm.wasm. */
export function createContext(options: CreateOptions = {}): Promise<Context> {
  return withPlatform(create, options, packaged);
}
