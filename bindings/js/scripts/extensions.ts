// The package's further entries. treadle/NAME is src/NAME on a module that has libtreadle_NAME beside the core.
import { readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import * as esbuild from "esbuild";
import { readHeader } from "./header.js";
import { binding, packageFolder } from "./paths.js";

export const EXTENSIONS = ["onnx", "llm"];

/** The library's functions that the entry mentions, and the text of generated/NAME.ts. */
export function describeExtension(name: string): { exported: string[]; source: string } {
  const { functions, structs, enums } = readHeader([`treadle_${name}`]);
  const folder = join(binding, "src", name);
  const text = readdirSync(folder).map((file) => readFileSync(join(folder, file), "utf8"));
  const mentioned = new Set(text.join().match(/\btd_\w+/g));
  const exported = functions.map((each) => each.name).filter((each) => mentioned.has(each));
  const layouts = [...structs].map(([struct, { size, fields, offsets }]) => {
    const at = Object.fromEntries(fields.map((field, i) => [field.name, offsets[i]]));
    return `export const ${struct} = ${JSON.stringify({ size, at })};\n`;
  });
  const constants = [...enums.values()].flat().map((each) => `export const ${each.name} = ${each.value};\n`);
  const union = exported.map((each) => JSON.stringify(each)).join(" | ");
  return { exported, source: `export type Export = ${union};\n${layouts.join("")}${constants.join("")}` };
}

export function manifestEntries(name: string): [string, unknown][] {
  const entry = {
    types: `./types/src/${name}/index.d.ts`,
    node: `./${name}.node.js`,
    default: `./${name}.js`,
  };
  return [
    [`./${name}`, entry],
    [`./${name}.wasm`, `./${name}.wasm`],
  ];
}

/** Both scripts import the main entry, so that its classes are the same in all. */
export async function bundleExtension(name: string, options: esbuild.BuildOptions): Promise<void> {
  const built: Record<string, string> = {
    "../index.js": "./treadle.js",
    "../node.js": "./node.js",
    "./index.js": `./${name}.js`,
  };
  const entries: esbuild.Plugin = {
    name: "the other entries",
    setup(plugin) {
      plugin.onResolve({ filter: /^(node:|\.+\/(index|node)\.js$)/ }, ({ path }) => ({
        path: built[path] ?? path,
        external: true,
      }));
    },
  };
  await esbuild.build({
    ...options,
    entryPoints: { [name]: `src/${name}/index.ts`, [`${name}.node`]: `src/${name}/node.ts` },
    outdir: packageFolder,
    plugins: [entries],
  });
}
