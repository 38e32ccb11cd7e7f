import { Card } from "./card.js";
import { NeedsKey, call, useKey } from "./service.js";

const $ = (id) => document.getElementById(id);
const cards = [];
let nextLook;

function add(files) {
  const added = Array.from(files, (file) => new Card(file));
  $("cards").prepend(...added.map((card) => card.element));
  cards.push(...added);
  added.forEach(refresh);
}

function refresh(card) {
  card.classify($("classifier").value);
  card.stylize($("style").value);
}

function offer(select, options) {
  const chosen = select.value;
  select.replaceChildren(...options);
  if (options.some((option) => option.value === chosen)) select.value = chosen;
}

async function loadModels() {
  clearTimeout(nextLook);
  try {
    const { models } = await (await call("models")).json();
    $("key-form").hidden = true;
    showModels(models);
    if (models.length && models.every((model) => model.state !== "loading")) return;
  } catch (error) {
    $("status").textContent = error.message;
    if (error instanceof NeedsKey) {
      $("key-form").hidden = false;
      return $("key").focus();
    }
  }
  nextLook = setTimeout(loadModels, 2000);
}

function showModels(models) {
  const ready = (task) => models.filter((model) => model.task === task && model.state === "ready");
  const classifiers = ready("classify").map(({ name, default: first }) => new Option(name, name, first, first));
  offer($("classifier"), classifiers);
  offer($("style"), [new Option("none", ""), ...ready("stylize").map(({ name }) => new Option(name))]);
  const notes = models
    .filter((model) => model.state !== "ready")
    .map(({ name, state, detail }) => `${name} (${state}): ${detail ?? "waiting"}`);
  const runsOn = models.length ? `${models[0].devices.join(", ")} · ${models[0].runtime}` : "Starting…";
  $("status").textContent = [runsOn, ...notes].join(" · ");
}

$("pick").onclick = () => $("files").click();
$("files").onchange = ({ target }) => {
  add(target.files);
  target.value = ""; // so that the same file can be chosen again
};
$("classifier").onchange = () => cards.forEach((card) => card.classify($("classifier").value));
$("style").onchange = () => cards.forEach((card) => card.stylize($("style").value));
$("key-form").onsubmit = async (event) => {
  event.preventDefault();
  useKey($("key").value);
  await loadModels();
  if (!$("key-form").hidden) return;
  $("pick").focus();
  cards.forEach(refresh);
};

document.addEventListener("paste", (event) => add(event.clipboardData.files));
document.addEventListener("dragover", (event) => {
  event.preventDefault();
  $("drop").classList.add("over");
});
document.addEventListener("dragleave", () => $("drop").classList.remove("over"));
document.addEventListener("drop", (event) => {
  event.preventDefault();
  $("drop").classList.remove("over");
  if (!event.dataTransfer.files.length) $("status").textContent = "That was not a file. Save the picture first.";
  add(event.dataTransfer.files);
});

loadModels();
