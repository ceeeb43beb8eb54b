// The controls for loading a model and writing with it.
import {
  type Conversation,
  type Finish,
  type Message,
  type Model,
  type ModelSource,
  type Reply,
  createContext,
  loadModel,
} from "treadle/llm";
import { element, showError } from "./page.js";

/** A longer text would take more of the device's memory than a page should. */
const MOST_TOKENS = 4096;
const FIRST_ROOM = 512;

const input = (id: string) => element(id, HTMLInputElement);
const button = (id: string) => element(id, HTMLButtonElement);
const say = (id: string, text: string) => (element(id, HTMLElement).textContent = text);
const megabytes = (bytes: number) => (bytes / 1e6).toFixed(0);
const counted = (count: number) => `${count.toLocaleString("en")} token${count === 1 ? "" : "s"}`;

interface Loaded {
  model: Model;
  conversation: Conversation;
  room: number;
}

async function load(source: ModelSource, signal: AbortSignal): Promise<Loaded> {
  const progress = element("progress", HTMLProgressElement);
  say("status", "Reading the settings…");
  // With a device of its own, the model does not depend on the canvas, and a new load follows a loss.
  const context = await createContext();
  try {
    const model = await loadModel(context, source, {
      signal,
      hub: new URLSearchParams(location.search).get("hub") ?? undefined,
      onProgress({ loaded, total }) {
        say("status", `Loading the weights: ${megabytes(loaded)} of ${megabytes(total)} MB`);
        progress.value = loaded / total;
      },
    });
    if (!signal.aborted) say("status", "Compiling the kernels…");
    progress.removeAttribute("value");
    const room = Math.min(model.contextLength, MOST_TOKENS);
    const conversation = model.conversation({ context: room, reserve: FIRST_ROOM });
    await context.compile();
    signal.throwIfAborted();
    return { model, conversation, room };
  } catch (error) {
    context.destroy();
    throw error;
  }
}

function ending(finish: Finish | undefined, summary: string, room: number): string {
  if (finish === "cancelled") return `Stopped: ${summary}`;
  if (finish === "context") return `Cut short, because the context of ${counted(room)} is full: ${summary}`;
  return `Done: ${summary}${finish === "length" ? "; that is as many as were asked for" : ""}`;
}

/** Shows the reply as it comes, and gives its text. */
async function show(reply: Reply, most: number, room: number, signal: AbortSignal): Promise<string> {
  signal.addEventListener("abort", reply.cancel.bind(reply));
  say("status", "Reading the prompt…");
  let [text, summary] = ["", "no tokens"];
  let first: { time: number; count: number } | undefined;
  const summarize = () => {
    const count = reply.tokens.length;
    // The first token's time is the prompt's.
    first ??= { time: performance.now(), count };
    const rate = (1000 * (count - first.count)) / (performance.now() - first.time);
    return (summary = `${counted(count)}${count > first.count ? `, ${rate.toFixed(1)} tokens/s` : ""}`);
  };
  for await (const piece of reply) {
    say("continuation", (text += piece));
    say("status", summarize());
    element("progress", HTMLProgressElement).value = reply.tokens.length / most;
  }
  say("status", ending(reply.finish, reply.tokens.length ? summarize() : summary, room));
  element("status", HTMLElement).classList.toggle("warning", reply.finish === "context");
  return text;
}

export function startWriting(): void {
  let loaded: Loaded | undefined;
  let task: AbortController | undefined;
  let messages: Required<Message>[] = [];

  function updateControls(): void {
    button("load").disabled = input("files").disabled = Boolean(task);
    button("generate").disabled = Boolean(task) || !loaded;
    input("chat").disabled = Boolean(task) || !loaded?.model.hasTemplate;
    button("clear").hidden = !input("chat").checked;
    button("clear").disabled = Boolean(task) || !messages.length;
    button("stop").disabled = !task || task.signal.aborted;
    say("generate", input("chat").checked ? "Send" : "Generate");
    say("stop", task?.signal.aborted ? "Stopping…" : "Stop");
    element("progress", HTMLElement).hidden = !task;
  }

  function clear(): void {
    messages = [];
    say("echo", say("continuation", ""));
    updateControls();
  }

  async function run(work: (signal: AbortSignal) => Promise<void>, ifFailed = ""): Promise<void> {
    const { signal } = (task = new AbortController());
    showError("model-error", "");
    element("status", HTMLElement).classList.remove("warning");
    element("progress", HTMLElement).removeAttribute("value");
    updateControls();
    try {
      await work(signal);
    } catch (error) {
      say("status", `${signal.aborted ? "Stopped. " : ""}${ifFailed}`.trim());
      if (!signal.aborted) showError("model-error", error);
    }
    task = undefined;
    updateControls();
  }

  // The old model goes only once the new one works.
  function choose(source: ModelSource): void {
    const replace = async (signal: AbortSignal) => {
      const next = await load(source, signal);
      loaded?.model.context.destroy();
      const { model, room } = (loaded = next);
      say("loaded", `Loaded: ${model.name} (${model.family}, up to ${counted(room)})`);
      say("status", `${model.name} is ready.`);
      input("chat").checked &&= model.hasTemplate;
      clear();
    };
    void run(replace, loaded ? `${loaded.model.name} is still loaded.` : "");
  }

  async function write({ conversation, room }: Loaded, signal: AbortSignal): Promise<void> {
    const prompt = element("prompt", HTMLTextAreaElement);
    const options = {
      tokens: input("tokens").valueAsNumber,
      temperature: input("temperature").valueAsNumber,
    };
    const chat = input("chat").checked ? [...messages, { role: "user", content: prompt.value }] : undefined;
    const reply = chat ? conversation.chat(chat, options) : conversation.generate(prompt.value, options);
    const turns = chat?.map(
      ({ role, content }) => `${role === "user" ? "You" : "Model"}: ${String(content)}\n\n`,
    );
    say("echo", turns ? `${turns.join("")}Model: ` : prompt.value);
    say("continuation", "");
    if (chat) prompt.value = "";
    const content = await show(reply, options.tokens, room, signal);
    if (chat) messages = [...chat, { role: "assistant", content }];
  }

  const onSubmit = (id: string, act: () => void) => {
    element(id, HTMLFormElement).addEventListener("submit", (event) => {
      event.preventDefault();
      if (!task) act();
    });
  };
  onSubmit("choose", () => {
    say("picked", "");
    choose(input("address").value.trim());
  });
  onSubmit("write", () => {
    if (loaded) void run(write.bind(undefined, loaded));
  });
  input("files").addEventListener("change", () => {
    const files = [...(input("files").files ?? [])];
    // So that picking the same files again counts as a change.
    input("files").value = "";
    if (!files.length) return;
    say("picked", `Picked: ${files.map(({ name }) => name).join(", ")}`);
    choose(files);
  });
  input("chat").addEventListener("change", clear);
  button("clear").addEventListener("click", clear);
  button("stop").addEventListener("click", () => {
    task?.abort();
    updateControls();
  });
  updateControls();
}
