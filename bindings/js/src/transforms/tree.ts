// Trees: arrays, plain objects and Maps at any depth. Anything else in one is a leaf.
import type { Context } from "../context.js";
import { ArgumentError } from "../errors.js";
import { Tensor } from "../tensor.js";

type Entries = [key: unknown, part: unknown][];

/** Undefined for a leaf. */
function entriesOf(tree: unknown): Entries | undefined {
  if (Array.isArray(tree) || tree instanceof Map) return [...tree.entries()] as Entries;
  const isPlain =
    typeof tree === "object" &&
    tree &&
    [Object.prototype, null].includes(Object.getPrototypeOf(tree) as null);
  return isPlain ? Object.entries(tree) : undefined;
}

/** A tree of the same structure, with what `change` gives for each leaf. */
export function mapLeaves<T>(tree: T, change: (leaf: unknown) => unknown): T {
  const entries = entriesOf(tree)?.map(([key, part]) => [key, mapLeaves(part, change)] as [string, unknown]);
  if (!entries) return change(tree) as T;
  if (Array.isArray(tree)) return entries.map(([, part]) => part) as T;
  return (tree instanceof Map ? new Map(entries) : Object.fromEntries(entries)) as T;
}

export function leavesOf(tree: unknown): unknown[] {
  return entriesOf(tree)?.flatMap(([, part]) => leavesOf(part)) ?? [tree];
}

export const tensorsOf = (tree: unknown): Tensor[] => leavesOf(tree).filter((leaf) => leaf instanceof Tensor);

/** The tree with these in place of its tensors, in order. */
export function withTensors<T>(tree: T, replacements: readonly unknown[]): T {
  let next = 0;
  return mapLeaves(tree, (leaf) => (leaf instanceof Tensor ? replacements[next++] : leaf));
}

/**
 * For each tensor of `model`, what `other` has in the same place. Null stands for a whole part, and where
 * `spreads`, so does any leaf.
 */
export function matching(what: string, model: unknown, other: unknown, spreads = false): unknown[] {
  const [ours, theirs] = [entriesOf(model), entriesOf(other)];
  if (!theirs && (!ours || spreads || other === null)) return tensorsOf(model).map(() => other);
  const parts = new Map(theirs);
  if (!theirs || ours?.length !== parts.size || ours.some(([key]) => !parts.has(key))) {
    const show = (entries?: Entries) =>
      entries ? `{${entries.map(([key]) => String(key)).join(", ")}}` : "one value";
    throw new ArgumentError(`${what} must have the structure ${show(ours)}, not ${show(theirs)}`);
  }
  return ours.flatMap(([key, part]) => matching(what, part, parts.get(key), spreads));
}

/** Text that is the same for two trees of one structure whose leaves `describe` says the same of. */
export function signature(tree: unknown, describe: (leaf: unknown) => string): string {
  const parts = entriesOf(tree)?.map(([key, part]) => describe(key) + signature(part, describe));
  return parts
    ? `${Array.isArray(tree) ? "[" : tree instanceof Map ? "<" : "{"}${parts.join()}]`
    : `=${describe(tree)}`;
}

export function contextOf(name: string, tree: unknown): Context {
  const [first] = tensorsOf(tree);
  if (!first) throw new ArgumentError(`${name}: there is no tensor among the arguments`);
  return first.context;
}
