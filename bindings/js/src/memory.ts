const decoder = new TextDecoder();
const encoder = new TextEncoder();

/** The module's memory. An address from WebAssembly is signed, so each use makes it unsigned. */
export class Memory {
  #bytes: Uint8Array<ArrayBuffer>;
  #view: DataView;

  constructor(readonly wasm: WebAssembly.Memory) {
    this.#bytes = new Uint8Array(wasm.buffer);
    this.#view = new DataView(wasm.buffer);
  }

  // Growth empties the views that were made before it.
  #refresh(): void {
    if (this.#bytes.length) return;
    this.#bytes = new Uint8Array(this.wasm.buffer);
    this.#view = new DataView(this.wasm.buffer);
  }

  /** Valid until the next call into the module, as is `bytes`. */
  get view(): DataView {
    this.#refresh();
    return this.#view;
  }

  bytes(address: number, size = Infinity): Uint8Array<ArrayBuffer> {
    this.#refresh();
    return this.#bytes.subarray(address >>> 0, (address >>> 0) + size);
  }

  word(address: number): number {
    return this.view.getUint32(address >>> 0, true);
  }

  string(address: number): string {
    return address ? decoder.decode(this.bytes(address, this.bytes(address).indexOf(0))) : "";
  }

  /** Cuts the text between characters if it does not fit. */
  writeString(address: number, capacity: number, text: string): void {
    const room = this.bytes(address, capacity);
    room[encoder.encodeInto(text, room.subarray(0, -1)).written] = 0;
  }
}
