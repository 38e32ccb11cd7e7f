// Calls to the service. Each failure becomes an Error whose message can be shown as it is.

const LOOK_MS = 2000;
const MAX_LOST_TRIES = 4;
const looks = new EventTarget();
let key = "";

export class NeedsKey extends Error {}
class Away extends Error {}
class Busy extends Error {}

const sleep = (ms) => new Promise((resume) => setTimeout(resume, ms));
const next = (type) => new Promise((resume) => looks.addEventListener(type, resume, { once: true }));

export function useKey(newKey) {
  key = newKey.trim();
  looks.dispatchEvent(new Event("key"));
}

// Looks at the models for as long as the page is open, which also tells when the service is back.
export async function watch(onModels, onError) {
  for (;;) {
    try {
      onModels((await (await send("models")).json()).models);
      looks.dispatchEvent(new Event("seen"));
    } catch (error) {
      onError(error);
      if (error instanceof NeedsKey) {
        await next("key");
        continue;
      }
    }
    await sleep(LOOK_MS);
  }
}

// Waits for a service that is busy or away, or for its key. `onWait` is told which.
export async function upload(route, query, file, signal, onWait) {
  for (let lost = 0; ; ) {
    try {
      const reply = await send(`${route}?${new URLSearchParams(query)}`, { method: "POST", body: file, signal });
      return { headers: reply.headers, body: await reply.blob().catch(away) };
    } catch (error) {
      signal.throwIfAborted();
      // A file that can't be read fails as if the service were away, but does so every time.
      if (error instanceof Away && ++lost === MAX_LOST_TRIES) {
        throw new Error("This file can't be sent. It may be unreadable, or too large.");
      }
      if (![Away, Busy, NeedsKey].includes(error.constructor)) throw error;
      onWait(error.message);
      await (error instanceof Busy ? sleep(1000 * error.cause) : next("seen"));
    }
  }
}

async function send(url, request = {}) {
  if (/[^\x20-\x7e]/.test(key)) throw new NeedsKey("The API key is wrong.");
  const headers = key ? { Authorization: `Bearer ${key}` } : {};
  const reply = await fetch(url, { ...request, headers }).catch(away);
  if (reply.ok) return reply;
  const { code, detail } = await reply.json().catch(() => ({}));
  if (reply.status === 401) throw new NeedsKey(key && detail ? detail : "This service needs an API key.");
  if (reply.status > 501 && !code) away(); // a proxy answers for it
  if (reply.status === 503 && code !== "model_failed") {
    throw new Busy(detail, { cause: Number(reply.headers.get("Retry-After")) || 1 });
  }
  throw new Error(detail ?? `The service answered with status ${reply.status}.`);
}

function away() {
  throw new Away("The service is away. Reconnecting…");
}
