// From values to shares of a picture's width, with round ticks.
const AXIS_MARGIN = 0.05;
const MOST_TICKS = 5;
const LONGEST_LABEL = 6;

const plain = (value) => String(Number(value.toPrecision(12)));
const isLong = (label) => label.length > LONGEST_LABEL || label.includes("e");
const short = (value) =>
  isLong(plain(value)) ? Number(plain(value)).toExponential().replace("+", "") : plain(value);
const range = (first, last) =>
  Array.from({ length: Math.max(last - first + 1, 0) }, (_, step) => first + step);
const clamped = (share) => (share > 0 ? Math.min(share, 1) : 0);

/** `note` is what a title must add for the labels to be read rightly. */
function linearAxis(values, leastStep = 0) {
  const [least, most] = [Math.min(...values), Math.max(...values)];
  let width = Math.max(most - least, leastStep);
  if (width <= 1e-11 * Math.abs(most)) width = Math.abs(most) || 1; // One value, give or take rounding.
  const [low, high] = [-1, 1].map((side) => least / 2 + most / 2 + side * width * (0.5 + AXIS_MARGIN));
  const rough = Math.max((high - low) / (MOST_TICKS + 1), leastStep);
  const unit = 10 ** Math.floor(Math.log10(rough));
  const step = unit * [1, 2, 5, 10].find((factor) => unit * factor >= rough);
  const ticks = range(Math.ceil(low / step), Math.floor(high / step)).map((index) => index * step);
  let [labels, note] = [ticks.map(plain), ""];
  if (labels.some(isLong) || new Set(labels).size < labels.length) {
    // Tiny or huge units, or a narrow range far from zero: count from a base, in a power of ten.
    const base = Math.abs(ticks[0]) > 1000 * step ? ticks[0] : 0;
    labels = ticks.map((tick) => String(Math.round((tick - base) / unit)));
    note = ` (×${short(unit)}${base ? ` from ${short(base)}` : ""})`;
  }
  return { low, high, ticks, labels, note, share: (value) => clamped((value - low) / (high - low)) };
}

/** Whatever is not above zero lies on the low edge. */
function logAxis(values) {
  const positive = values.filter((value) => value > 0);
  const [least, most] = [Math.min(...positive), Math.max(...positive)];
  const decades = (from, to) => Math.log10(to) - Math.log10(from);
  const margin = 10 ** (Math.max(decades(least, most), 0.6) * AXIS_MARGIN);
  const [low, high] = [least / margin, most * margin];
  const powers = range(Math.floor(Math.log10(low)), Math.ceil(Math.log10(high)));
  const choices = [[1, 2, 5], [1, 3], [1]].map((factors) =>
    powers
      .flatMap((power) => factors.map((factor) => factor * 10 ** power))
      .filter((tick) => low <= tick && tick <= high),
  );
  const all = choices.find((ticks) => ticks.length <= MOST_TICKS) ?? choices[2];
  const ticks = all.filter((_, index) => index % Math.ceil(all.length / MOST_TICKS) === 0);
  const share = (value) => clamped(decades(low, value) / decades(low, high));
  return { low, high, ticks, labels: ticks.map(short), note: " (log scale)", share };
}

function percentAxis(shares) {
  const axis = linearAxis(shares);
  return { ...axis, labels: axis.ticks.map((tick) => `${plain(100 * tick)}%`), note: "" };
}
