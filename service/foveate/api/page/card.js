// One picture with its labels and its styled version. Text goes in through textContent only.

import { upload } from "./service.js";

const fromTemplate = (id) => document.getElementById(id).content.firstElementChild.cloneNode(true);

export class Card {
  #file;
  #requests = new Map(); // the latest one for each route
  #part = (selector) => this.element.querySelector(selector);

  constructor(file, onRemove) {
    this.#file = file;
    this.element = fromTemplate("card");
    this.#part("h2").textContent = file.name;
    this.#part(".remove").ariaLabel = `Remove ${file.name}`;
    this.#part(".remove").onclick = onRemove;
    this.#part("input").oninput = ({ target }) => this.element.style.setProperty("--styled", `${target.value}%`);
    // Browsers can't draw every format, and don't turn all the others upright.
    this.#ask("preview", {}, ({ body }) => (this.#part(".before").src = URL.createObjectURL(body)));
  }

  classify(query) {
    if (this.#isAsked("classify", query)) return;
    this.#part("ol").replaceChildren();
    this.#part(".labelled-by").textContent = this.#part(".times").textContent = "";
    this.#ask("classify", query, async ({ headers, body }, signal) => {
      const { model, version, predictions } = JSON.parse(await body.text());
      if (signal.aborted) return;
      const none = predictions.length ? "" : ": no label reaches the threshold";
      this.#part(".labelled-by").textContent = `${model}, version ${version}${none}`;
      this.#part("ol").replaceChildren(...predictions.map(bar));
      this.#part(".times").textContent = stageTimes(headers);
    });
  }

  stylize(query) {
    if (this.#isAsked("stylize", query)) return;
    const after = this.#part(".after");
    after.hidden = this.#part(".style").hidden = true;
    URL.revokeObjectURL(after.src);
    if (!query.model) return this.#forget("stylize");
    this.#ask("stylize", query, ({ headers, body }) => {
      const model = headers.get("X-Model");
      after.src = this.#part(".save").href = URL.createObjectURL(body);
      after.alt = `${this.#file.name} in the style ${model}`;
      this.#part(".styled-by").textContent = `${model}, version ${headers.get("X-Model-Version")}`;
      this.#part(".save").download = `${model}-${this.#file.name.replace(/\.\w+$/, "")}.jpg`;
      after.hidden = this.#part(".style").hidden = false;
    });
  }

  remove() {
    for (const route of this.#requests.keys()) this.#forget(route);
    for (const image of this.element.querySelectorAll("img")) URL.revokeObjectURL(image.src);
    this.element.remove();
  }

  #isAsked(route, query) {
    const request = this.#requests.get(route);
    return JSON.stringify(request?.query) === JSON.stringify(query) && !request.error;
  }

  #forget(route) {
    this.#requests.get(route)?.controller.abort();
    this.#requests.delete(route);
    this.#showState();
  }

  async #ask(route, query, draw) {
    this.#forget(route);
    const request = { query, controller: new AbortController(), busy: true };
    const { signal } = request.controller;
    const update = (state) => Object.assign(request, state) && this.#showState();
    this.#requests.set(route, request);
    this.#showState();
    try {
      const reply = await upload(route, query, this.#file, signal, (waiting) => update({ waiting }));
      if (!signal.aborted) await draw(reply, signal);
    } catch (error) {
      request.error = error.message;
    }
    update({ busy: false, waiting: "" });
  }

  #showState() {
    const requests = [...this.#requests.values()];
    // Each message once: a bad file fails every request alike.
    const messages = (kind) => [...new Set(requests.map((request) => request[kind]))].join(" ").trim();
    this.#part(".error").textContent = messages("error");
    this.#part(".waiting").textContent = messages("waiting");
    this.#part(".no-preview").hidden = !this.#requests.get("preview")?.error;
    this.element.ariaBusy = requests.some((request) => request.busy);
  }
}

function bar({ label, score }, _, all) {
  // A model with no activation gives scores of any size.
  const shares = all.every((each) => each.score >= 0 && each.score <= 1);
  const item = fromTemplate("prediction");
  item.querySelector(".label").textContent = label;
  item.querySelector(".score").textContent = shares ? `${(100 * score).toFixed(1)}%` : score.toPrecision(4);
  item.querySelector("meter").value = score;
  item.querySelector("meter").hidden = !shares;
  return item;
}

function stageTimes(headers) {
  const stages = (headers.get("Server-Timing") ?? "").matchAll(/(\w+);dur=([\d.]+)/g);
  return Array.from(stages, ([, stage, ms]) => `${stage}\u00a0${Number(ms).toFixed(1)}\u00a0ms`).join(" · ");
}
