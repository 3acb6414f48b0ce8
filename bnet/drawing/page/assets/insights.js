// Pinned nodes, what the last finding moved most, and what to observe next.

import { moments, summaryText } from "./cards.js";
import { byId, fill, make, set, write } from "./dom.js";
import { nodeLink } from "./finder.js";
import { counted, percent, probability, significant } from "./numerals.js";
import { findingText, isFixed, labelOf, nodesOf, togglePin } from "./scene.js";
import { isSettled } from "./store.js";
import { adviceKey, adviceTarget, baselineKey, lastFinding } from "./sync.js";

const MOST_LISTED = 5;
const NOISE = 1e-9;
const RARE = 0.01; // a smaller probability is told to four digits
const MULTIPLIED = 0.1; // a probability that grows many times over counts as a move of this share
const SDS_OF_A_WHOLE_MOVE = 2.5; // a small shift of a normal by x sd moves a share of x / 2.5

const line = (link, text) => make("li", { className: "line" }, link, make("span", { className: "number" }, text));

function ranking({ box }, belief) {
  if (!belief) return [];
  const summary = box.form === "rows" ? "" : summaryText(box, belief);
  const order = [...box.states.keys()].sort((a, b) => belief[b] - belief[a]);
  const rows = order.map((n) => {
    const bar = make("i", { className: "number" });
    bar.style.width = `${100 * belief[n]}%`;
    return make("li", {}, make("span", { title: box.states[n] }, box.states[n]), make("b", {}, bar),
      make("span", { className: "number" }, probability(belief[n])));
  });
  return [make("p", { className: "number" }, summary), make("ol", {}, ...rows)];
}

function renderPins({ scene, board, shown }) {
  const nodes = scene.pins.map((name) => nodesOf(board).get(name)).filter(Boolean);
  const section = byId("pins");
  section.hidden = !nodes.length;
  section.closest("aside").classList.toggle("crowded", Boolean(nodes.length && shown?.strategy));
  fill(section, [scene.pins, board], () => nodes.map((node) => {
    const unpin = make("button", { ariaLabel: `Unpin ${node.name}`, onclick: () => togglePin(node.name) }, "×");
    return make("article", {}, make("h2", {}, nodeLink(node), unpin), make("div"));
  }));
  nodes.forEach((node, n) =>
    fill(section.children[n].lastChild, [shown], () => ranking(node, shown?.beliefs[node.number])));
}

function shift(size, what, from, to, ...formats) {
  const text = formats.find((format) => format(from) !== format(to));
  return text ? [size, `${what}: ${text(from)} → ${text(to)}`] : [0];
}

const relative = (from, to) => Math.abs(to - from) / Math.max(Math.abs(from), Math.abs(to)) || 0;

// How far a belief moved, as a share of probability, and the words for it.
function move({ box }, before, after) {
  if (!before || !after) return [0];
  if (box.form === "value") return shift(relative(before.mean, after.mean), "expected", before.mean, after.mean, significant);
  if (box.form === "plot" && (box.values || !box.states.length)) {
    const [from, to] = [moments(box, before), moments(box, after)];
    const size = Math.min(1, Math.abs(to.mean - from.mean) / (SDS_OF_A_WHOLE_MOVE * from.sd));
    return shift(size, "mean", from.mean, to.mean, significant);
  }
  const sizes = after.map((p, n) => Math.max(Math.abs(p - before[n]), MULTIPLIED * relative(before[n], p)));
  // Of two states, the one that was rarer is the news.
  const n = sizes.length === 2 ? Number(before[1] < before[0])
    : sizes.reduce((best, size, other) => (size > sizes[best] ? other : best), 0);
  const formats = Math.max(before[n], after[n]) < RARE ? [probability] : [percent, probability];
  return shift(sizes[n], box.states[n], before[n], after[n], ...formats);
}

function movedLines({ scene, board, shown, baseline }) {
  if (!baseline.beliefs || baseline.board.key !== board.key) return [];
  const moves = [...nodesOf(board).values()].filter(({ name }) => !isFixed(scene, name))
    .map((node) => [node, ...move(node, baseline.beliefs[node.number], shown.beliefs[node.number])])
    .filter(([, size]) => size > NOISE).sort((a, b) => Math.round((b[1] - a[1]) / NOISE));
  const seen = new Set(); // a plate is listed once
  const lines = moves.filter(([{ box }]) => !seen.has(box) && seen.add(box))
    .filter(([{ box, name }], place) => place < MOST_LISTED || box.isTop || scene.pins.includes(name))
    .map(([node, , text]) => line(nodeLink(node), text));
  const [, total] = shown.strategy && baseline.strategy ? shift(0, "in all", baseline.strategy.worth, shown.strategy.worth, significant) : [];
  if (total) lines.unshift(line("Expected utility", total));
  return lines.length ? lines : [make("li", {}, "Nothing else moved enough to show.")];
}

function adviceLines({ board, advice: { refusal, ranking = [], notes = [] } }) {
  const useful = ranking.filter(([, bits]) => bits > 0);
  const link = (name) => (nodesOf(board).has(name) ? nodeLink(nodesOf(board).get(name)) : `${name} (not drawn)`);
  const lines = useful.slice(0, MOST_LISTED).map(([name, bits]) => line(link(name), `${significant(bits)} bits`));
  const more = useful.length - lines.length;
  const last = refusal ?? (more ? `and ${counted(more)} more` : lines.length ? "" : "No ranked node tells more about it.");
  return [...lines, ...[last, ...notes.map((note) => `Note: ${note}`)].filter(Boolean).map((text) => make("li", {}, make("small", {}, text)))];
}

// A list keeps its place, faded and marked, until its successor is ready.
function renderList(id, state, key, answer, heading, lines) {
  const section = byId(id);
  const isReady = key !== null && answer?.key === key;
  set(section, "aria-busy", !isReady);
  if (isSettled(state)) section.hidden = key === null;
  if (key !== null) write(section.querySelector("h2"), heading());
  if (isReady) fill(section.querySelector("ul"), [answer, state.scene.pins], () => lines(state));
}

export function renderInsights(state) {
  if (!state.board) return;
  renderPins(state);
  renderList("moved", state, baselineKey(state), state.baseline,
    () => `Moved most by ${findingText(state.board, lastFinding(state))}`, movedLines);
  renderList("advice", state, adviceKey(state), state.advice,
    () => `Observe next, for ${labelOf(state.board, adviceTarget(state))}`, adviceLines);
}
