// The chat page.
import { AnswerView } from "./answer.js";
import { listModels, stream, transcribe } from "./client.js";
import { canRecord, record } from "./dictation.js";
import { element } from "./markdown.js";
import { addPicture, keepOnly, pictureView, savePictures, urlOf } from "./pictures.js";
import { browser, deleteChat, listChats, newChat, readChat, saveChat, tab } from "./storage.js";

const byId = (id) => document.getElementById(id);
const fields = byId("settings").querySelector("form").elements;
const NUMBERS = ["temperature", "top_p", "max_tokens"];
// The key lasts only as long as the tab.
const shelfFor = (name) => (name === "key" ? tab : browser);
const setting = (name) => shelfFor(name).get(name);
let chat = readChat(tab.get("open")) ?? newChat();
let uses = new Map();
let seeing = new Set();
let running = null;
let following = true;
let speechModel;
let stopRecording = null;
// It is kept until its text has come, so that a failure loses nothing.
let recording = null;
let attached = [];

function complain(message) {
  byId("problem").textContent = message;
}

function save(changed) {
  if (!saveChat(changed))
    complain("The browser's storage is full or blocked, so this chat will end with the page.");
  tab.set("open", chat.id);
}

function setDraft(text) {
  byId("message").value = text;
  browser.set("draft", text);
}

function setAttached(ids) {
  attached = ids;
  const remove = (id) =>
    element("button", [pictureView(id)], {
      type: "button",
      ariaLabel: "Remove the picture",
      title: "Remove",
      onclick: () => setAttached(attached.filter((other) => other !== id)),
    });
  byId("attached").replaceChildren(...ids.map(remove));
}

async function attach(files) {
  complain("");
  for (const file of files)
    await addPicture(file).then(
      (id) => setAttached([...attached, id]),
      (error) => complain(error.message),
    );
  byId("message").focus();
}

// The second click of a double one would hit whatever has taken the button's place.
const onSingleClick = (action) => (event) => event.detail < 2 && action(event);

function button(label, action, properties = {}) {
  return element("button", [label], {
    type: "button",
    onclick: onSingleClick(action),
    ...properties,
  });
}

async function copy(text, { target }) {
  try {
    await navigator.clipboard.writeText(text);
    target.textContent = "Copied";
    setTimeout(() => target.replaceChildren("Copy"), 1500);
  } catch {
    complain("The browser does not let this page copy. Select the text instead.");
  }
}

function actions(turn, label, rewind) {
  const buttons = [
    button("Copy", (event) => copy(turn.content, event)),
    button(label, rewind, { className: "rewinds" }),
  ];
  return element("div", buttons, { className: "actions" });
}

function questionView(turn, index) {
  const edit = () => {
    const box = element("textarea", [turn.content], { ariaLabel: "Edited message" });
    const resend = () =>
      (box.value.trim() || turn.pictures) &&
      answer([...chat.turns.slice(0, index), { ...turn, content: box.value }]);
    const buttons = [
      button("Cancel", () => article.replaceWith(questionView(turn, index))),
      button("Send again", resend, { className: "rewinds" }),
    ];
    article.replaceChildren(box, element("div", buttons, { className: "actions" }));
    box.focus();
  };
  const pictures = turn.pictures
    ? [element("div", turn.pictures.map(pictureView), { className: "pictures" })]
    : [];
  const content = element("div", [...pictures, turn.content], { className: "content" });
  const article = element("article", [content, actions(turn, "Edit", edit)], { className: "user" });
  return article;
}

function answerView(turn, index) {
  const view = new AnswerView(turn);
  view.article.append(actions(turn, "Retry", () => answer(chat.turns.slice(0, index))));
  return view;
}

function draw() {
  following = true;
  byId("log").replaceChildren(
    ...chat.turns.map((turn, index) =>
      turn.role === "user" ? questionView(turn, index) : answerView(turn, index).article,
    ),
  );
}

function open(other) {
  running?.abort();
  chat = other;
  tab.set("open", chat.id);
  complain("");
  draw();
  byId("message").focus();
}

async function asMessage({ role, content, pictures }) {
  if (!pictures) return { role, content };
  const parts = (await Promise.all(pictures.map(urlOf))).map((url) => ({
    type: "image_url",
    image_url: { url },
  }));
  return { role, content: [...parts, { type: "text", text: content }] };
}

