// What the user can do to the scene, and what the scene says about a node.

import { readNumber } from "./numerals.js";
import { commit, remembered, state, update } from "./store.js";

const ROLES = { given: "observed", do: "set", likelihood: "weighed" };

// By name, each node as {name, title, description, label, box, number}. A reply's beliefs are listed by
// `number`. The label is the title, with as much more as tells it from the others.
export const nodesOf = remembered((board) => {
  const nodes = board.boxes.flatMap((box) =>
    box.members.map(([name, title, description]) => ({ name, title, description, label: title || name, box })));
  for (const qualifier of [({ box }) => box.submodel.join(" › "), ({ name, title }) => title && name]) {
    const counts = new Map();
    for (const { label } of nodes) counts.set(label, (counts.get(label) ?? 0) + 1);
    for (const node of nodes) {
      if (counts.get(node.label) > 1 && qualifier(node)) node.label = `${node.title || node.name} (${qualifier(node)})`;
    }
  }
  return new Map(nodes.map((node, number) => [node.name, Object.assign(node, { number })]));
});

export const labelOf = (board, name) => (board && nodesOf(board).get(name)?.label) ?? name;

// By node, its strongest finding: an intervention outranks an observation, and that a likelihood.
const findingsByNode = remembered((findings) => new Map(["likelihood", "given", "do"].flatMap((option) =>
  findings.filter((finding) => finding[0] === option).map((finding) => [finding[1], finding]))));

export const roleOf = (scene, name) => ROLES[findingsByNode(scene.findings).get(name)?.[0]] ?? "";
export const isFixed = (scene, name) => ["observed", "set"].includes(roleOf(scene, name));
export const valueOf = (scene, name) => (isFixed(scene, name) ? findingsByNode(scene.findings).get(name)[2] : null);

// The member that a click on a box speaks of: the first that is still open, or else the last.
export function openMember(scene, box) {
  return (box.members.find(([name]) => !isFixed(scene, name)) ?? box.members.at(-1))[0];
}

export function findingText(board, [option, name, value]) {
  const node = labelOf(board, name);
  if (option === "likelihood" && value.every(([, weight]) => weight === 0 || weight === 1)) {
    return `${node} is ${value.filter(([, weight]) => weight).map(([state]) => state).join(" or ") || "nothing"}`;
  }
  if (option === "likelihood") return `${node}: ${value.map((pair) => pair.join(" ")).join(", ")}`;
  return { do: `${node} set to ${value}`, given: `${node} = ${value}`, event: value }[option];
}

// A node that is set by intervention stays so. The value null retracts.
export function observe(name, value, option = roleOf(state.scene, name) === "set" ? "do" : "given") {
  const others = state.scene.findings.filter((finding) => finding[1] !== name);
  commit({ findings: value === null ? others : [...others, [option, name, value]] });
}

export function observeAll(pairs) {
  const others = state.scene.findings.filter((finding) => !pairs.some(([name]) => name === finding[1]));
  commit({ findings: [...others, ...pairs.map((pair) => ["given", ...pair])] });
}

export const toggle = (name, value) => observe(name, valueOf(state.scene, name) === value ? null : value);

export function retract(gone) {
  commit({ findings: state.scene.findings.filter((finding) => finding !== gone) });
}

function stateOfNumber({ states, values, edges }, number) {
  if (!edges) return states[values?.indexOf(number)];
  const [low, high] = [edges[0] ?? -Infinity, edges.at(-1) ?? Infinity];
  if (number < low || number > high) return undefined;
  const point = edges.findIndex((edge, n) => edge === number && edges[n + 1] === number);
  return states[point >= 0 ? point : edges.slice(1, -1).filter((edge) => edge <= number).length];
}

// What cannot be read changes nothing, and gets a hint.
export function enter(name, typed) {
  const { box } = nodesOf(state.board).get(name);
  const text = typed.trim();
  const number = readNumber(text);
  if (!text) return observe(name, null);
  if (box.states.includes(text) || (number !== null && !box.states.length)) return observe(name, box.states.includes(text) || !text.includes("/") ? text : String(number));
  const found = number === null ? undefined : stateOfNumber(box, number);
  if (found !== undefined) return observe(name, found);
  const advice = /^-?\d+,\d+$/.test(text) ? "Write a decimal point, not a comma."
    : box.states.length ? `Its states run from ${box.states[0]} to ${box.states.at(-1)}.` : "Write one number.";
  update({ hint: { node: name, text: `“${text}” is not a value of ${name}. ${advice}` } });
}

// A value that was set gives way for good when the file is saved with another.
export function withoutReplaced(scene, parameters) {
  const kept = scene.parameters.filter(([name, , then]) => !parameters.some((own) => own.name === name && own.written !== then));
  return kept.length < scene.parameters.length ? { ...scene, parameters: kept } : scene;
}

export function parameterText(scene, { name, written }) {
  return scene.parameters.find((entry) => entry[0] === name && entry[2] === written)?.[1] ?? null;
}

export function setParameter({ name, written }, text, gesture = null) {
  const others = state.scene.parameters.filter(([other]) => other !== name);
  commit({ parameters: text.trim() ? [...others, [name, text.trim(), written]] : others }, gesture);
}

export function togglePin(name) {
  const { pins } = state.scene;
  commit({ pins: pins.includes(name) ? pins.filter((pin) => pin !== name) : [...pins, name] });
}
