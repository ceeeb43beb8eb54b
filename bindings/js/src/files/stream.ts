// The bytes of a download or a file, in order.
import { ArgumentError, CancelledError, FormatError, IoError, messageOf } from "../errors.js";

/** An address to fetch, a response, a File or Blob, a stream, or the bytes themselves. */
export type Source =
  | string
  | URL
  | Request
  | Response
  | Promise<Response>
  | Blob
  | ReadableStream<Uint8Array>
  | ArrayBuffer
  | ArrayBufferView;

export function nameOf(source: Source): string {
  const address =
    typeof source === "string" || source instanceof URL
      ? String(source)
      : source instanceof Request || source instanceof Response
        ? source.url
        : "";
  // A query may hold a token, which does not belong in a message.
  return (
    address.replace(/[?#].*/, "").slice(0, 300) || ((source as Partial<File> | undefined)?.name ?? "load")
  );
}

export function join(pieces: Uint8Array[]): Uint8Array {
  const whole = new Uint8Array(pieces.reduce((sum, piece) => sum + piece.length, 0));
  pieces.reduce((at, piece) => (whole.set(piece, at), at + piece.length), 0);
  return whole;
}

export class ByteStream {
  /** The bytes that have been taken or skipped. */
  position = 0;
  /** The size that the source announces, or 0. */
  expected = 0;
  onAdvance: (() => void) | undefined;
  name: string;
  #reader: ReadableStreamDefaultReader<Uint8Array> | undefined;
  #rest: Uint8Array = new Uint8Array();
  #verb = "reading";

  constructor(
    readonly source: Source,
    readonly signal: AbortSignal | undefined,
  ) {
    this.name = nameOf(source);
    signal?.addEventListener("abort", this.close);
  }

  /** Cancelling also answers a read that is waiting. */
  readonly close = (): void => {
    this.signal?.removeEventListener("abort", this.close);
    this.#reader?.cancel().catch(() => undefined);
  };

  #checkSignal(): void {
    if (this.signal?.aborted)
      throw new CancelledError(`${this.name}: the load was stopped`, { cause: this.signal.reason });
  }

  async #attempt<T>(action: () => Promise<T> | T): Promise<T> {
    try {
      return await action();
    } catch (cause) {
      const place = this.position ? ` after ${this.position} bytes` : "";
      throw new IoError(`${this.name}: ${this.#verb} failed${place}: ${messageOf(cause)}`, { cause });
    } finally {
      this.#checkSignal();
    }
  }

  async #respond(
    source: string | URL | Request | Response | Promise<Response>,
  ): Promise<ReadableStream<Uint8Array>> {
    const isAddress = typeof source === "string" || source instanceof URL || source instanceof Request;
    const response = await (isAddress ? fetch(source, this.signal ? { signal: this.signal } : {}) : source);
    this.name = nameOf(response.url ? (isAddress ? source : response) : source);
    this.expected = Number(response.headers.get("Content-Length")) || 0;
    if (response.ok) return response.body ?? new Blob().stream();
    await response.body?.cancel();
    throw new Error(`the server answered ${response.status} ${response.statusText}`.trim());
  }

  async open(): Promise<void> {
    const { source } = this;
    const sized = Object(source) as Partial<Blob & ArrayBuffer>;
    this.expected = sized.size ?? sized.byteLength ?? 0;
    if (source instanceof ArrayBuffer) this.#rest = new Uint8Array(source);
    else if (ArrayBuffer.isView(source))
      this.#rest = new Uint8Array(source.buffer, source.byteOffset, source.byteLength);
    else if (source instanceof Blob) this.#reader = await this.#attempt(() => source.stream().getReader());
    else if (source instanceof ReadableStream) this.#reader = await this.#attempt(() => source.getReader());
    else if (
      typeof source === "string" ||
      [URL, Request, Response, Promise].some((kind) => source instanceof kind)
    ) {
      this.#verb = "the download";
      await this.#attempt(async () => (this.#reader = (await this.#respond(source)).getReader()));
    } else
      throw new ArgumentError("load: the source must be an address, a Response, a File, a stream or bytes");
  }

  /** Gives `consume` the next `count` bytes, or fewer at the end, and returns how many. */
  async #advance(count: number, consume?: (piece: Uint8Array) => void): Promise<number> {
    this.#checkSignal();
    let left = count;
    while (left > 0) {
      if (!this.#rest.length) {
        const value = (await this.#attempt(() => this.#reader?.read()))?.value;
        if (!value) break;
        this.#rest = value;
      }
      const piece = this.#rest.subarray(0, left);
      this.#rest = this.#rest.subarray(piece.length);
      consume?.(piece);
      left -= piece.length;
      this.position += piece.length;
      this.onAdvance?.();
    }
    return count - left;
  }

  /** Up to `count` bytes, which stay to be taken. */
  async peek(count: number): Promise<Uint8Array> {
    if (this.#rest.length < count) {
      const pieces: Uint8Array[] = [];
      const taken = await this.#advance(count, (piece) => pieces.push(piece));
      this.position -= taken;
      this.#rest = join([...pieces, this.#rest]);
    }
    return this.#rest.subarray(0, count);
  }

  async skip(count: number, what: string, consume?: (piece: Uint8Array) => void): Promise<void> {
    if ((await this.#advance(count, consume)) < count) throw this.cutShort(what, this.position);
  }

  async take(count: number, what: string): Promise<Uint8Array[]> {
    const pieces: Uint8Array[] = [];
    await this.skip(count, what, (piece) => pieces.push(piece));
    return pieces;
  }

  cutShort(what: string, length: number): FormatError {
    return this.malformed(`the file ends after ${length} bytes, within ${what}; was its download cut short?`);
  }

  malformed(cause: string): FormatError {
    return new FormatError(`${this.name}: ${cause}`);
  }
}
