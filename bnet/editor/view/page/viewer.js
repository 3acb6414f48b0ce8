// Keeps the findings and parameter values, and asks the server for everything else.

import { Box } from "./boxes.js";
import { Camera } from "./camera.js";
import { byId, showDetails, showFindings, showSliders } from "./panel.js";

const WATCH_MILLISECONDS = 250;
const PAN_PIXELS = 60;
const STOPPED = "bnet view has stopped. Start it again, and open the address that it prints.";

const camera = new Camera(byId("canvas"));
// A finding is [option, node, value], and a parameter [name, value, the file's value].
const inputs = { findings: [], parameters: [], layout: "" };
let boxes = [];
let selected = null; // a node's name
let stamp = "";
let busy = false;
let outdated = false;

async function ask(action, more = {}) {
  const response = await fetch(action, { method: "POST", body: JSON.stringify({ ...inputs, ...more }) });
  return response.json();
}

function showError(text) {
  byId("error").textContent = text;
  byId("error").hidden = !text;
}

// One request at a time. What changes meanwhile goes with the next, so a slider cannot lag behind.
async function refresh() {
  outdated = true;
  if (busy) return;
  busy = true;
  try {
    while (outdated) {
      outdated = false;
      show(await ask("state"));
    }
    describe();
  } catch {
    showError(STOPPED);
  }
  busy = false;
}

function show(reply) {
  stamp = reply.stamp;
  showError(reply.error);
  if (reply.findings && !outdated) {
    inputs.findings = reply.findings;
    inputs.parameters = inputs.parameters.filter(([name]) => reply.set.includes(name));
    document.title = byId("title").textContent = reply.title;
    byId("dropped").textContent = reply.dropped.map((why) => `Retracted: ${why}`).join("\n");
    byId("command").textContent = reply.command;
    showSliders(reply.sliders, setParameter);
  }
  byId("reset").hidden = !inputs.parameters.length;
  showFindings(inputs.findings, (gone) => setFindings(inputs.findings.filter((f) => f !== gone)));
  const hint = "Click a state to observe it, and again to retract it.";
  byId("evidence").textContent = inputs.findings.length ? reply.evidence ?? "" : hint;
  if (reply.layout) layOut(reply.layout);
  if (!reply.cards) return;
  reply.cards.forEach((card, number) => boxes[number].update(card));
  const cut = boxes.filter((_, number) => reply.cards[number].role === "set");
  for (const edge of byId("canvas").querySelectorAll(".edge")) {
    edge.classList.toggle("cut", cut.some((box) => edge.id.endsWith(`-${box.shape.key}`)));
  }
}

function layOut(layout) {
  const svg = new DOMParser().parseFromString(layout.svg, "image/svg+xml").documentElement;
  svg.querySelectorAll("title").forEach((title) => title.remove());
  svg.setAttribute("role", "group");
  byId("canvas").replaceChildren(svg);
  const names = (list) => list.map((shape) => shape.members[0]).join();
  const refit = names(layout.boxes) !== names(boxes.map((box) => box.shape));
  boxes = layout.boxes.map((shape) => new Box(svg, shape, layout, actions));
  byId("names").replaceChildren(...layout.boxes.map((shape) => new Option("", shape.members[0])));
  inputs.layout = layout.key;
  camera.show(svg, refit);
}

async function describe() {
  const node = selected;
  for (const box of boxes) box.group.classList.toggle("selected", box.shape.members.includes(node));
  const key = boxes.find((box) => box.shape.members.includes(node))?.shape.key;
  for (const edge of byId("canvas").querySelectorAll(".edge")) {
    edge.classList.toggle("near", edge.id.split("-").includes(key));
  }
  const reply = node === null ? { error: true } : await ask("details", { node });
  if (node !== selected) return;
  if (reply.error) byId("details").hidden = true;
  else showDetails(reply, actions.valueOf(node), actions.observe);
}

function setFindings(findings) {
  inputs.findings = findings;
  refresh();
}

function setParameter(name, value, written) {
  inputs.parameters = inputs.parameters.filter(([other]) => other !== name);
  if (value.trim()) inputs.parameters.push([name, value.trim(), written]);
  refresh();
}

