// Finds the best strategy in a single file, by rolling a decision tree back from its leaves.
// It gives what `bnet decide` does, and the tests hold it to that.

import { highest, lowest, sum } from "./cards.js";

export const ROUNDING = 1e-12; // amounts that differ by this share of what is at stake are the same

const mean = (items, key) => sum(items.map((item) => item.chance * key(item))) / sum(items.map(({ chance }) => chance));
const stateIn = (path, name) => path.find(([, node]) => node === name)?.[2];

// What one utility term is expected to give: `base` in any case, and `worth` beyond that, from amounts of the size `stake`.
export function expected(chances, amounts) {
  const base = Math.max(0, lowest(amounts)) + Math.min(0, highest(amounts));
  const parts = chances.map((chance, n) => chance * (amounts[n] - base));
  return { base, worth: sum(parts), stake: sum(parts.map(Math.abs)) };
}

// An amount, or 0 if only rounding is left of it.
const net = (amount, stake) => (Math.abs(amount) <= ROUNDING * stake ? 0 : amount);

export const worthOf = (terms) =>
  net(sum(terms.map(({ base, worth }) => base + worth)), sum(terms.map(({ base, stake }) => Math.abs(base) + stake)));

// How much more one branch is worth than another. Terms on which they agree cannot hide a small gain.
function lead({ terms }, other) {
  const gaps = terms.map(({ worth, stake }, n) => [worth - other.terms[n].worth, Math.max(stake, other.terms[n].stake)]);
  const real = gaps.filter((gap) => net(...gap));
  return net(sum(real.map(([gap]) => gap)), sum(real.map(([, stake]) => stake)));
}

// The tree below a path. Each fork has the terms to expect under the best choices.
function roll([step, ...later], path, chance, world) {
  if (!step) return { path, chance, terms: world.payoff(path), branches: [] };
  const states = world.statesOf(step.name);
  const branch = (n, share) => roll(later, [...path, ["given", step.name, states[n]]], chance * share, world);
  if (!step.knows) {
    const branches = world.belief(path, step.name).flatMap((share, n) => (share ? [{ ...branch(n, share), share }] : []));
    const pooled = (n, key) => sum(branches.map(({ share, terms }) => share * terms[n][key]));
    const terms = branches[0].terms.map(({ base }, n) => ({ base, worth: pooled(n, "worth"), stake: pooled(n, "stake") }));
    return { step, path, chance, terms, branches };
  }
  const branches = states.map((_, n) => branch(n, 1));
  const best = branches.reduce((best, own) => (lead(own, best) > 0 ? own : best));
  return { step, path, chance, terms: best.terms, branches, areBest: branches.map((own) => lead(own, best) >= 0) };
}

// A fork and all below it. Where a choice has been made, only what follows from that.
const below = (fork) => [fork, ...("choice" in fork ? [fork.branches[fork.choice]] : fork.branches).flatMap(below)];

function groups(situations, names) {
  const found = new Map();
  for (const situation of situations) {
    const key = JSON.stringify(names.map((name) => stateIn(situation.path, name)));
    (found.get(key) ?? found.set(key, []).get(key)).push(situation);
  }
  return [...found.values()];
}

// A tie goes to the option that is most often best, so that the advice depends on less.
function choose(situations) {
  const wins = situations[0]?.areBest.map((_, n) => sum(situations.map(({ areBest }) => areBest[n])));
  for (const situation of situations) {
    const claims = situation.areBest.map((isBest, n) => (isBest ? wins[n] : -1));
    situation.choice = claims.indexOf(highest(claims));
  }
}

// A row for each group of situations that read alike, naming only what the choice depends on.
function advice({ name, knows }, situations, states) {
  const settle = (names) => groups(situations, names).every((group) => group.every(({ choice }) => choice === group[0].choice));
  let telling = knows;
  for (const known of knows) {
    const others = telling.filter((other) => other !== known);
    if (settle(others)) telling = others;
  }
  return groups(situations, telling).map((group) => ({
    decision: name,
    given: group[0].path.filter(([, node]) => telling.includes(node)).map(([, ...pair]) => pair),
    probability: sum(group.map(({ chance }) => chance)) / sum(situations.map(({ chance }) => chance)),
    choice: states[group[0].choice],
    options: states.map((state, n) => [state, mean(group, ({ branches }) => worthOf(branches[n].terms))]),
    ties: states.filter((_, n) => n !== group[0].choice && group.every(({ areBest }) => areBest[n])),
  }));
}

// A path is a list of findings. `world` has statesOf(name), belief(path, name), and payoff(path),
// which gives what is `expected` of each term. The paths of the result are those that the strategy can take.
export function bestStrategy(decisions, isOpen, world) {
  const steps = decisions.flatMap((decision) => [...decision.learns.map((name) => ({ name })), decision]);
  const root = roll(steps.filter(({ name }) => isOpen(name)), [], 1, world);
  const at = (forks, decision) => forks.filter(({ step }) => step === decision);
  const all = below(root);
  for (const decision of decisions) choose(at(all, decision));
  const taken = below(root);
  const rows = decisions.flatMap((decision) => advice(decision, at(taken, decision), world.statesOf(decision.name)));
  return { paths: taken.filter(({ step }) => !step).map(({ path }) => path), strategy: { worth: worthOf(root.terms), rows } };
}
