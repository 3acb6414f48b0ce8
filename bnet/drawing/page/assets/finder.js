// The searchable list of nodes.

import { chooser, pin } from "./chooser.js";
import { goTo } from "./diagram.js";
import { byId, fill, make } from "./dom.js";
import { counted } from "./numerals.js";
import { nodesOf } from "./scene.js";
import { state, update } from "./store.js";

const MOST_LISTED = 120;
const search = byId("search");
let controls = [];

const plain = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().replace(/[\s_]+/g, " ").trim();

// Exact names and titles come first, then those that hold every word, then nodes with such a state or description.
function matches(board, text) {
  const wanted = plain(text);
  const holds = (words) => wanted.split(" ").every((word) => words.includes(word));
  const byState = new Set(board.boxes.filter((box) => box.form === "rows" && box.states.map(plain).some(holds)));
  const rank = ({ name, title, label, description, box }) => {
    if (wanted && [name, title].map(plain).includes(wanted)) return 1;
    return holds(plain(`${name} ${label}`)) ? 2 : byState.has(box) ? 3 : holds(plain(`${name} ${label} ${description}`)) ? 4 : 0;
  };
  const ranked = [...nodesOf(board).values()].map((node) => [rank(node), node]).filter(([rank]) => rank);
  return ranked.sort((a, b) => a[0] - b[0]).map(([, node]) => node);
}

export function nodeLink({ name, label }, onclick = () => goTo(name)) {
  return make("button", { className: "link", title: name, onclick }, label);
}

function visit(name) {
  update({ search: null });
  goTo(name).focus();
}

function build(board, text) {
  const found = matches(board, text);
  controls = [];
  const items = found.slice(0, MOST_LISTED).map((node) => {
    const [pinned, states] = [pin(node), chooser(node)];
    controls.push(pinned, states);
    const name = node.title ? make("small", {}, node.name) : "";
    const heading = make("div", { className: "line" }, nodeLink(node, () => visit(node.name)), name, pinned.element);
    const item = make("li", {}, heading, make("p", {}, node.description), states.element);
    item.dataset.node = node.name;
    return item;
  });
  const more = found.length - items.length;
  const remark = !found.length ? `No match for “${text}” in the diagram.` : more ? `and ${counted(more)} more; type to narrow the list` : "";
  return [make("ul", {}, ...items), make("p", { role: "status" }, remark)];
}

export function renderFinder(state) {
  const isOpen = state.search !== null && state.board !== null;
  byId("finder").hidden = !isOpen;
  if (state.search === null) search.value = "";
  if (!isOpen) return;
  fill(byId("found"), [state.board, state.search], () => build(state.board, state.search));
  for (const control of controls) control.render(state);
}

const openList = () => update({ search: search.value });

export function startSearch() {
  search.focus();
  search.select();
  openList();
}

// The focus alone opens no list, or Tab would go through all of it on the way to the diagram.
for (const type of ["input", "click"]) search.addEventListener(type, openList);
search.addEventListener("keydown", (event) => {
  if (!["Enter", "ArrowDown"].includes(event.key) || !state.board) return;
  event.preventDefault();
  if (state.search === null) return openList();
  if (event.key === "ArrowDown") return byId("found").querySelector("button")?.focus();
  const [first] = matches(state.board, search.value);
  if (first) visit(first.name);
});
byId("close-finder").onclick = () => byId("canvas").focus();
byId("canvas").addEventListener("focusin", () => state.search === null || update({ search: null }));
