import { commandEncoder, texture } from "./codecs.js";
import { Resource } from "./ownership.js";
import type { Runtime } from "./runtime.js";

/** A step with its kernels compiled and its buffers allocated. It belongs to no scope. */
export class Program extends Resource {
  readonly #runtime: Runtime;

  /** @internal */
  constructor(runtime: Runtime, pointer: number) {
    super(runtime, pointer, "td_program_destroy");
    this.#runtime = runtime;
    this.keep();
  }

  /** Starts one run on the variables' present values. Runs are batched until the next flush or read. */
  run(): void {
    this.#runtime.scoped("run", (call) => {
      call.check(call.runtime.c.td_program_run(this.pointerFor(call), call.error));
    });
  }

  /**
   * Throws, once, a fault that an earlier run met on the device, such as an index out of range. It never waits:
   * each call fetches what has been submitted so far, and a later call has the answer.
   */
  check(): void {
    this.#runtime.scoped("check", (call) => {
      call.check(call.runtime.c.td_program_check(this.pointerFor(call), call.error));
    });
  }

  /**
   * Adds one run to the application's encoder, which must have no pass open. Each run sees the writes made
   * before it. Submit the encoder before using the program's variables in any other way. It starts with
   * `check`, and adds nothing if that throws.
   */
  encode(encoder: GPUCommandEncoder): void {
    this.#runtime.scoped("encode", (call) => {
      const target = commandEncoder.pass(call, encoder, "encoder");
      call.check(call.runtime.c.td_program_encode(this.pointerFor(call), target, call.error));
    });
  }

  /**
   * From now on uses `replacement` wherever the step named `recorded`: for a canvas's texture, which is new in
   * each frame. The two must agree in format and size.
   */
  replaceTexture(recorded: GPUTexture, replacement: GPUTexture): void {
    this.#runtime.scoped("replaceTexture", (call) => {
      const textures = [
        texture.pass(call, recorded, "recorded"),
        texture.pass(call, replacement, "replacement"),
      ];
      call.check(call.runtime.c.td_program_replace_texture(this.pointerFor(call), ...textures, call.error));
    });
  }
}
