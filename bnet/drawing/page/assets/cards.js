// What a box says, from the scene and the beliefs. bnet/drawing/cards.py does this for still pictures.

import { counted, digitsAbove, momentsText, percent, significant, worthTexts } from "./numerals.js";
import { isFixed, nodesOf, openMember, roleOf, valueOf } from "./scene.js";

const ALIKE = 1e-6;
const MOST_COLUMNS = 42;
const LEAST_HEIGHT = 0.05; // of a column that holds a real share
const REAL_SHARE = 1e-3;

export const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
export const highest = (numbers) => numbers.reduce((a, b) => Math.max(a, b));
export const lowest = (numbers) => numbers.reduce((a, b) => Math.min(a, b));

export function moments(box, belief) {
  if (!Array.isArray(belief)) return belief;
  const mean = sum(belief.map((p, state) => p * box.values[state]));
  const parts = belief.map((p, state) => Math.sqrt(p) * Math.hypot(box.values[state] - mean, box.sds?.[state] ?? 0));
  return { mean, sd: parts.reduce((sd, part) => Math.hypot(sd, part), 0) };
}

// An interval without an end leaves a node without a mean.
export function summaryText(box, belief) {
  if (box.form === "value") return `expected ${significant(belief.mean)}`;
  if (box.values || !box.states.length) return momentsText(moments(box, belief));
  let below = 0;
  return `median in ${box.states[belief.findIndex((p) => (below += p) >= 0.5)]}`;
}

function areAlike(beliefs) {
  const numbers = beliefs.map((belief) => (Array.isArray(belief) ? belief : [belief.mean, belief.sd]));
  return numbers.every((row) => row.every((x, n) => Math.abs(x - numbers[0][n]) <= ALIKE * Math.abs(x)));
}

// One number for each column, from the members that share it.
function columns(numbers, pick) {
  const count = Math.min(numbers.length, MOST_COLUMNS);
  const start = (column) => Math.floor((numbers.length * column) / count);
  return Array.from({ length: count }, (_, column) => pick(numbers.slice(start(column), start(column + 1))));
}

function tally(scene, box, names) {
  return ["observed", "set", "weighed"].flatMap((role) => {
    const found = names.filter((name) => roleOf(scene, name) === role);
    const counts = new Map();
    for (const name of box.form === "rows" && role !== "weighed" ? found : []) {
      counts.set(valueOf(scene, name), (counts.get(valueOf(scene, name)) ?? 0) + 1);
    }
    const states = [...counts].map(([state, count]) => `${counted(count)} × ${state}`).join(", ");
    return found.length ? [`${counted(found.length)} ${role}${states && ": "}${states}`] : [];
  }).join("; ");
}

// The first and the last place between a distribution's tails, leaving aside a spike.
function body(weights, { tail, spike, least }) {
  const most = highest(weights);
  const others = weights.map((weight) => (weight === most && most > spike ? 0 : weight));
  let running = 0;
  const below = (others.some(Boolean) ? others : weights).map((weight) => (running += weight));
  const [first, last] = [tail, 1 - tail].map((share) => below.findIndex((mass) => mass > running * share));
  const start = first < least ? 0 : Math.min(first, weights.length - least);
  return [start, Math.max(last, start + least - 1)];
}

// If the bodies are narrow, the axis holds only those, and its end columns take in the tails.
function binned({ positions, states }, beliefs, rule) {
  const order = [...positions.keys()].sort((a, b) => positions[a] - positions[b]);
  const [places, ...weights] = [positions, ...beliefs].map((list) => order.map((n) => list[n]));
  const ends = weights.flatMap((own) => body(own, rule));
  const extent = places[highest(ends)] - places[lowest(ends)];
  const isNarrow = extent > 0 && extent < rule.narrow * (places.at(-1) - places[0]);
  const [first, last] = isNarrow ? [lowest(ends), highest(ends)] : [0, places.length - 1];
  const kept = places.slice(first, last + 1).map((place) => place - places[first]);
  const isEven = kept.every((place, n) => Math.abs(place - n * kept[1]) <= 1e-5 * place);
  const each = Math.ceil(kept.length / rule.bins);
  const column = kept.map((place, n) => Math.floor(isEven ? n / each : Math.min((place / kept.at(-1)) * rule.bins, rule.bins - 1)));
  const widths = Array.from({ length: column.at(-1) + 1 }, (_, n) => (isEven ? Math.min(each, kept.length - n * each) : 1));
  const masses = weights.map((own) => {
    const mass = widths.map(() => 0);
    own.forEach((p, n) => (mass[column[Math.min(Math.max(n, first), last) - first]] += p));
    return mass;
  });
  return [masses, widths, (first ? "≤ " : "") + states[order[first]], (last < order.length - 1 ? "≥ " : "") + states[order[last]]];
}

