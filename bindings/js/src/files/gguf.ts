import type { Dtype } from "../../generated/api.js";
import { type Entry, type Listing, MOST_HEADER_BYTES } from "./listing.js";
import type { ByteStream } from "./stream.js";

/** By ggml's numbers. */
const DTYPES: Partial<Record<number, Dtype>> = {
  0: "float32",
  1: "float16",
  2: "q4_0",
  3: "q4_1",
  6: "q5_0",
  7: "q5_1",
  8: "q8_0",
  10: "q2_k",
  11: "q3_k",
  12: "q4_k",
  13: "q5_k",
  14: "q6_k",
  20: "iq4_nl",
  23: "iq4_xs",
  24: "int8",
  25: "int16",
  26: "int32",
  27: "int64",
  28: "float64",
  30: "bfloat16",
  39: "mxfp4",
};

/** The kinds of metadata, by their numbers. */
const KINDS = [
  "Uint8",
  "Int8",
  "Uint16",
  "Int16",
  "Uint32",
  "Int32",
  "Float32",
  "bool",
  "string",
  "array",
  "BigUint64",
  "BigInt64",
  "Float64",
] as const;
type Numeric = Exclude<(typeof KINDS)[number], "bool" | "string" | "array">;

const MOST_NESTING = 8;
// A token may be a byte order mark.
const decoder = new TextDecoder("utf-8", { ignoreBOM: true });

class Exhausted extends Error {
  constructor(readonly needed: number) {
    super();
  }
}

class Parser {
  at = 4;
  readonly #view: DataView;

  constructor(
    readonly stream: ByteStream,
    readonly bytes: Uint8Array,
  ) {
    this.#view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  }

  #need(size: number): void {
    if (this.at + size > this.bytes.length) throw new Exhausted(this.at + size);
  }

  #claim(size: number): number {
    this.#need(size);
    return (this.at += size) - size;
  }

  /** A bigint only where a number would not be exact. */
  numeric(kind: Numeric): number | bigint {
    const size = kind.endsWith("8") ? 1 : Number(kind.slice(-2)) / 8;
    const value = this.#view[`get${kind}`](this.#claim(size), true);
    return Number.isSafeInteger(Number(value)) ? Number(value) : value;
  }

  word = () => Number(this.numeric("Uint32"));
  count = () => Number(this.numeric("BigUint64"));

  string(): string {
    const length = this.count();
    return decoder.decode(this.bytes.subarray(this.#claim(length), this.at));
  }

  // Each takes at least a byte, which bounds a count that lies.
  repeat<T>(length: number, read: () => T): T[] {
    this.#need(length);
    return Array.from({ length }, read);
  }

  value(number: number, depth = 0): unknown {
    const kind = KINDS[number];
    if (!kind) throw this.stream.malformed(`its metadata has a value of the unknown type ${number}`);
    if (kind === "bool") return this.numeric("Uint8") !== 0;
    if (kind === "string") return this.string();
    if (kind !== "array") return this.numeric(kind);
    if (depth === MOST_NESTING)
      throw this.stream.malformed(`its metadata nests more than ${MOST_NESTING} arrays`);
    const element = this.word();
    return this.repeat(this.count(), () => this.value(element, depth + 1));
  }

  entry(): Entry {
    const name = this.string();
    const shape = this.repeat(this.word(), this.count).reverse();
    const type = this.word();
    return { name, shape, dtype: DTYPES[type], spelled: `ggml's type ${type}`, offset: this.count() };
  }

  listing(): Listing {
    const version = this.word();
    if (version !== 2 && version !== 3)
      throw this.stream.malformed(
        `its GGUF version is ${version}; little-endian files of version 2 or 3 can be read`,
      );
    const tensorCount = this.count();
    const metadata = new Map(
      this.repeat(this.count(), () => [this.string(), this.value(this.word())] as const),
    );
    const entries = this.repeat(tensorCount, () => this.entry());
    const alignment = metadata.get("general.alignment") ?? 32;
    if (typeof alignment !== "number" || !Number.isInteger(Math.log2(alignment)) || alignment < 1)
      throw this.stream.malformed("general.alignment is not a power of two");
    for (const entry of entries) entry.offset += Math.ceil(this.at / alignment) * alignment;
    return { format: "gguf", entries, metadata };
  }
}

// The header does not state its length, so it is parsed again with more bytes until they suffice.
export async function readGguf(stream: ByteStream): Promise<Listing> {
  for (let wanted = 1 << 16; ;) {
    const parser = new Parser(stream, await stream.peek(wanted));
    try {
      const listing = parser.listing();
      await stream.skip(parser.at, "its header");
      return listing;
    } catch (error) {
      if (!(error instanceof Exhausted)) throw error;
      if (error.needed > MOST_HEADER_BYTES)
        throw stream.malformed(`its header is past the limit of ${MOST_HEADER_BYTES} bytes`);
      if (parser.bytes.length < wanted) throw stream.cutShort("its header", parser.bytes.length);
      wanted = Math.min(Math.max(4 * wanted, error.needed), MOST_HEADER_BYTES);
    }
  }
}
