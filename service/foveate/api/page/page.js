import { Card } from "./card.js";
import { Choice } from "./choices.js";
import { Away, NeedsKey, useKey, watch } from "./service.js";

const NOTICE_MS = 5000;
const TASKS = ["classify", "embed", "stylize"];

const $ = (id) => document.getElementById(id);
const cards = new Set();
const [first, second, style] = ["first", "second", "style"].map((id) => new Choice($(id), refresh));
let ranking = readRanking();
let offered = [];
let lastSeen;
let noticeTimer;

function add(files) {
  const added = Array.from(files, (file) => {
    const card = new Card(file, choices(), () => remove([card]));
    cards.add(card);
    return card;
  });
  $("cards").prepend(...added.map((card) => card.element));
  showNotice("");
}

function remove(unwanted) {
  const neighbour = unwanted.length === 1 && unwanted[0].element.nextElementSibling;
  for (const card of unwanted) {
    card.remove();
    cards.delete(card);
  }
  (neighbour ? neighbour.querySelector(".remove") : $("pick")).focus({ preventScroll: true });
}

function readRanking() {
  return Object.fromEntries([...new FormData($("ranking"))].filter(([, value]) => value));
}

function choices() {
  return { models: [first.pick, second.pick], ranking, style: style.pick };
}

function refresh() {
  $("cards").classList.toggle("comparing", Boolean(first.pick && second.pick));
  cards.forEach((card) => card.choose(choices()));
}

function offer(models) {
  // A model that is loading again, as after a restart, stays on offer and stays chosen.
  const earlier = ({ name }) => offered.find((model) => model.name === name);
  offered = models
    .map((model) => (model.state === "loading" ? earlier(model) : model))
    .filter((model) => model?.state === "ready");
  const styles = offered.filter(({ tasks }) => tasks.includes("stylize"));
  const others = offered.filter((model) => !styles.includes(model));
  const mainTask = TASKS.find((task) => models.some(({ tasks }) => tasks.includes(task)));
  const usual = models.find((model) => model.default_for.includes(mainTask))?.name;
  first.offer(others, usual);
  second.offer(others);
  style.offer(styles, usual);
  $("ranking").hidden = !others.some(({ tasks }) => tasks.includes("classify"));
}

function showStatus(text, alarming) {
  if ($("status").textContent !== text) $("status").textContent = text; // or it is read out again
  $("status").classList.toggle("error", alarming);
}

function showNotice(text) {
  $("notice").textContent = text;
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => $("notice").replaceChildren(), NOTICE_MS);
}

function showModels(models) {
  if ($("key-form").contains(document.activeElement)) $("pick").focus();
  $("key-form").hidden = true;
  const notes = models
    .filter((model) => model.state !== "ready")
    .map(({ name, state, detail }) => `${name} (${state}): ${detail ?? "waiting"}`);
  showStatus([models[0].devices.join(", "), models[0].runtime, ...notes].join(" · "), false);
  offer(models);
  refresh();

  // What failed before may work once the service has restarted or its models have changed.
  if (models.some(({ state }) => state === "loading")) return;
  const seen = JSON.stringify(models, ["name", "state", "digest", "versions"]);
  if (seen !== lastSeen) cards.forEach((card) => card.retry());
  lastSeen = seen;
}

function showError(error) {
  showStatus(error.message, !(error instanceof Away));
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
$("ranking").onchange = () => {
  if (!$("ranking").reportValidity()) return;
  ranking = readRanking();
  refresh();
};

document.addEventListener("paste", (event) => add(event.clipboardData.files));
document.addEventListener("dragstart", (event) => event.preventDefault()); // the page's own parts are no files
document.addEventListener("dragover", (event) => {
  event.preventDefault();
  $("drop").classList.add("over");
});
document.addEventListener("dragleave", () => $("drop").classList.remove("over"));
document.addEventListener("drop", (event) => {
  event.preventDefault();
  $("drop").classList.remove("over");
  add(event.dataTransfer.files);
  if (!event.dataTransfer.files.length) showNotice("That was not a file. Save the picture first.");
});

watch(showModels, showError);
