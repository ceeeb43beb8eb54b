// A prompt through the layers of a Llama, with random Q4_0 weights: the ops of src/llm/model/llama.c.
import type { Context } from "../src/node.js";
import type { Tensor } from "./measure.js";

export interface Shape {
  layers: number;
  width: number;
  hidden: number;
  heads: number;
  keyHeads: number;
  vocabulary: number;
  tokens: number;
}

export const LLAMA_1B: Shape = {
  layers: 16,
  width: 2048,
  hidden: 8192,
  heads: 32,
  keyHeads: 8,
  vocabulary: 128256,
  tokens: 512,
};
export const TINY: Shape = {
  layers: 1,
  width: 128,
  hidden: 128,
  heads: 2,
  keyHeads: 1,
  vocabulary: 64,
  tokens: 32,
};

const BLOCK_WORDS = 9;

// Weights of about 0.02 in size: each block is an f16 scale of either sign, and 32 random codes.
function randomBlocks(count: number): Uint16Array<ArrayBuffer> {
  const words = new Uint16Array(count * BLOCK_WORDS);
  for (let i = 0, seed = 1; i < words.length; i++) {
    seed = (Math.imul(seed, 1664525) + 1013904223) | 0;
    words[i] = i % BLOCK_WORDS ? seed >>> 16 : ((seed >>> 16) & 0x80ff) | 0x1c00;
  }
  return words;
}

/** Uploads a model, and returns what computes the logits after a prompt. */
export function prefill(context: Context, shape: Shape): () => Tensor {
  const { width, hidden, heads, keyHeads, tokens } = shape;
  const features = width / heads;
  const blocks = randomBlocks((Math.max(shape.vocabulary, 4 * hidden + shape.layers) * width) / 32);
  const weights = (rows: number, columns: number, skip = 0) =>
    context.fromBytes(
      blocks.subarray(skip * BLOCK_WORDS).subarray(0, ((rows * columns) / 32) * BLOCK_WORDS),
      [rows, columns],
      "q4_0",
    );
  const embedding = weights(shape.vocabulary, width);
  const layers = Array.from({ length: shape.layers }, (_, index) => ({
    heads: weights((heads + 2 * keyHeads) * features, width, index),
    mix: weights(width, width, index + 1),
    gateAndUp: weights(2 * hidden, width, index + 2),
    down: weights(width, hidden, index + 3),
    cache: context.zeros([2 * keyHeads, tokens, features], "float16").variable(),
  }));
  const gain = context.tensor(new Float32Array(width).fill(1), [width]);
  const frequencies = context.tensor(
    Float32Array.from({ length: features / 2 }, (_, i) => 1e4 ** ((-2 * i) / features)),
  );
  const prompt = context.tensor(Int32Array.from({ length: tokens }, (_, i) => (i * 7919) % shape.vocabulary));
  const isKey = context.tensor(
    Int32Array.from({ length: 2 * keyHeads }, (_, head) => Number(head < keyHeads)),
  );
  const norm = (x: Tensor) => x.rmsNorm([-1], gain, 1e-5);

  return () => {
    const positions = context.iota([tokens, 1], "int32");
    let x = embedding.take(prompt, 0);
    for (const layer of layers)
      x = context.scope(() => {
        const all = norm(x).linear(layer.heads).reshape([tokens, -1, features]);
        const queries = all.slice(1, 0, heads).rope(positions, frequencies, "adjacent").swapaxes(0, 1);
        layer.cache.assign(
          all.slice(1, heads).rope(positions.multiply(isKey), frequencies, "adjacent").swapaxes(0, 1),
        );
        const attended = queries.attention(
          layer.cache.slice(0, 0, keyHeads),
          layer.cache.slice(0, keyHeads),
          { causal: true },
        );
        const mixed = x.add(attended.swapaxes(0, 1).reshape([tokens, width]).linear(layer.mix));
        const both = norm(mixed).linear(layer.gateAndUp);
        return mixed.add(both.slice(1, 0, hidden).silu().multiply(both.slice(1, hidden)).linear(layer.down));
      });
    return norm(x.slice(0, -1)).linear(embedding);
  };
}
