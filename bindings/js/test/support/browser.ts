import { existsSync } from "node:fs";
import type { RequestListener } from "node:http";
import { delimiter, join } from "node:path";
import { after } from "node:test";
import { type Browser, chromium } from "playwright-core";
import { listen } from "../../scripts/server.js";

function findChromium(): string {
  const candidates = (process.env.PATH ?? "")
    .split(delimiter)
    .flatMap((folder) => ["chromium", "chromium-browser"].map((name) => join(folder, name)));
  const found = process.env.CHROMIUM ?? candidates.find((path) => existsSync(path));
  if (!found) throw new Error("The tests need Chromium: put it on PATH, or name it in CHROMIUM");
  return found;
}

/**
 * Without a GPU the adapter is SwiftShader, and a canvas loses the device unless the compositor is on it too.
 * The browser closes after the file's tests.
 */
export async function launch(): Promise<Browser> {
  const browser = await chromium.launch({
    executablePath: findChromium(),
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