async function ask(turns, signal) {
  const body = { model: byId("model").value };
  for (const name of NUMBERS.filter(setting)) body[name] = Number(setting(name));
  const chats = uses.get(body.model) !== "completions";
  const system = setting("system").trim() ? [{ role: "system", content: setting("system") }] : [];
  // A model with no chat template continues the message.
  const prompt = [...system, turns.at(-1)].map((each) => each.content).join("\n\n");
  if (!chats && turns.at(-1).pictures)
    throw new Error("This model only continues text. Remove the picture, or choose another model.");
  if (chats)
    body.messages = await Promise.all(
      [...system, ...turns].filter((turn) => turn.content || turn.pictures).map(asMessage),
    );
  else Object.assign(body, { prompt, max_tokens: body.max_tokens ?? 256 });
  return stream(
    chats ? "v1/chat/completions" : "v1/completions",
    setting("key").trim(),
    body,
    signal,
  );
}

function setRunning(controller) {
  running = controller;
  const focused = [byId("send"), byId("stop"), document.body].includes(document.activeElement);
  byId("send").hidden = controller !== null;
  byId("stop").hidden = controller === null;
  byId("log").classList.toggle("answering", controller !== null);
  if (focused) byId("message").focus();
}

/** Answers some turns, which become the chat's. If no answer comes, the chat stays as it was. */
async function answer(turns) {
  if (running) return;
  const [own, before, turn] = [chat, chat.turns, AnswerView.emptyTurn()];
  const view = answerView(turn, turns.length);
  view.article.ariaBusy = "true";
  complain("");
  own.turns = turns;
  // An edit is saved only with its answer, since it replaces later turns.
  if (turns.length > before.length) save(own);
  draw();
  byId("log").append(view.article);
  setRunning(new AbortController());
  try {
    for await (const chunk of await ask(turns, running.signal)) {
      view.take(chunk);
      if (turn.tokens > 0 && own.turns === turns) own.turns = [...turns, turn];
    }
  } catch (error) {
    turn.note = error.name === "AbortError" ? "stopped" : "failed";
    if (turn.note === "failed") complain(error.message);
  }
  view.draw();
  view.article.ariaBusy = "false";
  if (own.turns === turns) takeBack(own, before);
  if (own.deleted !== true) save(own);
  setRunning(null);
}

// The message is not lost, and can be sent again.
function takeBack(own, before) {
  const question = own.turns.at(-1);
  own.turns = before;
  if (!before.includes(question)) {
    setDraft([question.content, byId("message").value].filter(Boolean).join("\n\n"));
    setAttached([...(question.pictures ?? []), ...attached]);
  }
  if (own === chat) draw();
}

function send() {
  const content = byId("message").value;
  const pictures = attached;
  if (running || !(content.trim() || pictures.length)) return;
  setDraft("");
  setAttached([]);
  answer([...chat.turns, { role: "user", content, ...(pictures.length > 0 && { pictures }) }]);
  savePictures(pictures).catch(() =>
    complain("The browser's storage is full or blocked, so the pictures will end with the page."),
  );
}

async function dictate() {
  const control = byId("dictate");
  if (control.ariaBusy === "true") return;
  control.ariaBusy = "true";
  complain("");
  try {
    if (stopRecording || recording) await writeDown();
    else stopRecording = await record();
  } catch (error) {
    complain(error.message);
  }
  control.textContent = stopRecording ? "Finish" : recording ? "Try again" : "Dictate";
  control.ariaBusy = "false";
}

async function writeDown() {
  byId("dictate").textContent = "Writing";
  recording ??= await stopRecording();
  stopRecording = null;
  const text = await transcribe(speechModel, recording, setting("key").trim()).catch((error) => {
    if (error.isFinal) recording = null;
    throw error;
  });
  recording = null;
  if (text) setDraft([byId("message").value, text].filter(Boolean).join(" "));
  else complain("No speech was heard. Check the microphone.");
  byId("message").focus();
}

