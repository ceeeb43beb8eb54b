// Finding a model's files: on the Hugging Face hub, at an address, or among those that a user has picked.
import { ArgumentError, CancelledError, IoError, type Source } from "../index.js";

/** A folder of files, or a GGUF file in one. */
export interface Checkpoint {
  /** For messages. */
  name: string;
  /** The file's name, if the model is one GGUF file or the parts of one. */
  gguf?: string | undefined;
  /** The content of a small file. If that is absent, words that say where it was sought, such as "at URL". */
  read(file: string, signal?: AbortSignal): Promise<Uint8Array | string>;
  /** A file of weights, from its start each time. */
  open(file: string): Source;
}

export const isGguf = (name: string) => /\.gguf$/i.test(name);

export function fromFiles(files: File[]): Checkpoint {
  const names = files.map(({ name }) => name);
  const where = `among the chosen files (${names.join(", ") || "none"})`;
  const models = new Set(names.filter(isGguf).map((name) => name.replace(/-\d{5}-of-/, "-00001-of-")));
  if (models.size > 1) throw new ArgumentError(`loadModel: there are several GGUF models ${where}`);
  const safetensors = files.filter(({ name }) => name.endsWith(".safetensors"));
  const find = (name: string) => files.find((file) => file.name === name);
  const [gguf] = models;
  return {
    name: gguf ?? safetensors[0]?.name ?? "the chosen files",
    gguf,
    async read(name) {
      const file = find(name);
      return file ? new Uint8Array(await file.arrayBuffer()) : where;
    },
    open(name) {
      const file = find(name) ?? (name === "model.safetensors" && safetensors.length === 1 && safetensors[0]);
      if (!file) throw new IoError(`${name} is missing: it is not ${where}`);
      return file;
    },
  };
}

const HUB_NAME = /^(\w[\w.-]*\/[\w.-]+)(?:@([\w.-]+))?(?:\/([\w./-]+\.gguf))?$/;

function resolve(source: string | URL, hub: string): URL {
  const [, model, revision = "main", file = ""] = (typeof source === "string" && HUB_NAME.exec(source)) || [];
  const address =
    model && !isGguf(model) ? `${hub.replace(/\/$/, "")}/${model}/resolve/${revision}/${file}` : source;
  try {
    return new URL(address, typeof location === "undefined" ? undefined : location.href);
  } catch (cause) {
    throw new ArgumentError(`loadModel: "${String(source)}" is neither OWNER/MODEL nor an address`, {
      cause,
    });
  }
}

/** OWNER/MODEL or OWNER/MODEL/FILE.gguf on the `hub`, or the address of a folder or a GGUF file. */
export function fromAddress(source: string | URL, hub: string): Checkpoint {
  const address = resolve(source, hub);
  const gguf = isGguf(address.pathname) ? address.pathname.replace(/.*\//, "") : undefined;
  if (!gguf && !address.pathname.endsWith("/")) address.pathname += "/";
  const plain = (file: string) => new URL(`./${file}`, address);
  // A query may hold a token, which every file needs and no message shows.
  const open = (file: string) => Object.assign(plain(file), { search: address.search });
  return {
    name: String(source).replace(/[?#].*/, ""),
    gguf,
    open,
    async read(file, signal) {
      const { href } = plain(file);
      try {
        const response = await fetch(open(file), signal ? { signal } : {});
        const content = new Uint8Array(await response.arrayBuffer());
        // For what is absent, object stores answer 403, the hub 401, and some servers their front page.
        if ([401, 403, 404].includes(response.status))
          return `at ${href} (the server answered ${response.status})`;
        if (!response.ok) throw new Error(`the server answered ${response.status}`);
        const isPage =
          response.headers.get("Content-Type")?.startsWith("text/html") &&
          /^\s*</.test(String.fromCharCode(...content.subarray(0, 64)));
        return isPage ? `at ${href} (the server answered with a web page)` : content;
      } catch (cause) {
        if (signal?.aborted) throw new CancelledError(`${href}: the load was stopped`, { cause });
        throw new IoError(`${href}: the download failed: ${(cause as Error).message}`, { cause });
      }
    },
  };
}
