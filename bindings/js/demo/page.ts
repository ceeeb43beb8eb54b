export function element<T extends HTMLElement>(id: string, kind: new () => T): T {
  const found = document.getElementById(id);
  if (found instanceof kind) return found;
  throw new Error(`The page lacks #${id}.`);
}

/** As text, since a message may quote a file's name or contents. */
export function showError(id: string, error: unknown): void {
  element(id, HTMLElement).textContent = error instanceof Error ? error.message : String(error);
}
