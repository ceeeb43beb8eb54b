// Writes the ops' table and their TypeScript types, from the description of the C API and policy.ts.
import { readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import type { CFunction, Declared, Header } from "./header.js";
import { binding } from "./paths.js";
import * as policy from "./policy.js";

/** A C type as the expression of its codec (src/codecs.ts), and as TypeScript's types going in and out. */
type Form = [codec: string, taken: string, given?: string];

interface Argument {
  name: string;
  codec: string;
  type: string;
  fallback: unknown;
}

const FORMS: Record<string, Form> = {
  bool: ["c.bool", "boolean"],
  int: ["c.int32", "number"],
  uint32_t: ["c.uint32", "number"],
  int32_t: ["c.int32", "number"],
  size_t: ["c.uint32", "number"],
  int64_t: ["c.int64", "number | bigint", "number"],
  uint64_t: ["c.uint64", "number | bigint", "number"],
  double: ["c.double", "number"],
  td_dims: ["c.dims", "Dims", "number[]"],
  "char*": ["c.string", "string"],
  "td_tensor*": ["c.tensor", "Operand"],
  "WGPUDeviceImpl*": ['c.object("GPUDevice", "createBuffer")', "GPUDevice"],
  "WGPUBufferImpl*": ["c.buffer", "GPUBuffer"],
  "WGPUTextureImpl*": ["c.texture", "GPUTexture"],
  "WGPUCommandEncoderImpl*": ["c.commandEncoder", "GPUCommandEncoder"],
};
const LAYER: Form = ["c.layer", 'number | "all"'];
const RETURNS: Record<string, [kind: string, type: string]> = {
  "td_tensor*": ["tensor", "Tensor"],
  "td_text*": ["text", "string"],
  td_status: ["status", "void"],
  void: ["void", "void"],
  bool: ["bool", "boolean"],
};
/** Parameters that the binding supplies. */
const IMPLIED: Record<string, string> = {
  "td_context*": "context",
  "td_error*": "error",
  td_results_callback: "callback",
};

const camel = (name: string) => name.replace(/_(\w)/g, (_, letter: string) => letter.toUpperCase());
const short = (name: string) => name.replace(/^td_/, "");
const typeName = (name: string) => camel(`_${short(name).replace(/_desc$/, "_options")}`);
const json = JSON.stringify;

function documentation(comment: string, indent = ""): string {
  const text = comment
    .replace(/\btd_(\w+)/g, (_, name: string) => camel(name))
    .replace(/\bTD_ERROR_(\w+)/g, (_, name: string) => `${camel(`_${name.toLowerCase()}`)}Error`)
    .replace(/\b(NULL|TD_ALL_AXES|TD_DTYPE_DEFAULT)\b/g, "null")
    .replace("Poisoned with", "Throws")
    .replaceAll("*/", "* /");
  return text ? `${indent}/** ${text.replaceAll("\n", `\n${indent} * `)} */\n` : "";
}

/** The C names that the binding's own code mentions, and so may call. */
function namesInSource(): Set<string> {
  const paths = readdirSync(join(binding, "src"), { recursive: true, encoding: "utf8" });
  const texts = paths.flatMap((path) =>
    path.endsWith(".ts") ? readFileSync(join(binding, "src", path), "utf8") : [],
  );
  return new Set(texts.join().match(/(?<=[."])td_\w+/g));
}

class Generator {
  /** Each after those that it uses. */
  readonly declarations = new Map<string, string>();
  readonly exported = [...policy.BY_HAND.map((name) => `td_${name}`), ...policy.OTHER_EXPORTS];
  readonly problems: string[] = [];
  readonly rows = { tensor: [] as string[], context: [] as string[] };
  readonly methods = { tensor: [] as string[], context: [] as string[] };

  readonly namedInSource = namesInSource();

  constructor(readonly header: Header) {}

  enumForm(name: string): Form {
    const values = this.header.enums.get(name) ?? [];
    const words = values.map((entry) => entry.name.split("_"));
    const shared = words[0]?.findIndex((word, i) => words.some((other) => other[i] !== word));
    const spelled = values.map(({ value }, i) => {
      const word = words[i]?.slice(shared).join("_").toLowerCase() ?? "";
      return [name === "td_dtype" ? dtypeName(word) : camel(word.replace(/^error_/, "")), value] as const;
    });
    const named = spelled.filter(([word]) => !/default|^ok$/.test(word));
    this.declarations.set(
      name,
      `export type ${typeName(name)} = ${named.map(([word]) => json(word)).join(" | ")};\n` +
        `export const ${camel(short(name))} = c.enumeration<${typeName(name)}>(${json(Object.fromEntries(named))});\n`,
    );
    return [camel(short(name)), typeName(name)];
  }

  fieldForm(struct: string, field: Declared): Form {
    const bits = policy.BITS[`${struct}.${field.name}`];
    if (bits) {
      const [codec, type] = this.enumForm(bits);
      return [`c.bits(${codec})`, `readonly ${type}[]`, `${type}[]`];
    }
    if (field.type === "char") return [`c.characters(${String(field.length)})`, "string"];
    const [codec, type, given = type] = this.form(field.type.replace(/^(td_kernel_\w+)\*$/, "$1"));
    if (field.length) return [`c.array(${codec}, ${field.length})`, `${type}[]`, `${given}[]`];
    return /^td_kernel_\w+\*$/.test(field.type)
      ? [`c.list(${codec})`, `readonly ${type}[]`]
      : [codec, type, given];
  }

  structForm(name: string): Form {
    const { fields = [], size = 0, offsets = [] } = this.header.structs.get(name) ?? {};
    const shown = fields.flatMap((field, i) => {
      if (policy.HIDDEN.test(field.name) || /^(in|out)put_count$/.test(field.name)) return [];
      try {
        return [{ ...field, offset: String(offsets[i]), form: this.fieldForm(name, field) }];
      } catch (error) {
        // Code in src/ needs these structs, and can do without a field.
        if (!policy.STRUCTS.includes(name)) throw error;
        this.problems.push(
          `${name}.${field.name}: ${(error as Error).message}; hide it in scripts/policy.ts`,
        );
        return [];
      }
    });
    const isTaken = /_desc$|kernel/.test(name);
    const members = shown.map(({ name, comment, form: [, taken, given = taken] }) => {
      const type = isTaken ? `?: ${taken.replace(/^Limits$/, "Partial<Limits>")} | undefined` : `: ${given}`;
      return `${documentation(comment, "  ")}  ${camel(name)}${type};\n`;
    });
    const table = shown.map((field) => `${camel(field.name)}: [${field.offset}, ${field.form[0]}]`);
    const [codec, type] = [camel(short(name)), name === "td_error" ? "Failure" : typeName(name)];
    this.declarations.set(
      name,
      `export interface ${type} {\n${members.join("")}}\nexport const ${codec} = ` +
        `c.struct<${type}>(${size}, ${String(fields[0]?.name === "struct_size")}, { ${table.join(", ")} });\n`,
    );
    return [codec, type];
  }

  form(type: string): Form {
    const form = FORMS[type];
    if (form) return form;
    if (type === "td_tensor**") return ["c.list(c.tensor)", "readonly Operand[]"];
    if (this.header.enums.has(type)) return this.enumForm(type);
    if (type === "td_buffer_view*") return [this.structForm("td_buffer_view")[0], "ImportedView"];
    if (this.header.structs.has(type.replace("*", ""))) return this.structForm(type.replace("*", ""));
    throw new Error(`no form for the type ${type}`);
  }

  /** The parameters in C's order as rows of the table, and in JavaScript's as declarations. */
  parameters(fn: CFunction, name: string, withExtras: boolean) {
    const extras: string[] = [];
    const owner = fn.parameters[0]?.type === "td_tensor*" ? ("tensor" as const) : ("context" as const);
    const entries = fn.parameters.flatMap((parameter, i): (string | Argument)[] => {
      const previous = fn.parameters[i - 1];
      if (parameter.name === "user" || (previous?.type === "td_tensor**" && previous.constant)) return [];
      if (parameter.type === "td_tensor**" && !parameter.constant) {
        if (withExtras) extras.push(parameter.name);
        return [withExtras ? "result" : "nothing"];
      }
      const implied = i === 0 && owner === "tensor" ? "this" : IMPLIED[parameter.type];
      if (implied) return [implied];
      const rule = policy.DEFAULTS.find(([pattern]) => pattern.test(`${name}.${parameter.name}`));
      const fallback = rule ? rule[1] : parameter.type === "bool" ? false : undefined;
      const [codec, type] = parameter.name === "layer" ? LAYER : this.form(parameter.type);
      const isAxes = parameter.type === "td_dims" && fallback === null;
      return [{ name: camel(parameter.name), codec: isAxes ? "c.axes" : codec, type, fallback }];
    });
    const given = entries.filter((entry) => typeof entry !== "string");
    given.sort((a, b) => Number(a.fallback !== undefined) - Number(b.fallback !== undefined));
    const rows = entries.map((entry) => {
      if (typeof entry === "string") return json(entry);
      const fallback = entry.fallback === undefined ? "" : `, ${json(entry.fallback)}`;
      return `[${given.indexOf(entry)}, ${json(entry.name)}, ${entry.codec}${fallback}]`;
    });
    const declared = given.map(({ name, type, fallback }) =>
      fallback === undefined ? `${name}: ${type}` : `${name}?: ${type}${fallback === null ? " | null" : ""}`,
    );
    const defaults = given.flatMap(({ name, fallback }) =>
      fallback === undefined ? [] : [`${name} = ${json(fallback)}`],
    );
    return { owner, rows, declared, extras, defaults };
  }

  method(fn: CFunction, suffix = "", withExtras = true): void {
    const name = short(fn.name).replace(/_async$/, "");
    const { owner, rows, declared, extras, defaults } = this.parameters(fn, name, withExtras);
    const [kind, single] = RETURNS[fn.type] ?? [];
    if (!kind || !single) throw new Error(`no form for the result ${fn.type}`);
    const isAsync = fn.name.endsWith("_async");
    const results = isAsync
      ? policy.ASYNC_RESULTS[name]
      : extras.length
        ? [policy.FIRST_RESULT[name] ?? "values", ...extras]
        : undefined;
    const type = results
      ? `[${results.map((result) => `${camel(result)}: Tensor`).join(", ")}]`
      : isAsync
        ? "Tensor"
        : single;
    const method = (policy.RENAMED[name] ?? camel(name)) + suffix;
    const comment = [fn.comment, defaults.length ? `Defaults: ${defaults.join(", ")}.` : ""]
      .join("\n")
      .trim();
    this.exported.push(fn.name);
    this.rows[owner].push(`  ${method}: [${json(fn.name)}, ${json(kind)}, ${rows.join(", ")}],\n`);
    this.methods[owner].push(
      `${documentation(comment, "  ")}  ${method}(${declared.join(", ")}): ${isAsync ? `Promise<${type}>` : type};\n`,
    );
  }

  add(fn: CFunction): void {
    const name = short(fn.name);
    const isCalled = this.namedInSource.has(fn.name);
    if (isCalled) this.exported.push(fn.name);
    const waits =
      /Native\s+only/.test(fn.comment) ||
      this.header.functions.some((other) => other.name === `${fn.name}_async`);
    if (waits || name in policy.LEFT_OUT || policy.BY_HAND.includes(name)) return;
    try {
      this.method(fn, "", !policy.INDICES_APART.includes(name));
      if (policy.INDICES_APART.includes(name)) this.method(fn, "WithIndices");
    } catch (error) {
      if (!isCalled)
        this.problems.push(`${fn.name}: ${(error as Error).message}; name it in scripts/policy.ts`);
    }
  }
}

function dtypeName(word: string): string {
  const kinds: Record<string, string> = { i: "int", u: "uint", f: "float", bf: "bfloat", c: "complex" };
  return word.replace(/^(bf|[iufc])(?=\d)/, (kind) => kinds[kind] ?? kind);
}

/** `problems` lists the functions that JavaScript lacks and that policy.ts does not excuse. */
export function generate(header: Header): { source: string; exported: string[]; problems: string[] } {
  const generator = new Generator(header);
  for (const struct of policy.STRUCTS) generator.structForm(struct);
  generator.enumForm("td_probe");
  for (const fn of header.functions) generator.add(fn);
  const section = (owner: "tensor" | "context") =>
    `export interface ${typeName(owner)}Ops {\n${generator.methods[owner].join("")}}\n\n` +
    `export const ${owner}Ops: Record<keyof ${typeName(owner)}Ops, Operation> = {\n${generator.rows[owner].join("")}};\n`;
  const exported = [...new Set(generator.exported)];
  const source = [
    `// Generated from the C headers by scripts/generate.ts.
import * as c from "../src/codecs.js";
import type { Dims, ImportedView, Operand } from "../src/types.js";
import type { Operation } from "../src/operation.js";
import type { Tensor } from "../src/tensor.js";
`,
    ...generator.declarations.values(),
    `export type Export = ${exported.map((name) => json(name)).join(" | ")};\n`,
    section("tensor"),
    section("context"),
  ].join("\n");
  return { source, exported, problems: generator.problems };
}