const actions = {
  valueOf: (node) => inputs.findings.find((f) => f[1] === node && f[0] !== "likelihood")?.[2] ?? "",
  observe(node, value) {
    const others = inputs.findings.filter((finding) => finding[1] !== node);
    setFindings(value === "" ? others : [...others, ["given", node, value]]);
  },
  toggle(node, state) {
    if (!camera.dragged) actions.observe(node, actions.valueOf(node) === state ? "" : state);
  },
  select(box) {
    if (document.activeElement.matches(".box :focus-visible")) camera.reveal(box.group);
    if (box.shape.members.includes(selected)) return;
    selected = box.node;
    // A click on a state is describing the node anyway, after the bars, which matter more.
    if (!busy) describe();
  },
};

function find(text) {
  const wanted = text.trim().toLowerCase();
  for (const fits of [(name) => name === wanted, (name) => name.includes(wanted)]) {
    for (const box of wanted ? boxes : []) {
      const name = box.shape.members.find((member) => fits(member.toLowerCase()));
      if (name === undefined) continue;
      selected = name;
      describe();
      camera.centre(box.group);
      box.head.focus();
      return;
    }
  }
}

function onKey(event) {
  if (event.target.matches("input, select") || event.ctrlKey || event.metaKey || event.altKey) return;
  const part = event.target.closest(".row, .head");
  const step = (side) => {
    const parts = [...byId("canvas").querySelectorAll(".row, .head")];
    parts[parts.indexOf(part) + side]?.focus();
  };
  const press = () => {
    camera.dragged = false;
    part.dispatchEvent(new MouseEvent("click", { bubbles: true }));
  };
  const everywhere = {
    "/": () => byId("search").select(),
    "+": () => camera.zoom(1.25),
    "=": () => camera.zoom(1.25),
    "-": () => camera.zoom(0.8),
    0: () => camera.fit(),
  };
  const onCanvas = {
    ArrowLeft: () => camera.pan(-PAN_PIXELS, 0),
    ArrowRight: () => camera.pan(PAN_PIXELS, 0),
    ArrowUp: () => (part ? step(-1) : camera.pan(0, -PAN_PIXELS)),
    ArrowDown: () => (part ? step(1) : camera.pan(0, PAN_PIXELS)),
    Escape: () => byId("canvas").focus(),
    ...(part && { Enter: press, " ": press }),
  };
  const action = everywhere[event.key] ?? (event.target.closest("#canvas") && onCanvas[event.key]);
  if (!action) return;
  event.preventDefault();
  action();
}

async function download() {
  const reply = await ask("picture");
  if (reply.error) return showError(reply.error);
  const href = URL.createObjectURL(new Blob([reply.svg], { type: "image/svg+xml" }));
  Object.assign(document.createElement("a"), { href, download: reply.name }).click();
  URL.revokeObjectURL(href);
}

async function copy() {
  await navigator.clipboard.writeText(byId("command").textContent);
  byId("copy").textContent = "Copied";
  setTimeout(() => (byId("copy").textContent = "Copy"), 1500);
}

async function watch() {
  try {
    if (!busy && (await (await fetch("stamp")).text()) !== stamp) await refresh();
    setTimeout(watch, WATCH_MILLISECONDS);
  } catch {
    showError(STOPPED);
  }
}

addEventListener("keydown", onKey);
byId("search").addEventListener("input", (event) => {
  const isPicked = (event.inputType ?? "insertReplacementText") === "insertReplacementText";
  if (isPicked) find(event.target.value);
});
byId("search").addEventListener("keydown", (event) => {
  if (event.key !== "Enter") return;
  event.preventDefault();
  find(event.target.value);
});
byId("zoom-in").onclick = () => camera.zoom(1.25);
byId("zoom-out").onclick = () => camera.zoom(0.8);
byId("fit").onclick = () => camera.fit();
byId("download").onclick = download;
byId("copy").onclick = copy;
byId("clear").onclick = () => setFindings([]);
byId("reset").onclick = () => {
  inputs.parameters = [];
  refresh();
};

Object.assign(inputs, await ask("opening"));
watch();
