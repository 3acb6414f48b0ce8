// Draws each node's box once, into the place that Graphviz left for it, and then updates it.
// The model's text only ever goes through textContent and attributes.

const SVG = "http://www.w3.org/2000/svg";
const PAD = 7;
const PLOT_HEIGHT = 34;

function add(parent, tag, attributes = {}, text = "") {
  const element = parent.appendChild(document.createElementNS(SVG, tag));
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return element;
}

function write(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

function set(element, name, value) {
  if (element.getAttribute(name) !== String(value)) element.setAttribute(name, value);
}

export class Box {
  constructor(svg, shape, layout, actions) {
    Object.assign(this, { shape, layout, actions, labels: new Map(shape.labels), rows: [] });
    const { width, height, remarks, members } = shape;
    const { head, line } = layout.metrics;
    const place = svg.getElementById(shape.key);
    const { x, y } = place.querySelector("polygon").getBBox();
    place.replaceChildren();
    this.group = add(place, "g", { class: "box", transform: `translate(${x} ${y})` });
    add(this.group, "rect", { class: "frame", width, height, rx: 4 });

    const centred = { class: "small centred", x: width / 2 };
    this.top = head + line * remarks.length;
    this.head = add(this.group, "g", { class: "head", tabindex: 0, role: "button" });
    add(this.head, "rect", { class: "band", x: 0.5, y: 0.5, width: width - 1, height: this.top, rx: 3.5 });
    add(this.head, "text", { class: "name", x: width / 2, y: 16.5 }, shape.name);
    remarks.forEach((text, n) => add(this.head, "text", { ...centred, y: head + line * n + 6 }, text));
    this.notes = (members.length > 1 ? [1, 2] : []).map(() =>
      add(this.group, "text", { ...centred, y: (this.top += line) }));
    this.group.addEventListener("focusin", (event) => {
      if (event.target.matches(":focus-visible")) actions.select(this);
    });
    this.group.addEventListener("click", () => actions.select(this));
  }

  update(card) {
    this.node = this.group.dataset.node = card.node;
    const colours = this.layout.roles[card.role];
    ["--band", "--heading", "--bar"].forEach((name, n) => this.group.style.setProperty(name, colours[n]));
    this.notes.forEach((note, n) => write(note, card.notes[n] ?? ""));
    card.histogram ? this.updateHistogram(card) : this.updateRows(card);
  }

  newRow(number) {
    const { row: height, bar, numbers } = this.layout.metrics;
    const { width } = this.shape;
    const x = width - numbers - bar;
    const transform = `translate(0 ${this.top + 4 + height * number})`;
    const group = add(this.group, "g", { class: "row", transform, tabindex: 0, role: "button" });
    add(group, "rect", { class: "hit", x: 2, width: width - 4, height, rx: 2 });
    add(group, "rect", { class: "track", x, y: 3, width: bar, height: 10 });
    group.addEventListener("click", () => this.actions.toggle(this.node, group.dataset.state));
    return {
      group,
      label: add(group, "text", { x: PAD, y: 13.5 }),
      bar: add(group, "rect", { class: "bar", x, y: 3, height: 10 }),
      prior: add(group, "rect", { class: "prior", x, y: 14, height: 3 }),
      value: add(group, "text", { class: "value", x: width - 42, y: 13.5 }),
      priorText: add(group, "text", { class: "prior-text right", x: width - 5, y: 13.5 }),
    };
  }

  updateRows(card) {
    const { bar } = this.layout.metrics;
    card.rows.forEach(([state, share, text, prior, priorText], number) => {
      const row = (this.rows[number] ??= this.newRow(number));
      set(row.group, "data-state", state);
      set(row.group, "aria-label", `${card.node} = ${state}: ${text}`);
      set(row.group, "aria-pressed", card.role === "observed" && share === 1);
      set(row.bar, "width", (bar * share).toFixed(1));
      set(row.prior, "width", (bar * prior).toFixed(1));
      write(row.label, this.labels.get(state));
      write(row.value, text);
      write(row.priorText, priorText);
    });
    if (card.summary) {
      this.others ??= add(this.group, "text", { class: "small", x: PAD, y: this.shape.height - 10 });
      write(this.others, card.summary);
    }
  }

  newHistogram() {
    const { width } = this.shape;
    const inner = width - 2 * PAD;
    const group = add(this.group, "g", { transform: `translate(${PAD} ${this.top})` });
    add(group, "rect", { class: "track", y: 33, width: inner, height: PLOT_HEIGHT });
    const holder = add(group, "foreignObject", { y: 82, width: inner, height: 21 });
    const input = holder.appendChild(document.createElement("input"));
    input.placeholder = "observed value";
    input.addEventListener("change", () => this.actions.observe(this.node, input.value.trim()));
    return {
      input,
      inner,
      summary: add(group, "text", { class: "centred summary", x: inner / 2, y: 16 }),
      priorSummary: add(group, "text", { class: "centred prior-text", x: inner / 2, y: 29 }),
      bars: add(group, "path", { class: "bar" }),
      prior: add(group, "path", { fill: "none", stroke: "var(--prior)", "stroke-width": 1.5 }),
      low: add(group, "text", { class: "small", y: 78 }),
      high: add(group, "text", { class: "small right", x: inner, y: 78 }),
    };
  }

  updateHistogram(card) {
    const parts = (this.histogram ??= this.newHistogram());
    const [heights, prior, low, high] = card.histogram;
    const floor = 33 + PLOT_HEIGHT;
    const outline = (shares) => `M0 ${floor}` + shares.map((share) =>
      `V${floor - PLOT_HEIGHT * share}h${parts.inner / shares.length}`).join("") + `V${floor}`;
    parts.bars.setAttribute("d", outline(heights));
    parts.prior.setAttribute("d", prior ? outline(prior) : "");
    write(parts.summary, card.summary);
    write(parts.priorSummary, card.prior_summary);
    write(parts.low, low);
    write(parts.high, high);
    parts.input.setAttribute("aria-label", `Observed value of ${card.node}`);
    parts.input.value = this.actions.valueOf(card.node);
  }
}
