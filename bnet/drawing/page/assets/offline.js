// The backend of a page in one file: it runs the program that came with it.

import { start } from "./app.js";
import { BadParameters, workOut } from "./cells.js";
import { byId } from "./dom.js";
import { toFloat } from "./fractions.js";
import { probability } from "./numerals.js";
import { backward, belief, clash, forward } from "./program.js";
import { ROUNDING, bestStrategy, expected, worthOf } from "./rollback.js";
import { findingText, isFixed, nodesOf, parameterText } from "./scene.js";

const MOST_CULPRITS_NAMED = 20;

async function unpack(part) {
  const text = atob(packed[part]);
  const bytes = new Uint8Array(text.length).map((_, n) => text.charCodeAt(n));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).arrayBuffer();
}

async function indices(part) {
  let running = 0;
  return new Int32Array(await unpack(part)).map((difference) => (running += difference));
}

const packed = JSON.parse(byId("data").textContent);
const model = JSON.parse(new TextDecoder().decode(await unpack("model")));
const [places, out, left, right] = await Promise.all(["places", "out", "left", "right"].map(indices));
const constants = new Float64Array(await unpack("logs"));
const program = { out, left, right, total: model.total };
const nodes = new Map(model.nodes.map(([name, place, states, parents]) => [name, { place, states, parents }]));
const switches = new Map(model.switches);
const events = new Map(model.events.map(([label, place, parents]) => [label, { place, parents }]));
const utilities = new Map(model.utilities.map((utility) => [utility.name, utility]));
const decisions = model.decisions.map(({ name }) => name);
const shown = [...nodesOf(model.board).keys()];
const sizeOf = (name) => nodes.get(name).states.length;

function textsOf(scene) {
  const texts = model.parameters.map(([name, , written]) => [name, parameterText(scene, { name, written })]);
  return new Map(texts.filter(([, text]) => text !== null));
}

// The buffer before any finding, for these values of parameters.
function prepare(texts) {
  const { values, logs } = workOut(model, sizeOf, texts);
  const buffer = new Float64Array(model.size).fill(-Infinity);
  places.forEach((place, n) => (buffer[place] = constants[n]));
  for (const [name, cells] of model.tables) logs.get(name).flat().forEach((log, n) => (buffer[cells[n]] = log));
  for (const [place, size] of model.indicators) buffer.fill(0, place, place + size);
  for (const place of switches.values()) buffer.set([Math.LN2, -Infinity], place); // off, as if certain
  const amounts = new Map(model.utilities.map(({ name, steps, amounts }) => [name, steps?.map((step) => toFloat(values[step])) ?? amounts]));
  return { values, logs, buffer, amounts };
}

let latest = null;

// What is prepared for the scene's parameters, or else their `problem`.
function variantOf(scene) {
  const texts = textsOf(scene);
  const key = JSON.stringify([...texts]);
  try {
    return latest?.key === key ? latest : (latest = { key, ...prepare(texts) });
  } catch (error) {
    if (!(error instanceof BadParameters)) throw error;
    return { problem: { text: error.message, parameters: [...texts.keys()] } };
  }
}

function whyUnused([option, name, value]) {
  if (option === "event") return events.has(value) ? null : "this page does not know that event";
  if (!nodes.has(name)) return `there is no node ${name}`;
  if (option === "do" && !switches.has(name)) return "this page cannot set that node";
  const { states } = nodes.get(name);
  const fits = option === "likelihood" ? states.every((state) => new Map(value).has(state)) : states.includes(value);
  return fits ? null : `${name} has other states`;
}

function run(variant, findings) {
  const buffer = variant.buffer.slice();
  for (const [option, name, value] of findings) {
    if (option === "event") {
      buffer[events.get(value).place + 1] = -Infinity;
      continue;
    }
    const { place, states } = nodes.get(name);
    const weights = new Map(option === "likelihood" ? value : [[value, 1]]);
    states.forEach((state, n) => (buffer[place + n] += Math.log(weights.get(state) ?? 0)));
    if (decisions.includes(name)) states.forEach((_, n) => (buffer[place + n] += Math.log(states.length))); // no chance
    // With its switch on, a node takes each state with an equal chance, which this undoes.
    if (option === "do") buffer.set([-Infinity, Math.log(2 * states.length)], switches.get(name));
  }
  return forward(program, buffer);
}

// The shares over all the paths that a strategy can take, and the logarithm of their total.
function follow(variant, findings, paths = [[]]) {
  let [shares, log] = [null, -Infinity];
  for (const path of paths) {
    const buffer = run(variant, [...findings, ...path]);
    const own = buffer[program.total];
    if (own === -Infinity) continue;
    const [more, most] = [backward(program, buffer), Math.max(log, own)];
    const total = most + Math.log(Math.exp(log - most) + Math.exp(own - most));
    const [kept, added] = [Math.exp(log - total), Math.exp(own - total)];
    [shares, log] = [shares?.map((share, n) => kept * share + added * more[n]) ?? more, total];
  }
  return { shares, log };
}

const chancesOf = (shares, name) => belief(shares, nodes.get(name).place, sizeOf(name));

function payoff({ amounts }, shares, names) {
  return names.flatMap((name) => {
    let start = 0;
    return utilities.get(name).terms.map(([place, size]) =>
      expected(belief(shares, place, size), amounts.get(name).slice(start, (start += size))));
  });
}

function solve(variant, findings) {
  if (!decisions.length) return {};
  const sharesAfter = (path) => follow(variant, findings, [path]).shares;
  return bestStrategy(model.decisions, (name) => !isFixed({ findings }, name), {
    statesOf: (name) => nodes.get(name).states,
    belief: (path, name) => chancesOf(sharesAfter(path), name),
    payoff: (path) => payoff(variant, sharesAfter(path), [...utilities.keys()]),
  });
}

