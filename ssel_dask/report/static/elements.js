// Elements, and numbers as people read them. Text only ever becomes a text node, never markup.
const ABSENT = "–";
const $ = (selector) => document.querySelector(selector);

function filled(element, contents) {
  for (const content of contents.flat(Infinity)) {
    if (content?.constructor === Object) {
      for (const [name, value] of Object.entries(content))
        if (value != null) element.setAttribute(name, value);
    } else if (content) element.append(content);
  }
  return element;
}

/** html("p.note", {title}, "text", child). A falsy content is left out. */
function html(selector, ...contents) {
  const [tag, ...classes] = selector.split(".");
  return filled(document.createElement(tag), [{ class: classes.join(" ") || null }, contents]);
}

const svg = (tag, ...contents) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), contents);
const code = (text) => html("code", text);
const note = (...contents) => html("p.note", contents);
const card = (title, ...contents) => html("section.card", html("h2", title), contents);

const whole = (count) => count.toLocaleString("en");
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
const percent = (share) => (share == null ? ABSENT : `${whole(Math.round(100 * share))}%`);

/** To significant digits, with an exponent only for very large and very small values. */
function number(value, digits = 3) {
  if (value == null) return ABSENT;
  if (value === 0) return "0";
  const [mantissa, exponent] = value.toExponential(digits - 1).split("e");
  const power = Number(exponent);
  if (power < -4 || power >= Math.max(6, digits)) return `${mantissa}e${power}`;
  const places = Math.max(digits - 1 - power, 0);
  return Number(`${mantissa}e${power}`).toLocaleString("en", {
    minimumFractionDigits: places,
    maximumFractionDigits: places,
  });
}

/** As the laboratory wrote it: with no digits added, and a limit with its sign. */
function stated(value, side = 0) {
  if (value == null) return ABSENT;
  const digits = value.toExponential().replace(/e.*|\D/g, "").length;
  return ["<", "", ">"][side + 1] + number(value, Math.max(digits, 1));
}

const span = (low, high, digits) =>
  low == null && high == null ? ABSENT : `${number(low, digits)} to ${number(high, digits)}`;

async function unpacked(id) {
  const text = atob(document.getElementById(id).textContent);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}
