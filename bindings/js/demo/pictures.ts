// Classifies a picture that is dropped on the page, with an ONNX model.
import { type Context, type Model, createContext, loadModel } from "treadle/onnx";
import { drawCentre, element, showError } from "./page.js";

const SHOWN_LABELS = 5;

/** What the hub's config.json and preprocessor_config.json say. Without them, ImageNet's usual values hold. */
interface Settings {
  id2label?: Record<string, string>;
  image_mean?: number[];
  image_std?: number[];
  crop_pct?: number;
}

interface Classifier extends Settings {
  address: string;
  model: Model;
}

async function fetchSettings(url: URL): Promise<Settings> {
  const response = await fetch(url);
  return response.ok ? ((await response.json()) as Settings) : {};
}

/** `address` is a Hugging Face name, or that of an ONNX file with the settings beside it. */
async function load(context: Context, address: string, report: (text: string) => void): Promise<Classifier> {
  const isName = /^\w[\w.-]*\/[\w.-]+$/.test(address) && !address.endsWith(".onnx");
  const base = new URL(isName ? `https://huggingface.co/${address}/resolve/main/` : address, location.href);
  const model = await loadModel(context, isName ? new URL("onnx/model.onnx", base) : base, {
    onProgress: ({ loaded, total }) => {
      report(`Loading the model: ${(loaded / 1e6).toFixed(0)} of ${(total / 1e6).toFixed(0)} MB`);
    },
  });
  const [labels, scaling] = await Promise.all(
    ["config.json", "preprocessor_config.json"].map((name) => fetchSettings(new URL(name, base))),
  );
  return { ...labels, ...scaling, address, model };
}

/** Draws the middle of the picture, and gives its pixels. */
function crop(picture: ImageBitmap, side: number, share: number): Uint8ClampedArray {
  const canvas = element("picture", HTMLCanvasElement);
  canvas.width = canvas.height = side;
  canvas.hidden = false;
  const pen = canvas.getContext("2d", { willReadFrequently: true }) as CanvasRenderingContext2D;
  drawCentre(pen, picture, side, share);
  return pen.getImageData(0, 0, side, side).data;
}

async function classify(classifier: Classifier, picture: ImageBitmap): Promise<string[]> {
  const {
    model,
    id2label,
    image_mean = [0.485, 0.456, 0.406],
    image_std = [0.229, 0.224, 0.225],
  } = classifier;
  const { context } = model;
  const [[name, input] = ["", undefined]] = Object.entries(model.inputs);
  const declared = input?.shape?.at(-1);
  const side = typeof declared === "number" ? declared : 224;
  const bytes = crop(picture, side, classifier.crop_pct ?? 0.875);
  // The scaling before the model, and the softmax after it, fuse with it.
  const [shares, classes] = await context.scope(() => {
    const colours = context.tensor(bytes, [1, side, side, 4]).slice(3, 0, 3).astype("float32").divide(255);
    const pixels = colours.subtract(context.tensor(image_mean)).divide(context.tensor(image_std));
    const [logits] = Object.values(model.apply({ [name]: pixels.permute([0, 3, 1, 2]) }));
    if (!logits) throw new Error("The model has no output.");
    const best = logits.reshape([-1]).softmax().topK(Math.min(SHOWN_LABELS, logits.size));
    return Promise.all(best.map((tensor) => tensor.read()));
  });
  return Array.from(classes as BigInt64Array, (index, i) => {
    return `${(100 * Number(shares?.[i])).toFixed(1)}% ${id2label?.[String(index)] ?? `class ${index}`}`;
  });
}

export function startPictures(device: GPUDevice): void {
  const picker = element("picture-file", HTMLInputElement);
  const report = (text: string) => (element("picture-status", HTMLElement).textContent = text);
  let context: Context | undefined;
  let classifier: Classifier | undefined;
  let queue = Promise.resolve();

  async function show(file: File): Promise<void> {
    const address = element("picture-model", HTMLInputElement).value.trim();
    const list = element("labels", HTMLElement);
    showError("picture-error", "");
    list.replaceChildren();
    const picture = await createImageBitmap(file).catch(() => {
      throw new Error(`${file.name} is not a picture that this browser can read.`);
    });
    if (classifier?.address !== address) {
      classifier?.model.dispose();
      classifier = undefined;
      classifier = await load((context ??= await createContext({ device })), address, report);
    }
    report("Looking…");
    const start = performance.now();
    for (const label of await classify(classifier, picture))
      list.appendChild(document.createElement("li")).textContent = label;
    report(`${file.name}: ${(performance.now() - start).toFixed(0)} ms`);
  }

  function enqueue(file: File | undefined): void {
    if (!file) return;
    queue = queue
      .then(() => show(file))
      .catch((error: unknown) => {
        report("");
        showError("picture-error", error);
      });
  }

  picker.addEventListener("change", () => {
    enqueue(picker.files?.[0]);
    picker.value = "";
  });
  // A file that is dropped on another picker is that one's.
  for (const kind of ["dragover", "drop"] as const)
    document.addEventListener(kind, (event) => {
      const isForPicker = event.target instanceof HTMLInputElement && event.target.type === "file";
      if (isForPicker || !event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      if (kind === "drop") enqueue(event.dataTransfer.files[0]);
    });
  picker.disabled = false;
}
