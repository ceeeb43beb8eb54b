// Treadle moves the particles, and the page draws them from the same buffer, in the same encoder.
import type { Context, Tensor } from "treadle";

const TIME_STEP = 0.02;
const ORBIT = 0.12;
// A damped spring ties each particle to its place in the turning disc, so none can be thrown off.
const [STIFFNESS, DAMPING] = [3, 2];
const PULL = 1;

const SHADER = /* wgsl */ `
  @group(0) @binding(0) var<uniform> scale: vec2f;

  struct Point { @builtin(position) position: vec4f, @location(0) colour: vec3f }

  @vertex fn place(@location(0) particle: vec4f) -> Point {
    let heat = smoothstep(0.25, 0.75, length(particle.zw));
    return Point(vec4f(particle.xy * scale, 0, 1), mix(vec3f(0.1, 0.25, 0.6), vec3f(0.6, 0.3, 0.1), heat));
  }

  @fragment fn paint(point: Point) -> @location(0) vec4f { return vec4f(point.colour, 1); }`;

/** Each row of `state` is x, y and the velocity. `pointer` is x, y and the strength of its pull. */
async function createSimulation(context: Context, count: number) {
  const place = (radius: Tensor, angle: Tensor) =>
    context.concat([angle.cos(), angle.sin()], 1).multiply(radius);
  const { radius, turning, angle, state, pointer } = context.scope(() => {
    const radius = context.randomUniform(1, 0, [count, 1]).sqrt().multiply(0.8).add(0.05);
    const arm = context
      .randomIntegers(1, 1, [count, 1], 0, 3)
      .astype("float32")
      .multiply((2 * Math.PI) / 3);
    const angle = context.randomNormal(1, 2, [count, 1]).multiply(0.3).add(arm);
    const turning = radius.square().add(0.02).pow(-0.75).multiply(Math.sqrt(ORBIT));
    const columns = [place(radius, angle), place(radius.multiply(turning), angle.add(Math.PI / 2))];
    return {
      radius,
      turning,
      angle: angle.variable(),
      state: context.concat(columns, 1).withUsage(GPUBufferUsage.VERTEX, "particles").variable(),
      pointer: context.zeros(3).variable(),
    };
  });
  await context.compile(radius, turning, angle, state, pointer);
  context.eval(radius, turning, angle, state, pointer);
  const program = await context.record(() => {
    const [position, velocity] = [state.slice(1, 0, 2), state.slice(1, 2, 4)];
    const home = place(radius, angle);
    const spring = home.subtract(position).multiply(STIFFNESS).subtract(home.multiply(turning.square()));
    const drag = place(radius.multiply(turning), angle.add(Math.PI / 2))
      .subtract(velocity)
      .multiply(DAMPING);
    const towards = pointer.slice(0, 0, 2).subtract(position);
    const pull = towards.multiply(pointer.select(0, 2)).divide(towards.square().sum(1, true).add(0.05));
    const moved = velocity.add(spring.add(drag).add(pull).multiply(TIME_STEP));
    state.assign(context.concat([position.add(moved.multiply(TIME_STEP)), moved], 1));
    angle.assign(angle.add(turning.multiply(TIME_STEP)).remainder(2 * Math.PI));
  });
  return { program, pointer, vertices: state.exportBuffer(GPUBufferUsage.VERTEX).buffer, state };
}

async function createRenderer(device: GPUDevice, canvas: HTMLCanvasElement) {
  const surface = canvas.getContext("webgpu");
  if (!surface) throw new Error("The canvas gave no WebGPU context.");
  const format = navigator.gpu.getPreferredCanvasFormat();
  surface.configure({ device, format });
  const module = device.createShaderModule({ code: SHADER });
  const additive = { srcFactor: "one", dstFactor: "one" } as const;
  const pipeline = await device.createRenderPipelineAsync({
    layout: "auto",
    vertex: {
      module,
      buffers: [{ arrayStride: 16, attributes: [{ shaderLocation: 0, offset: 0, format: "float32x4" }] }],
    },
    fragment: { module, targets: [{ format, blend: { color: additive, alpha: additive } }] },
    primitive: { topology: "point-list" },
  });
  const scale = device.createBuffer({ size: 8, usage: GPUBufferUsage.UNIFORM | GPUBufferUsage.COPY_DST });
  const group = device.createBindGroup({
    layout: pipeline.getBindGroupLayout(0),
    entries: [{ binding: 0, resource: { buffer: scale } }],
  });
  device.queue.writeBuffer(scale, 0, new Float32Array([canvas.height / canvas.width, 1]));

  return (encoder: GPUCommandEncoder, vertices: GPUBuffer, count: number) => {
    const view = surface.getCurrentTexture().createView();
    const pass = encoder.beginRenderPass({
      colorAttachments: [{ view, loadOp: "clear", storeOp: "store", clearValue: [0.03, 0.04, 0.07, 1] }],
    });
    pass.setPipeline(pipeline);
    pass.setBindGroup(0, group);
    pass.setVertexBuffer(0, vertices);
    pass.draw(count);
    pass.end();
  };
}

/** Gives the function that moves and draws one frame. */
export async function createParticles(
  context: Context,
  device: GPUDevice,
  canvas: HTMLCanvasElement,
  count: number,
) {
  const [simulation, draw] = await Promise.all([
    createSimulation(context, count),
    createRenderer(device, canvas),
  ]);
  let pointer = [0, 0, 0];
  canvas.addEventListener("pointermove", ({ offsetX, offsetY }) => {
    pointer = [
      (2 * offsetX - canvas.clientWidth) / canvas.clientHeight,
      1 - (2 * offsetY) / canvas.clientHeight,
      PULL,
    ];
  });
  canvas.addEventListener("pointerleave", () => (pointer = [0, 0, 0]));

  return () => {
    const encoder = device.createCommandEncoder();
    simulation.pointer.write(pointer);
    simulation.program.encode(encoder);
    draw(encoder, simulation.vertices, count);
    device.queue.submit([encoder.finish()]);
  };
}
