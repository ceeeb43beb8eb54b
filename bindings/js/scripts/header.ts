// Reads the public C headers, whose declarations are plain enough for regular expressions.
import { readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";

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
export interface CEnum {
  comment: string;
  values: { name: string; value: number }[];
}
export interface Header {
  functions: CFunction[];
  enums: Map<string, CEnum>;
  structs: Map<string, Declared[]>;
  macros: Map<string, number>;
}

const commentIn = (text: string) => [...text.matchAll(/\/\/\/<? ?(.*)/g)].map((match) => match[1]).join("\n");
const withoutComments = (text: string) => text.replace(/\/\/.*/g, "");

function declared(text: string, comment = "", macros = new Map<string, number>()): Declared {
  if (text.includes("(*"))
    return { name: /\*(\w+)/.exec(text)?.[1] ?? "", type: "void*", constant: false, comment };
  const [, type = "", name = "", length] = /^(.*?)(\w+)(?:\[(\w+)\])?$/s.exec(text.trim()) ?? [];
  return {
    name,
    type: type.replace(/\b(const|struct)\b|\s/g, ""),
    constant: /\bconst\b/.test(type),
    comment,
    ...(length ? { length: macros.get(length) ?? Number(length) } : {}),
  };
}

function fieldsOf(body: string, macros: Map<string, number>): Declared[] {
  return [...body.matchAll(/((?:\s*\/\/\/.*)*)([^;]*);( *\/\/\/<.*)?/g)].flatMap(
    ([, before = "", text = "", after = ""]) => {
      const [first = "", ...others] = text.includes("(*") ? [text] : text.split(",");
      const field = declared(first, commentIn(before + after), macros);
      return [
        field,
        ...others.map((other) => ({ ...declared(other, field.comment, macros), type: field.type })),
      ];
    },
  );
}

function enumOf(body: string): CEnum {
  const values = [...withoutComments(body).matchAll(/(\w+) = (\w+)(?: << (\d+))?/g)];
  return {
    comment: commentIn(body),
    values: values.map(([, name = "", value, shift]) => ({
      name,
      value: Number(value) << Number(shift ?? 0),
    })),
  };
}

// A comment also serves the declarations that follow it without a blank line.
function functionsOf(text: string): CFunction[] {
  return text.split("\n\n").flatMap((paragraph) =>
    [...paragraph.matchAll(/^TD_API ([^(]*)\(([^)]*)\);/gm)].map(([, head = "", list = ""]) => ({
      ...declared(head, commentIn(paragraph)),
      parameters: list === "void" ? [] : list.split(",").map((parameter) => declared(parameter)),
    })),
  );
}

export function readHeader(folder: string): Header {
  const text = readdirSync(folder)
    .sort()
    .map((name) => readFileSync(join(folder, name), "utf8").replaceAll("\r", ""))
    .join("\n\n");
  const all = (pattern: RegExp) =>
    [...text.matchAll(pattern)].map(([, name = "", body = ""]) => ({ name, body }));
  const macros = new Map(all(/^#define (\w+) (\d+)$/gm).map(({ name, body }) => [name, Number(body)]));
  return {
    functions: functionsOf(text),
    enums: new Map(all(/typedef enum (\w+) \{(.*?)\n\}/gs).map(({ name, body }) => [name, enumOf(body)])),
    structs: new Map(
      all(/typedef struct (\w+) \{(.*?)\n\}/gs).map(({ name, body }) => [name, fieldsOf(body, macros)]),
    ),
    macros,
  };
}
