// Where a struct's fields lie in wasm32. The build has the compiler confirm each figure.
import type { Declared, Header } from "./header.js";

export interface Layout {
  size: number;
  alignment: number;
  offsets: number[];
}

const roundUp = (value: number, unit: number) => Math.ceil(value / unit) * unit;

function measure(header: Header, { type, length = 1 }: Declared): { size: number; alignment: number } {
  const width = /^(u?int64_t|double)$/.test(type) ? 8 : /^(bool|char)$/.test(type) ? 1 : 4;
  const { size, alignment } = header.structs.has(type)
    ? layoutOf(header, type)
    : { size: width, alignment: width };
  return { size: size * length, alignment };
}

export function layoutOf(header: Header, struct: string): Layout {
  let end = 0;
  let widest = 1;
  const offsets = (header.structs.get(struct) ?? []).map((field) => {
    const { size, alignment } = measure(header, field);
    widest = Math.max(widest, alignment);
    end = roundUp(end, alignment) + size;
    return end - size;
  });
  return { size: roundUp(end, widest), alignment: widest, offsets };
}

export function layoutAssertions(header: Header): string {
  const claims = [...header.structs].flatMap(([struct, fields]) => {
    const { size, offsets } = layoutOf(header, struct);
    return [
      `sizeof(${struct}) == ${size}`,
      ...fields.map((field, i) => `offsetof(${struct}, ${field.name}) == ${String(offsets[i])}`),
    ];
  });
  return `#include <treadle.h>\n${claims.map((claim) => `_Static_assert(${claim}, "layout");\n`).join("")}`;
}
