// What a package carries besides its code: the manual, and the notices of the libraries in its modules.
import { copyFileSync, mkdirSync, readFileSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { binding, root } from "./paths.js";

/** The Debian packages whose code is linked into the modules. */
const BUNDLED = ["wasi-libc", "libnanopb-dev"];
/** The npm packages that are bundled into the scripts. */
const BUNDLED_SCRIPTS = [
  "oniguruma-to-es",
  "oniguruma-parser",
  "regex",
  "regex-recursion",
  "regex-utilities",
];

/** javascript.md becomes the README. A link that leaves the manual keeps only its text. */
export function writeManual(folder: string): void {
  const pages = readdirSync(join(root, "docs")).filter((name) => name.endsWith(".md"));
  const relinked = (page: string, prefix: string) =>
    readFileSync(join(root, "docs", page), "utf8").replace(
      /!?\[([^\]]*)\]\((?!https?:)([\w./-]+)(#[^)]*)?\)/g,
      (_, text: string, target: string, anchor?: string) =>
        pages.includes(target) ? `[${text}](${prefix}${target}${anchor ?? ""})` : text,
    );
  rmSync(join(folder, "docs"), { recursive: true, force: true });
  mkdirSync(join(folder, "docs"));
  for (const page of pages) writeFileSync(join(folder, "docs", page), relinked(page, ""));
  writeFileSync(join(folder, "README.md"), relinked("javascript.md", "docs/"));
}

export function writeNotices(folder: string): void {
  mkdirSync(join(folder, "notices"), { recursive: true });
  for (const name of BUNDLED)
    copyFileSync(`/usr/share/doc/${name}/copyright`, join(folder, "notices", `${name}.txt`));
  for (const name of BUNDLED_SCRIPTS)
    copyFileSync(join(binding, "node_modules", name, "LICENSE"), join(folder, "notices", `${name}.txt`));
  // This package has its notice only at the top of its code.
  const unpacker = readFileSync(
    join(binding, "node_modules/xz-decompress/dist/package/xz-decompress.js"),
    "utf8",
  );
  writeFileSync(
    join(folder, "notices/xz-decompress.txt"),
    `${unpacker.slice(0, unpacker.indexOf("*/") + 2)}\n`,
  );
}
