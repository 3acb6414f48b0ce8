// Draws a box once, into the place that Graphviz left for it, and then renders cards into it.

import { sum } from "./cards.js";
import { addSvg, make, offer, set, write } from "./dom.js";
import { fit, poster } from "./lettering.js";
import { counted, percent } from "./numerals.js";
import { enter } from "./scene.js";

const PAD = 7;
const PLOT_TOP = 33;
const PLOT_HEIGHT = 34;
const PRIOR_ROOM = 38;
const LARGEST_POSTER = 48;
const SMALL = { size: 10 };

// Columns side by side, each filled between two shares of the height.
function columnsPath(spans, left, top, width, height) {
  const each = width / spans?.length;
  return (spans ?? []).map(([low, high], n) => {
    const tall = Math.max(height * (high - low), low > 0 ? 1 : 0);
    return `M${left + n * each} ${top + height * (1 - high)}h${each}v${tall}h${-each}z`;
  }).join("");
}

function outlinePath(spans, top, width, height) {
  const steps = spans?.map(([, high]) => `V${top + height * (1 - high)}h${width / spans.length}`);
  return steps ? `M0 ${top + height}${steps.join("")}V${top + height}` : "";
}

// The page's own outline of a node: round for a chance, square for a decision, pointed for a utility.
function framePath({ kind, width, height }) {
  if (kind === "utility") return `M12 0H${width - 12}l12 ${height / 2}l-12 ${height / 2}H12L0 ${height / 2}z`;
  const r = kind === "decision" ? 0 : 8;
  const [across, down] = [width - 2 * r, height - 2 * r];
  const corner = (x, y) => `a${r} ${r} 0 0 1 ${x * r} ${y * r}`;
  return `M${r} 0h${across}${corner(1, 1)}v${down}${corner(-1, 1)}h${-across}${corner(-1, -1)}v${-down}${corner(1, -1)}z`;
}

export class Box {
  constructor(place, corner, shape, board) {
    Object.assign(this, { shape, board });
    const { width, height, name, remarks, members, kind } = shape;
    const { head, line } = board.metrics;
    const transform = `translate(${corner.x} ${corner.y})`;
    place.replaceChildren();
    this.group = addSvg(place, "g", { class: `box ${shape.isPending ? "pending" : ""} ${shape.isTop ? "top" : ""}`, transform });
    addSvg(this.group, "title", {}, [name, ...remarks].join("\n"));
    addSvg(this.group, "path", { class: "paper", d: framePath(shape) });
    this.head = addSvg(this.group, "g", { class: "head", role: "button", "aria-label": name });
    this.top = head + line * remarks.length;
    const clip = addSvg(this.group, "clipPath", { id: `clip-${shape.key}` });
    addSvg(clip, "rect", { width, height: this.top });
    addSvg(this.head, "path", { class: "band", d: framePath(shape), "clip-path": `url(#${clip.id})` });
    addSvg(this.group, "path", { class: "frame", d: framePath(shape) });

    const centred = (parent, look, y) => addSvg(parent, "text", { class: `centred ${look}`, x: width / 2, y });
    const heading = addSvg(this.head, "g", { class: "near-only" });
    fit(centred(heading, "name", 16.5), name, width - 2 * PAD, { weight: "bold", isName: true });
    remarks.forEach((text, n) =>
      fit(centred(heading, "small", head + line * n + 6), text, width - 2 * PAD, { ...SMALL, isName: true }));
    const { lines, size } = poster(members.length === 1 && members[0][1] || name, width - 8, height - 4, LARGEST_POSTER);
    const far = addSvg(this.head, "g", { class: "far-only", "font-size": size });
    lines.forEach((text, n) =>
      fit(centred(far, "poster", height / 2 + size * (1.05 * (n - (lines.length - 1) / 2) + 0.33)), text, width - 8, { size }));

    this.body = addSvg(this.group, "g", { class: "near-only" });
    this.notes = (members.length > 1 ? [1, 2] : []).map(() => centred(this.body, "small note", (this.top += line)));
    if (shape.form === "rows") this.addRows();
    else this.addSummary();
    if (shape.form === "plot") this.addPlot();
  }

  addRows() {
    const { row: height, bar, numbers, mostRows } = this.board.metrics;
    const { width, states } = this.shape;
    const x = (this.barLeft = width - numbers - bar);
    // The state in each row. Where not all fit, one keeps its row for as long as it is shown.
    this.slots = [...states.keys()].slice(0, states.length > mostRows ? mostRows - 1 : mostRows);
    this.rows = this.slots.map((_, number) => {
      const transform = `translate(0 ${this.top + 4 + height * number})`;
      const group = addSvg(this.body, "g", { class: "row", transform, tabindex: -1, role: "button" });
      const tooltip = addSvg(group, "title");
      addSvg(group, "rect", { class: "hit", x: 2, width: width - 4, height, rx: 4 });
      addSvg(group, "rect", { class: "track", x, y: 3, width: bar, height: 10 });
      return {
        group,
        tooltip,
        label: addSvg(group, "text", { class: "label", x: PAD, y: 13.5 }),
        bar: addSvg(group, "path", { class: "bar number" }),
        prior: addSvg(group, "rect", { class: "prior number", x, y: 14, height: 3 }),
        value: addSvg(group, "text", { class: "value number right", y: 13.5 }),
        priorText: addSvg(group, "text", { class: "prior-text number right", x: width - 5, y: 13.5 }),
      };
    });
    this.others = addSvg(this.body, "text", { class: "small number", x: PAD, y: this.shape.height - 10 });
  }

