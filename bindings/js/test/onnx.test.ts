// treadle/onnx in Chromium and in Node, and the demo's classifier.
import assert from "node:assert/strict";
import { mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { demoFolder } from "../scripts/paths.js";
import { staticFiles } from "../scripts/server.js";
import { launch, serve } from "./support/browser.js";
import { checks, openPage, scratch } from "./support/page.js";
import { python } from "./support/python.js";

const folder = join(scratch, "onnx");
mkdirSync(folder, { recursive: true });
const { cases, label } = JSON.parse(python("onnx_files.py", folder)) as {
  cases: Record<string, string[]>;
  label: string;
};
const { url, call } = await openPage();
const files = `${url}tests/onnx/`;

for (const name of checks.onnxNames) {
  test(`${name}, in Chromium`, () => call("runOnnxCheck", name, files).then());
  test(`${name}, in Node`, () => checks.runOnnxCheck(name, files));
}

for (const [model, names] of Object.entries(cases))
  test(`${model} agrees with ONNX Runtime, in Chromium`, async () => {
    const addresses = names.map((name) => files + name);
    const differences = (await call("compareModel", files + model, addresses)) as number[];
    assert.equal(differences.length, names.length);
    for (const difference of differences) assert.ok(difference < 1e-4, `they differ by ${difference}`);
  });

const demo = await serve(staticFiles({ "/onnx/": folder, "/": demoFolder }));
const browser = await launch();

test("the demo names a picture that is dropped on it, after a file that is none", async () => {
  const page = await browser.newPage({ viewport: { width: 360, height: 800 }, reducedMotion: "reduce" });
  page.setDefaultTimeout(Number(process.env.TREADLE_TEST_PATIENCE ?? 240_000));
  await page.goto(demo);
  await page.fill("#picture-model", "/onnx/colours.onnx");
  await page.locator("#picture-file:enabled").setInputFiles(join(folder, "config.json"));
  assert.match(await page.innerText("#picture-error:not(:empty)"), /config.json is not a picture/);
  const dataTransfer = await page.evaluateHandle(
    (bytes) => {
      const dropped = new DataTransfer();
      dropped.items.add(new File([new Uint8Array(bytes)], "<img>.png"));
      return dropped;
    },
    [...readFileSync(join(folder, "picture.png"))],
  );
  await page.dispatchEvent("h1", "drop", { dataTransfer });
  const first = page.locator("#labels li, #picture-error:not(:empty, :has-text('not a picture'))").first();
  assert.equal(await first.innerText(), label);
  assert.match(await page.innerText("#picture-status"), /^<img>.png: \d+ ms/);
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
  await page.screenshot({ path: join(scratch, "demo-picture.png"), fullPage: true });
});
