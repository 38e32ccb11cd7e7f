// Calls the service. Each failure becomes an Error whose message can be shown as it is.

import { Turns } from "./turns.js";

const AWAY = "The service is away or starting. Waiting for it…";
export const PATIENCE_S = 45; // longer than the service's default request_timeout
const LOOK_MS = 2000;
const MAX_TRIES = 4;
// The service runs styles one after another, so a second one would only use up its deadline.
const styleTurns = new Turns(1);
const otherTurns = new Turns(3);
const looks = new EventTarget();
let key = "";

export class NeedsKey extends Error {}
export class Away extends Error {}
export class BadFile extends Error {}
export class Busy extends Error {}
export class TooSlow extends Error {}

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
      const { models } = (await call("models", {}, PATIENCE_S)).body;
      if (!models.length) away(); // no worker is up
      onModels(models);
      looks.dispatchEvent(new CustomEvent("seen", { detail: models }));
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

// Waits for a service that is busy or away, or for its key, and tells `onWait` which.
// `patience` is the seconds that one try may take.
export async function upload({ route, query, model }, file, { signal, patience, onWait }) {
  const turns = route === "stylize" ? styleTurns : otherTurns;
  const url = `${route}?${new URLSearchParams(Object.entries(query).filter(([, value]) => value))}`;
  for (let tries = 1; ; tries++) {
    try {
      return await turns.take(() => call(url, { method: "POST", body: file, signal }, patience));
    } catch (error) {
      signal.throwIfAborted();
      const spent = tries >= MAX_TRIES && !(error instanceof NeedsKey);
      if (spent && error instanceof Away) throw error.cause;
      if (spent || ![Away, Busy, NeedsKey].includes(error.constructor)) throw error;
      onWait(error.message);
      await (error instanceof Busy ? sleep(1000 * error.cause * tries) : untilLoaded(model));
    }
  }
}

// A try during a restart could only fail, so none is made until the model has loaded.
async function untilLoaded(model) {
  const isLoading = ({ name, state }) => name === model && state === "loading";
  while ((await next("seen")).detail.some(isLoading));
}

async function call(url, request, patience) {
  if (/[^\x20-\x7e]/.test(key)) throw new NeedsKey("The API key is wrong.");
  const headers = key ? { Authorization: `Bearer ${key}` } : {};
  const timeout = new AbortController();
  const timer = setTimeout(() => timeout.abort(), 1000 * patience);
  const signal = AbortSignal.any([timeout.signal, request.signal].filter(Boolean));
  try {
    const reply = await fetch(url, { ...request, headers, signal }).catch(() => away());
    if (!reply.ok) await refuse(reply);
    const isJson = reply.headers.get("Content-Type") === "application/json";
    return { headers: reply.headers, body: await (isJson ? reply.json() : reply.blob()).catch(() => away()) };
  } catch (error) {
    throw timeout.signal.aborted ? new TooSlow(`There was no answer within ${patience} s.`) : error;
  } finally {
    clearTimeout(timer);
  }
}

async function refuse(reply) {
  const { status } = reply;
  const { code, detail = `The service answered with status ${status}.` } = await reply.json().catch(() => ({}));
  if (status === 401) throw new NeedsKey(key ? detail : "This service needs an API key.");
  if (status === 504) throw new TooSlow(detail);
  if (code === "not_ready" || (status > 501 && !code)) away(new Error(detail)); // a proxy gives no code
  if (status === 503 && code !== "model_failed") {
    throw new Busy(detail, { cause: Number(reply.headers.get("Retry-After")) || 1 });
  }
  throw [400, 413, 415].includes(status) ? new BadFile(detail) : new Error(detail);
}

// `cause` is shown if every try fails this way although the service is up, as with an unreadable file.
function away(cause = new BadFile("This file can't be sent. It may be unreadable, or too large.")) {
  throw new Away(AWAY, { cause });
}
