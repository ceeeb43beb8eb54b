import * as abi from "../../generated/llm.js";
import {
  ArgumentError,
  type Context,
  FormatError,
  IoError,
  type Progress,
  type Tensor,
  TreadleError,
  type Weights,
  internals,
} from "../index.js";
import type { Runtime } from "../runtime.js";
import { type Checkpoint, fromAddress, fromFiles } from "./checkpoint.js";
import { Conversation, type ConversationOptions, type Reply } from "./conversation.js";
import {
  Handle,
  type Message,
  type Prompt,
  type ReplyOptions,
  type TemplateOptions,
  chatPrompt,
  library,
  passBytes,
  readText,
  textPrompt,
} from "./library.js";
import { decoder, encoder } from "./platform.js";

const { array, bool, int32, list, string, tensor, uint32 } = internals.codecs;
const { members } = internals;

/** A name on the Hugging Face hub, the address of a folder or a GGUF file, or a model's files. */
export type ModelSource = string | URL | File | Iterable<File> | Checkpoint;

export interface ModelOptions {
  /** Follows the weights. With several files, `total` grows as each begins. */
  onProgress?: (progress: Progress) => void;
  /** Stops the load, which rejects with a CancelledError. */
  signal?: AbortSignal;
  /** Where names are looked up: https://huggingface.co, or in Node what HF_ENDPOINT says. */
  hub?: string;
}

interface Info {
  family: string;
  context: number;
  vocabulary: number;
  has_template: boolean;
}
const infoCodec = members<Info>(abi.td_llm_info, {
  family: string,
  context: int32,
  vocabulary: int32,
  has_template: bool,
});
const documentCodec = members(abi.td_llm_document, { name: string, text: uint32, size: uint32 });

/** A language model with its weights on the device. It belongs to no scope. */
export class Model {
  readonly family: string;
  /** The most tokens that it can see. */
  readonly contextLength: number;
  readonly vocabulary: number;
  readonly hasTemplate: boolean;
  readonly #handle: Handle;
  /** The conversations behind `chat` and `generate`, each with the reply that it was last used for. */
  readonly #own = new Map<Conversation, WeakRef<Reply>>();

  /** @internal */
  constructor(
    readonly context: Context,
    readonly name: string,
    handle: Handle,
  ) {
    this.#handle = handle;
    const info = handle.use("loadModel", (c, pointer, call) => {
      const address = Number(infoCodec.pass(call, {}, "info"));
      c.td_llm_describe(pointer, address);
      return infoCodec.read(call.runtime, address);
    });
    ({
      family: this.family,
      context: this.contextLength,
      vocabulary: this.vocabulary,
      has_template: this.hasTemplate,
    } = info);
  }

