import { type Context, NoAdapterError, createContext } from "treadle";
import { startField } from "./field.js";
import { element, showError } from "./page.js";
import { createParticles } from "./particles.js";
import { startPictures } from "./pictures.js";
import { startWriting } from "./writing.js";

async function animate(context: Context, device: GPUDevice): Promise<void> {
  const count = context.info.isSoftware ? 20_000 : 200_000;
  const drawFrame = await createParticles(context, device, element("particles", HTMLCanvasElement), count);
  const pause = element("pause", HTMLButtonElement);
  const isPaused = () => pause.textContent === "Play";
  const setPaused = (paused: boolean) => (pause.textContent = paused ? "Play" : "Pause");
  pause.addEventListener("click", () => setPaused(!isPaused()));
  pause.disabled = false;
  setPaused(matchMedia("(prefers-reduced-motion: reduce)").matches);

  for (let frames = 1; ; frames++) {
    drawFrame();
    element("frames", HTMLElement).textContent =
      `${count.toLocaleString("en")} particles, frame ${frames}, ${context.stats().bytesDownloaded} bytes read back`;
    // A slow device must not be given frames faster than it draws them.
    await Promise.all([device.queue.onSubmittedWorkDone(), new Promise(requestAnimationFrame)]);
    while (isPaused())
      await new Promise((resume) => {
        pause.addEventListener("click", resume, { once: true });
      });
  }
}

function adviceWithoutWebGpu(): string {
  if (!isSecureContext)
    return "Browsers offer it only to secure pages: open this one at an address that starts with https://.";
  if (!("gpu" in navigator))
    return "This browser does not have it. Try the latest Chrome, Edge, Safari or Firefox.";
  return "This browser has it, but cannot use it with your graphics card. Turn on hardware acceleration in the browser's settings, update the graphics driver, or try another browser.";
}

try {
  const context = await createContext();
  const device = context.device as GPUDevice;
  element("adapter", HTMLElement).textContent = `Running on ${context.info.name}.`;
  startWriting();
  startPictures(device);
  startField(await createContext({ device }), device);
  await animate(context, device).catch((error: unknown) => {
    showError("particles-error", `The particles have stopped; reload the page. ${String(error)}`);
  });
} catch (error) {
  const message = `This page cannot run here. It needs WebGPU, which lets a page use your graphics card. ${adviceWithoutWebGpu()}`;
  showError("error", error instanceof NoAdapterError ? message : error);
  document.querySelector("main")?.setAttribute("hidden", "");
}
