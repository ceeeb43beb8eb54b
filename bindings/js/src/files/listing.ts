import type { Dtype } from "../../generated/api.js";

/** As the safetensors package allows. */
export const MOST_HEADER_BYTES = 100_000_000;

export interface Entry {
  name: string;
  /** Undefined for one that Treadle lacks, which `spelled` names. */
  dtype: Dtype | undefined;
  spelled: string;
  shape: number[];
  /** From the start of the file. */
  offset: number;
  /** Where the file states it. */
  bytes?: number;
}

export interface Listing {
  format: "safetensors" | "gguf";
  entries: Entry[];
  metadata: Map<string, unknown>;
}
