import type { Dtype } from "../../generated/api.js";
import { messageOf } from "../errors.js";
import { type Entry, type Listing, MOST_HEADER_BYTES } from "./listing.js";
import { type ByteStream, join } from "./stream.js";

const DTYPES = new Map(
  Object.entries<Dtype>({
    BOOL: "bool",
    I8: "int8",
    I16: "int16",
    I32: "int32",
    I64: "int64",
    U8: "uint8",
    U16: "uint16",
    U32: "uint32",
    U64: "uint64",
    F16: "float16",
    BF16: "bfloat16",
    F32: "float32",
    F64: "float64",
    C64: "complex64",
  }),
);

const areCounts = (value: unknown): value is number[] =>
  Array.isArray(value) && value.every((count) => Number.isSafeInteger(count) && count >= 0);

export async function readSafetensors(stream: ByteStream): Promise<Listing> {
  const length = Number(new DataView(join(await stream.take(8, "its header")).buffer).getBigUint64(0, true));
  if (length > MOST_HEADER_BYTES)
    throw stream.malformed(`its header of ${length} bytes is past the limit of ${MOST_HEADER_BYTES}`);
  const text = new TextDecoder().decode(join(await stream.take(length, "its header")));
  let header: Record<string, unknown>;
  try {
    header = JSON.parse(text) as typeof header;
  } catch (error) {
    throw stream.malformed(`its header is not JSON: ${messageOf(error)}`);
  }
  const { __metadata__: metadata, ...tensors } = header;
  const entries = Object.entries(tensors).map(([name, entry]): Entry => {
    const { dtype, shape, data_offsets: range } = Object(entry) as Record<string, unknown>;
    const [begin, end] = areCounts(range) && range.length === 2 ? range : [];
    if (typeof dtype !== "string" || !areCounts(shape) || begin === undefined || end === undefined)
      throw stream.malformed(`the tensor "${name}" needs a dtype, a shape and two data_offsets`);
    return {
      name,
      dtype: DTYPES.get(dtype),
      spelled: dtype,
      shape,
      offset: 8 + length + begin,
      bytes: end - begin,
    };
  });
  return { format: "safetensors", entries, metadata: new Map(Object.entries(Object(metadata) as object)) };
}
