// The WGSL files as C, as cmake/EmbedWgsl.cmake writes them, but without comments and most spaces.
import { existsSync, readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";

// No browser has native f64.
const UNREACHABLE = /native_\w+\.wgsl$/;

const isWordPart = (character: string) => /[\w$]/.test(character);
const isOperator = (character: string) => /[-+*/%&|^<>=!]/.test(character);

// A space stays between two words, and between two operators, which would otherwise run together.
// A template's $name may stand for a negative number.
function squeeze(code: string): string {
  return code.replace(/\s+/g, (space, at: number) => {
    const neighbours = [code.charAt(at - 1), code.charAt(at + space.length)];
    if (neighbours.join("") === "-$") return " ";
    return neighbours.every(isWordPart) || neighbours.every(isOperator) ? " " : "";
  });
}

// The templates' directives and the library's `//!` keep a line each.
function shrink(wgsl: string): string {
  const parts = wgsl.replace(/\/\/(?!!).*/g, "").split(/^\s*((?:#|\/\/!).*)/m);
  const lines = parts.map((part, i) => (i % 2 ? part.trim() : squeeze(part.trim())));
  return `${lines.filter(Boolean).join("\n")}\n`;
}

/** `folder` is src/. A folder in it with a CMakeLists.txt is no part of the core. */
export function embedWgsl(folder: string): string {
  const isCore = (path: string) => !existsSync(join(folder, path.split("/")[0] ?? "", "CMakeLists.txt"));
  const paths = readdirSync(folder, { recursive: true, encoding: "utf8" })
    .map((path) => path.replaceAll("\\", "/"))
    .filter((path) => path.endsWith(".wgsl") && isCore(path) && !UNREACHABLE.test(path));
  const rows = paths.sort().map((path) => {
    const text = JSON.stringify(shrink(readFileSync(join(folder, path), "utf8")));
    return `    {"${path.replace(/^wgsl\//, "")}", ${text.replaceAll("?", "\\?")}},\n`;
  });
  return `#include "wgsl/library.h"\n\nconst tdi_wgsl_file tdi_wgsl_files[] = {\n${rows.join("")}    {0, 0},\n};\n`;
}
