// The chat page. It is an ordinary client of the server's OpenAI routes.
import { element, render } from "./markdown.js";

const byId = (id) => document.getElementById(id);
const fields = byId("settings").querySelector("form").elements;
const NUMBERS = ["temperature", "top_p", "max_tokens"];
let history = [];
let uses = new Map();
let running = null;

async function request(path, options = {}) {
  const headers = { "Content-Type": "application/json" };
  if (fields.key.value) headers.Authorization = `Bearer ${fields.key.value}`;
  const response = await fetch(path, { ...options, headers });
  if (response.status === 401)
    throw new Error("This server needs an API key. Enter it under Settings.");
  if (!response.ok) throw new Error((await response.json()).error.message);
  return response;
}

async function* chunks(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let pending = "";
  for (let part = await reader.read(); !part.done; part = await reader.read()) {
    const lines = (pending + part.value).split("\n");
    pending = lines.pop();
    for (const line of lines.filter((each) => each.startsWith("data: "))) {
      if (line === "data: [DONE]") return;
      const chunk = JSON.parse(line.slice(6));
      if (chunk.error) throw new Error(chunk.error.message);
      yield chunk;
    }
  }
  throw new Error("The connection closed before the answer ended.");
}

function complain(error) {
  byId("problem").textContent =
    error instanceof TypeError
      ? "The server cannot be reached. Is it still running?"
      : error.message;
}

/** One answer on the page. It is drawn at most once a frame. */
class AnswerView {
  content = "";
  reasoning = "";
  tokens = 0;
  note = "";
  #first = 0;
  #last = 0;
  #drawn = "";
  #pending = false;
  #thoughts = element("div");
  #fold = element("details", [element("summary", ["Reasoning"]), this.#thoughts], { hidden: true });
  #body = element("div", [], { className: "content" });
  #figures = element("p", ["Reading…"], { className: "figures" });
  article = element("article", [this.#fold, this.#body, this.#figures], {
    className: "assistant",
    ariaBusy: "true",
  });

  take(chunk) {
    const choice = chunk.choices[0] ?? {};
    const content = choice.delta?.content ?? choice.text ?? "";
    const reasoning = choice.delta?.reasoning_content ?? "";
    if (content || reasoning) {
      this.#last = performance.now();
      this.#first ||= this.#last;
      this.tokens++;
    }
    this.content += content;
    this.reasoning += reasoning;
    this.tokens = chunk.usage?.completion_tokens ?? this.tokens;
    if (choice.finish_reason === "length") this.note = "cut short";
    if (!this.#pending && this.tokens > 0) {
      this.#pending = true;
      requestAnimationFrame(() => this.draw());
    }
  }

  draw() {
    const scroller = byId("scroller");
    const following = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 60;
    this.#pending = false;
    this.#fold.hidden = !this.reasoning;
    this.#thoughts.textContent = this.reasoning;
    if (this.#drawn !== this.content) this.#body.replaceChildren(...render(this.content));
    this.#drawn = this.content;
    const seconds = (this.#last - this.#first) / 1000;
    const speed = seconds > 0 ? `${((this.tokens - 1) / seconds).toFixed(1)} tokens a second` : "";
    this.#figures.textContent = [`${this.tokens} tokens`, speed, this.note]
      .filter(Boolean)
      .join(" · ");
    if (following) scroller.scrollTop = scroller.scrollHeight;
  }
}

function ask(messages, signal) {
  const body = {
    model: byId("model").value,
    stream: true,
    stream_options: { include_usage: true },
  };
  for (const name of NUMBERS.filter((each) => fields[each].value !== ""))
    body[name] = Number(fields[name].value);
  const chats = uses.get(body.model) !== "completions";
  const system = fields.system.value.trim()
    ? [{ role: "system", content: fields.system.value }]
    : [];
  // A model with no chat template continues the message.
  const prompt = [...system, messages.at(-1)].map((each) => each.content).join("\n\n");
  if (chats) body.messages = [...system, ...messages];
  else Object.assign(body, { prompt, max_tokens: body.max_tokens ?? 256 });
  return request(chats ? "v1/chat/completions" : "v1/completions", {
    method: "POST",
    body: JSON.stringify(body),
    signal,
  });
}

function setRunning(controller) {
  running = controller;
  const focused =
    document.activeElement === byId("send") || document.activeElement === byId("stop");
  byId("send").hidden = controller !== null;
  byId("stop").hidden = controller === null;
  if (focused) byId("message").focus();
}

async function send() {
  const text = byId("message").value;
  if (running || !text.trim()) return;
  const turns = history;
  const question = element("article", [text], { className: "user" });
  const view = new AnswerView();
  byId("message").value = byId("problem").textContent = "";
  byId("log").append(question, view.article);
  byId("scroller").scrollTop = byId("scroller").scrollHeight;
  setRunning(new AbortController());
  turns.push({ role: "user", content: text });
  try {
    for await (const chunk of chunks(await ask(turns, running.signal))) view.take(chunk);
  } catch (error) {
    view.note = error.name === "AbortError" ? "stopped" : "failed";
    if (view.note === "failed") complain(error);
  }
  if (view.note === "failed" && view.tokens === 0) {
    // The message is not lost, and can be sent again.
    turns.pop();
    question.remove();
    view.article.remove();
    byId("message").value = [text, byId("message").value].filter(Boolean).join("\n\n");
  } else {
    turns.push({ role: "assistant", content: view.content });
  }
  view.draw();
  view.article.ariaBusy = "false";
  setRunning(null);
}

async function listModels() {
  try {
    const models = (await (await request("v1/models")).json()).data.filter(
      (model) => model.use !== "embeddings",
    );
    const chosen = byId("model").value;
    uses = new Map(models.map((model) => [model.id, model.use]));
    byId("model").replaceChildren(
      ...models.map((model) => new Option(model.id, model.id, false, model.id === chosen)),
    );
    byId("problem").textContent = models.length ? "" : "This server gives only embeddings.";
  } catch (error) {
    complain(error);
  }
}

// The key lasts only as long as the tab.
const storageFor = (name) => (name === "key" ? sessionStorage : localStorage);
for (const name of ["system", "key", ...NUMBERS]) {
  fields[name].value = storageFor(name).getItem(`adder.${name}`) ?? "";
  fields[name].addEventListener("input", () =>
    storageFor(name).setItem(`adder.${name}`, fields[name].value),
  );
}

byId("composer").addEventListener("submit", (event) => {
  event.preventDefault();
  send();
});
byId("message").addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  send();
});
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape" && !byId("settings").open) running?.abort();
});
byId("stop").addEventListener("click", () => running?.abort());
byId("clear").addEventListener("click", () => {
  running?.abort();
  history = [];
  byId("log").replaceChildren();
  byId("problem").textContent = "";
  byId("message").focus();
});
byId("open-settings").addEventListener("click", () => byId("settings").showModal());
byId("settings").addEventListener("close", listModels);
listModels();
byId("message").focus();
