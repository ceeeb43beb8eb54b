// node:assert is not in a browser.
const show = (value: unknown) =>
  JSON.stringify(value, (_, part: unknown) =>
    typeof part === "bigint" ? `${part}n` : ArrayBuffer.isView(part) ? Array.from(part as Uint8Array) : part,
  );

export function same(actual: unknown, expected: unknown): void {
  if (show(actual) !== show(expected)) throw new Error(`expected ${show(expected)}, got ${show(actual)}`);
}

export async function fails<E extends Error>(
  action: () => unknown,
  kind: abstract new () => E,
  message: RegExp,
): Promise<E> {
  try {
    await action();
  } catch (error) {
    if (error instanceof kind && message.test(error.message)) return error;
    throw new Error(`expected an error like ${String(message)}, got ${String(error)}`, { cause: error });
  }
  throw new Error(`expected an error like ${String(message)}`);
}
