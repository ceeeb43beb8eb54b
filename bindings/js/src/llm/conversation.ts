import * as abi from "../../generated/llm.js";
import { type Context, type Tensor, internals } from "../index.js";
import {
  Handle,
  type Message,
  type Prompt,
  type ReplyOptions,
  type TemplateOptions,
  chatPrompt,
  optionsCodec,
  passBytes,
  readText,
  textPrompt,
} from "./library.js";

const { int32, list, uint32 } = internals.codecs;
const { members } = internals;

export interface ConversationOptions {
  /** The most tokens that it may hold; by default the model's context. */
  context?: number;
  /** The tokens to make room for at once. Past them the cache grows on demand. */
  reserve?: number;
  /** The most tokens of a prompt that one `poll` gives the device: 512. */
  passTokens?: number;
  /** By default float16 for GGUF, else float32. */
  cache?: "float32" | "float16";
}

export interface Usage {
  promptTokens: number;
  /** Those of the prompt that were in the cache. */
  reusedTokens: number;
  replyTokens: number;
}

/** In the order of td_llm_finish. */
const FINISHES = [undefined, "end", "stop", "length", "context", "cancelled"] as const;
export type Finish = NonNullable<(typeof FINISHES)[number]>;

const { at, size } = abi.td_llm_conversation_desc;
const descCodec = internals.codecs.struct(size, true, {
  context: [at.context, int32],
  reserve: [at.reserve, int32],
  passTokens: [at.pass_tokens, int32],
  cache: [at.cache_dtype, internals.dtype],
});
const pieceCodec = members<{ token: number; finish: number }>(abi.td_llm_piece, {
  token: int32,
  finish: int32,
});
const usageCodec = members<{ prompt_tokens: number; reused_tokens: number }>(abi.td_llm_usage, {
  prompt_tokens: int32,
  reused_tokens: int32,
});

/** Lets a reply sleep until C has more for it. It holds no conversation, which can therefore be collected. */
class Bell {
  #sleepers: (() => void)[] = [];
  readonly ring = () => {
    for (const wake of this.#sleepers.splice(0)) wake();
  };
  wait = () => new Promise<void>((wake) => this.#sleepers.push(wake));
}

/** A reply that is being written. Iterating gives the pieces of its text; `poll` never waits. */
export class Reply implements AsyncIterable<string> {
  /** Why it ended; undefined until then. */
  finish: Finish | undefined;
  /** So far, with any end token. */
  readonly tokens: number[] = [];
  readonly usage: Usage;
  readonly #handle: Handle;
  readonly #bell: Bell;
  readonly #hasDevice: boolean;

  /** @internal */
  constructor(handle: Handle, bell: Bell, hasDevice: boolean) {
    [this.#handle, this.#bell, this.#hasDevice] = [handle, bell, hasDevice];
    this.usage = handle.use("usage", (c, pointer, call) => {
      const address = Number(usageCodec.pass(call, {}, "usage"));
      c.td_llm_conversation_usage(pointer, address);
      const usage = usageCodec.read(call.runtime, address);
      return { promptTokens: usage.prompt_tokens, reusedTokens: usage.reused_tokens, replyTokens: 0 };
    });
  }

  #end(finish: Finish): void {
    this.finish = finish;
    this.#bell.ring();
  }

  /** The next piece if the device has it, else "". Call it, once a frame for instance, until `finish` is set. */
  poll(): string {
    if (this.finish) return "";
    try {
      return this.#handle.use("poll", (c, pointer, call) => {
        const address = Number(pieceCodec.pass(call, {}, "piece"));
        call.check(c.td_llm_poll(pointer, address, call.error));
        const { token, finish } = pieceCodec.read(call.runtime, address);
        const text = readText(call.runtime, address + abi.td_llm_piece.at.text);
        if (token >= 0) this.usage.replyTokens = this.tokens.push(token);
        if (finish) this.#end(FINISHES[finish] ?? "cancelled");
        return text;
      });
    } catch (error) {
      this.#end("cancelled");
      throw error;
    }
  }

