import type { Context } from "../context.js";
import { ArgumentError, ShapeError, TreadleError, UnsupportedError } from "../errors.js";
import type { Tensor } from "../tensor.js";
import { readGguf } from "./gguf.js";
import type { Entry, Listing } from "./listing.js";
import { readSafetensors } from "./safetensors.js";
import { ByteStream, type Source } from "./stream.js";

export type { Source };

export interface Progress {
  /** Bytes of the file, up to the end of the last tensor that is wanted. */
  loaded: number;
  total: number;
}

export interface LoadOptions {
  /** Called from when the header has been read. */
  onProgress?: (progress: Progress) => void;
  /** Stops the load, which rejects with a CancelledError. */
  signal?: AbortSignal;
  /** Chooses the tensors to load. */
  filter?: (name: string) => boolean;
}

/** A file's tensors, outermost axis first. They belong to no scope. */
export interface Weights extends Disposable {
  format: Listing["format"];
  tensors: Map<string, Tensor>;
  metadata: Map<string, unknown>;
  /** Disposes of every tensor. */
  dispose(): void;
}

// The browser keeps a copy of what is written until the device has taken it.
const BYTES_BETWEEN_WAITS = 64 << 20;

const MISTAKES: [RegExp, string][] = [
  [/^$/, "the file is empty"],
  [/^version https:\/\/git-lfs/, 'this is a Git LFS pointer, not the weights; run "git lfs pull"'],
  [/^\W*(!doctype|html|head|\?xml)/i, "this is a web page, not the weights; check the address"],
  [/^PK/, "this is a zip archive, as .npz and PyTorch's files are; convert it to safetensors"],
  [/^.NUMPY/, 'this is an .npy file; "treadle convert" makes safetensors of it'],
];

async function readListing(stream: ByteStream): Promise<Listing> {
  const head = String.fromCharCode(...(await stream.peek(64)));
  if (head.startsWith("GGUF")) return readGguf(stream);
  if (head.slice(6, 9) === "\0\0{") return readSafetensors(stream);
  throw stream.malformed(
    MISTAKES.find(([pattern]) => pattern.test(head))?.[1] ?? "this is neither safetensors nor GGUF",
  );
}

function measure(context: Context, stream: ByteStream, entry: Entry) {
  const { name, dtype, shape } = entry;
  if (!dtype)
    throw new UnsupportedError(
      `${stream.name}: the tensor "${name}" is of ${entry.spelled}, which Treadle does not have`,
    );
  const bytes = context.byteCount(
    dtype,
    shape.reduce((product, length) => product * length, 1),
  );
  if (Number.isSafeInteger(bytes) && bytes === (entry.bytes ?? bytes)) return { ...entry, dtype, bytes };
  throw stream.malformed(
    `the tensor "${name}", ${dtype} (${shape.join(", ")}), cannot take ${entry.bytes ?? bytes} bytes`,
  );
}

async function transfer(
  context: Context,
  stream: ByteStream,
  options: LoadOptions,
  tensors: Map<string, Tensor>,
): Promise<Listing> {
  await stream.open();
  const listing = await readListing(stream);
  const wanted = listing.entries
    .filter(({ name }) => options.filter?.(name) ?? true)
    .map((entry) => measure(context, stream, entry))
    .sort((a, b) => a.offset - b.offset || a.bytes - b.bytes);
  const total = wanted.reduce((end, { offset, bytes }) => (bytes ? offset + bytes : end), stream.position);
  stream.onAdvance = () => options.onProgress?.({ loaded: stream.position, total });
  stream.onAdvance();

  let lastWait = 0;
  for (const { name, dtype, shape, offset, bytes } of wanted) {
    const what = `the tensor "${name}"`;
    if (tensors.has(name)) throw stream.malformed(`${what} is listed twice`);
    if (bytes && offset < stream.position) throw stream.malformed(`${what} overlaps another`);
    if (bytes) await stream.skip(offset - stream.position, what);
    const pieces = await stream.take(bytes, what);
    try {
      tensors.set(name, context.upload("load", pieces, shape, dtype).keep());
    } catch (error) {
      if (error instanceof ShapeError || error instanceof ArgumentError)
        throw stream.malformed(`${what}: ${error.message}`);
      if (error instanceof TreadleError) error.message = `${stream.name}: ${what}: ${error.message}`;
      throw error;
    }
    if (stream.position - lastWait < BYTES_BETWEEN_WAITS) continue;
    await context.synchronize();
    lastWait = stream.position;
  }
  await context.synchronize();
  return listing;
}

export async function load(context: Context, source: Source, options: LoadOptions = {}): Promise<Weights> {
  const stream = new ByteStream(source, options.signal);
  const tensors = new Map<string, Tensor>();
  const dispose = () => {
    for (const tensor of tensors.values()) tensor.dispose();
  };
  try {
    const { format, metadata } = await transfer(context, stream, options, tensors);
    return { format, tensors, metadata, dispose, [Symbol.dispose]: dispose };
  } catch (error) {
    dispose();
    throw error;
  } finally {
    stream.close();
  }
}
