// The keyboard.

import { camera, press } from "./diagram.js";
import { byId } from "./dom.js";
import { startSearch } from "./finder.js";
import { redo, undo, update } from "./store.js";

const PAN_PIXELS = 60;
export const ZOOM = 1.25;
const PARTS = ".head, .row, .box input";

function leave(target) {
  if (target.matches("input[data-value]")) target.value = target.dataset.value;
  update({ hint: null, search: null });
  byId("canvas").focus();
}

// Moves the focus to the next of these places, or to the one before.
function step(places, target, side) {
  const here = places.findIndex((place) => place.contains(target));
  const next = places.at((here < 0 ? Math.min(side, 0) : here + side) % places.length);
  (next?.matches(`${PARTS}, #canvas`) ? next : next?.querySelector(".head") ?? controlIn(next))?.focus();
}

const all = (selector) => [...document.querySelectorAll(selector)];
const controlIn = (place) => [...(place?.querySelectorAll("button:enabled, input, select") ?? [])].find((own) => own.offsetParent);

// The browser's own undo would change a box's text, and not the numbers.
function travel(target, action) {
  const isTyped = target.matches("input[data-value]") && target.value !== target.dataset.value;
  return isTyped ? () => (target.value = target.dataset.value) : action;
}

function actionOf({ key, target, ctrlKey, metaKey, altKey, shiftKey }) {
  if (key === "Escape") return () => leave(target);
  if ((ctrlKey || metaKey) && !altKey) {
    const action = target.id !== "search" && { z: shiftKey ? redo : undo, y: redo }[key.toLowerCase()];
    return action && travel(target, action);
  }
  if (target.matches("select") || (altKey && !"[]".includes(key))) return null;
  const side = { ArrowUp: -1, ArrowDown: 1 }[key];
  if (side && target.closest(PARTS)) return () => step(all(PARTS), target, side);
  if (side && target.closest("#finder")) return () => step(all("#finder li"), target, side);
  if (target.matches('input:not([type="range"], [type="checkbox"])')) return null;
  const part = target.closest(".row, .head");
  const across = (side) => (part ? step(all(".box"), part, side) : camera.pan(side * PAN_PIXELS, 0));
  const jump = (side) => step([byId("canvas"), ...all("aside section").filter(controlIn)], target, side);
  const enter = () => {
    press(part);
    if (part.matches(".head")) queueMicrotask(() => controlIn(byId("details")).focus());
  };
  const everywhere = {
    "/": startSearch,
    "+": () => camera.zoom(ZOOM),
    "=": () => camera.zoom(ZOOM),
    "-": () => camera.zoom(1 / ZOOM),
    "]": () => jump(1),
    "[": () => jump(-1),
    0: () => camera.fit(),
  };
  const onCanvas = {
    ArrowLeft: () => across(-1),
    ArrowRight: () => across(1),
    ArrowUp: () => camera.pan(0, -PAN_PIXELS),
    ArrowDown: () => camera.pan(0, PAN_PIXELS),
    ...(part && { Enter: enter, " ": enter }),
  };
  return everywhere[key] ?? (target.closest("#canvas") && onCanvas[key]);
}

export function onKey(event) {
  if (event.defaultPrevented) return;
  camera.isTouched = false;
  const action = actionOf(event);
  if (!action) return;
  event.preventDefault();
  action();
}
