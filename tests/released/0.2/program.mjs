// Written against release 0.2. It must pass, unchanged, against every later one.
import assert from "node:assert/strict";
import { fileURLToPath } from "node:url";
import { SGD, createContext, grad, jit, loadModel, vmap } from "treadle/llm";
import * as onnx from "treadle/onnx";

const ctx = await createContext({ fallback: "cpu" });
const target = ctx.tensor([0, 1]);
const weight = ctx.zeros(2).variable();
const optimizer = new SGD([weight], { learningRate: 0.25 });
const step = jit((y) => optimizer.step(grad(([w]) => w.mseLoss(y, "sum"))([weight])));
step(target);
step(target);
assert.deepEqual(await weight.toArray(), [0, 0.75]);
assert.equal(await weight.median().item(), 0.375);
assert.deepEqual(await vmap((row) => row.sum())(ctx.ones([2, 3])).toArray(), [3, 3]);

const model = await loadModel(ctx, fileURLToPath(new URL("files/model.gguf", import.meta.url)));
const reply = model.generate("A loom", { tokens: 2, temperature: 0, ignoreEnd: true });
for await (const piece of reply) assert.equal(typeof piece, "string");
assert.equal(reply.finish, "length");
model.dispose();
ctx.destroy();

const other = await onnx.createContext();
await assert.rejects(onnx.loadModel(other, new Uint8Array([0xff])), onnx.FormatError);
other.destroy();
console.log("ok");
