// Loads a checkpoint into the C model of demo/model.c, and generates with it.
import { type Context, type Progress, type Tensor, createContext } from "treadle";
import type { Call, WasmValue } from "../src/runtime.js";
import type { Checkpoint } from "./checkpoint.js";
import { type TextCodec, fromGguf, fromJson } from "./tokenizer.js";

type Exports = Record<
  `model_${"context" | "create" | "start" | "step" | "tokens" | "logits" | "resample"}`,
  (...values: WasmValue[]) => number
>;

const MOST_TOKENS = 1024;

export interface Loading {
  signal: AbortSignal;
  report: (stage: string, progress?: Progress) => void;
}

async function required(checkpoint: Checkpoint, file: string): Promise<Record<string, unknown>> {
  const found = await checkpoint.json(file);
  if (found) return found;
  throw new Error(
    `${file} is missing: a model is a GGUF file, or config.json, tokenizer.json and safetensors together`,
  );
}

async function weightFiles(checkpoint: Checkpoint): Promise<string[]> {
  if (checkpoint.gguf) return [checkpoint.gguf];
  const index = await checkpoint.json("model.safetensors.index.json");
  return index
    ? [...new Set(Object.values(index.weight_map as Record<string, string>))]
    : ["model.safetensors"];
}

/** "a.b" is b within a. */
function flatten(settings: object, prefix = ""): [string, unknown][] {
  return Object.entries(settings).flatMap(([key, value]: [string, unknown]) =>
    typeof value === "object" && value && !Array.isArray(value)
      ? flatten(value, `${prefix}${key}.`)
      : [[prefix + key, value]],
  );
}

export class Model {
  #context!: Context;
  #codec!: TextCodec;
  #pointer = 0;
  #capacity = 0;
  #settings = new Map<string, unknown>();
  readonly #weights = new Map<string, Tensor>();
  /** The call into C that is under way, which owns the strings that C is given. */
  #call!: Call;

  static async load(checkpoint: Checkpoint, loading: Loading): Promise<Model> {
    const model = new Model();
    const wasm = new URL("demo.wasm", import.meta.url);
    // With a device of its own, the model does not depend on the canvas, and a new load follows a loss.
    model.#context = await createContext({
      wasm,
      imports: { checkpoint: model.#imports() },
    });
    try {
      await model.#load(checkpoint, loading);
      return model;
    } catch (error) {
      model.destroy();
      throw error;
    }
  }

  #imports(): WebAssembly.ModuleImports {
    const text = (address: number) => this.#context.runtime.memory.string(address);
    return {
      number: (user: number, key: number, into: number) => {
        const value = this.#settings.get(text(key));
        if (typeof value !== "number" && typeof value !== "boolean") return false;
        this.#context.runtime.memory.view.setFloat64(into, Number(value), true);
        return true;
      },
      text: (user: number, key: number) => {
        const value = this.#settings.get(text(key));
        return typeof value === "string" ? this.#call.string(value) : 0;
      },
      tensor: (user: number, context: number, name: number) =>
        this.#weights.get(text(name))?.pointerFor(this.#call) ?? 0,
    };
  }

  #inC<T>(body: (c: Exports, call: Call) => T): T {
    const { runtime } = this.#context;
    return runtime.scoped("model", (call) => body(runtime.c as unknown as Exports, (this.#call = call)));
  }

  #configure(): void {
    this.#capacity = Math.min(
      MOST_TOKENS,
      this.#inC((c, call) => call.checkPointer(c.model_context(call.error))),
    );
  }

  async #load(checkpoint: Checkpoint, { signal, report }: Loading): Promise<void> {
    report("Reading the settings");
    if (!checkpoint.gguf) {
      this.#settings = new Map(flatten(await required(checkpoint, "config.json")));
      this.#configure();
    }
    const tokenizer = await (checkpoint.gguf
      ? checkpoint.json("tokenizer.json")
      : required(checkpoint, "tokenizer.json"));
    for (const file of await weightFiles(checkpoint)) {
      const onProgress = (progress: Progress) => {
        report("Loading the weights", progress);
      };
      const { tensors, metadata } = await this.#context.load(checkpoint.weights(file), {
        signal,
        onProgress,
      });
      for (const [name, tensor] of tensors) this.#weights.set(name, tensor);
      if (checkpoint.gguf) this.#settings = metadata;
    }
    this.#configure();
    report("Compiling the kernels");
    this.#codec = tokenizer ? fromJson(tokenizer) : fromGguf(this.#settings);
    this.#pointer = this.#inC((c, call) =>
      call.checkPointer(c.model_create(call.runtime.pointer, this.#capacity, call.error)),
    );
    for (const tensor of this.#weights.values()) tensor.dispose();
    this.#context.trim();
    await this.#context.compile();
    await this.#context.synchronize();
    signal.throwIfAborted();
  }

  async #read(getter: "model_tokens" | "model_logits") {
    using variable = this.#inC((c) => this.#context.adopt(c[getter](this.#pointer)));
    return await variable.read();
  }

  #withBytes(values: ArrayBufferView, body: (c: Exports, address: number, error: number) => number): void {
    this.#inC((c, call) => {
      const address = call.allocate(values.byteLength);
      call.runtime.memory.bytes(address, values.byteLength).set(new Uint8Array(values.buffer));
      call.check(body(c, address, call.error));
    });
  }

  async #step(temperature: number): Promise<number[]> {
    this.#inC((c, call) => {
      call.check(c.model_step(this.#pointer, call.error));
    });
    if (temperature > 0) {
      const [seed = 0n] = crypto.getRandomValues(new BigUint64Array(1));
      this.#withBytes(await this.#read("model_logits"), (c, logits, error) =>
        c.model_resample(this.#pointer, logits, temperature, seed, error),
      );
    }
    return Array.from((await this.#read("model_tokens")) as Int32Array);
  }

  /** Gives the whole continuation so far, after each token. */
  async *generate(prompt: string, count: number, temperature: number): AsyncGenerator<string> {
    const setting = (name: string) =>
      [this.#settings.get(name) ?? this.#settings.get(`tokenizer.ggml.${name}`) ?? []].flat() as number[];
    const typed = this.#codec.encode(prompt);
    const given = typed.length ? typed : setting("bos_token_id");
    if (given.length > this.#capacity)
      throw new Error(`The prompt has ${given.length} tokens, and at most ${this.#capacity} fit.`);
    this.#withBytes(new Int32Array(given), (c, tokens, error) =>
      c.model_start(this.#pointer, tokens, given.length, error),
    );
    // A token's leading space shows only after the text before it.
    const opening = this.#codec.decode(given).length;
    for (let last = given.length; last < Math.min(given.length + count, this.#capacity + 1); last++) {
      const tokens = (await this.#step(temperature)).slice(0, last + 1);
      if (setting("eos_token_id").includes(tokens[last] ?? -1)) return;
      yield this.#codec.decode(tokens).slice(opening);
    }
  }

  destroy(): void {
    this.#context.destroy();
  }
}
