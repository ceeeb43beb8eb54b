// The WGSL files as C, as cmake/EmbedWgsl.cmake writes them, but without comments and indentation.
import { readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";

// Lines stay, since the templates' directives and the library's `//!` take one each.
function shrink(wgsl: string): string {
  const lines = wgsl.split("\n").map((line) => line.replace(/\/\/(?!!).*/, "").trim());
  return `${lines.filter(Boolean).join("\n")}\n`;
}

export function embedWgsl(folder: string): string {
  const paths = readdirSync(folder, { recursive: true, encoding: "utf8" }).filter((path) =>
    path.endsWith(".wgsl"),
  );
  const rows = paths.sort().map((path) => {
    const text = JSON.stringify(shrink(readFileSync(join(folder, path), "utf8")));
    return `    {"${path.replaceAll("\\", "/")}", ${text.replaceAll("?", "\\?")}},\n`;
  });
  return `#include "wgsl/library.h"\n\nconst tdi_wgsl_file tdi_wgsl_files[] = {\n${rows.join("")}    {0, 0},\n};\n`;
}
