// Works out the cells that parameters move, by the steps that Python wrote down.

import { OPERATORS, ZERO, logarithm, over, parse, plus, toFloat } from "./fractions.js";
import { readNumber } from "./numerals.js";

const ROW_TOLERANCE = 1e-6;

export class BadParameters extends Error {}

function evaluate(steps, texts) {
  for (const [name, text] of texts) {
    if (readNumber(text) === null) throw new BadParameters(`“${text}” is not a value of ${name}. Write a number such as 0.05, 5% or 1/20.`);
  }
  const values = [];
  try {
    for (const [operator, ...operands] of steps) {
      if (operator === "number") values.push(parse(operands[0]));
      else if (operator !== "parameter") values.push(OPERATORS[operator](...operands.map((step) => values[step])));
      else values.push(texts.has(operands[1]) ? texts.get(operands[1]).split("/").map((part) => parse(part.trim())).reduce(over) : values[operands[0]]);
    }
  } catch (error) {
    throw error instanceof RangeError ? new BadParameters("A formula has no value for these parameters.") : error;
  }
  return values;
}

function rowLogs(name, row) {
  const total = row.reduce(plus);
  if (row.some(([numerator]) => numerator < 0n) || Math.abs(toFloat(total) - 1) > ROW_TOLERANCE) {
    const shown = row.slice(0, 8).map((cell) => Number(toFloat(cell).toPrecision(6))).join(", ");
    throw new BadParameters(`With these parameters a row of ${name} is ${shown}, which is no distribution.`);
  }
  return row.map((cell) => logarithm(over(cell, total)));
}

// `texts` maps the parameters that are set to their values. Gives each step's value, and each table's logarithms.
export function workOut({ steps, tables }, sizeOf, texts) {
  const values = evaluate(steps, texts);
  // A `rest` just below 0 is 0, as it is in Python.
  const isRounded = (step) => steps[step][0] === "-" && values[step][0] < 0n && toFloat(values[step]) >= -ROW_TOLERANCE;
  const cell = (step) => (isRounded(step) ? ZERO : values[step]);
  const rows = new Map(); // the members of a repeat share theirs
  const logs = new Map(tables.map(([name, , cells]) => {
    const size = sizeOf(name);
    return [name, Array.from({ length: cells.length / size }, (_, number) => {
      const row = cells.slice(number * size, (number + 1) * size);
      const key = row.join();
      return rows.get(key) ?? rows.set(key, rowLogs(name, row.map(cell))).get(key);
    })];
  }));
  return { values, logs };
}
