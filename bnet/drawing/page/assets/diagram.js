// Renders the diagram, and turns clicks on it into changes of the scene.

import { Box } from "./boxes.js";
import { Camera } from "./camera.js";
import { makeCard } from "./cards.js";
import { byId, changed, set } from "./dom.js";
import { nodesOf, openMember, toggle } from "./scene.js";
import { isSettled, state, update } from "./store.js";

const canvas = byId("canvas");
export const camera = new Camera(canvas);
let boxes = new Map(); // by key
let edges = [];

const boxAt = (element) => boxes.get(element.closest(".node")?.id);
const boxOf = (name) => boxes.get(nodesOf(state.board).get(name)?.box.key);

function layOut(board) {
  const svg = new DOMParser().parseFromString(board.svg, "image/svg+xml").documentElement;
  svg.querySelectorAll("title").forEach((title) => title.remove());
  svg.setAttribute("role", "group");
  const places = [...boxes.values()].map((box) => [box.shape.members[0][0], camera.offset(box.group)]);
  // Far out, the names of frames outgrow their room, and go above the boxes.
  for (const name of svg.querySelectorAll(".submodel text")) set(svg.querySelector(".graph").appendChild(name), "class", "frame-name");
  canvas.replaceChildren(svg);
  // All are measured before any is drawn, or the browser would lay the page out for each.
  const corners = board.boxes.map(({ key }) => svg.getElementById(key).querySelector("polygon").getBBox());
  boxes = new Map(board.boxes.map((shape, n) =>
    [shape.key, new Box(svg.getElementById(shape.key), corners[n], shape, board)]));
  edges = [...svg.querySelectorAll(".edge")].map((edge) => [edge, ...edge.id.split("-")]);
  const tops = [...boxes.values()].filter(({ shape }) => shape.isTop);
  if (!places.length) return camera.open(svg, (tops.length ? tops : [...boxes.values()]).map((box) => box.group));
  // The box that was nearest the middle stays where it was.
  const distance = ([, offset]) => Math.hypot(...offset);
  const [name, offset] = places.filter(([name]) => boxOf(name)).sort((a, b) => distance(a) - distance(b))[0] ?? [];
  camera.show(svg, boxOf(name)?.group, offset);
}

export function renderDiagram(state) {
  const { board, scene, shown, selected, reply, hint } = state;
  if (!board) return;
  if (changed(layOut, board)) layOut(board);
  const blamed = isSettled(state) ? reply.problems.flatMap(({ findings = [] }) => findings) : [];
  const culprits = new Set([hint?.node, ...blamed.map((number) => scene.findings[number]?.[1])].map(boxOf));
  const chosen = boxOf(selected);
  // Tab stops at one box only, so that the way to the panel is short and selects no other.
  const stop = chosen ?? boxes.values().next().value;
  for (const box of boxes.values()) {
    set(box.head, "tabindex", box === stop ? 0 : -1);
    if (changed(box, scene.findings, shown, hint)) box.render(makeCard(state, box.shape));
    box.group.classList.toggle("selected", box === chosen);
    box.group.classList.toggle("culprit", culprits.has(box));
  }
  for (const [edge, tail, head] of edges) {
    edge.classList.toggle("near", tail === chosen?.shape.key || head === chosen?.shape.key);
    edge.classList.toggle("cut", boxes.get(head)?.group.dataset.role === "set");
  }
}

function select(box) {
  if (box !== boxOf(state.selected)) update({ selected: openMember(state.scene, box.shape) });
}

export function goTo(name) {
  update({ selected: name });
  camera.centre(boxOf(name).group);
  return boxOf(name).head;
}

// A row that is too small to read, or for a finger, takes no finding: the click zooms in.
export function press(target) {
  const box = boxAt(target);
  if (!box) return;
  const row = target.closest(".row");
  if (camera.isTooSmall) camera.centre(row && !camera.isFar ? row : box.group);
  else if (row) toggle(openMember(state.scene, box.shape), row.dataset.state);
  select(box);
  if (!row) requestAnimationFrame(() => byId("details").scrollIntoView({ block: "nearest" }));
}

canvas.addEventListener("click", (event) => {
  // The second half of a double click that zoomed in would land on whatever came under it.
  if (event.detail < 2) canvas.dataset.began = camera.isTooSmall ? "far" : "near";
  if (!camera.dragged && (event.detail < 2 || canvas.dataset.began === "near")) press(event.target);
});
canvas.addEventListener("focusin", ({ target }) => {
  const box = boxAt(target);
  if (!box || !target.matches(":focus-visible")) return;
  camera.reveal(box.group);
  select(box);
});
