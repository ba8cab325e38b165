// Every picture: a chart of lines and points, a bar, a strip of gaps, and an interval.
const CHARACTER_WIDTH = 6.5;
const DIAGONAL = [
  [0, 0],
  [1, 1],
];
const SHAPES = {
  "-1": "m-4 -3h8l-4 7z",
  0: "m-2.8 0a2.8 2.8 0 1 0 5.6 0a2.8 2.8 0 1 0 -5.6 0",
  1: "m-4 3h8l-4 -7z",
};

// A chart is drawn at the size that the style sheet gives it, so that its text stays legible on a phone.
const redraws = new WeakMap();
const sizes = new ResizeObserver((entries) => {
  for (const { target, contentRect } of entries) {
    if (!target.isConnected) sizes.unobserve(target);
    else if (contentRect.width) redraws.get(target)(contentRect.width, contentRect.height);
  }
});

/** A line is {kind, through: [[x, y]], style}, and a point is {kind, x, y, side, title, href, style}. */
function chart({ label, x, y, xTitle, yTitle, lines = [], points = [], shape = "square" }) {
  const picture = svg("svg", { role: "img", "aria-label": label });
  const frame = html(`div.chart.${shape}`, picture);
  redraws.set(frame, (width, height) => {
    const left = (yTitle ? 22 : 8) + CHARACTER_WIDTH * Math.max(4, ...y.labels.map((text) => text.length));
    const [right, top, bottom] = [width - 8, 4, height - 34];
    const across = (value) => (left + x.share(value) * (right - left)).toFixed(1);
    const up = (value) => (bottom - y.share(value) * (bottom - top)).toFixed(1);
    const needed = CHARACTER_WIDTH * x.labels.length * (1 + Math.max(...x.labels.map((text) => text.length)));
    const labelEvery = Math.ceil(needed / (right - left));
    const mark = ({ kind, side = 0, title, href, style, ...at }) => {
      const path = svg(
        "path",
        { class: `point ${kind}`, style, d: `M${across(at.x)} ${up(at.y)}${SHAPES[side]}` },
        title && svg("title", title),
      );
      return href ? svg("a", { href, tabindex: -1 }, path) : path;
    };
    picture.replaceChildren();
    filled(picture, [
      { viewBox: `0 0 ${width} ${height}` },
      svg("rect", { x: left, y: top, width: right - left, height: bottom - top, rx: 4 }),
      x.ticks.map((tick, index) => [
        svg("path", { class: "grid", d: `M${across(tick)} ${top}V${bottom}` }),
        index % labelEvery === 0 && svg("text", { x: across(tick), y: bottom + 14 }, x.labels[index]),
      ]),
      y.ticks.map((tick, index) => [
        svg("path", { class: "grid", d: `M${left} ${up(tick)}H${right}` }),
        svg("text", { class: "end", x: left - 5, y: up(tick), dy: 4 }, y.labels[index]),
      ]),
      svg("text", { x: (left + right) / 2, y: bottom + 30 }, xTitle + x.note),
      yTitle &&
        svg("text", { transform: `translate(10 ${(top + bottom) / 2}) rotate(-90)` }, yTitle + y.note),
      lines.map(({ kind, through, style }) =>
        svg("path", {
          class: `line ${kind}`,
          style,
          d: `M${through.map(([a, b]) => `${across(a)} ${up(b)}`).join("L")}`,
        }),
      ),
      points.map(mark),
    ]);
  });
  sizes.observe(frame);
  return frame;
}

/** A line through steps, which are points too. */
const trend = (steps, ...guides) => ({
  lines: [
    ...guides.map((through) => ({ kind: "guide", through })),
    { kind: "trend", through: steps.map(({ x, y }) => [x, y]) },
  ],
  points: steps.map((step) => ({ kind: "step", ...step })),
});

const legend = (entries) =>
  html(
    "p.legend",
    entries.filter(Boolean).map(([kind, text, style]) => html("span", html(`i.${kind}`, { style }), text)),
  );

const bars = (shares) =>
  shares.map(([name, share]) =>
    html(
      "p.share",
      { style: `--bar:${share}%` },
      html("span", name),
      share < 1 ? "<1%" : percent(share / 100),
    ),
  );

/** Bars to either side of zero. A bar of `scale` fills its half. */
const signedBars = (entries, scale) =>
  entries.map(([name, value]) => {
    const [from, to] = [Math.min(value, 0), Math.max(value, 0)].map((end) => 50 + (50 * end) / (scale || 1));
    return html(
      `p.signed.${value < 0 ? "down" : "up"}`,
      { style: `--from:${from}%;--to:${to}%` },
      html("span", name),
      signed(value),
    );
  });

function strip(digits) {
  const runs = [...digits.matchAll(/1+|2+/g)].map((run) =>
    svg("rect", {
      class: run[0][0] === "1" ? "value" : "limit",
      x: run.index,
      width: run[0].length,
      height: 1,
    }),
  );
  return svg(
    "svg",
    { class: "strip", viewBox: `0 0 ${digits.length} 1`, preserveAspectRatio: "none", "aria-hidden": true },
    runs,
  );
}

function gauge(axis, { lower, upper, predicted, measured }) {
  const at = (value) => `${100 * axis.share(value)}%`;
  return html(
    "div.gauge",
    { "aria-hidden": true },
    lower != null &&
      upper != null &&
      html("i.interval", { style: `left:${at(lower)};right:calc(100% - ${at(upper)})` }),
    predicted != null && html("i.predicted", { style: `left:${at(predicted)}` }),
    measured != null && html("i.measured", { style: `left:${at(measured)}` }),
  );
}
