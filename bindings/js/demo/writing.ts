// The controls for loading a model and generating text.
import { type Checkpoint, fromAddress, fromFiles } from "./checkpoint.js";
import { Model } from "./model.js";
import { element, showError } from "./page.js";

const input = (id: string) => element(id, HTMLInputElement);
const button = (id: string) => element(id, HTMLButtonElement);
const megabytes = (bytes: number) => (bytes / 1e6).toFixed(0);

export function startWriting(): void {
  const status = element("status", HTMLElement);
  const progress = element("progress", HTMLProgressElement);
  let model: Model | undefined;
  let task: AbortController | undefined;

  function updateControls(): void {
    button("load").disabled = input("files").disabled = Boolean(task);
    button("generate").disabled = Boolean(task) || !model;
    button("stop").disabled = !task;
    progress.hidden = !task;
  }

  async function run(work: (signal: AbortSignal) => Promise<void>): Promise<void> {
    const { signal } = (task = new AbortController());
    showError("model-error", "");
    updateControls();
    try {
      await work(signal);
    } catch (error) {
      status.textContent = signal.aborted ? "Stopped." : "";
      if (!signal.aborted) showError("model-error", error);
    }
    task = undefined;
    updateControls();
  }

  async function load(checkpoint: Checkpoint, signal: AbortSignal): Promise<void> {
    model?.destroy();
    model = undefined;
    model = await Model.load(checkpoint, {
      signal,
      report(stage, bytes) {
        status.textContent = bytes
          ? `${stage}: ${megabytes(bytes.loaded)} of ${megabytes(bytes.total)} MB`
          : `${stage}…`;
        if (bytes) progress.value = bytes.loaded / bytes.total;
        else progress.removeAttribute("value");
      },
    });
    status.textContent = `${checkpoint.name} is ready.`;
  }

  async function generate(signal: AbortSignal): Promise<void> {
    const prompt = element("prompt", HTMLTextAreaElement).value;
    const continuation = element("continuation", HTMLElement);
    const most = input("tokens").valueAsNumber;
    element("echo", HTMLElement).textContent = prompt;
    continuation.textContent = "";
    status.textContent = "Reading the prompt…";
    progress.removeAttribute("value");
    const times: number[] = [];
    let summary = "No tokens";
    for await (const text of model?.generate(prompt, most, input("temperature").valueAsNumber) ?? []) {
      const count = times.push(performance.now());
      // The first token's time is the prompt's.
      const rate = (1000 * (count - 1)) / (performance.now() - (times[0] ?? 0));
      status.textContent = summary = count > 1 ? `${count} tokens, ${rate.toFixed(1)} tokens/s` : "1 token";
      continuation.textContent = text;
      progress.value = count / most;
      if (signal.aborted) break;
    }
    status.textContent = `${signal.aborted ? "Stopped" : "Done"}: ${summary}`;
  }

  const onSubmit = (id: string, work: (signal: AbortSignal) => Promise<void>) => {
    element(id, HTMLFormElement).addEventListener("submit", (event) => {
      event.preventDefault();
      void run(work);
    });
  };
  onSubmit("choose", (signal) => load(fromAddress(input("address").value.trim(), signal), signal));
  onSubmit("write", generate);
  input("files").addEventListener("change", () => {
    const files = [...(input("files").files ?? [])];
    // So that picking the same files again counts as a change.
    input("files").value = "";
    if (files.length) void run((signal) => load(fromFiles(files), signal));
  });
  button("stop").addEventListener("click", () => task?.abort());
  updateControls();
}
