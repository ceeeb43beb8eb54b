// The files are those of tests/web/files.py, and test/behaviour.test.ts serves the downloads that go wrong.
import * as td from "treadle";
import { fails, same } from "./assert.js";
import type { Checks } from "./index.js";

const COUNTING = [0, 1, 2, 3, 4, 5];
const download = async (url: string) => new Uint8Array(await (await fetch(url)).arrayBuffer());

function safetensors(header: unknown, bytes = 8): Blob {
  const text = JSON.stringify(header);
  return new Blob([new BigUint64Array([BigInt(text.length)]), text, new Uint8Array(bytes)]);
}

export const loading: Checks = {
  async "safetensors loads from an address, a response, a File, bytes, and a stream of single bytes"(
    context,
    _,
    url,
  ) {
    const address = `${url}small.safetensors`;
    const bytes = await download(address);
    const trickle = new ReadableStream<Uint8Array>({
      start(controller) {
        for (const byte of bytes) controller.enqueue(new Uint8Array([byte]));
        controller.close();
      },
    });
    for (const source of [address, fetch(address), new File([bytes], "a"), bytes, trickle]) {
      using weights = await context.load(source);
      const get = (name: string) => weights.tensors.get(name);
      for (const dtype of ["float32", "float16", "bfloat16", "uint8"])
        same([get(dtype)?.dtype, get(dtype)?.shape, await get(dtype)?.read()], [dtype, [2, 3], COUNTING]);
      same(
        [await get("int64")?.read(), await get("bool")?.read()],
        [COUNTING.map(BigInt), [0, 1, 1, 1, 1, 1]],
      );
      same(
        [get("empty")?.shape, await get("__proto__")?.item(), [...weights.metadata]],
        [[0, 3], 7, [["note", "café"]]],
      );
    }
  },

  async "GGUF loads with its metadata and its quantized blocks"(context, _, url) {
    const { format, tensors, metadata } = await context.load(`${url}small.gguf`);
    same(
      [format, metadata.get("huge"), metadata.get("yes"), (metadata.get("words") as string[]).at(-1)],
      ["gguf", 2n ** 63n + 1n, true, "word 19999"],
    );
    same([tensors.get("plain")?.shape, await tensors.get("plain")?.read()], [[2, 3], COUNTING]);
    const packed = tensors.get("packed");
    same(
      [packed?.dtype, await packed?.read(), (await packed?.readBytes())?.length],
      ["q8_0", Array.from({ length: 32 }, (_, i) => 96 + i), 34],
    );
  },

  async "a large tensor streams past WebAssembly's memory, with progress"(context, _, url) {
    const seen: td.Progress[] = [];
    const { tensors } = await context.load(`${url}large.safetensors`, {
      onProgress: (progress) => seen.push(progress),
    });
    same(await tensors.get("large")?.slice(0, -2).read(), [(12 << 20) - 2, (12 << 20) - 1]);
    same(context.stats().heapBytes < 12 << 20, true);
    same(
      [seen.length > 2, seen.every(({ loaded }, i) => loaded >= (seen[i - 1]?.loaded ?? 0))],
      [true, true],
    );
    same(seen.at(-1)?.loaded, seen[0]?.total);
  },

  async "a download that fails or is stopped says so, and keeps nothing"(context, _, url) {
    const before = context.stats().bytesLive;
    await fails(
      () => context.load(`${url}missing?token=secret`),
      td.IoError,
      /missing: the download failed: the server answered 404/,
    );
    await fails(() => context.load(`${url}broken`), td.IoError, /broken: the download failed/);
    const stopper = new AbortController();
    const onProgress = () =>
      setTimeout(() => {
        stopper.abort();
      });
    await fails(
      () => context.load(`${url}stalled`, { signal: stopper.signal, onProgress }),
      td.CancelledError,
      /stopped/,
    );
    same(context.stats().bytesLive, before);
  },

  async "a file that is not what it should be gets a message that names the cause"(context, _, url) {
    const entry = { dtype: "F32", shape: [2], data_offsets: [0, 8] };
    const causes: [td.Source, RegExp][] = [
      [new Blob([]), /empty/],
      [
        new File(["version https://git-lfs.github.com/spec/v1\n"], "model.gguf"),
        /^model\.gguf: .*git lfs pull/,
      ],
      [new Blob(["\ufeff<!DOCTYPE html>"]), /web page/],
      [new Blob(["PK\x03\x04"]), /zip/],
      [safetensors({ a: entry }, 7), /ends after \d+ bytes, within the tensor "a"/],
      [safetensors({ a: entry, b: entry }), /"b" overlaps/],
      [safetensors({ a: { ...entry, shape: [3] } }), /cannot take 8 bytes/],
      [safetensors({ a: { ...entry, shape: [-2] } }), /needs a dtype, a shape/],
      [safetensors({ a: null }), /needs a dtype, a shape/],
      [new Blob(["GGUF", new Uint32Array([3, 0, 0, 0, 1 << 20])]), /past the limit/],
    ];
    for (const [source, cause] of causes) await fails(() => context.load(source), td.FormatError, cause);
    for (const name of ["small.gguf", "small.safetensors"]) {
      const bytes = await download(url + name);
      for (const length of [10, 30, 300, bytes.length >> 1, bytes.length - 40])
        await fails(() => context.load(bytes.subarray(0, length)), td.FormatError, /cut short/);
    }
    await fails(() => context.load(`${url}f8.safetensors`), td.UnsupportedError, /"f8" is of F8_E4M3/);
    const { tensors } = await context.load(`${url}f8.safetensors`, { filter: (name) => name !== "f8" });
    same([...tensors.keys()], ["kept"]);
  },
};