  /** A cache of its own over the same weights. */
  conversation(options: ConversationOptions = {}): Conversation {
    return new Conversation(this.context, this.#handle, options);
  }

  #reply(start: (conversation: Conversation) => Reply): Reply {
    const isFree = ([, last]: [Conversation, WeakRef<Reply>]) => last.deref()?.finish ?? !last.deref();
    const [conversation = this.conversation()] = [...this.#own].find(isFree) ?? [];
    const reply = start(conversation);
    this.#own.set(conversation, new WeakRef(reply));
    return reply;
  }

  /** As a conversation's, in one that no unfinished reply is using. */
  chat(messages: readonly Message[], options?: ReplyOptions & TemplateOptions): Reply {
    return this.#reply((conversation) => conversation.chat(messages, options));
  }

  generate(prompt: string | ArrayLike<number>, options?: ReplyOptions): Reply {
    return this.#reply((conversation) => conversation.generate(prompt, options));
  }

  #tokens(prompt: Prompt): number[] {
    return this.#handle.use("encode", (c, pointer, call) => {
      const result = call.allocate(2 * uint32.size);
      call.check(c.td_llm_encode(pointer, prompt(call), result, result + uint32.size, call.error));
      const [tokens = 0, count = 0] = array(uint32, 2).read(call.runtime, result);
      return array(int32, count).read(call.runtime, tokens);
    });
  }

  /** The tokens that `generate` would start from. Unless `special`, special tokens' names are plain text. */
  encode(text: string, { special = true } = {}): number[] {
    return this.#tokens(textPrompt(text, special));
  }

  /** The tokens that `chat` would start from. */
  encodeChat(messages: readonly Message[], options: TemplateOptions = {}): number[] {
    return this.#tokens(chatPrompt(messages, options));
  }

  /** The text that the chat template makes of the messages. */
  render(messages: readonly Message[], options: TemplateOptions = {}): string {
    return this.#handle.use("render", (c, pointer, call) => {
      const text = call.allocate(2 * uint32.size);
      call.check(c.td_llm_render(pointer, chatPrompt(messages, options)(call), text, call.error));
      return readText(call.runtime, text);
    });
  }

  /** The text of the tokens, without the special ones. */
  decode(tokens: ArrayLike<number>): string {
    return this.#handle.use("decode", (c, pointer, call) => {
      const text = call.allocate(2 * uint32.size);
      call.check(
        c.td_llm_decode(pointer, list(int32).pass(call, tokens, "tokens"), tokens.length, text, call.error),
      );
      return readText(call.runtime, text);
    });
  }

  /** Ends the use of it. The weights are freed once the conversations made by `conversation` are gone too. */
  dispose(): void {
    for (const conversation of this.#own.keys()) conversation.dispose();
    this.#own.clear();
    this.#handle.dispose();
  }

  [Symbol.dispose](): void {
    this.dispose();
  }
}

type Documents = Map<string, Uint8Array>;
const REQUIRED = ["config.json", "tokenizer.json"];
const INDEX = "model.safetensors.index.json";

async function readFolder(
  runtime: Runtime,
  checkpoint: Checkpoint,
  signal?: AbortSignal,
): Promise<Documents> {
  const documents: Documents = new Map();
  for (let i = 0, name; (name = runtime.memory.string(library(runtime).td_llm_document_name(i))); i++) {
    const content = await checkpoint.read(name, signal);
    if (typeof content !== "string") documents.set(name, content);
    else if (REQUIRED.includes(name))
      throw new IoError(
        `${name} is missing: it is not ${content}. A model is a GGUF file, or ${REQUIRED.join(", ")} and safetensors together.`,
      );
  }
  return documents;
}

// Loading no tensor reads only the header, so settings that do not suit are refused before the long download.
async function readMetadata(
  context: Context,
  checkpoint: Checkpoint,
  file: string,
  signal?: AbortSignal,
): Promise<Documents> {
  const { metadata } = await context.load(checkpoint.open(file), { signal, filter: () => false });
  const asJson = (_: string, value: unknown) =>
    typeof value === "bigint" ? Number(value) : value === -Infinity ? -Number.MAX_VALUE : value;
  return new Map([["gguf.json", encoder.encode(JSON.stringify(Object.fromEntries(metadata), asJson))]]);
}

function partsOf(gguf: string): string[] {
  const [, stem, count = "", ending = ""] = /^(.*)-\d{5}-of-(\d{5})(\.gguf)$/i.exec(gguf) ?? [];
  if (stem === undefined) return [gguf];
  return Array.from(
    { length: Number(count) || 1 },
    (_, i) => `${stem}-${String(i + 1).padStart(5, "0")}-of-${count}${ending}`,
  );
}

async function shardsOf(checkpoint: Checkpoint, signal?: AbortSignal): Promise<string[]> {
  const index = await checkpoint.read(INDEX, signal);
  if (typeof index === "string") return ["model.safetensors"];
  try {
    const { weight_map } = JSON.parse(decoder.decode(index).trim()) as { weight_map: Record<string, string> };
    const shards = [...new Set(Object.values(weight_map))];
    if (shards.some((shard) => /[/\\]/.test(shard))) throw new Error("a shard is not in its folder");
    return shards;
  } catch (cause) {
    throw new FormatError(`${INDEX} is damaged: ${(cause as Error).message}`, { cause });
  }
}

