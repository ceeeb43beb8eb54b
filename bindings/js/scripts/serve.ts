// Serves the demo, and under /models/ what `make llm` has downloaded.
import { join } from "node:path";
import { build, demoFolder } from "./paths.js";
import { listen, staticFiles } from "./server.js";

const files = staticFiles({ "/models/": join(build, "models"), "/": demoFolder });
const { url } = await listen(files, Number(process.env.PORT ?? 8000)).catch(() => listen(files));
console.log(`The demo is at ${url} (Ctrl-C stops it)`);