function histogram(board, box, belief, prior, isSpike) {
  const [masses, widths, low, high] = binned(box, [belief, prior].filter(Boolean), board.binning);
  const scaled = isSpike && prior ? masses.slice(1) : masses;
  const tallest = highest(scaled.flatMap((mass) => mass.map((p, n) => p / widths[n])));
  const [heights, priorHeights] = masses.map((mass) =>
    mass.map((p, n) => Math.min(1, Math.max(p / widths[n] / tallest, p >= REAL_SHARE ? LEAST_HEIGHT : 0))));
  return [heights, priorHeights, low, high];
}

const standing = (heights) => heights?.map((height) => [0, height]);

// What each option is worth. No one number says that where the choice depends on what is known.
function optionTexts({ strategy }, box, name) {
  const rows = strategy?.rows.filter(({ decision }) => decision === name) ?? [];
  return rows.length === 1 && rows[0].options.length === box.states.length ? worthTexts(rows[0]).map((text) => `EU ${text}`) : null;
}

function single(board, box, belief, prior, options, value) {
  if (box.form !== "rows") {
    const summary = value === null ? summaryText(box, belief) : `= ${value}`;
    const priorSummary = prior ? summaryText(box, prior) : "";
    if (box.form === "value") return { summary, priorSummary };
    const [heights, before, low, high] = belief.histogram ?? histogram(board, box, belief, prior, value !== null);
    return { spans: standing(heights), priorSpans: standing(before), low, high, summary, priorSummary };
  }
  const row = (share, n) => (options
    ? { share, text: options[n] }
    : { share, text: percent(share), prior: prior?.[n], priorText: prior ? percent(prior[n]) : "" });
  return { rows: belief.map(row), hasWideText: Boolean(options) };
}

function alongMembers(box, beliefs) {
  if (box.form === "rows") {
    const rows = box.states.map((_, state) => {
      const shares = beliefs.map((belief) => belief[state]);
      const text = [...new Set([lowest(shares), highest(shares)].map(percent))].join(" – ");
      return { share: highest(shares), text, spans: standing(columns(shares, highest)) };
    });
    return { rows, hasWideText: true };
  }
  const all = beliefs.map((belief) => moments(box, belief));
  if (box.form === "value") return { summary: `expected ${significant(sum(all.map(({ mean }) => mean)))} in all` };
  const lows = columns(all.map(({ mean, sd }) => mean - sd), lowest);
  const highs = columns(all.map(({ mean, sd }) => mean + sd), highest);
  const [low, high] = [lowest(lows), highest(highs)];
  const spans = lows.map((_, n) => [lows[n], highs[n]].map((end) => (end - low) / (high - low || 1)));
  const digits = 3 + digitsAbove(Math.max(-low, high), high - low);
  return { spans, summary: `mean ± sd within ${significant(low, digits)} to ${significant(high, digits)}` };
}

// The findings come from the scene and never from a reply, so that a click is marked at once.
export function makeCard({ scene, board, shown }, box) {
  const names = box.members.map(([name]) => name);
  const node = openMember(scene, box);
  const free = names.filter((name) => !isFixed(scene, name));
  const value = valueOf(scene, node);
  const isPlate = names.length > 1;
  const card = { node, value, role: roleOf(scene, node), notes: [] };
  if (isPlate) card.notes = [tally(scene, box, names), `${value === null ? "next" : "last"}: ${node}`];

  const of = (list, members) => members.map((name) => list?.[nodesOf(board).get(name).number] ?? null);
  const open = free.length ? free : names;
  if (of(shown?.beliefs, names).includes(null)) return { ...card, summary: shown ? "no numbers yet" : "" };
  if (isPlate && (box.form === "value" || !areAlike(of(shown.beliefs, open)))) {
    card.notes[1] = box.form === "value" ? "" : `members in turn; ${card.notes[1]}`;
    return { ...card, ...alongMembers(box, of(shown.beliefs, names)) };
  }
  const priors = of(shown.priors, open);
  const prior = !priors.includes(null) && areAlike(priors) ? priors[0] : null;
  return { ...card, ...single(board, box, of(shown.beliefs, [node])[0], prior, optionTexts(shown, box, node), value) };
}
