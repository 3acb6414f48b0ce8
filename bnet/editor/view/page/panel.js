// The side panel: findings, parameters, and the selected node's description and table.

export const byId = (id) => document.getElementById(id);

function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function findingText([option, node, value]) {
  if (option === "do") return `${node} set to ${value}`;
  if (option === "given") return `${node} = ${value}`;
  return `${node}: ${Object.entries(value).map((pair) => pair.join(" ")).join(", ")}`;
}

export function showFindings(findings, retract) {
  const hadFocus = byId("findings").contains(document.activeElement);
  byId("findings").replaceChildren(...findings.map((finding) => {
    const text = findingText(finding);
    const onclick = () => retract(finding);
    return make("li", {}, text, make("button", { onclick, ariaLabel: `Retract ${text}` }, "×"));
  }));
  byId("clear").hidden = !findings.length;
  if (hadFocus) (byId("findings").querySelector("button") ?? byId("canvas")).focus();
}

let sliderKey;

export function showSliders(sliders, change) {
  const key = JSON.stringify(sliders.map(({ name, written }) => [name, written]));
  if (key !== sliderKey) {
    sliderKey = key;
    byId("parameters-section").hidden = !sliders.length;
    byId("parameters").replaceChildren(...sliders.map(({ name, written, min, max, step }) => {
      const text = make("input", { type: "text", ariaLabel: `Value of ${name}` });
      const range = make("input", { type: "range", min, max, step, ariaLabel: name });
      text.onchange = () => change(name, text.value, written);
      range.oninput = () => change(name, (text.value = range.value), written);
      return make("div", { className: "parameter" }, name, text, range);
    }));
  }
  sliders.forEach(({ value }, number) => {
    for (const input of byId("parameters").children[number].querySelectorAll("input")) {
      if (input !== document.activeElement) input.value = value;
    }
  });
}

export function showDetails(node, observed, observe) {
  const line = (tag, cells) => make("tr", {}, ...cells.map((cell, column) =>
    make(tag, { className: column < node.label_columns ? "label" : "" }, cell)));
  const choices = node.states.map((state) => new Option(state, state, false, state === observed));
  const select = make("select", { ariaLabel: `Observed state of ${node.name}` },
    new Option("not observed", ""), ...choices);
  select.onchange = () => observe(node.name, select.value);
  select.hidden = !choices.length;
  const hadFocus = byId("details").contains(document.activeElement);
  byId("details").hidden = false;
  byId("details").replaceChildren(
    make("h2", {}, node.name),
    make("p", {}, [node.title, node.description].filter(Boolean).join("\n")),
    select,
    make("div", { className: "scroll" },
      make("table", {}, line("th", node.header), ...node.rows.map((row) => line("td", row)))),
    make("p", {}, node.rows_left_out ? `and ${node.rows_left_out} more rows` : ""),
  );
  if (hadFocus) select.focus();
}
