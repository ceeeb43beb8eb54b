// A small network learns a picture's colour at each point. Training and drawing share one encoder in each frame.
import { AdamW, type Context, type Tensor, jit, valueAndGrad } from "treadle";
import { drawCentre, element, showError } from "./page.js";

const [FREQUENCIES, WIDTH, SPREAD] = [32, 64, 14];
const [LEARNING_RATE, STEPS] = [0.01, 2000];
/** The loss is read back only this often, in steps, to show it. */
const REPORT_INTERVAL = 10;

interface Layer {
  weight: Tensor;
  bias: Tensor;
}

function paintExample(pen: CanvasRenderingContext2D, side: number): void {
  const sky = pen.createLinearGradient(0, 0, 0, side);
  sky.addColorStop(0, "#1b3a7a");
  sky.addColorStop(1, "#f7a35c");
  pen.fillStyle = sky;
  pen.fillRect(0, 0, side, side);
  for (const [colour, x, y, radius] of [
    ["#ffe9a8", 0.68, 0.4, 0.14],
    ["#3d5a4c", 0.2, 1.15, 0.55],
    ["#1e3329", 0.85, 1.3, 0.55],
  ] as const) {
    pen.fillStyle = colour;
    pen.beginPath();
    pen.arc(x * side, y * side, radius * side, 0, 2 * Math.PI);
    pen.fill();
  }
}

/** Sines and cosines of random directions, from which a network learns detail sooner than from x and y. */
function fourierFeatures(context: Context, side: number): Tensor {
  const line = context.linspace(-0.5, 0.5, side);
  const points = context.stack(context.meshgrid([line, line]), -1).reshape([-1, 2]);
  const angles = points.matmul(context.randomNormal(1, 0, [2, FREQUENCIES]).multiply(SPREAD));
  return context.concat([angles.sin(), angles.cos()], 1);
}

const predict = (layers: Layer[], features: Tensor) =>
  layers.reduce((x, { weight, bias }, i) => (i ? x.relu() : x).linear(weight, bias), features).sigmoid();

/** Returns a function that encodes one step, which also draws the network's picture into `texture`. */
function createTraining(context: Context, pixels: ImageData, texture: GPUTexture) {
  const side = pixels.width;
  const [features, colours, layers] = context.scope(() => {
    const target = context
      .tensor(pixels.data, [side * side, 4])
      .slice(1, 0, 3)
      .astype("float32")
      .divide(255);
    const layers = [WIDTH, WIDTH, 3].map((outputs, i): Layer => {
      const inputs = i ? WIDTH : 2 * FREQUENCIES;
      return {
        weight: context.randomNormal(2, i, [outputs, inputs]).divide(Math.sqrt(inputs)).variable(),
        bias: context.zeros(outputs).variable(),
      };
    });
    return [fourierFeatures(context, side), target, layers] as const;
  });
  context.eval(features, colours);
  const optimizer = new AdamW(layers, {
    learningRate: (step) => step.schedule("cosine", LEARNING_RATE, 0, 0, STEPS),
    weightDecay: 0,
  });
  const objective = (parameters: Layer[]) => {
    const predicted = predict(parameters, features);
    return [predicted.subtract(colours).square().mean(), predicted] as const;
  };
  const step = jit(() => {
    const [[loss, predicted], gradients] = valueAndGrad(objective, { hasAux: true })(layers);
    optimizer.step(gradients);
    const picture = context.concat([predicted, context.ones([side * side, 1])], 1).reshape([side, side, 4]);
    return { loss, picture };
  }, context);
  const loss = context.zeros([]).variable();
  const program = context.record(() => {
    const results = step();
    loss.assign(results.loss);
    results.picture.toTexture(texture);
  });
  const dispose = () => {
    const variables = layers.flatMap(({ weight, bias }) => [weight, bias]);
    for (const owned of [step, optimizer, features, colours, loss, ...variables]) owned.dispose();
  };
  return { program, loss, dispose };
}

export function startField(context: Context, device: GPUDevice): void {
  const side = context.info.isSoftware ? 64 : 256;
  const [source, canvas] = [element("field-source", HTMLCanvasElement), element("field", HTMLCanvasElement)];
  const [button, picker] = [
    element("field-train", HTMLButtonElement),
    element("field-file", HTMLInputElement),
  ];
  const report = (text: string) => (element("field-status", HTMLElement).textContent = text);
  source.width = source.height = canvas.width = canvas.height = side;
  const pen = source.getContext("2d", { willReadFrequently: true }) as CanvasRenderingContext2D;
  const surface = canvas.getContext("webgpu") as GPUCanvasContext;
  const format = "rgba8unorm";
  surface.configure({ device, format, usage: GPUTextureUsage.COPY_DST | GPUTextureUsage.RENDER_ATTACHMENT });
  const texture = device.createTexture({
    size: [side, side],
    format,
    usage: GPUTextureUsage.COPY_SRC | GPUTextureUsage.COPY_DST,
  });
  paintExample(pen, side);
  const isTraining = () => button.textContent === "Stop";

  async function train(): Promise<void> {
    report("Compiling…");
    const training = createTraining(context, pen.getImageData(0, 0, side, side), texture);
    try {
      using program = await training.program;
      for (let steps = 1; steps <= STEPS && isTraining(); steps++) {
        const encoder = device.createCommandEncoder();
        program.encode(encoder);
        encoder.copyTextureToTexture({ texture }, { texture: surface.getCurrentTexture() }, [side, side]);
        device.queue.submit([encoder.finish()]);
        if (steps % REPORT_INTERVAL === 0)
          report(
            `Step ${steps} of ${STEPS}: PSNR ${(-10 * Math.log10(Number(await training.loss.item()))).toFixed(1)} dB`,
          );
        await Promise.all([device.queue.onSubmittedWorkDone(), new Promise(requestAnimationFrame)]);
      }
    } finally {
      training.dispose();
    }
  }

  async function toggle(): Promise<void> {
    if (isTraining()) {
      button.textContent = "Stopping…";
      button.disabled = true;
      return;
    }
    showError("field-error", "");
    button.textContent = "Stop";
    picker.disabled = true;
    await train().catch((error: unknown) => {
      showError("field-error", error);
    });
    button.textContent = "Train";
    button.disabled = picker.disabled = false;
  }

  async function choose(file: File): Promise<void> {
    const picture = await createImageBitmap(file).catch(() => undefined);
    showError("field-error", picture ? "" : `${file.name} is not a picture that this browser can read.`);
    if (!picture) return;
    drawCentre(pen, picture, side);
    if (!isTraining()) await toggle();
  }

  button.addEventListener("click", () => void toggle());
  picker.addEventListener("change", () => {
    const file = picker.files?.[0];
    if (file) void choose(file);
    picker.value = "";
  });
  button.disabled = picker.disabled = false;
}
