// The package as others get it: packed, installed in a folder outside the repository, and used there.
import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import {
  cpSync,
  existsSync,
  mkdtempSync,
  readFileSync,
  readdirSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { after, test } from "node:test";
import { gzipSync } from "node:zlib";
import * as vite from "vite";
import { binding, packageFolder, root } from "../scripts/paths.js";
import { staticFiles } from "../scripts/server.js";
import { launch, serve } from "./support/browser.js";

const MOST_GZIPPED_BYTES = 300_000;
const PRODUCT = `
  const ctx = await createContext();
  const a = ctx.tensor(new Float32Array([1, 2, 3, 4]), [2, 2]);
  const [result] = await a.matmul(a).sum().read();`;

const project = mkdtempSync(join(tmpdir(), "treadle-"));
after(() => {
  rmSync(project, { recursive: true });
});
const run = (program: string, ...parameters: string[]) =>
  execFileSync(program, parameters, {
    cwd: project,
    encoding: "utf8",
    stdio: "pipe",
    timeout: 300_000,
  }).trim();
const write = (name: string, text: string) => {
  writeFileSync(join(project, name), text);
};
const lend = (name: string) => {
  symlinkSync(join(binding, "node_modules", name), join(project, "node_modules", name));
};

write("package.json", '{ "type": "module" }');
const archive = join(project, run("npm", "pack", "--silent", packageFolder));
const install = ["install", "--prefer-offline", "--no-audit", "--no-fund", archive];
run("npm", ...install);
const installed = join(project, "node_modules/treadle");
const examples = [...readFileSync(join(installed, "README.md"), "utf8").matchAll(/```ts\n(.*?)```/gs)].map(
  ([, code]) => code ?? "",
);
const browser = await launch();

function writePage(name: string, specifier: string): void {
  const opening = `import { createContext } from "${specifier}"; ${PRODUCT}`;
  write(`${name}-worker.js`, `${opening} postMessage(result);`);
  write(
    `${name}.js`,
    `${opening} const worker = new Worker(new URL("./${name}-worker.js", import.meta.url), { type: "module" });
    worker.onmessage = ({ data }) => (document.title = [result, data, crossOriginIsolated]);`,
  );
  write(`${name}.html`, `<!doctype html><script type="module" src="./${name}.js"></script>`);
}

async function expectResults(url: string): Promise<void> {
  const page = await browser.newPage();
  const failure = new Promise((_, reject) => page.on("pageerror", reject));
  await page.goto(url);
  await Promise.race([page.waitForFunction("document.title", null, { timeout: 60_000 }), failure]);
  assert.equal(await page.title(), "54,54,false");
  await page.close();
}

test("the main entry fits in 300 KB, gzipped", (t) => {
  const files = readdirSync(packageFolder).filter((name) => /^(?!.*(onnx|llm)).*\.(js|wasm)$/.test(name));
  const bytes = files.reduce(
    (sum, name) => sum + gzipSync(readFileSync(join(packageFolder, name))).length,
    0,
  );
  t.diagnostic(`${bytes} bytes`);
  assert.ok(bytes <= MOST_GZIPPED_BYTES, `${bytes} bytes`);
});

test("it runs as a plain ES module, in a page and in a worker", async () => {
  writePage("plain", "./node_modules/treadle/treadle.js");
  await expectResults(`${await serve(staticFiles({ "/": project }))}plain.html`);
});

test("it runs under Vite's server and in Vite's build, in a page and in a worker", async () => {
  writePage("index", "treadle");
  const settings = { root: project, logLevel: "warn", configFile: false, worker: { format: "es" } } as const;
  const server = await vite.createServer({ ...settings, server: { host: "127.0.0.1", port: 0 } });
  try {
    await server.listen();
    await expectResults(server.resolvedUrls?.local[0] ?? "");
  } finally {
    await server.close();
  }
  await vite.build(settings);
  await expectResults(await serve(staticFiles({ "/": join(project, "dist") })));
});

test("Node is told to install webgpu, runs on it, and exits by itself", () => {
  write("main.js", `import { createContext } from "treadle"; ${PRODUCT} console.log(String(result));`);
  assert.throws(() => run("node", "main.js"), /NoAdapterError.*npm install webgpu/);
  lend("webgpu");
  assert.equal(run("node", "main.js"), "54");
});

test("the programs written against earlier releases still pass", () => {
  const released = join(root, "tests/released");
  for (const release of readdirSync(released).filter((name) => /^\d/.test(name))) {
    cpSync(join(released, release), join(project, release), { recursive: true });
    assert.equal(run("node", join(release, "program.mjs")), "ok");
  }
});

test("its types refuse mistakes", () => {
  write(
    "typed.ts",
    `${examples[0] ?? ""}
    // @ts-expect-error: no such dtype
    a.astype("float");
    // @ts-expect-error: not for users
    ctx.runtime;`,
  );
  const options = "--noEmit --strict --target es2022 --module nodenext --lib es2022,dom typed.ts";
  const tsc = spawnSync(join(binding, "node_modules/.bin/tsc"), options.split(" "), {
    cwd: project,
    encoding: "utf8",
  });
  assert.deepEqual([tsc.stdout, tsc.status], ["", 0]);
});

test("each example builds in Vite's vanilla-ts template, and the first one runs", async () => {
  const app = join(project, "app");
  cpSync(join(binding, "node_modules/create-vite/template-vanilla-ts"), app, { recursive: true });
  const [first = "", ...others] = examples;
  write("app/src/main.ts", first);
  others.forEach((code, i) => {
    write(`app/src/example${i}.ts`, /import.*createContext/.test(code) ? code : first + code);
  });
  run("npm", "--prefix", app, ...install);
  const build = spawnSync("npm", ["run", "build"], { cwd: app, encoding: "utf8" });
  assert.equal(build.status, 0, build.stdout + build.stderr);

  const page = await browser.newPage();
  const printed = page.waitForEvent("console", {
    predicate: (line) => line.type() === "log",
    timeout: 60_000,
  });
  await page.goto(await serve(staticFiles({ "/": join(app, "dist") })));
  assert.equal(await (await printed).args()[0]?.evaluate((value) => String(value)), "54");
  await page.close();
});

test("its documents link only to files that it has, and it carries its notices", () => {
  const files = readdirSync(installed, { recursive: true, encoding: "utf8" });
  const targets = files
    .filter((path) => path.endsWith(".md"))
    .flatMap((path) =>
      [...readFileSync(join(installed, path), "utf8").matchAll(/\]\((?!https?:)([\w./-]+)(#[^)]*)?\)/g)].map(
        ([, target]) => join(installed, dirname(path), target ?? ""),
      ),
    );
  assert.ok(targets.includes(join(installed, "docs/api.md")));
  assert.deepEqual(
    targets.filter((path) => !existsSync(path)),
    [],
  );
  assert.match(readFileSync(join(installed, "notices/wasi-libc.txt"), "utf8"), /Rich Felker/);
});
