// Builds one thing: `generated` (sources made from the headers), `package`, or `demo`.
import { execFileSync } from "node:child_process";
import {
  copyFileSync,
  existsSync,
  mkdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { cpus } from "node:os";
import { dirname, join } from "node:path";
import { gzipSync } from "node:zlib";
import * as esbuild from "esbuild";
import { writeManual, writeNotices } from "./documents.js";
import { embedWgsl } from "./embed.js";
import { EXTENSIONS, bundleExtension, describeExtension, manifestEntries } from "./extensions.js";
import { generate } from "./generate.js";
import { readHeader } from "./header.js";
import { pack } from "./pack.js";
import { binding, build, demoFolder, packageFolder, root } from "./paths.js";

const header = readHeader();
const wasmFolder = join(build, "wasm");
const tool = (name: string) => join(binding, "node_modules/.bin", name);

function run(program: string, ...parameters: string[]): void {
  execFileSync(program, parameters, { cwd: binding, stdio: "inherit" });
}

// An unchanged file keeps its time, and so causes no compiling.
function update(path: string, text: string): void {
  mkdirSync(dirname(path), { recursive: true });
  if (!existsSync(path) || readFileSync(path, "utf8") !== text) writeFileSync(path, text);
}

function writeGenerated(): void {
  const { source, exported, problems } = generate(header);
  for (const problem of problems) console.warn(problem);
  update(join(binding, "generated/api.ts"), source);
  const asFlags = (names: string[]) => names.map((name) => `-Wl,--export=${name}\n`).join("");
  update(join(binding, "generated/exports.txt"), asFlags(exported));
  for (const name of EXTENSIONS) {
    const extension = describeExtension(name);
    update(join(binding, `generated/${name}.ts`), extension.source);
    update(join(binding, `generated/${name}-exports.txt`), asFlags(extension.exported));
  }
  update(join(binding, "generated/wgsl_files.c"), embedWgsl(join(root, "src")));
}

function compile(target: string): string {
  if (!existsSync(join(wasmFolder, "compile_commands.json")))
    run("cmake", "-S", "wasm", "-B", wasmFolder, "--log-level=WARNING");
  run("cmake", "--build", wasmFolder, "--target", target, "-j", String(cpus().length));
  return join(wasmFolder, `${target}.wasm`);
}

// With TREADLE_WASM_OPT=none the module keeps its function names, for stack traces, and builds sooner.
function optimise(linked: string, output: string): void {
  if (process.env.TREADLE_WASM_OPT === "none") {
    copyFileSync(linked, output);
    return;
  }
  const optimised = linked.replace(/wasm$/, "optimised.wasm");
  if (!existsSync(optimised) || statSync(optimised).mtimeMs < statSync(linked).mtimeMs)
    run(
      tool("wasm-opt"),
      "-Oz",
      // These two passes shorten the module, but make it compress worse.
      "--skip-pass=inlining-optimizing",
      "--skip-pass=reorder-functions",
      "--low-memory-unused",
      "--zero-filled-memory",
      "--strip-debug",
      "--strip-producers",
      linked,
      "-o",
      optimised,
    );
  writeFileSync(output, pack(optimised));
}

function manifest(): object {
  const { devDependencies } = JSON.parse(readFileSync(join(binding, "package.json"), "utf8")) as {
    devDependencies: Record<string, string>;
  };
  return {
    name: "treadle",
    version: ["MAJOR", "MINOR", "PATCH"].map((part) => header.macros.get(`TD_VERSION_${part}`)).join("."),
    description: "Lazy tensors with NumPy's semantics and kernel fusion, on WebGPU",
    type: "module",
    types: "./types/src/index.d.ts",
    exports: {
      ".": { types: "./types/src/index.d.ts", node: "./node.js", default: "./treadle.js" },
      "./treadle.wasm": "./treadle.wasm",
      ...Object.fromEntries(EXTENSIONS.flatMap(manifestEntries)),
      "./package.json": "./package.json",
    },
    engines: { node: ">=18" },
    peerDependencies: { webgpu: `>=${devDependencies.webgpu ?? ""}`, "@webgpu/types": "*" },
    peerDependenciesMeta: { webgpu: { optional: true } },
  };
}

const bundling = {
  absWorkingDir: binding,
  bundle: true,
  format: "esm",
  target: "es2022",
  minify: true,
} as const;

async function buildPackage(): Promise<void> {
  update(join(packageFolder, "package.json"), `${JSON.stringify(manifest(), null, 2)}\n`);
  // So that Node finds `webgpu` for the package where it lies, and for a project that links to it.
  rmSync(join(build, "node_modules"), { force: true });
  symlinkSync(join(binding, "node_modules"), join(build, "node_modules"), "junction");
  writeManual(packageFolder);
  writeNotices(packageFolder);
  optimise(compile("treadle"), join(packageFolder, "treadle.wasm"));
  await esbuild.build({
    ...bundling,
    entryPoints: ["src/index.ts"],
    outfile: join(packageFolder, "treadle.js"),
  });
  const node = await esbuild.transform(readFileSync(join(binding, "src/node.ts"), "utf8"), { loader: "ts" });
  update(join(packageFolder, "node.js"), node.code.replaceAll("./index.js", "./treadle.js"));
  for (const name of EXTENSIONS) {
    optimise(compile(name), join(packageFolder, `${name}.wasm`));
    await bundleExtension(name, bundling);
  }
  if (process.env.TREADLE_WASM_OPT !== "none")
    run(tool("tsc"), "-p", "tsconfig.types.json", "--outDir", join(packageFolder, "types"));
  const sizes = ["treadle.wasm", "treadle.js", "node.js"].map(
    (name) => `${name} ${gzipSync(readFileSync(join(packageFolder, name))).length}`,
  );
  console.log(`${packageFolder}: ${sizes.join(", ")} bytes gzipped`);
}

async function buildDemo(): Promise<void> {
  writeNotices(demoFolder);
  for (const name of ["treadle", ...EXTENSIONS])
    copyFileSync(join(packageFolder, `${name}.wasm`), join(demoFolder, `${name}.wasm`));
  for (const name of ["index.html", "style.css"])
    copyFileSync(join(binding, "demo", name), join(demoFolder, name));
  await esbuild.build({ ...bundling, entryPoints: ["demo/main.ts"], outfile: join(demoFolder, "main.js") });
}

writeGenerated();
if (process.argv[2] === "package") await buildPackage();
if (process.argv[2] === "demo") await buildDemo();