// Null if the findings are impossible.
function numbers(variant, findings) {
  if (decisions.length && !follow(variant, findings).shares) return null;
  const { paths, strategy } = solve(variant, findings);
  const { shares, log } = follow(variant, findings, paths);
  const beliefOf = (name) => (utilities.has(name) ? { mean: worthOf(payoff(variant, shares, [name])), sd: 0 } : chancesOf(shares, name));
  const isEvidence = findings.some(([option, name]) => option !== "do" && !decisions.includes(name));
  return shares && { beliefs: shown.map(beliefOf), strategy, evidence: { log10: isEvidence ? log / Math.LN10 : 0 } };
}

// The first finding on what an open decision affects, with the last such decision.
function early(scene, used) {
  const isSet = (name) => used.some(([option, node]) => node === name && (option === "do" || decisions.includes(name)));
  for (const finding of decisions.length ? used : []) {
    const causes = new Set(finding[0] === "event" ? events.get(finding[2]).parents : [finding[1]]);
    for (const name of causes) if (!isSet(name) && !decisions.includes(name)) nodes.get(name).parents.forEach((parent) => causes.add(parent));
    const decision = decisions.findLast((name) => causes.has(name) && !isSet(name));
    if (decision) return { finding: scene.findings.indexOf(finding), decision, options: nodes.get(decision).states };
  }
  return null;
}

function impossible(variant, scene, used) {
  const isImpossible = (findings) => run(variant, findings)[program.total] === -Infinity;
  const [actions, others] = [true, false].map((isSet) => used.filter(([option]) => (option === "do") === isSet));
  const culprits = isImpossible(actions) ? actions : clash(isImpossible, others, actions);
  const names = culprits.slice(0, MOST_CULPRITS_NAMED).map((finding) => findingText(model.board, finding)).join(", ");
  const text = culprits.length > 1 ? `These findings cannot all be true: ${names}` : `${names} has probability 0`;
  return { text, findings: culprits.map((finding) => scene.findings.indexOf(finding)) };
}

function about(values) {
  const value = (step, written) => (values ? toFloat(values[step]) : written);
  const parameters = model.parameters.map(([name, step, written]) => ({ name, written, value: value(step, written) }));
  return { ...model.about, parameters };
}

// In bits, p ln(p/q) - p + q. It sums to the divergence, and rounding enters it only squared.
function divergence(p, q) {
  const change = (p - q) / q;
  if (!q || Math.abs(change) <= ROUNDING) return 0;
  const log = Math.abs(change) < 0.5 ? Math.log1p(change) : Math.log(p) - Math.log(q);
  return Math.max(0, (p && p * log) - (p - q)) / Math.LN2;
}

const usedFindings = (scene) => scene.findings.filter((finding) => !whyUnused(finding));

export const backend = {
  opening: () => ({ scene: model.scene }),

  answer(scene) {
    const unused = scene.findings.map((finding, n) => [n, whyUnused(finding)]).filter(([, why]) => why);
    const variant = variantOf(scene);
    const reply = { board: model.board, about: about(variant.values), unused, problems: [] };
    if (variant.problem) return { ...reply, problems: [variant.problem] };
    const used = usedFindings(scene);
    if ((reply.early = early(scene, used))) return reply;
    const found = numbers(variant, used);
    if (!found) return { ...reply, problems: [impossible(variant, scene, used)] };
    variant.priors ??= (used.length ? numbers(variant, []) : found).beliefs;
    return { ...reply, ...found, priors: used.length ? variant.priors : null };
  },

  details(scene, name) {
    const { grid, columns } = model.details[nodesOf(model.board).get(name).number];
    const variant = variantOf(scene);
    if (variant.problem) return { refusal: variant.problem.text };
    const logs = variant.logs.get(name);
    const cells = (row) => columns.map((n) => (n === null ? "…"
      : probability(row[n] === -Infinity ? 0 : Math.max(Math.exp(row[n]), Number.MIN_VALUE)).replace(/^(0\.\d+?)0+$/, "$1")));
    const rows = grid.rows.map((row, n) => (logs ? [...row.slice(0, grid.label_columns), ...cells(logs[n])] : row));
    const remark = utilities.get(name)?.steps ? "These are its values before any slider is moved." : "";
    return { name, remark, grid: { ...grid, rows } };
  },

  // The information that each open node shares with the target, from one run for each of its states.
  async advice(scene, target, isWanted) {
    const [variant, used] = [variantOf(scene), usedFindings(scene)];
    const { paths, strategy } = solve(variant, used);
    const names = model.candidates.filter((name) => name !== target && !isFixed(scene, name));
    const beliefsGiven = (findings) => {
      const { shares } = follow(variant, [...used, ...findings], paths);
      return [...names, target].map((name) => chancesOf(shares, name));
    };
    const overall = beliefsGiven([]);
    const bits = overall.map(() => 0);
    for (const [state, weight] of overall.at(-1).entries()) {
      if (!weight) continue;
      await new Promise((resume) => setTimeout(resume));
      if (!isWanted()) return null;
      beliefsGiven([["given", target, nodes.get(target).states[state]]]).forEach((given, node) =>
        given.forEach((p, n) => (bits[node] += weight * divergence(p, overall[node][n]))));
    }
    // As in `bnet next`, what agrees to ten digits keeps the file's order.
    const ranking = names.map((name, node) => [name, Number(bits[node].toPrecision(10))]);
    const open = [...new Set(strategy?.rows.map(({ decision }) => decision))];
    const notes = open.length ? [`this is under the best strategy for ${open.join(", ")}`] : [];
    return { ranking: ranking.sort((a, b) => b[1] - a[1]), notes };
  },
};

start(backend);