  addSummary() {
    const x = this.shape.width / 2;
    this.summary = addSvg(this.body, "text", { class: "centred summary number", x, y: this.top + 16 });
    this.priorSummary = addSvg(this.body, "text", { class: "centred prior-text number", x, y: this.top + 29 });
  }

  addPlot() {
    const inner = this.shape.width - 2 * PAD;
    const group = addSvg(this.body, "g", { transform: `translate(${PAD} ${this.top})` });
    addSvg(group, "rect", { class: "track", y: PLOT_TOP, width: inner, height: PLOT_HEIGHT });
    const input = make("input", { placeholder: "observed value", tabIndex: -1 });
    input.onchange = () => enter(this.group.dataset.node, input.value);
    addSvg(group, "foreignObject", { y: 82, width: inner, height: 21 }).append(input);
    this.plot = {
      input,
      inner,
      bars: addSvg(group, "path", { class: "bar number" }),
      prior: addSvg(group, "path", { class: "prior-line number" }),
      low: addSvg(group, "text", { class: "small number", y: 78 }),
      high: addSvg(group, "text", { class: "small right number", x: inner, y: 78 }),
    };
  }

  render(card) {
    const room = this.shape.width - 2 * PAD;
    set(this.group, "data-node", card.node);
    if (this.group.dataset.role !== card.role) {
      this.group.dataset.role = card.role;
      const colours = this.board.roles[card.role || this.shape.kind] ?? this.board.roles[""];
      ["--band", "--heading", "--bar"].forEach((name, n) => this.group.style.setProperty(name, colours[n]));
    }
    this.notes.forEach((note, n) => fit(note, card.notes[n], room, { ...SMALL, isName: true }));
    if (this.rows) return this.renderRows(card);
    fit(this.summary, card.summary, room);
    fit(this.priorSummary, card.priorSummary ?? "", room, SMALL);
    if (this.plot) this.renderPlot(card);
  }

  // The likeliest states get the rows. On a tie those that have one stay, so no row moves under a click.
  reseat({ rows, value }) {
    const { states } = this.shape;
    const seated = new Set(this.slots);
    const claim = (n) => (states[n] === value ? 2 : value === null ? rows?.[n].share ?? 0 : 0);
    const ranked = [...states.keys()].sort((a, b) => claim(b) - claim(a) || seated.has(b) - seated.has(a));
    const chosen = ranked.slice(0, seated.size);
    const newcomers = chosen.filter((n) => !seated.has(n));
    this.slots = this.slots.map((n) => (chosen.includes(n) ? n : newcomers.shift()));
    const others = ranked.slice(seated.size);
    const share = rows && !rows[0].spans ? `: ${percent(Math.min(1, sum(others.map((n) => rows[n].share))))}` : "";
    write(this.others, `${counted(others.length)} others${share}`);
  }

  renderRows(card) {
    const { bar, numbers } = this.board.metrics;
    const { width, states, labels } = this.shape;
    if (states.length > this.slots.length) this.reseat(card);
    const priorRoom = card.hasWideText ? 0 : PRIOR_ROOM;
    this.rows.forEach((row, slot) => {
      const state = states[this.slots[slot]];
      const { share = 0, text = "?", prior = 0, priorText = "", spans } = card.rows?.[this.slots[slot]] ?? {};
      set(row.group, "data-state", state);
      set(row.group, "aria-label", `${card.node} = ${state}: ${text}`);
      set(row.group, "aria-pressed", state === card.value);
      write(row.tooltip, `${card.node}: ${labels[this.slots[slot]]}`);
      const filled = `M${this.barLeft} 3h${(bar * share).toFixed(1)}v10H${this.barLeft}z`;
      set(row.bar, "d", spans ? columnsPath(spans, this.barLeft, 3, bar, 10) : filled);
      set(row.prior, "width", (bar * prior).toFixed(1));
      set(row.value, "x", width - 5 - priorRoom);
      fit(row.label, labels[this.slots[slot]], this.barLeft - PAD - 3, { isName: true });
      fit(row.value, text, numbers - priorRoom - 8);
      fit(row.priorText, priorText, PRIOR_ROOM - 4, SMALL);
    });
  }

  renderPlot(card) {
    const { input, inner, bars, prior, low, high } = this.plot;
    set(bars, "d", columnsPath(card.spans, 0, PLOT_TOP, inner, PLOT_HEIGHT));
    set(prior, "d", outlinePath(card.priorSpans, PLOT_TOP, inner, PLOT_HEIGHT));
    fit(low, card.low ?? "", inner / 2 - 4, SMALL);
    fit(high, card.high ?? "", inner / 2 - 4, SMALL);
    set(input, "aria-label", `Observed value of ${card.node}`);
    // A plate's box moves on to the next member, which starts empty.
    if (input.dataset.node !== card.node) input.value = "";
    input.dataset.node = card.node;
    offer(input, card.value ?? "");
  }
}
