// Reads the description of the C API, include/treadle.json, in the terms that generate.ts needs.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { root } from "./paths.js";

type CType =
  string | { pointer: CType; const: boolean } | { array: CType; length: number } | { returns: CType };

interface Member {
  name: string;
  type: CType;
  doc?: string;
}
export interface Layout {
  size: number;
  offsets: number[];
}
type Declaration = { name: string; doc: string } & (
  | { kind: "function"; returns: CType; parameters: Member[] }
  | { kind: "struct"; fields: Member[]; layout: { wasm32: Layout } }
  | { kind: "enum"; values: { name: string; value: number }[] }
  | { kind: "constant"; value: number }
  | { kind: "callback" | "handle" | "alias" | "union" | "macro" | "inline" | "note" }
);
interface Description {
  headers: { library: string; declarations: Declaration[] }[];
}

export interface Declared {
  name: string;
  /** Without spaces around stars or the words const and struct, as in "td_tensor**". */
  type: string;
  /** Of a pointer: what it points to is const. */
  constant: boolean;
  /** Of an array. */
  length?: number;
  comment: string;
}
export interface CFunction extends Declared {
  parameters: Declared[];
}
export interface Header {
  functions: CFunction[];
  enums: Map<string, { name: string; value: number }[]>;
  structs: Map<string, Layout & { fields: Declared[] }>;
  macros: Map<string, number>;
}

function declared({ name, type, doc = "" }: Member): Declared {
  if (typeof type === "string") return { name, type, constant: false, comment: doc };
  if ("array" in type) return { ...declared({ name, type: type.array, doc }), length: type.length };
  if ("returns" in type) return { name, type: "function", constant: false, comment: doc };
  const target = declared({ name, type: type.pointer, doc });
  return { ...target, type: `${target.type}*`, constant: type.const || target.constant };
}

/** The declarations of these libraries, with the structs' layouts in wasm32. */
export function readHeader(libraries = ["treadle"]): Header {
  const { headers } = JSON.parse(readFileSync(join(root, "include/treadle.json"), "utf8")) as Description;
  const result: Header = { functions: [], enums: new Map(), structs: new Map(), macros: new Map() };
  for (const entry of headers.flatMap((each) =>
    libraries.includes(each.library) ? each.declarations : [],
  )) {
    const { name, doc } = entry;
    if (entry.kind === "constant") result.macros.set(name, entry.value);
    if (entry.kind === "enum") result.enums.set(name, entry.values);
    if (entry.kind === "struct")
      result.structs.set(name, { ...entry.layout.wasm32, fields: entry.fields.map(declared) });
    if (entry.kind === "function")
      result.functions.push({
        ...declared({ name, type: entry.returns, doc }),
        parameters: entry.parameters.map(declared),
      });
  }
  return result;
}
