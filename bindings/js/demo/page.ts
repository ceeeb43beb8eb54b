export function element<T extends HTMLElement>(id: string, kind: new () => T): T {
  const found = document.getElementById(id);
  if (found instanceof kind) return found;
  throw new Error(`The page lacks #${id}.`);
}

/** As text, since a message may quote a file's name or contents. */
export function showError(id: string, error: unknown): void {
  element(id, HTMLElement).textContent = error instanceof Error ? error.message : String(error);
}

/** Fills a square with the middle of the picture: `share` of its shorter side, over white. */
export function drawCentre(
  pen: CanvasRenderingContext2D,
  picture: ImageBitmap,
  side: number,
  share = 1,
): void {
  const kept = Math.min(picture.width, picture.height) * share;
  const [left, top] = [(picture.width - kept) / 2, (picture.height - kept) / 2];
  pen.fillStyle = "white";
  pen.fillRect(0, 0, side, side);
  pen.imageSmoothingQuality = "high";
  pen.drawImage(picture, left, top, kept, kept, 0, 0, side, side);
}
