// A slider and a field for each parameter.

import { byId, changed, fill, make, offer, set, write } from "./dom.js";
import { readNumber } from "./numerals.js";
import { parameterText, setParameter } from "./scene.js";
import { isSettled, update } from "./store.js";

const RARE = 0.01; // a smaller number gets a logarithmic slider
const DECADES = 3;
const SIDEWAYS_PIXELS = 8;
let sliders = [];

// The stretch that suits a parameter's written value and holds its present one.
function scaleOf({ written, isWhole }, value) {
  const [least, most] = [Math.min(written, value), Math.max(written, value)];
  const linear = (min, max, step) => ({ min, max, step, place: (x) => x, text: (place) => place, kind: "" });
  if (isWhole) return linear(Math.min(1, least), Math.max(20, 4 * written, 2 * value), 1);
  if (written > 0 && written < RARE && least > 0) {
    const [min, max] = [Math.floor(Math.log10(least)) - DECADES, Math.ceil(Math.log10(most)) + DECADES];
    const text = (place) => String(Number((10 ** place).toPrecision(2)));
    return { min, max: most <= 1 ? Math.min(0, max) : max, step: 0.01, place: Math.log10, text, kind: "log scale" };
  }
  if (written < 1 && written > 1 - RARE && most < 1) {
    const text = (place) => (1 - 10 ** -place).toFixed(Math.ceil(place) + 1);
    const place = (x) => -Math.log10(1 - x);
    return { min: 0, max: Math.min(14, Math.ceil(place(most)) + DECADES), step: 0.01, place, text, kind: "log scale towards 1" };
  }
  if (least >= 0 && most <= 1) return linear(0, 1, 0.001);
  const step = 10 ** Math.floor(Math.log10(Math.max(-least, most) / 100));
  const end = (x) => Number((Math.round((2 * x) / step) * step).toPrecision(12));
  return linear(Math.min(0, end(least)), Math.max(0, end(most)), step);
}

const short = (number) => String(Number(number.toPrecision(12)));

function slider(parameter) {
  const { name } = parameter;
  const field = make("input", { type: "text", ariaLabel: `Value of ${name}` });
  const range = make("input", { type: "range", ariaLabel: name });
  const back = make("button", { className: "link", title: "Go back to this value" }, `changed from ${short(parameter.written)}`);
  const ends = [1, 2, 3].map(() => make("span"));
  const element = make("div", { className: "parameter" }, make("span", {}, make("label", {}, name), back), field, range,
    make("small", { className: "line" }, ...ends));
  let scale;
  let touch = null; // a finger that may only be scrolling the panel, until it moves sideways
  back.onclick = () => setParameter(parameter, "");
  field.onchange = () => {
    changed(field, null); // so that an emptied box is filled again
    setParameter(parameter, field.value);
  };
  range.onpointerdown = (press) => (touch = press.pointerType === "touch" ? press : null);
  range.onpointermove = ({ clientX, clientY }) => {
    if (touch && Math.abs(clientX - touch.clientX) > Math.max(SIDEWAYS_PIXELS, Math.abs(clientY - touch.clientY))) touch = null;
  };
  for (const type of ["touchend", "touchcancel"]) range.addEventListener(type, () => (touch = null));
  range.oninput = () => (touch ? update({}) : setParameter(parameter, scale.text(range.value), name));
  range.onchange = () => update({ gesture: null });

  function render({ scene, gesture }, computed, isBlamed) {
    const text = parameterText(scene, parameter);
    const value = readNumber(text ?? "") ?? computed;
    const place = scale?.place(value);
    // The scale holds still under the hand. It changes for a value beyond its ends, and on a reset.
    if (gesture !== name && (text === null || !(place >= scale?.min && place <= scale?.max))) {
      scale = scaleOf(parameter, isBlamed ? parameter.written : value);
      for (const key of ["min", "max", "step"]) set(range, key, scale[key]);
      [scale.text(scale.min), scale.kind, scale.text(scale.max)].forEach((text, n) => write(ends[n], String(text)));
    }
    if (gesture !== name) range.value = scale.place(value);
    offer(field, text ?? short(computed));
    set(range, "aria-valuetext", field.value);
    element.classList.toggle("culprit", isBlamed);
    back.hidden = !element.classList.toggle("changed", text !== null && (isBlamed || value !== parameter.written));
  }
  return { element, render };
}

export function renderSliders(state) {
  const parameters = state.reply?.about.parameters ?? [];
  const blamed = isSettled(state) ? state.reply.problems.flatMap(({ parameters = [] }) => parameters) : [];
  const key = JSON.stringify(parameters.map(({ name, written }) => [name, written]));
  byId("parameters-section").hidden = !parameters.length;
  byId("reset").disabled = !state.scene.parameters.length;
  fill(byId("parameters"), [key], () => (sliders = parameters.map(slider)).map(({ element }) => element));
  parameters.forEach(({ name, value }, n) => sliders[n].render(state, value, blamed.includes(name)));
  // The panel may have scrolled away from them.
  const moved = [...byId("parameters").querySelectorAll(".changed label")].map((label) => label.textContent);
  byId("changed").hidden = !moved.length;
  write(byId("changed"), `${moved.length > 2 ? `${moved.length} parameters` : moved.join(" and ")} changed`);
}
