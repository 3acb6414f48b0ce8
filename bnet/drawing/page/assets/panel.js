// The side panel's findings, details and problems, and the line that says how current the picture is.

import { chooser, pin } from "./chooser.js";
import { byId, changed, fill, make, write } from "./dom.js";
import { counted, powerOfTen } from "./numerals.js";
import { findingText, isFixed, nodesOf, observe, retract, roleOf, valueOf } from "./scene.js";
import { isCurrent, isScene, isSettled, state as latest, update } from "./store.js";

const MOST_FINDINGS_LISTED = 200;
const MOST_MEMBERS_LISTED = 2000;
const FADE_MILLISECONDS = 100; // a quicker reply causes no flicker
let controls = [];
let fading = null;

function renderFindings(state) {
  const { scene: { findings }, reply } = state;
  const unused = new Map(isSettled(state) ? reply.unused : []);
  const blamed = new Set(isSettled(state) ? reply.problems.flatMap(({ findings = [] }) => findings) : []);
  const item = (finding, number) => {
    const text = findingText(state.board, finding);
    const why = unused.has(number) ? make("small", {}, `Not in use: ${unused.get(number)}`) : "";
    const button = make("button", { onclick: () => retract(finding), ariaLabel: `Retract ${text}` }, "×");
    const className = `line ${blamed.has(number) ? "culprit" : why ? "unused" : ""}`;
    return make("li", { className }, make("span", {}, text, why), button);
  };
  fill(byId("findings"), [findings, state.board, JSON.stringify([...unused, ...blamed])], () => {
    // The newest are first, where a long list shows them.
    const numbers = [...findings.keys()].reverse().filter((n, place) => place < MOST_FINDINGS_LISTED || blamed.has(n));
    const more = findings.length - numbers.length;
    return [...numbers.map((n) => item(findings[n], n)), more ? make("li", {}, `and ${counted(more)} more`) : ""];
  });
  byId("clear").disabled = !findings.length;
  const { earlier } = state.opening ?? {};
  byId("restore").hidden = !earlier || state.past.length > 0 || !isScene(earlier);
  const { log10, isDensity } = state.shown?.evidence ?? {};
  const evidence = state.shown ? `${isDensity ? "density of the evidence" : "P(evidence)"} = ${powerOfTen(log10)}` : "";
  const help = state.shown?.strategy ? "Click a line of the strategy to follow it, or a state to observe it."
    : "Click a state to observe it, and again to retract it. Pin a node to see what to observe next.";
  write(byId("evidence"), findings.length ? (isSettled(state) && !reply.beliefs ? "" : evidence) : help);
}

function memberMenu({ name, box: { members } }) {
  const place = members.findIndex(([member]) => member === name);
  const start = Math.max(0, place - MOST_MEMBERS_LISTED / 2);
  const choices = members.slice(start, start + MOST_MEMBERS_LISTED).map(([member]) => new Option(member, member, false, member === name));
  return make("select", { ariaLabel: "Member", onchange: ({ target }) => update({ selected: target.value }) }, ...choices);
}

function interventionSwitch({ name, box }) {
  const input = make("input", { type: "checkbox" });
  input.onchange = () => observe(name, valueOf(latest.scene, name), input.checked ? "do" : "given");
  const element = make("label", {}, input, " set by intervention");
  function render({ scene }) {
    element.hidden = !box.canBeSet || !isFixed(scene, name);
    input.checked = roleOf(scene, name) === "set";
  }
  return { element, render };
}

function table({ remark = "", grid }) {
  if (!grid) return [];
  const line = (tag, cells) => make("tr", {}, ...cells.map((cell, column) =>
    make(tag, { className: column < grid.label_columns ? "label" : "" }, cell)));
  return [
    make("p", {}, remark),
    make("div", { className: "scroll number" }, make("table", {}, line("th", grid.header), ...grid.rows.map((row) => line("td", row)))),
    make("p", {}, grid.rows_left_out ? `and ${counted(grid.rows_left_out)} more rows` : ""),
  ];
}

function renderDetails(state) {
  const node = state.board && nodesOf(state.board).get(state.selected);
  byId("details").hidden = !node;
  if (!node) return;
  fill(byId("node"), [node], () => {
    controls = [pin(node), chooser(node), interventionSwitch(node)];
    const [pinned, ...others] = controls.map(({ element }) => element);
    const name = node.box.members.length > 1 ? memberMenu(node) : node.name;
    return [make("h2", {}, name, make("small", {}, node.box.isTop ? "top event" : ""), pinned), make("p", {}, node.label === node.name ? "" : node.label), make("p", {}, node.description), ...others];
  });
  for (const control of controls) control.render(state);
  const details = state.details?.name === node.name ? state.details : null;
  fill(byId("table"), [details], () => table(details ?? {}));
}

function fade(status) {
  if (!changed(fade, status)) return;
  clearTimeout(fading);
  if (status === "working") fading = setTimeout(() => document.body.classList.add("faded"), FADE_MILLISECONDS);
  else document.body.classList.toggle("faded", status === "old");
}

// A quoted line and its carets scroll as one, since wrapping would part them.
function problem(text) {
  const parts = text.split(/(^\d* *\d+ \|.*\n *\| *\^+$\n?)/m);
  return make("pre", {}, ...parts.map((part, n) => (n % 2 ? make("span", { className: "excerpt" }, part) : part)));
}

function showCarets(excerpt) {
  const [quoted, carets] = excerpt.textContent.split("\n");
  excerpt.scrollLeft = (excerpt.scrollWidth * carets.indexOf("^")) / Math.max(quoted.length, carets.length) - excerpt.clientWidth / 3;
}

function renderStatus(state) {
  const { reply, failure, hint } = state;
  const isWorking = !isSettled(state) && !failure;
  const isOld = !isWorking && !isCurrent(state);
  document.body.dataset.status = isWorking ? "working" : isOld ? "old" : "current";
  fade(document.body.dataset.status);
  const old = state.shown ? "These numbers are old: see the message" : "No numbers: see the message";
  write(byId("status"), isWorking ? "Working…" : isOld ? old : "");
  const texts = [failure, hint?.text, ...(reply?.problems ?? []).map(({ text }) => text)].filter(Boolean);
  byId("problems").hidden = !texts.length;
  if (!changed(problem, JSON.stringify(texts))) return;
  byId("problems").replaceChildren(...texts.map(problem));
  byId("problems").querySelectorAll(".excerpt").forEach(showCarets);
}

export function renderPanel(state) {
  renderStatus(state);
  renderFindings(state);
  renderDetails(state);
  byId("undo").disabled = !state.past.length;
  byId("redo").disabled = !state.future.length;
  const { title = "bnet", description = "", notes = [], command = "" } = state.reply?.about ?? {};
  for (const element of [document.querySelector("title"), byId("title")]) write(element, title);
  byId("title").title = title;
  write(byId("description"), [description, ...notes].filter(Boolean).join("\n\n"));
  byId("about").hidden = !byId("description").textContent;
  write(byId("command"), command);
  byId("command-section").hidden = !command;
  byId("copy").disabled = !isSettled(state);
}
