// What the package's further entries build on. It is no part of the API.
import { type Codec, struct } from "./codecs.js";

export { dtype } from "../generated/api.js";
export * as codecs from "./codecs.js";
export { ByteStream } from "./files/stream.js";
export { loadModule } from "./module.js";
export { pack } from "./values.js";

/** The codec of a struct's members, from its layout in generated/NAME.ts. */
export function members<T = unknown>(
  layout: { size: number; at: Record<string, number> },
  codecs: Record<string, Codec>,
): Codec<T> {
  const fields = Object.entries(codecs).map(([name, codec]): [string, [number, Codec]] => [
    name,
    [layout.at[name] ?? NaN, codec],
  ]);
  return struct<T>(layout.size, "struct_size" in layout.at, Object.fromEntries(fields));
}
