// Controls that enter a finding on one node without the diagram, and its pin.

import { make, offer, set, write } from "./dom.js";
import { probability } from "./numerals.js";
import { enter, observe, toggle, togglePin, valueOf } from "./scene.js";

const MOST_BUTTONS = 12;

// Each returns {element, render}. They are updated in place, so a reply cannot swallow a click.

function buttons({ name, box, number }) {
  const shares = box.states.map(() => make("span", { className: "number" }));
  const all = box.states.map((state, n) => {
    const button = make("button", { onclick: () => toggle(name, state) }, state, " ", shares[n]);
    button.dataset.state = state;
    return button;
  });
  const render = ({ scene, shown }) => all.forEach((button, n) => {
    const belief = shown?.beliefs[number];
    set(button, "aria-pressed", valueOf(scene, name) === box.states[n]);
    write(shares[n], belief ? probability(belief[n]) : "");
  });
  return { element: make("div", { className: "states" }, ...all), render };
}

function menu({ name, box: { states } }) {
  const choices = ["not observed", ...states].map((state) => new Option(state));
  const element = make("select", { ariaLabel: `State of ${name}` }, ...choices);
  element.onchange = () => observe(name, states[element.selectedIndex - 1] ?? null);
  return { element, render: ({ scene }) => (element.selectedIndex = 1 + states.indexOf(valueOf(scene, name))) };
}

function field({ name }) {
  const element = make("input", { placeholder: "observed value", ariaLabel: `Value of ${name}` });
  element.onchange = () => enter(name, element.value);
  return { element, render: ({ scene }) => offer(element, valueOf(scene, name) ?? "") };
}

export function chooser(node) {
  const { form, states } = node.box;
  if (form === "value") return { element: "", render() {} };
  return (form === "plot" ? field : states.length > MOST_BUTTONS ? menu : buttons)(node);
}

export function pin({ name }) {
  const element = make("button", { className: "pin", ariaLabel: `Pin ${name}`, onclick: () => togglePin(name) }, "Pin");
  return { element, render: ({ scene }) => set(element, "aria-pressed", scene.pins.includes(name)) };
}
