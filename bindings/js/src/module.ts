import { XzReadableStream } from "xz-decompress";
import { FormatError, IoError, messageOf } from "./errors.js";

export type ModuleSource = string | URL | BufferSource | WebAssembly.Module;

async function download(url: string | URL): Promise<ArrayBuffer> {
  try {
    const response = await fetch(url);
    if (!response.ok) throw new Error(`the server answered ${response.status}`);
    return await response.arrayBuffer();
  } catch (cause) {
    throw new IoError(`${String(url)}: the download failed: ${messageOf(cause)}`, { cause });
  }
}

const unpacked = new WeakMap<WebAssembly.Module, WebAssembly.Module>();

/** The package's modules are shells, which hold the real one in a custom section (scripts/pack.ts). */
async function unpack(shell: WebAssembly.Module): Promise<WebAssembly.Module> {
  const [packed] = unpacked.has(shell) ? [] : WebAssembly.Module.customSections(shell, "xz");
  if (packed) {
    const bytes = await new Response(new XzReadableStream(new Blob([packed]).stream())).arrayBuffer();
    unpacked.set(shell, await WebAssembly.compile(bytes));
  }
  return unpacked.get(shell) ?? shell;
}

// compileStreaming would need the server to name the right type.
async function compile(source: ModuleSource): Promise<WebAssembly.Module> {
  const isAddress = typeof source === "string" || source instanceof URL;
  const bytes = isAddress ? await download(source) : source;
  try {
    return await unpack(bytes instanceof WebAssembly.Module ? bytes : await WebAssembly.compile(bytes));
  } catch (cause) {
    throw new FormatError(
      `${isAddress ? String(source) : "wasm"}: this is not a module that can run here (${messageOf(cause)}); ` +
        "createContext({ wasm }) takes the address of treadle.wasm",
      { cause },
    );
  }
}

let packaged: Promise<WebAssembly.Module> | undefined;

/** The package's own module is compiled once, unless that fails. */
export async function loadModule(source?: ModuleSource): Promise<WebAssembly.Module> {
  if (source) return compile(source);
  try {
    return await (packaged ??= compile(new URL("./treadle.wasm", import.meta.url)));
  } catch (error) {
    packaged = undefined;
    throw error;
  }
}
