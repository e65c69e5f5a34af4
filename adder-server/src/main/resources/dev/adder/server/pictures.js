// Pictures as data URLs. They are too large for the storage of chats, which holds only their ids.
import { element } from "./markdown.js";

const AS_IT_IS = /^image\/(jpeg|png|webp)$/;
const MOST_BYTES = 2 << 20;
const LONGEST_SIDE = 2048;
const urls = new Map();

const settled = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

async function inStore(action) {
  const opening = indexedDB.open("adder.pictures", 1);
  opening.onupgradeneeded = () => opening.result.createObjectStore("urls");
  const database = await settled(opening);
  try {
    return await settled(action(database.transaction("urls", "readwrite").objectStore("urls")));
  } finally {
    database.close();
  }
}

// Every turn sends all of a chat's pictures again, so a large one is made smaller.
function asJpeg(bitmap) {
  const scale = Math.min(1, LONGEST_SIDE / Math.max(bitmap.width, bitmap.height));
  const [width, height] = [bitmap.width, bitmap.height].map((side) => Math.ceil(side * scale));
  const canvas = element("canvas", [], { width, height });
  const context = Object.assign(canvas.getContext("2d"), {
    fillStyle: "white",
    imageSmoothingQuality: "high",
  });
  context.fillRect(0, 0, width, height);
  context.drawImage(bitmap, 0, 0, width, height);
  return canvas.toDataURL("image/jpeg", 0.92);
}

function asItIs(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result);
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });
}

/** Reads a file, and returns its new id. */
export async function addPicture(file) {
  const bitmap = await createImageBitmap(file).catch(() => {
    throw new Error(
      `${file.name} is no picture that this browser reads. Attach a JPEG, PNG or WebP.`,
    );
  });
  const id = crypto.getRandomValues(new Uint32Array(2)).join("-");
  urls.set(
    id,
    AS_IT_IS.test(file.type) && file.size <= MOST_BYTES ? await asItIs(file) : asJpeg(bitmap),
  );
  return id;
}

export const savePictures = (ids) =>
  Promise.all(ids.map((id) => inStore((store) => store.put(urls.get(id), id))));

export async function urlOf(id) {
  const url = urls.get(id) ?? (await inStore((store) => store.get(id)).catch(() => undefined));
  if (!url) throw new Error("The browser has lost one of this chat's pictures. Start a new chat.");
  urls.set(id, url);
  return url;
}

/** Deletes the saved pictures that none of some chats shows. */
export async function keepOnly(listChats) {
  const saved = await inStore((store) => store.getAllKeys()).catch(() => []);
  const shown = new Set(
    listChats().flatMap((chat) => chat.turns.flatMap((turn) => turn.pictures ?? [])),
  );
  for (const id of saved.filter((each) => !shown.has(each)))
    await inStore((store) => store.delete(id));
}

export function pictureView(id) {
  const image = element("img", [], { alt: "Attached picture" });
  urlOf(id).then(
    (src) => Object.assign(image, { src }),
    () => Object.assign(image, { alt: "Lost picture" }),
  );
  return image;
}
