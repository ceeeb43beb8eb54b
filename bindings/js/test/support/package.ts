// The built package, as Node loads it, with the types of its source.
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import type * as Treadle from "treadle";
import { packageFolder } from "../../scripts/paths.js";

export const treadle = (await import(pathToFileURL(join(packageFolder, "node.js")).href)) as typeof Treadle;
