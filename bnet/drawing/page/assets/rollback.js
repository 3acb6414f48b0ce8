// Finds the best strategy in a single file, by rolling a decision tree back from its leaves.
// It gives what `bnet decide` does, and the tests hold it to that.

import { sum } from "./cards.js";

const ROUNDING = 1e-12; // amounts that differ by this share of what is at stake are the same

const mean = (items, key) => sum(items.map((item) => item.chance * key(item))) / sum(items.map(({ chance }) => chance));
const stateIn = (path, name) => path.find(([, node]) => node === name)?.[2];

// The branch's worth, and under the best choices its paths to the leaves and its situations.
function roll([step, ...later], path, chance, world) {
  if (!step) return { ...world.payoff(path), chance, paths: [path], situations: [] };
  const states = world.statesOf(step.name);
  const branch = (n, share) => roll(later, [...path, ["given", step.name, states[n]]], chance * share, world);
  if (!step.knows) {
    const branches = world.belief(path, step.name).flatMap((share, n) => (share ? [branch(n, share)] : []));
    const [worth, stake] = ["worth", "stake"].map((key) => mean(branches, (own) => own[key]));
    const [paths, situations] = ["paths", "situations"].map((key) => branches.flatMap((own) => own[key]));
    return { worth, stake, chance, paths, situations };
  }
  const branches = states.map((_, n) => branch(n, 1));
  const [most, stake] = ["worth", "stake"].map((key) => Math.max(...branches.map((own) => own[key])));
  const areBest = branches.map(({ worth }) => most - worth <= ROUNDING * stake);
  const choice = areBest.indexOf(true);
  const situation = { step, path, chance, choice, areBest, branches: branches.map(({ worth, stake }) => ({ worth, stake })) };
  return { ...branches[choice], situations: [situation, ...branches[choice].situations] };
}

function groups(situations, names) {
  const found = new Map();
  for (const situation of situations) {
    const key = JSON.stringify(names.map((name) => stateIn(situation.path, name)));
    (found.get(key) ?? found.set(key, []).get(key)).push(situation);
  }
  return [...found.values()];
}

// An amount, or 0 if only rounding is left of it.
export const net = ({ worth, stake }) => (Math.abs(worth) < ROUNDING * stake ? 0 : worth);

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
    options: states.map((state, n) => [state, mean(group, ({ branches }) => net(branches[n]))]),
    ties: states.filter((_, n) => n !== group[0].choice && group.every(({ areBest }) => areBest[n])),
  }));
}

// A path is a list of findings. `world` has statesOf(name), belief(path, name), and payoff(path),
// which gives the expected utility as `worth`, and the expected size of its terms as `stake`.
export function bestStrategy(decisions, isOpen, world) {
  const steps = decisions.flatMap((decision) => [...decision.learns.map((name) => ({ name })), decision]);
  const root = roll(steps.filter(({ name }) => isOpen(name)), [], 1, world);
  const rows = decisions.flatMap((decision) =>
    advice(decision, root.situations.filter(({ step }) => step === decision), world.statesOf(decision.name)));
  return { paths: root.paths, strategy: { worth: net(root), rows } };
}
