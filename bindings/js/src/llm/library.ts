// The functions and structs of treadle_llm.h.
import * as abi from "../../generated/llm.js";
import { StateError, internals } from "../index.js";
import type { Call, Runtime, WasmValue } from "../runtime.js";
import { decoder, encoder } from "./platform.js";

const { array, bool, double, int32, list, string, uint32, uint64 } = internals.codecs;
const { members } = internals;

export type Library = Record<abi.Export, (...values: WasmValue[]) => number>;
export const library = (runtime: Runtime) => runtime.c as unknown as Library;

export interface Message {
  role: string;
  content?: unknown;
}

export interface TemplateOptions {
  /** More variables for the chat template, such as `tools` or `enable_thinking`. */
  variables?: Record<string, unknown>;
  /** In place of the model's. */
  template?: string;
}

/** The fields of td_llm_options. What is left out is as the checkpoint recommends. */
export interface ReplyOptions {
  tokens?: number;
  temperature?: number;
  topK?: number;
  topP?: number;
  minP?: number;
  repetitionPenalty?: number;
  presencePenalty?: number;
  frequencyPenalty?: number;
  penaltyWindow?: number;
  seed?: number | bigint;
  stop?: string | string[];
  ignoreEnd?: boolean;
  /** With false, the device has one step at a time, rather than up to 30 ms of them. That suits a game. */
  runAhead?: boolean;
}

const { at } = abi.td_llm_options;
export const optionsCodec = internals.codecs.struct(abi.td_llm_options.size, true, {
  tokens: [at.tokens, int32],
  temperature: [at.temperature, double],
  topK: [at.top_k, int32],
  topP: [at.top_p, double],
  minP: [at.min_p, double],
  repetitionPenalty: [at.repetition_penalty, double],
  presencePenalty: [at.presence_penalty, double],
  frequencyPenalty: [at.frequency_penalty, double],
  penaltyWindow: [at.penalty_window, int32],
  seed: [at.seed, uint64],
  stop: [at.stops, list(string)],
  ignoreEnd: [at.ignore_end, bool],
  runAhead: [at.run_ahead, bool],
});

const promptCodec = members(abi.td_llm_prompt, {
  variables: string,
  chat_template: string,
  text: uint32,
  text_size: uint32,
  is_plain: bool,
  tokens: list(int32),
});

/** Gives the address of a td_llm_prompt. */
export type Prompt = (call: Call) => WasmValue;

export function passBytes(call: Call, bytes: Uint8Array): number {
  const address = call.allocate(bytes.length + 1);
  call.runtime.memory.bytes(address, bytes.length).set(bytes);
  return address;
}

export function textPrompt(prompt: string | ArrayLike<number>, special = true): Prompt {
  return (call) => {
    if (typeof prompt !== "string") return promptCodec.pass(call, { tokens: prompt }, "the prompt");
    const bytes = encoder.encode(prompt);
    return promptCodec.pass(
      call,
      { text: passBytes(call, bytes), text_size: bytes.length, is_plain: !special },
      "the prompt",
    );
  };
}

export function chatPrompt(messages: readonly Message[], { variables, template }: TemplateOptions): Prompt {
  return (call) =>
    promptCodec.pass(
      call,
      { variables: JSON.stringify({ ...variables, messages }), chat_template: template },
      "the chat",
    );
}

/** The text whose address and size lie at `address`, as in a td_string. */
export function readText(runtime: Runtime, address: number): string {
  const [text = 0, size = 0] = array(uint32, 2).read(runtime, address);
  return decoder.decode(runtime.memory.bytes(text, size));
}

/** A C object that is freed by `dispose`, or else when it is collected. */
export class Handle {
  static readonly #collected = new FinalizationRegistry<() => void>((free) => {
    free();
  });
  readonly #free: () => void;
  #pointer: number;

  constructor(
    readonly runtime: Runtime,
    readonly kind: "model" | "conversation",
    pointer: number,
    callback = 0,
  ) {
    this.#pointer = pointer;
    this.#free = Handle.#freeing(new WeakRef(runtime), kind, pointer, callback);
    Handle.#collected.register(this, this.#free, this);
  }

  static #freeing(owner: WeakRef<Runtime>, kind: Handle["kind"], pointer: number, callback: number) {
    return () => {
      const runtime = owner.deref();
      runtime?.callbacks.delete(callback);
      if (runtime?.pointer)
        library(runtime)[kind === "model" ? "td_llm_close" : "td_llm_conversation_destroy"](pointer);
    };
  }

  get disposed(): boolean {
    return !this.#pointer || !this.runtime.pointer;
  }

  use<T>(operation: string, body: (c: Library, pointer: number, call: Call) => T): T {
    if (!this.#pointer) throw new StateError(`${operation}: the ${this.kind} has been disposed of`);
    return this.runtime.scoped(operation, (call) => body(library(this.runtime), this.#pointer, call));
  }

  dispose(): void {
    if (Handle.#collected.unregister(this)) this.#free();
    this.#pointer = 0;
  }
}
