// Pans and zooms the diagram by changing its viewBox.

const MARGIN = 24;
const LARGEST_FIT = 1.5;

export class Camera {
  constructor(canvas) {
    this.canvas = canvas;
    this.x = this.y = 0; // the point of the diagram that is in the middle
    this.scale = 1;
    this.dragged = false;
    new ResizeObserver(() => this.apply()).observe(canvas);
    canvas.addEventListener("wheel", (event) => this.onWheel(event), { passive: false });
    canvas.addEventListener("pointerdown", (event) => this.onPress(event));
  }

  show(svg, refit) {
    const { width, height } = svg.viewBox.baseVal;
    this.svg = svg;
    this.size = { width, height };
    refit ? this.fit() : this.apply();
  }

  apply() {
    const width = this.canvas.clientWidth / this.scale;
    const height = this.canvas.clientHeight / this.scale;
    this.svg?.setAttribute("viewBox", [this.x - width / 2, this.y - height / 2, width, height].join(" "));
  }

  fit() {
    if (!this.svg) return;
    const { width, height } = this.size;
    const across = (this.canvas.clientWidth - 2 * MARGIN) / width;
    const down = (this.canvas.clientHeight - 2 * MARGIN) / height;
    this.scale = Math.max(0.01, Math.min(across, down, LARGEST_FIT));
    this.x = width / 2;
    this.y = height / 2;
    this.apply();
  }

  pan(right, down) {
    this.x += right / this.scale;
    this.y += down / this.scale;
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

  centre(element) {
    const { left, top, width, height } = element.getBoundingClientRect();
    this.pan(...this.fromMiddle(left + width / 2, top + height / 2));
    this.zoom(Math.max(1, 1 / this.scale));
  }

  reveal(element) {
    const inner = element.getBoundingClientRect();
    const outer = this.canvas.getBoundingClientRect();
    const across = inner.left >= outer.left && inner.right <= outer.right;
    if (!across || inner.top < outer.top || inner.bottom > outer.bottom) this.centre(element);
  }

  onWheel(event) {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
    this.zoom(Math.exp(-pixels / 500), ...this.fromMiddle(event.clientX, event.clientY));
  }

  onPress(press) {
    if (press.button || press.target.closest("input")) return;
    let last = press;
    this.dragged = false;
    const stop = new AbortController();
    const options = { signal: stop.signal };
    addEventListener("pointermove", (move) => {
      this.dragged ||= Math.hypot(move.clientX - press.clientX, move.clientY - press.clientY) > 4;
      if (!this.dragged) return;
      this.pan(last.clientX - move.clientX, last.clientY - move.clientY);
      last = move;
    }, options);
    addEventListener("pointerup", () => stop.abort(), options);
    addEventListener("pointercancel", () => stop.abort(), options);
  }
}
