// Drives the demo as a visitor would. llm.test.ts has its text section.
import assert from "node:assert/strict";
import { test } from "node:test";
import type { Page } from "playwright-core";
import { demoFolder } from "../scripts/paths.js";
import { staticFiles } from "../scripts/server.js";
import { launch, serve } from "./support/browser.js";

const url = await serve(staticFiles({ "/": demoFolder }));
const browser = await launch();

async function visit(width: number, reducedMotion: "reduce" | null = "reduce", script = ""): Promise<Page> {
  const page = await browser.newPage({ viewport: { width, height: 800 }, reducedMotion });
  page.setDefaultTimeout(Number(process.env.TREADLE_TEST_PATIENCE ?? 240_000));
  await page.addInitScript(script || "0");
  await page.goto(url);
  return page;
}

test("the particles move, and nothing is read back", async () => {
  const page = await visit(1200, null);
  const pictureAfter = async (frames: RegExp) => {
    await page.locator("#frames", { hasText: frames }).or(page.locator(".error:not(:empty)")).waitFor();
    return page.locator("#particles").screenshot();
  };
  const [early, late] = [await pictureAfter(/frame \d/), await pictureAfter(/frame ([5-9]\d|\d{3})/)];
  assert.ok(!early.equals(late));
  assert.ok(late.length > 20_000, "an empty canvas makes a small picture");
  assert.match(await page.innerText("#frames"), /, 0 bytes read back/);
  await page.close();
});

test("a browser without WebGPU is told so", async () => {
  const page = await visit(360, "reduce", "delete Navigator.prototype.gpu");
  assert.match(await page.innerText("#error:not(:empty)"), /this browser has no WebGPU/);
  assert.ok(await page.isDisabled("#load"));
  await page.close();
});
