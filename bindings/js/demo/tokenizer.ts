// Tokenizers, from tokenizer.json or from the metadata of a GGUF file.
import { Tokenizer } from "@huggingface/tokenizers";

export interface TextCodec {
  encode(text: string): number[];
  decode(tokens: number[]): string;
}

const GPT2_WORDS = String.raw`'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+`;
const LLAMA3_WORDS = String.raw`(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`;
/** A GGUF file does not hold its patterns, only llama.cpp's name for them. */
const PATTERNS = new Map([
  ["gpt-2", [GPT2_WORDS]],
  ["smollm", [String.raw`\p{N}`, GPT2_WORDS]],
  ["llama-bpe", [LLAMA3_WORDS]],
]);
const CONTROL_TOKEN = 3;

// The package's own declarations do not resolve under Node's rules for modules.
const Library = Tokenizer as new (
  description: object,
  settings: object,
) => {
  encode(text: string): { ids: number[] };
  decode(tokens: number[], options: object): string;
};

export function fromJson(description: object, opening: number[] = []): TextCodec {
  const tokenizer = new Library(description, {});
  return {
    encode: (text) => [...opening, ...tokenizer.encode(text).ids],
    decode: (tokens) =>
      tokenizer.decode(tokens, { skip_special_tokens: true, clean_up_tokenization_spaces: false }),
  };
}

export function fromGguf(metadata: Map<string, unknown>): TextCodec {
  const get = (key: string) => metadata.get(`tokenizer.ggml.${key}`);
  const patterns = get("model") === "gpt2" && PATTERNS.get(String(get("pre")));
  if (!patterns)
    throw new Error(
      `This page cannot rebuild the file's tokenizer (${String(get("model"))}, ${String(get("pre"))}). Pick the model's tokenizer.json together with it.`,
    );
  const tokens = get("tokens") as string[];
  const types = get("token_type") as number[] | undefined;
  const isLlama3 = get("pre") === "llama-bpe";
  const bytes = { type: "ByteLevel", add_prefix_space: false, use_regex: false };
  const splits = patterns.map((Regex) => ({
    type: "Split",
    pattern: { Regex },
    behavior: "Isolated",
    invert: false,
  }));
  const description = {
    added_tokens: tokens.flatMap((content, id) =>
      types?.[id] === CONTROL_TOKEN ? [{ id, content, special: true }] : [],
    ),
    normalizer: null,
    pre_tokenizer: { type: "Sequence", pretokenizers: [...splits, bytes] },
    post_processor: null,
    decoder: bytes,
    model: {
      type: "BPE",
      vocab: Object.fromEntries(tokens.map((token, id) => [token, id])),
      merges: get("merges"),
      ignore_merges: isLlama3,
    },
  };
  return fromJson(description, (get("add_bos_token") ?? isLlama3) ? [Number(get("bos_token_id"))] : []);
}
