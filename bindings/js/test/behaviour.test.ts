// The checks of test/checks, in Chromium, Firefox and Node.
import { mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { checks, openPage, scratch } from "./support/page.js";
import { python } from "./support/python.js";

mkdirSync(scratch, { recursive: true });
python("files.py", scratch);
const file = readFileSync(join(scratch, "small.safetensors"));
const head = { "Content-Length": file.length };

const { url, call, openFirefox } = await openPage({
  "/tests/broken": (_, response) =>
    response.writeHead(200, head).write(file.subarray(0, -20), () => response.destroy()),
  "/tests/stalled": (_, response) => response.writeHead(200, head).write(file.subarray(0, -20)),
});

const callFirefox = openFirefox();

for (const name of checks.names) {
  test(`${name}, in Chromium`, () => call("runCheck", name, `${url}tests/`).then());
  test(`${name}, in Firefox`, () => callFirefox("runCheck", name, `${url}tests/`).then());
  test(`${name}, in Node`, () => checks.runCheck(name, `${url}tests/`));
}
