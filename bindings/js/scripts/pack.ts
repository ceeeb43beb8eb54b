// Compresses a module with xz, which leaves a sixth less to download than gzip does. src/module.ts undoes it.
import { execFileSync } from "node:child_process";

const HEADER = [0, 0x61, 0x73, 0x6d, 1, 0, 0, 0];
const CUSTOM_SECTION = 0;

const leb128 = (value: number): number[] =>
  value < 128 ? [value] : [(value % 128) + 128, ...leb128(value >>> 7)];

/** Itself a valid module, so that it can be served, bundled and compiled as one. */
export function pack(path: string): Buffer {
  const settings = ["--stdout", "--check=crc32", "--lzma2=preset=9e,dict=2MiB,lc=4,pb=0"];
  const packed = execFileSync("xz", [...settings, path], { maxBuffer: Infinity });
  const section = Buffer.concat([Buffer.from([2]), Buffer.from("xz"), packed]);
  return Buffer.concat([Buffer.from([...HEADER, CUSTOM_SECTION, ...leb128(section.length)]), section]);
}
