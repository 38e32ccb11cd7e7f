// Draws replies of /analyze side by side, and marks where two of them differ.

import { fromTemplate } from "./template.js";

const NUMBERS_SHOWN = 4;

export const titleOf = ({ model, version }) => `${model}, version ${version}`;

export function drawAnswer(reply, rival) {
  const { results } = reply.body;
  const column = fromTemplate("answer");
  column.querySelector("h3").textContent = titleOf(results[0]);
  column.querySelector(".times").textContent = stageTimes(reply.headers);
  const outputs = results.map((result) => drawOutput(result, counterpart(result, reply, rival), results.length > 1));
  column.querySelector("h3").after(...outputs);
  return column;
}

export function verdict(first, second) {
  if (!first || !second) return "";
  const [ourTitle, theirTitle] = [first, second].map(({ body }) => titleOf(body.results[0]));
  if (ourTitle === theirTitle) return `Both sides are ${ourTitle}. Choose another to compare it with.`;
  const pairs = first.body.results
    .map((result) => [result.predictions, counterpart(result, first, second)])
    .filter(([ours, theirs]) => ours && theirs);
  // A threshold may have hidden a best label.
  if (!pairs.length || pairs.flat().some((list) => !list.length)) return "";
  const agree = pairs.every(([ours, theirs]) => ours[0].label === theirs[0].label);
  return agree ? "The best labels agree." : "The best labels differ.";
}

// The rival's predictions for the same output. Where each has only one, its name does not matter.
function counterpart(result, reply, rival) {
  const [ours, theirs] = [reply, rival].map((each) => each?.body.results.filter((one) => one.predictions) ?? []);
  if (ours.length === 1 && theirs.length === 1) return theirs[0].predictions;
  return theirs.find(({ output }) => output === result.output)?.predictions;
}

function drawOutput({ output, predictions, embedding }, theirs, named) {
  const part = fromTemplate("output");
  const note = part.querySelector("p");
  part.querySelector("h4").textContent = named ? output : "";
  if (embedding) {
    const first = embedding.slice(0, NUMBERS_SHOWN).map((number) => number.toPrecision(3));
    note.textContent = `A vector of ${embedding.length} numbers, which starts with ${first.join(", ")}.`;
  } else if (!predictions.length) {
    note.textContent = "No label reaches the threshold.";
  } else {
    part.querySelector("ol").append(...predictions.map((each) => drawBar(each, predictions, theirs)));
  }
  return part;
}

function drawBar(prediction, ours, theirs) {
  const { label, score } = prediction;
  const shares = areShares(ours);
  const item = fromTemplate("prediction");
  item.querySelector(".label").textContent = label;
  item.querySelector(".score").textContent = shares ? percent(score, ours[0].score) : score.toPrecision(4);
  item.querySelector("meter").value = score;
  item.querySelector("meter").hidden = !shares;
  item.querySelector("mark").textContent = theirs ? difference(prediction, shares, theirs) : "";
  return item;
}

// A zero-shot model's best score can be under 1%, and its scores then keep two significant digits.
function percent(share, best) {
  return `${best < 0.01 ? Number((100 * share).toPrecision(2)) : (100 * share).toFixed(1)}%`;
}

function difference({ index, label, score }, shares, theirs) {
  const namesakes = theirs.filter((each) => each.label === label); // ImageNet has two cranes
  const match = namesakes.find((each) => each.index === index) ?? namesakes[0];
  if (!match) return "only here";
  if (shares !== areShares(theirs)) return "";
  const gap = score - match.score;
  const size = shares ? (100 * Math.abs(gap)).toFixed(1) : Math.abs(gap).toPrecision(2);
  return Number(size) ? `${gap > 0 ? "+" : "-"}${size}` : "";
}

// A model with no activation gives scores of any size.
function areShares(predictions) {
  return predictions.every(({ score }) => score >= 0 && score <= 1);
}

function stageTimes(headers) {
  const stages = (headers.get("Server-Timing") ?? "").matchAll(/(\w+);dur=([\d.]+)/g);
  return Array.from(stages, ([, stage, ms]) => `${stage}\u00a0${Number(ms).toFixed(1)}\u00a0ms`).join(" · ");
}
