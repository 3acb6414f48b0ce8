// Pans and zooms the diagram by changing its viewBox.

import { set } from "./dom.js";

const MARGIN = 24;
const LARGEST_FIT = 1.5;
const LEAST_READABLE = 0.62; // below this scale, boxes show only their names
const LEAST_OPENING = 0.22; // and below this one, even those are too small
const FOR_A_FINGER = 1.5; // a row is then 30 pixels high
const SLIP = { mouse: 4, touch: 12 }; // a press that moves by fewer pixels is a click
const FRAME_NAME_PIXELS = 12;

export class Camera {
  constructor(canvas) {
    this.canvas = canvas;
    this.x = this.y = 0; // the point of the diagram that is in the middle
    this.scale = 1;
    this.dragged = false;
    this.pointers = new Map(); // by id, where each one that is down was last taken to be
    this.isTouched = matchMedia("(pointer: coarse)").matches;
    this.isFitted = true; // until the user moves it
    new ResizeObserver(() => (this.isFitted ? this.fit() : this.apply())).observe(canvas);
    canvas.addEventListener("wheel", (event) => this.onWheel(event), { passive: false });
    canvas.addEventListener("pointerdown", (event) => this.onPress(event));
    addEventListener("pointermove", (event) => this.onMove(event));
    for (const type of ["pointerup", "pointercancel"]) addEventListener(type, ({ pointerId }) => this.pointers.delete(pointerId));
  }

  get isFar() {
    return this.scale < LEAST_READABLE;
  }

  get isTooSmall() {
    return this.scale < (this.isTouched ? FOR_A_FINGER - 1e-9 : LEAST_READABLE);
  }

  // A diagram that is too large to read at once opens on the most central of these boxes.
  open(svg, boxes) {
    this.show(svg);
    if (this.scale >= LEAST_OPENING) return;
    const offsets = boxes.map((box) => this.offset(box));
    this.pan(...offsets.reduce((a, b) => (Math.hypot(...b) < Math.hypot(...a) ? b : a)));
    this.zoom(LEAST_OPENING / this.scale);
    // A box at the diagram's edge would leave half the canvas empty.
    const within = (middle, length, room) => {
      const half = Math.min(length, (room - 2 * MARGIN) / this.scale) / 2;
      return Math.min(Math.max(middle, half), length - half);
    };
    this.x = within(this.x, this.size.width, this.canvas.clientWidth);
    this.y = within(this.y, this.size.height, this.canvas.clientHeight);
    this.apply();
  }

  // A new layout. Once the user has moved the view, `anchor` is put at this offset from the middle.
  show(svg, anchor, offset) {
    const { width, height } = svg.viewBox.baseVal;
    this.svg = svg;
    this.size = { width, height };
    this.frameNames = [...svg.querySelectorAll(".frame-name")];
    if (this.isFitted || !anchor) return this.fit();
    this.apply();
    const [right, down] = this.offset(anchor);
    this.pan(right - offset[0], down - offset[1]);
  }

  apply() {
    const width = this.canvas.clientWidth / this.scale;
    const height = this.canvas.clientHeight / this.scale;
    this.svg?.setAttribute("viewBox", [this.x - width / 2, this.y - height / 2, width, height].join(" "));
    this.canvas.classList.toggle("far", this.isFar);
    for (const name of this.frameNames ?? []) set(name, "font-size", Math.max(10, FRAME_NAME_PIXELS / this.scale));
  }

  fit() {
    if (!this.svg) return;
    const { width, height } = this.size;
    const across = (this.canvas.clientWidth - 2 * MARGIN) / width;
    const down = (this.canvas.clientHeight - 2 * MARGIN) / height;
    this.scale = Math.max(0.01, Math.min(across, down, LARGEST_FIT));
    this.x = width / 2;
    this.y = height / 2;
    this.isFitted = true;
    this.apply();
  }

  pan(right, down) {
    this.x += right / this.scale;
    this.y += down / this.scale;
    this.isFitted = false;
    this.apply();
  }

  // The point that is this far from the middle of the canvas stays where it is.
  zoom(factor, right = 0, down = 0) {
    this.pan(right, down);
    this.scale = Math.min(6, Math.max(0.01, this.scale * factor));
    this.pan(-right, -down);
  }

  fromMiddle(x, y) {
    const frame = this.canvas.getBoundingClientRect();
    return [x - frame.left - frame.width / 2, y - frame.top - frame.height / 2];
  }

  offset(element) {
    const { left, top, width, height } = element.getBoundingClientRect();
    return this.fromMiddle(left + width / 2, top + height / 2);
  }

  centre(element) {
    this.pan(...this.offset(element));
    this.zoom(Math.max(1, (this.isTouched ? FOR_A_FINGER : 1) / this.scale));
  }

  reveal(element) {
    const inner = element.getBoundingClientRect();
    const outer = this.canvas.getBoundingClientRect();
    const across = inner.left >= outer.left && inner.right <= outer.right;
    if (this.isFar || !across || inner.top < outer.top || inner.bottom > outer.bottom) this.centre(element);
  }

  onWheel(event) {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
    this.zoom(Math.exp(-pixels / 500), ...this.fromMiddle(event.clientX, event.clientY));
  }

  onPress(press) {
    if (press.button || press.target.closest("input")) return;
    if (press.isPrimary) this.pointers.clear();
    this.isTouched = press.pointerType === "touch";
    this.pointers.set(press.pointerId, press);
    this.dragged = this.pointers.size > 1;
  }

  // One pointer pans. Of two, each zooms about the other, which keeps the diagram under both.
  onMove(move) {
    const last = this.pointers.get(move.pointerId);
    if (!last) return;
    const distance = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);
    this.dragged ||= distance(move, last) > (this.isTouched ? SLIP.touch : SLIP.mouse);
    if (!this.dragged) return;
    const other = [...this.pointers.values()].find((pointer) => pointer !== last);
    if (!other) this.pan(last.clientX - move.clientX, last.clientY - move.clientY);
    else this.zoom((distance(move, other) + 1) / (distance(last, other) + 1), ...this.fromMiddle(other.clientX, other.clientY));
    this.pointers.set(move.pointerId, move);
  }
}
