// The page is an ordinary client of the server's OpenAI routes.

async function request(path, key, options = {}) {
  const headers = options.body instanceof FormData ? {} : { "Content-Type": "application/json" };
  if (/[^ -~]/.test(key))
    throw new Error("The API key has a letter that is not ASCII. Correct it under Settings.");
  if (key) headers.Authorization = `Bearer ${key}`;
  const response = await fetch(path, { ...options, headers }).catch(unreachable);
  if (response.ok) return response;
  if (response.status === 401)
    throw new Error(
      key
        ? "The API key is wrong. Correct it under Settings."
        : "This server needs an API key. Enter it under Settings.",
    );
  // A proxy answers in a form of its own.
  const { error } = (await response.json().catch(() => null)) ?? {};
  const refusal = failure(
    error,
    `The server answered with HTTP ${response.status}. Try again shortly.`,
  );
  throw Object.assign(refusal, { isFinal: [400, 413].includes(response.status) });
}

function unreachable(error) {
  if (error.name === "AbortError") throw error;
  throw new Error("The server cannot be reached. Is it still running?");
}

function failure(error, fallback) {
  return new Error(
    error?.code === "context_length_exceeded"
      ? "This is more than the model can read. Shorten the message, or start a new chat."
      : (error?.message ?? fallback),
  );
}

export async function listModels(key) {
  return (await (await request("v1/models", key)).json()).data;
}

export async function transcribe(model, recording, key) {
  const body = new FormData();
  body.set("model", model);
  body.set("file", recording);
  const response = await request("v1/audio/transcriptions", key, { method: "POST", body });
  return (await response.json()).text;
}

/** Yields the chunks of an answer. */
export async function* stream(path, key, body, signal) {
  const response = await request(path, key, {
    method: "POST",
    body: JSON.stringify({ ...body, stream: true, stream_options: { include_usage: true } }),
    signal,
  });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  const read = () => reader.read().catch(unreachable);
  let pending = "";
  for (let part = await read(); !part.done; part = await read()) {
    const lines = (pending + part.value).split("\n");
    pending = lines.pop();
    for (const line of lines.filter((each) => each.startsWith("data: "))) {
      if (line === "data: [DONE]") return;
      const chunk = JSON.parse(line.slice(6));
      if (chunk.error) throw failure(chunk.error, "The answer failed. Try again.");
      yield chunk;
    }
  }
  throw new Error("The connection closed before the answer ended.");
}
