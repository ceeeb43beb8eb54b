import { existsSync } from "node:fs";
import type { RequestListener } from "node:http";
import { delimiter, join } from "node:path";
import { after } from "node:test";
import { type Browser, chromium } from "playwright-core";
import { listen } from "../../scripts/server.js";

/** The program that the variable `setting` names, or the first of `names` on PATH. */
export function findBrowser(setting: string, ...names: string[]): string {
  const candidates = (process.env.PATH ?? "")
    .split(delimiter)
    .flatMap((folder) => names.map((name) => join(folder, name)));
  const found = process.env[setting] ?? candidates.find((path) => existsSync(path));
  if (!found)
    throw new Error(`The tests need ${names.join(" or ")}: put it on PATH, or name it in ${setting}`);
  return found;
}

/**
 * Without a GPU the adapter is SwiftShader, and a canvas loses the device unless the compositor is on it too.
 * The browser closes after the file's tests.
 */
export async function launch(): Promise<Browser> {
  const browser = await chromium.launch({
    executablePath: findBrowser("CHROMIUM", "chromium", "chromium-browser"),
    args: [
      "--enable-unsafe-webgpu",
      "--enable-features=Vulkan",
      "--use-vulkan=swiftshader",
      "--use-angle=swiftshader",
      "--disable-gpu-watchdog",
    ],
  });
  after(() => browser.close());
  return browser;
}

export async function serve(listener: RequestListener): Promise<string> {
  const { server, url } = await listen(listener);
  after(() => {
    server.close().closeAllConnections();
  });
  return url;
}
