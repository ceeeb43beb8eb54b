// Runs what tests/web/cases.py describes.
import { type Context, type CreateOptions, type Dtype, type Tensor, createContext } from "treadle";
import * as examples from "../../examples/science.js";
import { same } from "./assert.js";

interface Encoded {
  dtype: Dtype;
  shape: number[];
  bytes: string;
}
export interface Case {
  code: string;
  hostOnly?: true;
  inputs: Encoded[];
  expected: (Encoded & { tolerance: number })[];
}

const AsyncFunction = (async () => Promise.resolve()).constructor as new (
  ...parts: string[]
) => (...values: unknown[]) => Promise<Tensor | Tensor[]>;

const bytesOf = ({ bytes }: Encoded) => Uint8Array.from(atob(bytes), (character) => character.charCodeAt(0));

function floatsOf(expected: Encoded): number[] {
  const { buffer } = bytesOf(expected);
  if (!expected.dtype.endsWith("16"))
    return [
      ...(/float32|complex64/.test(expected.dtype) ? new Float32Array(buffer) : new Float64Array(buffer)),
    ];
  const [fractionBits, bias] = expected.dtype === "float16" ? [10, 15] : [7, 127];
  return Array.from(new Uint16Array(buffer), (bits) => {
    const exponent = (bits & 0x7fff) >> fractionBits;
    const fraction = (bits % 2 ** fractionBits) / 2 ** fractionBits;
    return (bits >> 15 ? -1 : 1) * (fraction + Math.sign(exponent)) * 2 ** (Math.max(exponent, 1) - bias);
  });
}

async function compare(actual: Tensor, expected: Case["expected"][number]): Promise<void> {
  same([actual.dtype, actual.shape], [expected.dtype, expected.shape]);
  if (!expected.tolerance) {
    same(await actual.readBytes(), bytesOf(expected));
    return;
  }
  const [values, wanted] = [await actual.read(), floatsOf(expected)];
  const largest = wanted.reduce(
    (most, value) => (Number.isFinite(value) ? Math.max(most, Math.abs(value)) : most),
    0,
  );
  wanted.forEach((value, i) => {
    if (
      !Object.is(values[i], value) &&
      !(Math.abs(Number(values[i]) - value) <= expected.tolerance * largest)
    )
      throw new Error(`element ${i} is ${String(values[i])}, not ${value}`);
  });
}

async function runCase(context: Context, { code, inputs, expected }: Case): Promise<void> {
  const tensors = inputs.map((input) => context.fromBytes(bytesOf(input), input.shape, input.dtype));
  const results = [
    await new AsyncFunction("examples", "ctx", "a", "b", "c", "d", `return ${code}`)(
      examples,
      context,
      ...tensors,
    ),
  ].flat();
  same(results.length, expected.length);
  context.eval(...results);
  for (const [i, wanted] of expected.entries())
    await compare(results[i] as Tensor, wanted).catch((error: unknown) => {
      throw new Error(`result ${i}: ${String(error)}`);
    });
}

/** Gives a line for each case that fails. */
export async function runCases(cases: Case[], options: CreateOptions = {}): Promise<string[]> {
  using context = await createContext(options);
  const failures: string[] = [];
  for (const one of cases) {
    const scope = context.scope();
    await runCase(context, one).catch((error: unknown) =>
      failures.push(`${one.code} of ${one.inputs[0]?.dtype ?? "nothing"}: ${String(error)}`),
    );
    scope.end();
  }
  return failures;
}
