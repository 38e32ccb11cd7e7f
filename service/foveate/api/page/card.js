// One picture, with the models' answers and its styled version.

import { drawAnswer, titleOf, verdict } from "./answers.js";
import { connectEdge } from "./edge.js";
import { Region } from "./region.js";
import { Requests } from "./requests.js";
import { Busy, TooSlow } from "./service.js";
import { fromTemplate } from "./template.js";

const USUAL_MAX_SIDE = 2048; // the service's default for a styled picture
const LEAST_SIDE = 64; // a smaller styled picture is not worth offering

export class Card {
  element = fromTemplate("card");
  #name;
  #requests;
  #choices;
  #size; // of the upright picture, once the preview has told it
  #region;
  #maxSide; // of the styled picture, once the user has asked for a smaller one
  #answers = [null, null];
  #part = (selector) => this.element.querySelector(selector);

  constructor(file, choices, onRemove) {
    this.#name = file.name;
    this.#choices = choices;
    this.#requests = new Requests(file, () => this.#showState());
    this.#part("h2").textContent = this.#part("h2").title = file.name;
    this.#part(".retry").onclick = () => this.retry();
    this.#part(".crop").onclick = () => this.#region.toggle();
    this.#part(".box").addEventListener("keydown", ({ key }) => key === "Escape" && this.#part(".crop").focus());
    this.#part(".bits").onchange = () => this.choose(this.#choices);
    this.#part(".smaller").onclick = () => this.#styleSmaller();
    connectEdge(this.#part(".picture"));
    this.#part(".after").onload = () => this.#showStyledSize();

    // The next card slides under the pointer and takes the focus, so a repeat would remove it too.
    const remove = this.#part(".remove");
    remove.ariaLabel = `Remove ${file.name}`;
    remove.onclick = (event) => event.detail < 2 && onRemove();
    remove.addEventListener("keydown", (event) => event.repeat && event.preventDefault());

    this.choose(choices);
  }

  // `models` is a pair. Each of them, and `style`, is {model, version, digest} or null.
  choose(choices) {
    const { models, ranking, style } = (this.#choices = choices);
    const bits = this.#part(".bits select").value;
    const question = (route, pick, query) => ({ route, ...pick, title: titleOf(pick), query: { ...query, bits } });

    // Browsers can't draw every format, and don't turn all the others upright.
    const preview = { route: "preview", title: "The preview", query: { bits } };
    this.#requests.ask("preview", preview, (reply) => reply && this.#drawPreview(reply));
    models.forEach((pick, side) => {
      const query = pick && { model: `${pick.model}:${pick.version}`, ...ranking, box: this.#region?.box?.join() };
      this.#requests.ask(side, pick && question("analyze", pick, query), (reply) => this.#drawAnswers(side, reply));
    });
    const query = style && { model: style.model, version: style.version, max_side: this.#maxSide };
    this.#requests.ask("style", style && question("stylize", style, query), (reply) => this.#drawStyle(style, reply));
    this.#showState();
  }

  retry() {
    this.#requests.retry();
  }

  remove() {
    this.#requests.cancel();
    for (const image of this.element.querySelectorAll("img")) URL.revokeObjectURL(image.src);
    this.element.remove();
  }

  #drawPreview({ headers, body }) {
    this.#size = headers.get("X-Picture-Size").split("x").map(Number);
    URL.revokeObjectURL(this.#part(".before").src);
    this.#part(".before").src = URL.createObjectURL(body);
    this.element.style.setProperty("--ratio", this.#size[0] / this.#size[1]);
    this.#region ??= new Region(this.#part(".picture"), this.#size, () => this.#followRegion());
    this.#showStyledSize();
  }

  #followRegion() {
    const { box } = this.#region;
    this.#part(".crop").textContent = box ? "Use the whole picture" : "Label a region";
    this.#part(".corners").textContent = box ? `box=${box}` : "";
    this.choose(this.#choices);
  }

  #drawAnswers(side, reply) {
    this.#answers[side] = reply;
    const [first, second] = this.#answers;
    const columns = [first && drawAnswer(first, second), second && drawAnswer(second, first)];
    this.#part(".answers").replaceChildren(...columns.filter(Boolean));
    this.#part(".verdict").textContent = verdict(first, second);
  }

  #drawStyle(style, reply) {
    const after = this.#part(".after");
    for (const part of this.element.querySelectorAll(".styled")) part.hidden = !reply;
    URL.revokeObjectURL(after.src);
    if (!reply) return;
    after.src = this.#part(".save").href = URL.createObjectURL(reply.body);
    after.alt = `${this.#name} in the style ${style.model}`;
    this.#part(".styled-by").textContent = titleOf(style);
    this.#part(".save").download = `${style.model}-${this.#name.replace(/\.\w+$/, "")}.jpg`;
  }

  // Half the side is a quarter of the work.
  get #smallerSide() {
    const side = this.#maxSide ?? Math.min(USUAL_MAX_SIDE, Math.max(...(this.#size ?? [Infinity])));
    return Math.floor(side / 2);
  }

  #styleSmaller() {
    this.#maxSide = this.#smallerSide;
    this.choose(this.#choices);
  }

  #showCures(error) {
    const styleError = this.#requests.errorOf("style");
    // A smaller size may itself be refused, where the service's max_side is lower still.
    const isTooLarge = styleError instanceof TooSlow || styleError instanceof Busy || (styleError && this.#maxSide);
    this.#part(".smaller").hidden = !isTooLarge || this.#smallerSide < LEAST_SIDE;
    this.#part(".smaller").textContent = `Style it at ${this.#smallerSide} pixels`;
    this.#part(".bits").hidden &&= !error.includes("`bits`");
    this.#part(".retry").hidden = !error;
  }

  #showStyledSize() {
    const { naturalWidth, naturalHeight } = this.#part(".after");
    const [styled, whole] = [[naturalWidth, naturalHeight], this.#size].map((size) => size?.join("\u00a0x\u00a0"));
    this.#part(".styled-size").textContent = whole && whole !== styled ? `${styled}, reduced from ${whole}` : styled;
  }

  #showState() {
    const { models, style } = this.#choices;
    const analyzed = models.some(Boolean);
    const error = this.#requests.errors.join("\n");
    this.#part(".error").textContent = error;
    this.#showCures(error);
    this.#part(".waiting").textContent = this.#requests.waiting;
    this.#part(".no-preview").hidden = !this.#requests.errorOf("preview");
    this.#part(".no-model").hidden = Boolean(analyzed || style || error || this.#requests.busy);
    this.#part(".region").hidden = !(this.#region?.box || (analyzed && this.#region));
    this.element.ariaBusy = this.#requests.busy;
  }
}
