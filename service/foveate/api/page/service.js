// Calls to the service. Each failure becomes an Error whose message can be shown as it is.

const MAX_TRIES = 5;
let key = "";

export class NeedsKey extends Error {}

export function useKey(newKey) {
  key = newKey.trim();
}

export async function call(route, query = {}, file = undefined) {
  if (/[^\x20-\x7e]/.test(key)) throw new NeedsKey("The API key is wrong.");
  const request = {
    method: file ? "POST" : "GET",
    headers: key ? { Authorization: `Bearer ${key}` } : {},
    body: file,
  };
  for (let tries = 1; ; tries++) {
    const reply = await fetch(`${route}?${new URLSearchParams(query)}`, request).catch(() => {
      throw new Error("The service can't be reached, or the file can't be read.");
    });
    if (reply.ok) return reply;
    const { detail } = await reply.json().catch(() => ({}));
    if (reply.status === 401) throw new NeedsKey(key ? detail : "This service needs an API key.");
    if (reply.status !== 503 || tries === MAX_TRIES) {
      throw new Error(detail ?? `The service answered with status ${reply.status}.`);
    }
    await new Promise((resume) => setTimeout(resume, 1000 * (reply.headers.get("Retry-After") ?? 1)));
  }
}

export function stageTimes(reply) {
  const stages = (reply.headers.get("Server-Timing") ?? "").matchAll(/(\w+);dur=([\d.]+)/g);
  return Array.from(stages, ([, stage, ms]) => `${stage}\u00a0${Number(ms).toFixed(1)}\u00a0ms`).join(" · ");
}
