// The best strategy in words, at the top of the panel. A click takes one step of it.

import { byId, fill, make, write } from "./dom.js";
import { counted, percent, significant, worthTexts } from "./numerals.js";
import { findingText, observeAll } from "./scene.js";

const MOST_ROWS = 50;

// The choices that the strategy has surely made on its way to a row. Left open, they would be made
// again as if the row's situation had been known from the start.
function choicesBefore(rows, { decision, given }) {
  const known = new Map(given);
  for (const earlier of rows.slice(0, rows.findIndex((row) => row.decision === decision))) {
    const applies = earlier.given.every(([node, state]) => known.get(node) === state);
    if (applies && !known.has(earlier.decision)) known.set(earlier.decision, earlier.choice);
  }
  return [...known].slice(given.length);
}

function step(board, rows, row) {
  const { decision, given, probability, choice, options, ties } = row;
  const words = (node, state) => findingText(board, ["given", node, state]);
  const situation = given.length ? `If ${given.map((pair) => words(...pair)).join(" and ")}: ` : "";
  const action = words(decision, [choice, ...ties].join(" or ")) + (ties.length ? " (a tie)" : "");
  const onclick = () => observeAll([...choicesBefore(rows, row), ...(given.length ? given : [[decision, choice]])]);
  const title = given.length ? "Enter this situation" : "Take this choice";
  const worths = worthTexts(row).map((text, n) => `${text} if ${options[n][0]}`).join(", ");
  const chance = given.length ? `${percent(probability)} of cases · ` : "";
  const button = make("button", { className: "link", title, onclick }, situation, make("b", {}, action));
  return make("li", { className: "number" }, button, make("small", {}, `${chance}worth ${worths}`));
}

export function renderStrategy({ board, shown }) {
  const section = byId("strategy");
  section.hidden = !shown?.strategy;
  if (section.hidden) return;
  const { strategy: { worth, rows }, assumed = [] } = shown;
  write(byId("worth"), significant(worth));
  write(section.querySelector("h2 span"), rows.length ? "Best strategy" : "All is decided");
  const taken = assumed.map((finding) => findingText(board, finding)).join(", ");
  write(section.querySelector("p"), taken && `Taking ${taken} as done, since a finding comes after that.`);
  const more = rows.length > MOST_ROWS ? make("li", {}, `and ${counted(rows.length - MOST_ROWS)} more`) : "";
  fill(section.querySelector("ol"), [shown], () => [...rows.slice(0, MOST_ROWS).map((row) => step(board, rows, row)), more]);
}
