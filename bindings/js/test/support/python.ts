import { execFileSync } from "node:child_process";
import { delimiter, join } from "node:path";
import { root } from "../../scripts/paths.js";

/** What a script of tests/web prints. It may import the helpers of the Python tests. */
export function python(script: string, ...parameters: string[]): string {
  const PYTHONPATH = ["bindings/python", "tests/python"].map((folder) => join(root, folder)).join(delimiter);
  return execFileSync(process.env.PYTHON ?? "python3", [join(root, "tests/web", script), ...parameters], {
    cwd: root,
    env: { ...process.env, PYTHONPATH },
    encoding: "utf8",
    maxBuffer: 1 << 28,
  });
}
