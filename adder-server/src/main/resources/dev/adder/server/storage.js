// What the browser keeps. Where it is blocked or full, things last until the page is closed.
const PREFIX = "adder.";
const CHAT = "chat.";

class Shelf {
  #open;
  #unsaved = new Map();

  constructor(open) {
    this.#open = open;
  }

  get(name) {
    if (this.#unsaved.has(name)) return this.#unsaved.get(name);
    return this.#attempt((storage) => storage.getItem(PREFIX + name)) ?? "";
  }

  /** Keeps a text, or forgets an empty one, and says whether the browser did. */
  set(name, text) {
    const saved = this.#attempt((storage) => {
      if (text) storage.setItem(PREFIX + name, text);
      else storage.removeItem(PREFIX + name);
      return true;
    });
    if (saved) this.#unsaved.delete(name);
    else this.#unsaved.set(name, text);
    return saved === true;
  }

  names() {
    const saved = (this.#attempt(Object.keys) ?? []).filter((name) => name.startsWith(PREFIX));
    return [
      ...new Set([...saved.map((name) => name.slice(PREFIX.length)), ...this.#unsaved.keys()]),
    ];
  }

  #attempt(action) {
    try {
      return action(this.#open());
    } catch {
      return undefined;
    }
  }
}

export const browser = new Shelf(() => localStorage);
export const tab = new Shelf(() => sessionStorage);

export function newChat() {
  const id = crypto.getRandomValues(new Uint32Array(2)).join("-");
  return { version: 1, id, changed: 0, turns: [] };
}

export function readChat(id) {
  try {
    const chat = JSON.parse(browser.get(CHAT + id));
    return chat.turns.length > 0 ? chat : null;
  } catch {
    return null;
  }
}

/** Returns all chats, the latest first. */
export function listChats() {
  return browser
    .names()
    .filter((name) => name.startsWith(CHAT))
    .flatMap((name) => readChat(name.slice(CHAT.length)) ?? [])
    .sort((a, b) => b.changed - a.changed);
}

export function saveChat(chat) {
  // If another tab has gone on with this chat, both versions are kept.
  if ((readChat(chat.id)?.changed ?? chat.changed) !== chat.changed) chat.id = newChat().id;
  chat.changed = Math.max(Date.now(), chat.changed + 1);
  return browser.set(CHAT + chat.id, chat.turns.length > 0 ? JSON.stringify(chat) : "");
}

export function deleteChat(id) {
  browser.set(CHAT + id, "");
}