function drawChats() {
  const rows = listChats().map((each) => {
    const title = each.turns[0].content.slice(0, 100) || "A picture";
    const reopen = () => {
      byId("chats").close();
      if (each.id !== chat.id) open(each);
    };
    const remove = () => {
      deleteChat(each.id);
      keepOnly(listChats);
      if (each.id === chat.id) {
        chat.deleted = true;
        open(newChat());
      }
      drawChats();
    };
    return element("li", [
      button(title, reopen, { className: "title", ariaCurrent: String(each.id === chat.id) }),
      button("Delete", remove, { ariaLabel: `Delete ${title}` }),
    ]);
  });
  byId("chat-list").replaceChildren(
    ...(rows.length ? rows : [element("li", ["There are none yet."])]),
  );
}

async function drawModels() {
  try {
    const all = await listModels(setting("key").trim());
    const models = all.filter((model) => ["chat", "completions"].includes(model.use));
    speechModel = all.find((model) => model.use === "transcriptions")?.id;
    byId("dictate").hidden = !(speechModel && canRecord);
    const chosen =
      models.find((model) => model.id === browser.get("model")) ??
      models.find((model) => model.use === "chat");
    seeing = new Set(models.filter((model) => model.sees).map((model) => model.id));
    uses = new Map(models.map((model) => [model.id, model.use]));
    byId("model").replaceChildren(
      ...models.map((model) => new Option(model.id, model.id, false, model === chosen)),
    );
    offerAttaching();
    complain(models.length ? "" : "This server has no model that writes text.");
  } catch (error) {
    complain(error.message);
  }
}

function offerAttaching() {
  byId("attach").hidden = !seeing.has(byId("model").value);
}

function closeSettings() {
  for (const name of ["system", "key", ...NUMBERS]) {
    if (fields[name].checkValidity()) shelfFor(name).set(name, fields[name].value);
  }
  drawModels();
}

function followTheEnd() {
  const scroller = byId("scroller");
  let top = 0;
  // Only scrolling up lets go of the end. Growing text, or a growing box, does not.
  scroller.addEventListener("scroll", () => {
    const isAtEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 8;
    following = isAtEnd || (following && scroller.scrollTop >= top);
    top = scroller.scrollTop;
  });
  const resizes = new ResizeObserver(() => {
    if (following) scroller.scrollTop = scroller.scrollHeight;
  });
  resizes.observe(scroller);
  resizes.observe(byId("log"));
}

byId("composer").addEventListener("submit", (event) => event.preventDefault());
// A click leaves the focus in the message, or the next space typed would press Stop.
for (const id of ["send", "stop"])
  byId(id).addEventListener("mousedown", (event) => event.preventDefault());
byId("send").addEventListener("click", onSingleClick(send));
byId("stop").addEventListener(
  "click",
  onSingleClick(() => running?.abort()),
);
byId("message").addEventListener("input", () => browser.set("draft", byId("message").value));
byId("message").addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  send();
});
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape" && !document.querySelector("dialog[open]")) running?.abort();
});
addEventListener(
  "pagehide",
  () => running && chat.turns.at(-1)?.role === "assistant" && save(chat),
);
byId("model").addEventListener("change", () => browser.set("model", byId("model").value));
byId("model").addEventListener("change", offerAttaching);
byId("dictate").addEventListener("click", onSingleClick(dictate));
byId("attach").addEventListener("click", () => byId("files").click());
byId("files").addEventListener("change", ({ target }) => {
  attach([...target.files]);
  target.value = "";
});
// Text that is copied from a document often comes with a picture of itself.
byId("message").addEventListener("paste", ({ clipboardData }) => {
  if (clipboardData.files.length > 0 && !clipboardData.types.includes("text/plain"))
    attach([...clipboardData.files]);
});
addEventListener(
  "dragover",
  (event) => event.dataTransfer.types.includes("Files") && event.preventDefault(),
);
addEventListener("drop", (event) => {
  if (event.dataTransfer.files.length === 0) return;
  event.preventDefault();
  attach([...event.dataTransfer.files]);
});
byId("clear").addEventListener("click", () => open(newChat()));
byId("open-chats").addEventListener("click", () => {
  drawChats();
  byId("chats").showModal();
});
byId("open-settings").addEventListener("click", () => {
  for (const name of ["system", "key", ...NUMBERS]) fields[name].value = setting(name);
  byId("settings").showModal();
});
byId("settings").addEventListener("close", closeSettings);
followTheEnd();
setDraft(browser.get("draft"));
open(chat);
drawModels();
keepOnly(listChats);
