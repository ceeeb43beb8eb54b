// Drives the demo as a visitor would, and leaves screenshots in build/web-tests.
import assert from "node:assert/strict";
import { mkdirSync } from "node:fs";
import { basename, join } from "node:path";
import { test } from "node:test";
import type { Page } from "playwright-core";
import { build, demoFolder } from "../scripts/paths.js";
import { staticFiles } from "../scripts/server.js";
import { launch, serve } from "./support/browser.js";
import { python } from "./support/python.js";

interface Model {
  path: string;
  prompt: string;
  tokens: number;
  text: string;
}

const scratch = join(build, "web-tests");
mkdirSync(scratch, { recursive: true });
const models = JSON.parse(python("models.py", scratch)) as Record<"distilgpt2" | "gguf", Model>;
const url = await serve(staticFiles({ "/distilgpt2/": models.distilgpt2.path, "/": demoFolder }));
const browser = await launch();

async function visit(width: number, reducedMotion: "reduce" | null = "reduce", script = ""): Promise<Page> {
  const page = await browser.newPage({ viewport: { width, height: 800 }, reducedMotion });
  page.setDefaultTimeout(Number(process.env.TREADLE_TEST_PATIENCE ?? 240_000));
  await page.addInitScript(script || "0");
  await page.goto(url);
  return page;
}

async function status(page: Page, pattern: RegExp): Promise<string> {
  await page
    .locator("#status", { hasText: pattern })
    .or(page.locator(".error:not(:empty)"))
    .first()
    .waitFor();
  assert.equal((await page.locator(".error").allTextContents()).join(""), "");
  return page.innerText("#status");
}

async function generate(page: Page, prompt: string, tokens: number, temperature = 0): Promise<void> {
  await page.fill("#prompt", prompt);
  await page.fill("#tokens", String(tokens));
  await page.fill("#temperature", String(temperature));
  await page.click("#generate");
}

async function pick(page: Page, files: Parameters<Page["setInputFiles"]>[1]): Promise<void> {
  await page.locator("#files:enabled").setInputFiles(files);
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

test("distilgpt2 gives the text that treadle-llm gives", async () => {
  const { prompt, tokens, text } = models.distilgpt2;
  const page = await visit(1200);
  await page.fill("#address", "/distilgpt2");
  await page.click("#load");
  await status(page, /\d+ of 35\d MB/);
  await status(page, /is ready/);
  await generate(page, prompt, tokens);
  assert.match(await status(page, /Done/), /8 tokens, [\d.]+ tokens\/s/);
  assert.equal(await page.textContent("#continuation"), text.replace(/\n$/, ""));
  await page.screenshot({ path: join(scratch, "demo.png") });
  await page.close();
});

test("a picked GGUF file runs on a phone's width, stops when told, and stays text", async () => {
  const { path, prompt, tokens, text } = models.gguf;
  const page = await visit(360);
  await pick(page, path);
  assert.equal(await status(page, /is ready/), `${basename(path)} is ready.`);
  assert.equal(await page.locator("img").count(), 0);
  await generate(page, prompt, tokens);
  await status(page, /Done/);
  assert.equal(await page.textContent("#continuation"), text.replace(/\n$/, ""));

  await generate(page, "<img src=x>", 1000, 1);
  await status(page, /^\d+ tokens/);
  await page.click("#stop");
  assert.match(await status(page, /Stopped|Done/), /^Stopped: \d+ tokens/);
  assert.equal(await page.locator("img").count(), 0);
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
  await page.screenshot({ path: join(scratch, "demo-phone.png"), fullPage: true });
  await page.close();
});

test("a model that is missing or is no model gets a message, and the page goes on", async () => {
  const page = await visit(360);
  const message = page.locator("#model-error:not(:empty)");
  await page.fill("#address", "/nothing");
  await page.click("#load");
  assert.match(await message.innerText(), /config\.json is missing/);
  await pick(page, {
    name: "a.gguf",
    mimeType: "text/plain",
    buffer: Buffer.from("version https://git-lfs"),
  });
  await message.filter({ hasText: /^a\.gguf: this is a Git LFS pointer/ }).waitFor();
  assert.ok(await page.isEnabled("#load"));
  await page.close();
});

test("a browser without WebGPU is told so", async () => {
  const page = await visit(360, "reduce", "delete Navigator.prototype.gpu");
  assert.match(await page.innerText("#error:not(:empty)"), /this browser has no WebGPU/);
  assert.ok(await page.isDisabled("#load"));
  await page.close();
});
