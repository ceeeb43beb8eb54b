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

// compileStreaming would need the server to name the right type.
async function compile(source: string | URL | BufferSource): Promise<WebAssembly.Module> {
  const isAddress = typeof source === "string" || source instanceof URL;
  const bytes = isAddress ? await download(source) : source;
  try {
    return await WebAssembly.compile(bytes);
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
  if (source) return source instanceof WebAssembly.Module ? source : compile(source);
  try {
    return await (packaged ??= compile(new URL("./treadle.wasm", import.meta.url)));
  } catch (error) {
    packaged = undefined;
    throw error;
  }
}
