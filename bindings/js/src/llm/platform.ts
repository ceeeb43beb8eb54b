// What the C library takes from Oniguruma, utf8proc and the clock elsewhere. wasm/llm.c declares these.
import { toRegExp } from "oniguruma-to-es";
import type { Context, CreateOptions } from "../index.js";
import type { Memory } from "../memory.js";

export const decoder = new TextDecoder("utf-8", { ignoreBOM: true });
export const encoder = new TextEncoder();

/** In the order of llm_form. */
const TRANSFORMS: ((text: string) => string)[] = [
  ...["NFC", "NFD", "NFKC", "NFKD"].map((form) => (text: string) => text.normalize(form)),
  (text) => text.toLowerCase(),
  (text) => text.toUpperCase(),
];

/** The start and the end of each match, in bytes of UTF-8. */
function findSpans(pattern: RegExp, text: string): Uint32Array {
  const spans: number[] = [];
  let [units, bytes] = [0, 0];
  const advance = (to: number) => {
    for (; units < to; units++) {
      const unit = text.charCodeAt(units);
      // Each half of a surrogate pair counts for two of its four bytes.
      bytes += unit < 0x80 ? 1 : unit < 0x800 || (unit >= 0xd800 && unit < 0xe000) ? 2 : 3;
    }
    return bytes;
  };
  pattern.lastIndex = 0;
  for (let found; (found = pattern.exec(text));) {
    const end = found.index + found[0].length;
    // The tokenizers package drops an empty match at the end of the one before.
    if (found[0] || !spans.length || end > units) spans.push(advance(found.index), advance(end));
    if (!found[0]) pattern.lastIndex += (text.codePointAt(end) ?? 0) > 0xffff ? 2 : 1;
  }
  return new Uint32Array(spans);
}

function platformImports(memory: () => Memory): WebAssembly.ModuleImports {
  const patterns = new Map<number, RegExp>();
  let lastPattern = 0;
  let result: Uint8Array = new Uint8Array();
  const read = (address: number, size: number) => decoder.decode(memory().bytes(address, size));
  return {
    compile(source: number, size: number, message: number, capacity: number) {
      try {
        patterns.set(++lastPattern, toRegExp(read(source, size), { global: true }));
        return lastPattern;
      } catch (error) {
        memory().writeString(message, capacity, (error as Error).message);
        return 0;
      }
    },
    forget: (pattern: number) => patterns.delete(pattern),
    match: (pattern: number, text: number, size: number) =>
      (result = new Uint8Array(findSpans(patterns.get(pattern) as RegExp, read(text, size)).buffer)).length,
    transform: (form: number, text: number, size: number) =>
      (result = encoder.encode(TRANSFORMS[form]?.(read(text, size)))).length,
    take(into: number) {
      memory().bytes(into, result.length).set(result);
    },
    localSeconds: () => Date.now() / 1000 - 60 * new Date().getTimezoneOffset(),
  };
}

/** Has `create` make a context whose module, by default the `packaged` one, gets these imports. */
export async function withPlatform(
  create: (options: CreateOptions) => Promise<Context>,
  options: CreateOptions,
  packaged: () => Promise<WebAssembly.Module>,
): Promise<Context> {
  // A device in place of the options is for `create` to refuse.
  if ("createBuffer" in options) return create(options);
  const imports = { ...options.imports, llm: platformImports(() => context.runtime.memory) };
  const context: Context = await create({ ...options, imports, wasm: options.wasm ?? (await packaged()) });
  return context;
}
