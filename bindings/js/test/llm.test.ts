// treadle/llm in Node and Chromium, and the demo's text section, which leaves screenshots in build/web-tests.
import assert from "node:assert/strict";
import { existsSync, mkdirSync, readFileSync, readdirSync } from "node:fs";
import { basename, join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import type { Page } from "playwright-core";
import type * as Llm from "treadle/llm";
import { build, demoFolder, packageFolder } from "../scripts/paths.js";
import { staticFiles } from "../scripts/server.js";
import { launch, serve } from "./support/browser.js";
import { python } from "./support/python.js";

interface Written {
  path: string;
  text: string;
  tokens: number[];
  reply: string;
}

const screenshots = join(build, "web-tests");
const scratch = join(screenshots, "llm");
mkdirSync(scratch, { recursive: true });
const { folder, gguf, prompt, count, texts, tokenizers } = JSON.parse(python("models.py", scratch)) as {
  folder: Written;
  gguf: Written;
  prompt: string;
  count: number;
  texts: string[];
  tokenizers: { json: string; ids: number[][] }[];
};
const llm = (await import(pathToFileURL(join(packageFolder, "llm.node.js")).href)) as typeof Llm;
const greedy = { tokens: count, temperature: 0 };
const question = [{ role: "user", content: prompt }];

test("a folder and a GGUF file give the native library's text in Node, two replies at a time", async () => {
  using context = await llm.createContext({ backend: "cpu" });
  for (const { path, text, tokens, reply } of [folder, gguf]) {
    using model = await llm.loadModel(context, path);
    const [first, second] = [model.generate(prompt, greedy), model.chat(question, greedy)];
    assert.deepEqual(await Promise.all([first.text(), second.text()]), [text, reply]);
    assert.deepEqual([first.tokens, first.finish], [tokens, path === folder.path ? "end" : "length"]);
  }
});

test("a reply can be polled, stopped at a string or replaced, and fails without its context", async () => {
  const context = await llm.createContext();
  const model = await llm.loadModel(context, gguf.path);
  const conversation = model.conversation({ context: 64, reserve: 64, passTokens: 8 });
  const polled = conversation.generate(prompt, { ...greedy, runAhead: false });
  let text = "";
  while (!polled.finish)
    text += await new Promise<string>((resolve) => setTimeout(resolve, 1, polled.poll()));
  assert.equal(text, gguf.text);

  const stopped = conversation.generate(prompt, { ...greedy, stop: gguf.text.slice(-2) });
  assert.equal(await stopped.text(), gguf.text.slice(0, gguf.text.indexOf(gguf.text.slice(-2))));
  assert.deepEqual([stopped.finish, stopped.usage.reusedTokens], ["stop", stopped.usage.promptTokens - 1]);
  const replaced = conversation.generate("a");
  const waiting = replaced.text();
  assert.equal(
    await conversation
      .logits(model.encode(prompt))
      .argmax(1)
      .read()
      .then((best) => Number(best.at(-1))),
    gguf.tokens[0],
  );
  assert.deepEqual([await waiting, replaced.finish], ["", "cancelled"]);

  assert.throws(() => conversation.generate("a", { maxTokens: 3 } as object), /no option "maxTokens"/);
  assert.match(
    model.render(question, { template: "{{ strftime_now('%Y') }}" }),
    new RegExp(`^${new Date().getFullYear()}$`),
  );
  const orphan = conversation.generate("a").text();
  context.destroy();
  await assert.rejects(orphan, llm.StateError);
});

test("patterns and normal forms give the tokens of the tokenizers package", async () => {
  using context = await llm.createContext({ backend: "cpu" });
  const open = (file: string) => readFileSync(join(scratch, "wide", file));
  for (const { json, ids } of tokenizers) {
    const read = (file: string) =>
      Promise.resolve(
        file === "tokenizer.json" ? Buffer.from(json) : file === "config.json" ? open(file) : "nowhere",
      );
    using model = await llm.loadModel(context, { name: "wide", read, open });
    assert.deepEqual(
      texts.map((text) => model.encode(text)),
      ids,
      JSON.stringify((JSON.parse(json) as Record<string, unknown>).pre_tokenizer),
    );
  }
});

// As an object store does, the stand-in for the hub answers 403 for what it lacks.
const models: Record<string, string> = { "/owner/short/resolve/main/": folder.path };
const hub = await serve((request, response) => {
  response.setHeader("Access-Control-Allow-Origin", "*");
  const [start = "", file = ""] = (request.url ?? "").split(/(?<=\/)(?=[^/]*$)/);
  if (models[start] && existsSync(join(models[start], file))) staticFiles(models)(request, response);
  else response.writeHead(403).end();
});
const url = await serve(staticFiles({ "/short/": folder.path, "/": demoFolder }));
const browser = await launch();

async function visit(width: number): Promise<Page> {
  const page = await browser.newPage({ viewport: { width, height: 800 }, reducedMotion: "reduce" });
  page.setDefaultTimeout(Number(process.env.TREADLE_TEST_PATIENCE ?? 240_000));
  await page.goto(`${url}?hub=${hub}`);
  return page;
}

/** The status line, once the task has ended without an error. */
async function outcome(page: Page): Promise<string> {
  await page.locator("#load:enabled").waitFor();
  assert.equal((await page.locator(".error").allTextContents()).join(""), "");
  return page.innerText("#status");
}

async function load(page: Page, address: string): Promise<void> {
  await page.fill("#address", address);
  await page.click("#load");
}

async function generate(page: Page, text: string, tokens: number, temperature = 0): Promise<void> {
  await page.fill("#prompt", text);
  await page.fill("#tokens", String(tokens));
  await page.fill("#temperature", String(temperature));
  await page.click("#generate");
}

async function pick(page: Page, files: Parameters<Page["setInputFiles"]>[1]): Promise<void> {
  await page.locator("#files:enabled").setInputFiles(files);
}

test("the page loads by name, ends where the command does, and keeps its model after a wrong pick", async () => {
  const page = await visit(1200);
  await load(page, "owner/short");
  assert.equal(await outcome(page), "owner/short is ready.");

  const message = page.locator("#model-error:not(:empty)");
  await load(page, "owner/other");
  assert.ok(
    (await message.innerText()).startsWith(
      `config.json is missing: it is not at ${hub}owner/other/resolve/main/config.json`,
    ),
  );
  await pick(page, join(folder.path, "config.json"));
  await message
    .filter({ hasText: "tokenizer.json is missing: it is not among the chosen files (config.json)" })
    .waitFor();
  await pick(page, {
    name: "a.gguf",
    mimeType: "text/plain",
    buffer: Buffer.from("version https://git-lfs"),
  });
  await message.filter({ hasText: /^a\.gguf: this is a Git LFS pointer/ }).waitFor();
  assert.equal(await page.innerText("#picked"), "Picked: a.gguf");
  assert.equal(await page.innerText("#loaded"), "Loaded: owner/short (llama, up to 40 tokens)");
  await page.screenshot({ path: join(screenshots, "demo-wrong-pick.png") });

  await generate(page, prompt, count);
  assert.match(await outcome(page), /^Done: \d tokens(, [\d.]+ tokens\/s)?$/);
  assert.equal(await page.textContent("#continuation"), folder.text);
  await generate(page, "~".repeat(37), count);
  assert.match(await outcome(page), /^Cut short, because the context of 40 tokens is full: 3 tokens/);
  await page.screenshot({ path: join(screenshots, "demo-full.png") });

  await pick(
    page,
    readdirSync(folder.path).map((name) => join(folder.path, name)),
  );
  assert.match(await outcome(page), /is ready/);
  await load(page, "/short");
  assert.equal(await outcome(page), "/short is ready.");
  await page.close();
});

test("a picked GGUF file runs on a phone's width, stops when told, and stays text", async () => {
  const page = await visit(360);
  await pick(page, gguf.path);
  assert.equal(await outcome(page), `${basename(gguf.path)} is ready.`);
  await generate(page, prompt, count);
  assert.match(await outcome(page), /^Done/);
  assert.equal(await page.textContent("#continuation"), gguf.text);

  await generate(page, "<img src=x>", 1000);
  await page.locator("#status", { hasText: /^\d+ tokens/ }).waitFor();
  const sign = await page.$eval("#stop", (stop: HTMLButtonElement) => (stop.click(), stop.textContent));
  assert.equal(sign, "Stopping…");
  assert.match(await outcome(page), /^Stopped: \d+ tokens/);
  assert.equal(await page.locator("img").count(), 0);
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
  await page.screenshot({ path: join(screenshots, "demo-phone.png"), fullPage: true });
  await page.close();
});

test("three turns with SmolLM2 in the page give transformers' text", async () => {
  const chat = JSON.parse(python("../python/llm_chat.py")) as {
    path: string;
    tokens: number;
    turns: { user: string; reply: string }[];
  };
  models["/HuggingFaceTB/SmolLM2-135M-Instruct/resolve/main/"] = chat.path;
  const page = await visit(1200);
  await load(page, "HuggingFaceTB/SmolLM2-135M-Instruct");
  await page.locator("#status", { hasText: /\d+ of 269 MB/ }).waitFor();
  assert.match(await outcome(page), /is ready/);
  await page.check("#chat");
  for (const { user, reply } of chat.turns) {
    await generate(page, user, chat.tokens);
    assert.match(await outcome(page), /^Done/);
    assert.equal(await page.textContent("#continuation"), reply);
  }
  await page.screenshot({ path: join(screenshots, "demo.png") });
  await page.close();
});