function open(runtime: Runtime, documents: Documents): Handle {
  return runtime.scoped("loadModel", (call) => {
    const items = [...documents].map(([name, bytes]) => ({
      name,
      text: passBytes(call, bytes),
      size: bytes.length,
    }));
    const pointer = library(runtime).td_llm_open_documents(
      list(documentCodec).pass(call, items, "files"),
      items.length,
      call.error,
    );
    return new Handle(runtime, "model", call.checkPointer(pointer));
  });
}

async function loadWeights(
  context: Context,
  handle: Handle,
  checkpoint: Checkpoint,
  files: string[],
  { onProgress, signal }: ModelOptions,
) {
  const loaded: Weights[] = [];
  try {
    let [before, last] = [0, 0];
    for (const file of files) {
      const report = (progress: Progress) =>
        onProgress?.({ loaded: before + progress.loaded, total: (last = before + progress.total) });
      loaded.push(await context.load(checkpoint.open(file), { signal, onProgress: report }));
      before = last;
    }
    const named: [string, Tensor][] = loaded.flatMap(({ tensors }) => [...tensors]);
    handle.use("loadModel", (c, pointer, call) => {
      const names = list(string).pass(
        call,
        named.map(([name]) => name),
        "names",
      );
      const tensors = list(tensor).pass(
        call,
        named.map(([, x]) => x),
        "tensors",
      );
      call.check(
        c.td_llm_load_tensors(pointer, call.runtime.pointer, names, tensors, named.length, call.error),
      );
    });
  } finally {
    for (const weights of loaded) weights.dispose();
  }
  context.trim();
  await context.synchronize();
}

function checkpointOf(source: ModelSource, hub: string): Checkpoint {
  if (typeof source === "string" || source instanceof URL) return fromAddress(source, hub);
  const given = Object(source) as object;
  if (given instanceof Blob) return fromFiles([given as File]);
  if (Symbol.iterator in given && !ArrayBuffer.isView(given))
    return fromFiles([...(source as Iterable<File>)]);
  if ("read" in given && "open" in given) return source as Checkpoint;
  throw new ArgumentError("loadModel: the source must be a name, an address, a File or a list of files");
}

/** Reads and checks a model's settings, and then brings its weights to the device. */
export async function loadModel(
  context: Context,
  source: ModelSource,
  options: ModelOptions = {},
): Promise<Model> {
  const { onProgress, signal, hub = "https://huggingface.co", ...others } = options;
  const runtime = (context as Partial<Context> | undefined)?.runtime;
  if (!runtime || !("td_llm_open_documents" in runtime.c))
    throw new ArgumentError('loadModel: the context must come from the createContext of "treadle/llm"');
  for (const key of Object.keys(others))
    throw new ArgumentError(`loadModel: there is no option "${key}"; there are onProgress, signal, hub`);

  const checkpoint = checkpointOf(source, hub);
  const parts = checkpoint.gguf ? partsOf(checkpoint.gguf) : [];
  const documents = await (parts[0]
    ? readMetadata(context, checkpoint, parts[0], signal)
    : readFolder(runtime, checkpoint, signal));
  let handle: Handle | undefined;
  try {
    handle = open(runtime, documents);
    await loadWeights(context, handle, checkpoint, parts[0] ? parts : await shardsOf(checkpoint, signal), {
      onProgress,
      signal,
    });
    return new Model(context, checkpoint.name, handle);
  } catch (error) {
    handle?.dispose();
    if (error instanceof TreadleError && !error.message.includes(checkpoint.gguf ?? checkpoint.name))
      error.message = `${checkpoint.name}: ${error.message}`;
    throw error;
  }
}
