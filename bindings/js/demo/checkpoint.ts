// Finding a model's files, at an address or among those that the user has picked.
import type { Source } from "treadle";

export interface Checkpoint {
  name: string;
  /** Undefined if there is no such file. */
  json: (file: string) => Promise<Record<string, unknown> | undefined>;
  weights: (file: string) => Source;
  /** If the model is this one file. */
  gguf?: string;
}

async function parse(file: string, body: Blob | Response): Promise<Record<string, unknown>> {
  const text = await body.text();
  if (text.startsWith("version https://git-lfs"))
    throw new Error(`${file} is a Git LFS pointer; run "git lfs pull"`);
  try {
    return { ...(JSON.parse(text) as object) };
  } catch (cause) {
    throw new Error(`${file} is not JSON: ${(cause as Error).message}`, { cause });
  }
}

export function fromFiles(files: File[]): Checkpoint {
  const find = (name: string) => files.find((file) => file.name === name);
  const gguf = files.find(({ name }) => /\.gguf$/i.test(name))?.name;
  return {
    name: gguf ?? files.find(({ name }) => name.endsWith(".safetensors"))?.name ?? "The model",
    async json(name) {
      const file = find(name);
      return file && (await parse(name, file));
    },
    weights(name) {
      const file =
        find(name) ??
        (name === "model.safetensors" && files.find((one) => one.name.endsWith(".safetensors")));
      if (!file) throw new Error(`${name} is missing`);
      return file;
    },
    ...(gguf ? { gguf } : {}),
  };
}

/** A Hugging Face name, such as distilbert/distilgpt2, or the address of a folder or a GGUF file. */
export function fromAddress(text: string, signal: AbortSignal): Checkpoint {
  const isGguf = /\.gguf(\?|$)/i.test(text);
  const isName = !isGguf && /^\w[\w.-]*\/[\w.-]+$/.test(text);
  const address = new URL(isName ? `https://huggingface.co/${text}/resolve/main/` : text, location.href);
  if (!isGguf && !address.pathname.endsWith("/")) address.pathname += "/";
  return {
    name: text,
    async json(name) {
      const url = new URL(name, address);
      const response = await fetch(url, { signal }).catch((cause: unknown) => {
        throw signal.aborted
          ? cause
          : new Error(`${url.href}: the download failed; check the address and the connection`);
      });
      if (response.status === 404) return undefined;
      if (!response.ok) throw new Error(`${url.href}: the server answered ${response.status}`);
      return parse(name, response);
    },
    weights: (name) => new URL(name, address),
    ...(isGguf ? { gguf: address.href } : {}),
  };
}
