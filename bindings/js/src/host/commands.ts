/** One list of commands on its way into an encoder. Neighbouring dispatches share a pass unless timed. */
export class Commands {
  #pass: GPUComputePassEncoder | undefined;
  #pipeline: GPUComputePipeline | undefined;
  #ticks = 0;

  constructor(
    public encoder: GPUCommandEncoder,
    /** The encoder is the application's, which submits it. */
    readonly borrowed: boolean,
    readonly label: string,
    readonly timing?: { querySet: GPUQuerySet; buffer: GPUBuffer },
  ) {}

  dispatch(
    pipeline: GPUComputePipeline,
    group: GPUBindGroup,
    offset: number,
    x: number,
    y: number,
    z: number,
  ): void {
    const pass = (this.#pass ??= this.#beginPass());
    if (pipeline !== this.#pipeline) pass.setPipeline((this.#pipeline = pipeline));
    pass.setBindGroup(0, group, [offset]);
    pass.dispatchWorkgroups(x, y, z);
    if (this.timing) this.outsidePass();
  }

  #beginPass(): GPUComputePassEncoder {
    const descriptor: GPUComputePassDescriptor = { label: this.label };
    if (this.timing)
      descriptor.timestampWrites = {
        querySet: this.timing.querySet,
        beginningOfPassWriteIndex: this.#ticks++,
        endOfPassWriteIndex: this.#ticks++,
      };
    return this.encoder.beginComputePass(descriptor);
  }

  outsidePass(): GPUCommandEncoder {
    this.#pass?.end();
    this.#pass = this.#pipeline = undefined;
    return this.encoder;
  }

  /** Submits the commands so far, and goes on in a new encoder. */
  cut(device: GPUDevice): void {
    device.queue.submit([this.outsidePass().finish()]);
    this.encoder = device.createCommandEncoder();
  }

  end(): void {
    this.outsidePass();
    if (this.timing && this.#ticks)
      this.encoder.resolveQuerySet(this.timing.querySet, 0, this.#ticks, this.timing.buffer, 0);
  }
}
