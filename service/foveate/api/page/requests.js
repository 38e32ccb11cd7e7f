// One file's requests to the service. Each has a slot, in which a new request cancels the last.

import { BadFile, PATIENCE_S, TooSlow, upload } from "./service.js";

export class Requests {
  #file;
  #onChange;
  #slots = new Map();

  constructor(file, onChange) {
    this.#file = file;
    this.#onChange = onChange;
  }

  // `question` is null, or has a `route`, a `query` and the `title` that its errors bear.
  // `draw` gets null at once, and then the reply.
  ask(slot, question, draw) {
    const last = this.#slots.get(slot);
    if (JSON.stringify(question) === JSON.stringify(last?.question ?? null)) return;
    last?.controller.abort();
    this.#slots.delete(slot);
    draw(null);
    if (question) this.#send(slot, question, draw, PATIENCE_S);
    this.#onChange();
  }

  // A request that took too long gets twice the time, since the service's limit may be higher.
  retry() {
    for (const [slot, { question, draw, error, patience }] of this.#slots) {
      if (error) this.#send(slot, question, draw, error instanceof TooSlow ? 2 * patience : patience);
    }
    this.#onChange();
  }

  cancel() {
    this.#slots.forEach(({ controller }) => controller.abort());
  }

  get busy() {
    return [...this.#slots.values()].some((request) => request.busy);
  }

  get waiting() {
    return [...this.#slots.values()].find((request) => request.waiting)?.waiting ?? "";
  }

  // A bad file fails every request alike, so that is said once. Any other error names its request.
  get errors() {
    const failed = [...this.#slots.values()].filter(({ error }) => error);
    const text = ({ error, question }) => (error instanceof BadFile ? "" : `${question.title}: `) + error.message;
    return [...new Set(failed.map(text))];
  }

  errorOf(slot) {
    return this.#slots.get(slot)?.error;
  }

  async #send(slot, question, draw, patience) {
    const request = { question, draw, patience, controller: new AbortController(), busy: true };
    const { signal } = request.controller;
    const update = (state) => {
      Object.assign(request, state);
      this.#onChange();
    };
    this.#slots.set(slot, request);
    try {
      const reply = await upload(question, this.#file, { signal, patience, onWait: (waiting) => update({ waiting }) });
      if (!signal.aborted) draw(reply);
    } catch (error) {
      request.error = error;
    }
    update({ busy: false, waiting: "" });
  }
}
