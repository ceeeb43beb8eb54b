// Every op and dtype against NumPy: in Chromium, and on the CPU backend as WebAssembly compiles it. Firefox
// compiles as wgpu-native does, which the Python tests cover, so it gets a sample.
import assert from "node:assert/strict";
import { test } from "node:test";
import { contextOps, tensorOps } from "../generated/api.js";
import { generate } from "../scripts/generate.js";
import { readHeader } from "../scripts/header.js";
import type { Case } from "./checks/cases.js";
import { checks, openPage } from "./support/page.js";
import { python } from "./support/python.js";

const families = JSON.parse(python("cases.py")) as Record<string, Case[]>;
const { call, complaints, openFirefox } = await openPage();
const callFirefox = openFirefox();
const FIREFOX_TAKES_ONE_IN = 12;

test("every function of the C headers is offered, or left out for a stated reason", () => {
  assert.deepEqual(generate(readHeader()).problems, []);
});

test("every op that computes a tensor has a case", () => {
  const code = Object.values(families)
    .flatMap((cases) => cases.map(({ code }) => code))
    .join();
  const ops = Object.entries({ ...tensorOps, ...contextOps }).filter(([, row]) => row[1] === "tensor");
  const lacking = ops.map(([name]) => name).filter((name) => !code.includes(`.${name}(`));
  // These have checks of their own.
  assert.deepEqual(lacking.sort(), ["fromTexture", "importBuffer"]);
});

for (const [family, cases] of Object.entries(families)) {
  test(`${family} match NumPy on the CPU backend`, async () => {
    assert.deepEqual(await checks.runCases(cases, { backend: "cpu" }), []);
  });
  if (family !== "examples")
    test(`${family} match NumPy in Firefox`, async () => {
      const sample = cases.filter(({ hostOnly }, i) => !hostOnly && i % FIREFOX_TAKES_ONE_IN === 0);
      assert.deepEqual(await callFirefox("runCases", sample), []);
    });
  test(`${family} match NumPy in Chromium`, async () => {
    assert.deepEqual(
      await call(
        "runCases",
        cases.filter(({ hostOnly }) => !hostOnly),
      ),
      [],
    );
    assert.deepEqual(complaints.splice(0), []);
  });
}
