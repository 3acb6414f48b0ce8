// How numbers are shown, as in bnet/numerals.py, and how typed ones are read.

const NUMBER = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d{1,3})?%?$/i;

// Such as 0.05, 5% or 1/20.
export function readNumber(text) {
  const parts = text.split("/").map((part) => part.trim());
  const [above, below = 1] = parts.map((part) => (NUMBER.test(part) ? parseFloat(part) / (part.endsWith("%") ? 100 : 1) : NaN));
  return parts.length < 3 && Number.isFinite(above / below) ? above / below : null;
}

export function significant(value, digits = 4) {
  if (value === 0) return "0";
  const [mantissa, exponent] = value.toExponential(digits - 1).split("e");
  const power = Number(exponent);
  return power >= -3 && power < 7 ? value.toFixed(Math.max(0, digits - 1 - power)) : `${mantissa}e${power}`;
}

// Only certainty reads 0% or 100%.
export function percent(p) {
  if (p === 0 || p === 1) return `${100 * p}%`;
  if (p >= 0.9995) return ">99.9%";
  if (p < 1e-5) return p < 1e-300 ? "<1e-300" : significant(p, 2);
  return `${p >= 0.00995 ? (100 * p).toFixed(1) : significant(100 * p, 2)}%`;
}

export function probability(p) {
  if (p === 0 || p === 1) return String(p);
  if (p < 1e-300) return "<1e-300";
  if (p > 1 || significant(p) !== "1.000") return significant(p);
  return 1 - p > 1e-7 ? p.toFixed(1 - Math.floor(Math.log10(1 - p))) : ">0.9999999";
}

// The options' values in a row of advice, with digits enough to show that the best is better.
export function worthTexts({ options, choice, ties }) {
  const best = new Map(options).get(choice);
  const worse = options.filter(([option]) => option !== choice && !ties.includes(option));
  let digits = 4;
  while (digits < 15 && worse.some(([, worth]) => significant(worth, digits) === significant(best, digits))) digits++;
  return options.map(([, worth]) => significant(worth, digits));
}

export function powerOfTen(log10) {
  if (Math.abs(log10) < 300) return (log10 <= 0 ? probability : significant)(10 ** log10);
  const power = Math.floor(log10);
  const [mantissa, carry] = (10 ** (log10 - power)).toExponential(3).split("e");
  return `${mantissa}e${power + Number(carry)}`;
}

// The significant digits of a value that lie above the first digit of a detail.
export function digitsAbove(value, detail) {
  return value && detail ? Math.min(11, Math.max(0, Math.trunc(Math.log10(Math.abs(value) / detail)))) : 0;
}

export function momentsText({ mean, sd }) {
  return `mean ${significant(mean, Math.max(4, 2 + digitsAbove(mean, sd)))}, sd ${significant(sd)}`;
}

export const counted = (count) => count.toLocaleString("en");
