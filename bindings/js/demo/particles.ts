// Treadle moves the particles, and the page draws them from the same buffer, in the same encoder.
import type { Context } from "treadle";

const TIME_STEP = 0.02;
const ORBIT = 0.12;
/** How quickly, per unit of time, a particle that was pulled away takes up its own orbit again. */
const SETTLING = 1.5;

const SHADER = /* wgsl */ `
  @group(0) @binding(0) var<uniform> scale: vec2f;

  struct Point { @builtin(position) position: vec4f, @location(0) colour: vec3f }

  @vertex fn place(@location(0) particle: vec4f) -> Point {
    let heat = smoothstep(0.25, 0.75, length(particle.zw));
    return Point(vec4f(particle.xy * scale, 0, 1), mix(vec3f(0.1, 0.25, 0.6), vec3f(0.6, 0.3, 0.1), heat));
  }

  @fragment fn paint(point: Point) -> @location(0) vec4f { return vec4f(point.colour, 1); }`;

/** Each row of `state` is x, y and the velocity. Each particle circles `centre` at its own radius. */
async function createSimulation(context: Context, count: number) {
  const { state, centre, radius, speed } = context.scope(() => {
    const radius = context.randomUniform(1, 0, [count, 1]).sqrt().multiply(0.8).add(0.05);
    const arm = context
      .randomIntegers(1, 1, [count, 1], 0, 3)
      .astype("float32")
      .multiply((2 * Math.PI) / 3);
    const angle = context.randomNormal(1, 2, [count, 1]).multiply(0.3).add(arm);
    const [cos, sin] = [angle.cos(), angle.sin()];
    const speed = radius.multiply(radius.square().add(0.02).pow(-0.75)).multiply(Math.sqrt(ORBIT));
    const columns = [
      cos.multiply(radius),
      sin.multiply(radius),
      sin.negative().multiply(speed),
      cos.multiply(speed),
    ];
    return {
      state: context.concat(columns, 1).withUsage(GPUBufferUsage.VERTEX, "particles").variable(),
      centre: context.zeros(2).variable(),
      radius,
      speed,
    };
  });
  await context.compile(state, centre);
  const program = await context.record(() => {
    const [position, velocity] = [state.slice(1, 0, 2), state.slice(1, 2, 4)];
    const towards = centre.subtract(position);
    const squared = towards.square().sum(1, true);
    const gravity = towards.multiply(squared.add(0.02).pow(-1.5).multiply(ORBIT));
    // Gravity alone lets the particles escape when the centre moves, so each also steers for its own orbit.
    const distance = squared.add(1e-6).sqrt();
    const inwards = towards.divide(distance);
    const sideways = context.concat([inwards.slice(1, 1, 2), inwards.slice(1, 0, 1).negative()], 1);
    const wanted = sideways.multiply(speed).add(inwards.multiply(distance.subtract(radius)));
    const steering = wanted.subtract(velocity).multiply(SETTLING);
    const moved = velocity.add(gravity.add(steering).multiply(TIME_STEP));
    state.assign(context.concat([position.add(moved.multiply(TIME_STEP)), moved], 1));
  });
  return { program, centre, vertices: state.exportBuffer(GPUBufferUsage.VERTEX).buffer, state };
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
  let centre = [0, 0];
  canvas.addEventListener("pointermove", ({ offsetX, offsetY }) => {
    centre = [
      (2 * offsetX - canvas.clientWidth) / canvas.clientHeight,
      1 - (2 * offsetY) / canvas.clientHeight,
    ];
  });
  canvas.addEventListener("pointerleave", () => (centre = [0, 0]));

  return () => {
    const encoder = device.createCommandEncoder();
    simulation.centre.write(centre);
    simulation.program.encode(encoder);
    draw(encoder, simulation.vertices, count);
    device.queue.submit([encoder.finish()]);
  };
}
