// Drives the demo as a visitor would, and leaves screenshots in build/web-tests. llm.test.ts has its text section.
import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import type { Page } from "playwright-core";
import { build, demoFolder } from "../scripts/paths.js";
import { staticFiles } from "../scripts/server.js";
import { launch, serve } from "./support/browser.js";

const scratch = join(build, "web-tests");
const url = await serve(staticFiles({ "/": demoFolder }));
const browser = await launch();

async function visit(width: number, reducedMotion: "reduce" | null = "reduce", script = ""): Promise<Page> {
  const page = await browser.newPage({ viewport: { width, height: 800 }, reducedMotion });
  page.setDefaultTimeout(Number(process.env.TREADLE_TEST_PATIENCE ?? 240_000));
  await page.addInitScript(script || "0");
  await page.goto(url);
  return page;
}

test("the particles move, return from a corner, and are never read back", async () => {
  const page = await visit(1200, null);
  const frameNumber = async () => Number(/frame (\d+)/.exec(await page.innerText("#frames"))?.[1] ?? 0);
  const pictureAfter = async (frames: number, name: string) => {
    for (
      const last = (await frameNumber()) + frames;
      (await frameNumber()) < last;
      await page.waitForTimeout(200)
    )
      assert.equal((await page.innerText("#particles-error")) + (await page.innerText("#error")), "");
    return page.locator("#particles").screenshot({ path: join(scratch, `particles-${name}.png`) });
  };
  const early = await pictureAfter(1, "early");
  await page.hover("#particles", { position: { x: 10, y: 10 } });
  await pictureAfter(180, "pulled");
  await page.mouse.move(0, 0);
  const late = await pictureAfter(100, "late");
  assert.ok(!early.equals(late));
  assert.ok(
    late.length > 0.8 * early.length && late.length > 20_000,
    "fewer particles make a smaller picture",
  );
  assert.match(await page.innerText("#frames"), /, 0 bytes read back/);
  await page.close();
});

test("a browser without WebGPU is told so", async () => {
  const page = await visit(360, "reduce", "delete Navigator.prototype.gpu");
  assert.match(await page.innerText("#error:not(:empty)"), /cannot run here.*Try the latest Chrome/);
  assert.ok(await page.isHidden("#load"));
  await page.screenshot({ path: join(scratch, "demo-without-webgpu.png") });
  await page.close();
});

test("the network learns the picture while it is drawn", async () => {
  const page = await visit(1200);
  await page.click("#field-train");
  await page
    .locator("#field-status", { hasText: /PSNR (2[2-9]|[3-9]\d)\./ })
    .or(page.locator(".error:not(:empty)"))
    .waitFor();
  await page.click("#field-train");
  await page.locator("#field-train:enabled", { hasText: "Train" }).waitFor();
  assert.equal((await page.locator(".error").allTextContents()).join(""), "");
  await page.locator("section:has(#field)").screenshot({ path: join(scratch, "field.png") });
  await page.close();
});
