import { Card } from "./card.js";
import { Choices } from "./choices.js";
import { NeedsKey, useKey, watch } from "./service.js";

const $ = (id) => document.getElementById(id);
const cards = new Set();
const labels = new Choices($("labels"), "classify", refresh);
const style = new Choices($("style"), "stylize", refresh);
let lastSeen;

function add(files) {
  const added = Array.from(files, (file) => {
    const card = new Card(file, () => remove([card]));
    cards.add(card);
    return card;
  });
  $("cards").prepend(...added.map((card) => card.element));
  $("notice").textContent = "";
  added.forEach(ask);
}

function remove(unwanted) {
  const neighbour = unwanted.length === 1 && unwanted[0].element.nextElementSibling;
  for (const card of unwanted) {
    card.remove();
    cards.delete(card);
  }
  (neighbour ? neighbour.querySelector(".remove") : $("pick")).focus({ preventScroll: true });
}

function ask(card) {
  card.classify(labels.query);
  card.stylize(style.query);
}

function refresh() {
  cards.forEach(ask);
}

function showStatus(text, alarming) {
  if ($("status").textContent !== text) $("status").textContent = text; // or it is read out again
  $("status").classList.toggle("error", alarming);
}

function showModels(models) {
  if ($("key-form").contains(document.activeElement)) $("pick").focus();
  $("key-form").hidden = true;
  if (!models.length) return showStatus("Starting…", false);
  const notes = models
    .filter((model) => model.state !== "ready")
    .map(({ name, state, detail }) => `${name} (${state}): ${detail ?? "waiting"}`);
  showStatus([models[0].devices.join(", "), models[0].runtime, ...notes].join(" · "), false);
  const seen = JSON.stringify(models);
  if (seen === lastSeen) return;
  lastSeen = seen;
  labels.offer(models);
  style.offer(models);
  refresh();
}

function showError(error) {
  showStatus(error.message, true);
  lastSeen = undefined;
  if (!(error instanceof NeedsKey)) return;
  $("key-form").hidden = false;
  $("key").focus();
}

$("pick").onclick = () => $("files").click();
$("clear").onclick = () => remove([...cards]);
$("files").onchange = ({ target }) => {
  add(target.files);
  target.value = ""; // so that the same file can be chosen again
};
$("key-form").onsubmit = (event) => {
  event.preventDefault();
  useKey($("key").value);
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
  add(event.dataTransfer.files);
  if (!event.dataTransfer.files.length) $("notice").textContent = "That was not a file. Save the picture first.";
});

watch(showModels, showError);
