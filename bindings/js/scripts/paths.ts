import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

export const binding = fileURLToPath(new URL("..", import.meta.url));
export const root = resolve(binding, "../..");
export const build = resolve(root, process.env.TREADLE_BUILD ?? "build");
export const packageFolder = join(build, "web");
export const demoFolder = join(build, "web-demo");
