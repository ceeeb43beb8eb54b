// A model's files, held outside the module's memory until their weights are on the device.
import { type Source, internals } from "../index.js";

const STEP = 1 << 20;

/** A file in pieces of one size, so that it needs no large array and any offset is quick to find. */
export class Download {
  size = 0;
  name = "";
  readonly #pieces: Uint8Array[] = [];

  /** `report` gets the bytes so far, and those that are expected if that is known. */
  async fetch(
    source: Source,
    signal: AbortSignal | undefined,
    report: (loaded: number, total: number) => void,
  ) {
    const stream = new internals.ByteStream(source, signal);
    try {
      await stream.open();
      this.name = stream.name === "load" ? "" : stream.name;
      for (let piece; (piece = await stream.peek(STEP)).length;) {
        this.#pieces.push(piece);
        await stream.skip(piece.length, "the model");
        this.size += piece.length;
        report(this.size, Math.max(this.size, stream.expected));
      }
    } finally {
      stream.close();
    }
    return this;
  }

  /** False if the file ends before `into` is full. */
  read(offset: number, into: Uint8Array): boolean {
    for (let done = 0; done < into.length;) {
      const start = (offset + done) % STEP;
      const piece = this.#pieces[Math.floor((offset + done) / STEP)]?.subarray(
        start,
        start + into.length - done,
      );
      if (!piece?.length) return false;
      into.set(piece, done);
      done += piece.length;
    }
    return true;
  }
}

/** Where external data lies beside a model's address. C has checked that `file` stays in its folder. */
export function addressBeside(source: Source, file: string): URL | undefined {
  const address = source instanceof Request || source instanceof Response ? source.url : source;
  if (!address || !(typeof address === "string" || address instanceof URL)) return undefined;
  const path = file.split(/[/\\]/).map(encodeURIComponent).join("/");
  return new URL(`./${path}`, new URL(address, "location" in globalThis ? location.href : undefined));
}
