// Pages in Chromium and Firefox with the built package and the code of test/checks, which runs in Node too.
import { mkdirSync, writeFileSync } from "node:fs";
import type { RequestListener } from "node:http";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import * as esbuild from "esbuild";
import { binding, build, packageFolder } from "../../scripts/paths.js";
import { staticFiles } from "../../scripts/server.js";
import type * as Checks from "../checks/index.js";
import { launch, serve } from "./browser.js";
import { Firefox } from "./firefox.js";

export const scratch = join(build, "web-tests");

async function bundle(name: string, entry: string): Promise<string> {
  const outfile = join(scratch, name);
  const external: esbuild.Plugin = {
    name: "the built package",
    setup(plugin) {
      plugin.onResolve({ filter: /^treadle$/ }, () => ({ path: `../web/${entry}`, external: true }));
      plugin.onResolve({ filter: /^treadle\// }, ({ path }) => ({
        path: `../web/${path.slice("treadle/".length)}${entry.replace(/^(treadle)?\.?/, ".")}`,
        external: true,
      }));
    },
  };
  await esbuild.build({
    entryPoints: [join(binding, "test/checks/index.ts")],
    bundle: true,
    format: "esm",
    target: "es2022",
    outfile,
    plugins: [external],
  });
  return outfile;
}

export const checks = (await import(
  pathToFileURL(await bundle("node.mjs", "node.js")).href
)) as typeof Checks;

/** `special` may answer a request in the files' place. */
export async function openPage(special?: Record<string, RequestListener>) {
  mkdirSync(scratch, { recursive: true });
  await bundle("browser.js", "treadle.js");
  writeFileSync(join(scratch, "index.html"), '<!doctype html><link rel="icon" href="data:,">');
  const files = staticFiles({ "/web/": packageFolder, "/tests/": scratch });
  const firefox = new Firefox();
  const url = await serve((request, response) => {
    (({ ...special, ...firefox.routes })[request.url ?? ""] ?? files)(request, response);
  });
  const page = await (await launch()).newPage();
  const complaints: string[] = [];
  page.on("pageerror", (error) => complaints.push(error.message));
  page.on("console", (message) => message.type() === "warning" && complaints.push(message.text()));
  await page.goto(`${url}tests/`);
  const caller =
    (evaluate: (code: string) => Promise<unknown>) =>
    (name: keyof typeof Checks, ...values: unknown[]) =>
      evaluate(`import("./browser.js").then((checks) => checks.${name}(...${JSON.stringify(values)}))`);
  return {
    url,
    call: caller((code) => page.evaluate(code)),
    complaints,
    openFirefox: () => caller(firefox.launch(url)),
  };
}
