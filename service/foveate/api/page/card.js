// One picture with its labels and its styled version. Text goes in through textContent only.

import { call, stageTimes } from "./service.js";

const fromTemplate = (id) => document.getElementById(id).content.firstElementChild.cloneNode(true);

export class Card {
  #file;
  #latest = {};
  #part = (selector) => this.element.querySelector(selector);

  constructor(file) {
    this.#file = file;
    this.element = fromTemplate("card");
    this.#part("h2").textContent = file.name;
    const before = this.#part(".before");
    before.onerror = () => {
      before.hidden = true; // most browsers can't draw HEIC or TIFF
      this.#part(".no-preview").hidden = false;
    };
    // As an SVG, the file could run script if it were opened in a tab of its own.
    before.src = URL.createObjectURL(file.slice(0, file.size, "image/jpeg"));
    this.#part("input").oninput = ({ target }) =>
      this.element.style.setProperty("--split", `${target.value}%`);
  }

  classify(model) {
    this.#part("ol").replaceChildren();
    this.#part(".times").textContent = "";
    return this.#ask(".label-error", async () => {
      const reply = await call("classify", { model }, this.#file);
      const { predictions } = await reply.json();
      return () => {
        this.#part("ol").replaceChildren(...predictions.map(bar));
        this.#part(".times").textContent = stageTimes(reply);
      };
    });
  }

  stylize(model) {
    const after = this.#part(".after");
    after.hidden = this.#part(".compare").hidden = true;
    URL.revokeObjectURL(after.src);
    return this.#ask(".style-error", async () => {
      if (!model) return () => {};
      const picture = await (await call("stylize", { model }, this.#file)).blob();
      return () => {
        after.src = this.#part(".save").href = URL.createObjectURL(picture);
        after.alt = `${this.#file.name} in the style ${model}`;
        this.#part(".save").download = `${model}-${this.#file.name.replace(/\.\w+$/, "")}.jpg`;
        after.hidden = this.#part(".compare").hidden = false;
      };
    });
  }

  // `request` returns what draws its answer, which is skipped if a newer request has begun.
  async #ask(errorPart, request) {
    this.#latest[errorPart] = request;
    this.#part(errorPart).textContent = "";
    this.element.ariaBusy = true;
    const draw = await request().catch((error) => () => {
      this.#part(errorPart).textContent = error.message;
    });
    if (this.#latest[errorPart] !== request) return;
    draw();
    const styleError = this.#part(".style-error"); // a bad file fails both requests alike
    styleError.hidden = styleError.textContent === this.#part(".label-error").textContent;
    delete this.#latest[errorPart];
    this.element.ariaBusy = Object.keys(this.#latest).length > 0;
  }
}

function bar({ label, score }) {
  const item = fromTemplate("prediction");
  item.querySelector(".label").textContent = label;
  item.querySelector(".score").textContent = `${(100 * score).toFixed(1)}%`;
  item.querySelector("meter").value = score;
  return item;
}
