interface Entry {
  value: object;
  references: number;
}

/** Numbers for the objects that C refers to. An object keeps its number while C holds it. */
export class Objects {
  readonly #entries: (Entry | undefined)[] = [undefined];
  readonly #unused: number[] = [];
  readonly #numbers = new Map<object, number>();

  /** Adds a reference. */
  add(value: object): number {
    const number = this.#numbers.get(value) ?? this.#unused.pop() ?? this.#entries.length;
    (this.#entries[number] ??= { value, references: 0 }).references++;
    this.#numbers.set(value, number);
    return number;
  }

  get(number: number): unknown {
    return this.#entries[number]?.value;
  }

  /** Returns the object if that was the last reference. */
  release(number: number): object | undefined {
    const entry = this.#entries[number];
    if (!entry || --entry.references) return undefined;
    this.#entries[number] = undefined;
    this.#numbers.delete(entry.value);
    this.#unused.push(number);
    return entry.value;
  }
}