  /** Ends the reply. The cache keeps what has been computed. */
  cancel(): void {
    if (this.finish) return;
    if (!this.#handle.disposed) this.#handle.use("cancel", (c, pointer) => c.td_llm_cancel(pointer));
    this.#end("cancelled");
  }

  /** Leaving the loop early cancels the reply. */
  async *[Symbol.asyncIterator](): AsyncGenerator<string> {
    try {
      while (!this.finish) {
        const count = this.tokens.length;
        const text = this.poll();
        if (text) yield text;
        // The CPU backend has done the work already, and a timer lets the page take its events.
        if (!this.#hasDevice) await new Promise((resume) => setTimeout(resume));
        else if (this.#isWaiting(count)) await this.#bell.wait();
      }
    } finally {
      this.cancel();
    }
  }

  #isWaiting(count: number): boolean {
    return !this.finish && this.tokens.length === count;
  }

  /** The rest of its text. */
  async text(): Promise<string> {
    let whole = "";
    for await (const piece of this) whole += piece;
    return whole;
  }
}

/** A cache of keys and values, and one reply at a time: starting another cancels the last. */
export class Conversation {
  readonly #context: Context;
  /** The bytes of a td_llm_options, as the checkpoint recommends it. */
  readonly #defaults: Uint8Array;
  readonly #handle: Handle;
  readonly #bell = new Bell();
  #reply: WeakRef<Reply> | undefined;

  /** @internal */
  constructor(context: Context, model: Handle, options: ConversationOptions) {
    this.#context = context;
    this.#defaults = model.use("conversation", (c, pointer, call) => {
      const address = Number(optionsCodec.pass(call, {}, "options"));
      c.td_llm_default_options(pointer, address);
      return call.runtime.memory.bytes(address, optionsCodec.size).slice();
    });
    this.#handle = model.use("conversation", (c, pointer, call) => {
      const { runtime } = call;
      const desc = Number(descCodec.pass(call, options, "options"));
      const user = runtime.register(this.#bell.ring);
      uint32.write(call, desc + at.ready, runtime.c.address_of_read_callback(), "ready");
      uint32.write(call, desc + at.ready_user, user, "ready");
      const made = c.td_llm_conversation_create(pointer, desc, call.error);
      if (!made) runtime.callbacks.delete(user);
      return new Handle(runtime, "conversation", call.checkPointer(made), user);
    });
  }

  #cancel(): void {
    this.#reply?.deref()?.cancel();
  }

  #start(operation: string, prompt: Prompt, { stop, ...options }: ReplyOptions): Reply {
    this.#cancel();
    this.#handle.use(operation, (c, pointer, call) => {
      const address = passBytes(call, this.#defaults);
      const seed = options.seed ?? Math.floor(Math.random() * Number.MAX_SAFE_INTEGER);
      optionsCodec.write(
        call,
        address,
        { runAhead: true, ...options, seed, stop: typeof stop === "string" ? [stop] : stop },
        "options",
      );
      call.check(c.td_llm_start(pointer, prompt(call), address, call.error));
    });
    const reply = new Reply(this.#handle, this.#bell, Boolean(this.#context.device));
    this.#reply = new WeakRef(reply);
    // To C, no tokens means no limit.
    if (options.tokens === 0) reply.finish = "length";
    return reply;
  }

  /** The assistant's reply to the whole chat so far. Earlier turns are not computed again. */
  chat(
    messages: readonly Message[],
    { variables, template, ...options }: ReplyOptions & TemplateOptions = {},
  ): Reply {
    return this.#start("chat", chatPrompt(messages, { variables, template }), options);
  }

  /** The continuation of a text or of tokens. */
  generate(prompt: string | ArrayLike<number>, options: ReplyOptions = {}): Reply {
    return this.#start("generate", textPrompt(prompt), options);
  }

  /** The scores for the token after each of `tokens` from number `first` on, a row for each. */
  logits(tokens: ArrayLike<number>, first = 0): Tensor {
    this.#cancel();
    return this.#handle.use("logits", (c, pointer, call) =>
      this.#context.adopt(
        c.td_llm_logits(
          pointer,
          list(int32).pass(call, tokens, "tokens"),
          tokens.length,
          uint32.pass(call, first, "first"),
        ),
      ),
    );
  }

  /** Cancels its reply and frees the cache. */
  dispose(): void {
    this.#cancel();
    this.#handle.dispose();
  }

  [Symbol.dispose](): void {
    this.dispose();
  }
}
