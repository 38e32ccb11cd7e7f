// A form that picks a model for one task, and says what to ask of it.

export class Choices {
  #form;
  #task;
  #models = [];

  constructor(form, task, onChange) {
    this.#form = form;
    this.#task = task;
    this.query = this.#read();
    form.onsubmit = (event) => event.preventDefault();
    form.onchange = ({ target }) => {
      if (target.name === "model") form.elements.version.value = "";
      this.#offerVersions();
      if (!form.reportValidity()) return;
      this.query = this.#read();
      onChange();
    };
  }

  // A model that is loading again, as after a restart, stays on offer and stays chosen.
  offer(models) {
    const earlier = ({ name }) => this.#models.find((model) => model.name === name);
    this.#models = models
      .map((model) => (model.state === "loading" ? earlier(model) : model))
      .filter((model) => model?.task === this.#task && model.state === "ready");
    const options = this.#models.map(({ name }) => new Option(name));
    if (this.#task === "stylize") options.unshift(new Option("none", ""));
    else options[this.#models.findIndex((model) => model.default)]?.setAttribute("selected", "");
    replaceOptions(this.#form.elements.model, options);
    this.#offerVersions();
    if (this.#form.checkValidity()) this.query = this.#read();
  }

  #offerVersions() {
    const { model, version } = this.#form.elements;
    const [first, ...others] = this.#models.find(({ name }) => name === model.value)?.versions ?? [];
    const numbered = others.length ? [first, ...others].map((each) => new Option(each)) : [];
    replaceOptions(version, [new Option(first ? `default (${first})` : "default", ""), ...numbered]);
    version.disabled = !first;
  }

  #read() {
    return Object.fromEntries([...new FormData(this.#form)].filter(([, value]) => value));
  }
}

// Only if they differ, since replacing them closes a list that is open.
function replaceOptions(select, options) {
  const texts = (list) => Array.from(list, (option) => option.text).join("\n");
  if (texts(select.options) === texts(options)) return;
  const chosen = select.value;
  select.replaceChildren(...options);
  if (options.some((option) => option.value === chosen)) select.value = chosen;
}
