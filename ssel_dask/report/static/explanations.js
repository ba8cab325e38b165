// Effect curves, and a sample's features, main reasons and nearest measured samples.
const MOST_REASONS = 3;
const LEAST_REASON = 0.05; // Of the largest.
const DAY_ZERO = Date.UTC(1899, 11, 30);
const MS_PER_DAY = 86_400_000;
const NOT_CAUSES = "These describe the model, not causes. ";

const signed = (value) => (value > 0 ? "+" : "") + number(value, 2);
const dateOf = (days) => new Date(DAY_ZERO + days * MS_PER_DAY).toISOString().slice(0, 10);

function featureValue({ kind, levels }, value) {
  if (value == null) return ABSENT;
  if (kind === "category") return levels[value];
  if (kind === "date") return dateOf(value);
  return kind === "number" ? stated(value) : stated(Number(value.toPrecision(4)));
}

/** What an effect is an effect on. */
function explained({ name, levels }) {
  if (!levels) return name;
  return levels.names.length === 2 && levels.numbers[1] - levels.numbers[0] === 1
    ? `P(${name}=${levels.names[1]})`
    : `the mean grade of ${name}`;
}

function effectFigure(response, { feature: place, values, effects }, y) {
  const feature = run.described.features[place];
  const title = html("h3", feature.name);
  if (feature.kind === "category") {
    const entries = values.map((value, at) => [featureValue(feature, value), effects[at]]);
    return html(
      "figure",
      title,
      signedBars(
        sorted(entries, ([, effect]) => effect, -1),
        Math.max(-y.low, y.high),
      ),
    );
  }
  const x = linearAxis(values, feature.kind === "date" || values.every(Number.isInteger) ? 1 : 0);
  const steps = values.map((value, at) => ({
    x: value,
    y: effects[at],
    title: `${featureValue(feature, value)}: ${signed(effects[at])}`,
  }));
  const picture = chart({
    label: `Effect of ${feature.name} on ${response.name}`,
    shape: "low",
    x: feature.kind === "date" ? { ...x, labels: x.ticks.map(dateOf), note: "" } : x,
    y,
    xTitle: feature.kind === "band" ? "mean of the band" : "",
    yTitle: "effect",
    ...trend(
      steps,
      [x.low, x.high].map((end) => [end, 0]),
    ),
  });
  return html("figure", title, picture);
}

const onRequest = () => [
  code(`ssel-dask report RUN --effects${run.needsTrust ? " --trust" : ""}`),
  " draws them.",
];

function effectsCard(response) {
  const { effects } = response.fit;
  if (!response.skilled || effects?.length === 0) return null;
  if (!effects)
    return card("Effects of its features", note("Its curves are computed on request: ", onRequest()));
  const y = linearAxis(effects.flatMap((curve) => curve.effects));
  return html(
    "section.card",
    { id: "effects" },
    html("h2", "Effects of its features"),
    html(
      "div.gallery",
      effects.map((curve) => effectFigure(response, curve, y)),
    ),
    note(
      `How the prediction of ${explained(response)} moves with each leading feature, about its average (accumulated local effects). `,
      html("strong", NOT_CAUSES),
      "Features that say the same thing share their effect.",
    ),
  );
}

/** Null for a gap, or a level that the curve lacks. A value past the curve's end gets the end's effect. */
function effectAt({ values, effects }, { kind }, value) {
  if (value == null) return null;
  if (kind === "category") return effects[values.indexOf(value)];
  const above = values.findIndex((end) => end >= value);
  if (above <= 0) return effects.at(above);
  const share = (value - values[above - 1]) / (values[above] - values[above - 1]);
  return effects[above - 1] + share * (effects[above] - effects[above - 1]);
}

function mainReasons(response, at) {
  const reasons = response.fit.effects.map((curve) => {
    const feature = run.described.features[curve.feature];
    const value = feature.values[at];
    const past = feature.kind !== "category" && (value < curve.values[0] || value > curve.values.at(-1));
    const name = `${feature.name} = ${featureValue(feature, value)}${past ? ", past the curve's end" : ""}`;
    return [name, effectAt(curve, feature, value)];
  });
  const largest = sorted(
    reasons.filter(([, effect]) => effect),
    ([, effect]) => Math.abs(effect),
    -1,
  );
  return largest
    .slice(0, MOST_REASONS)
    .filter(([, effect]) => Math.abs(effect / largest[0][1]) >= LEAST_REASON);
}

function reasonsCard(at) {
  const skilled = run.ranked.filter((response) => response.skilled);
  const items = skilled.filter(({ fit }) => fit?.effects?.length);
  if (!skilled.length) return null;
  const scale = ({ fit }) => Math.max(...fit.effects.flatMap(({ effects }) => effects.map(Math.abs)));
  const columns = [
    {
      ...responseColumn((response) => response),
      cell: (response) => [
        link(response),
        response.levels ? html("small.line", explained(response)) : unitOf(response),
      ],
    },
    {
      title: "What moves it most from the average",
      kind: "picture reasons",
      cell: (response) => signedBars(mainReasons(response, at), scale(response)),
    },
  ];
  return html(
    "section.card.flush",
    { id: "reasons" },
    html("h2", "Main reasons"),
    items.length > 0 && listing({ id: "reasons", noun: "response", items, columns, rows: 6 }),
    note(
      "Each feature's effect curve, read at this sample's value. ",
      html("strong", NOT_CAUSES),
      code("ssel-dask explain"),
      " splits the whole prediction, interactions included. ",
      skilled.some(({ fit }) => fit && !fit.effects) && [
        "Some responses' curves are computed on request: ",
        onRequest(),
      ],
    ),
  );
}

function featuresCard(at) {
  const { features, left_out: leftOut } = run.described;
  const columns = [
    { title: "Feature", kind: "text", cell: ({ name }) => name, key: ({ name }) => name },
    { title: "Value", kind: "named", cell: (feature) => featureValue(feature, feature.values[at]) },
  ];
  return html(
    "section.card.flush",
    { id: "features" },
    html("h2", "Features"),
    listing({ id: "features", noun: "feature", items: features, columns, rows: 15 }),
    leftOut > 0 && note(`Not shown: ${counted(leftOut, "other feature")}.`),
  );
}

function neighboursCard(at) {
  const items = run.described.neighbours[at].map((row) => run.byRow.get(row));
  const valueColumn = (response) => ({
    title: response.name,
    kind: "named",
    cell: (sample) => (sample.held ? measuredOf(cellOf(sample, response)) : ""),
  });
  const isMeasured = (response) =>
    items.some((sample) => sample.held && cellOf(sample, response).measured != null);
  const responses = run.ranked.filter(isMeasured).slice(0, MOST_INLINE_RESPONSES);
  const columns = [
    { title: run.keyName, cell: (sample) => [link(sample), aliasLine(sample)] },
    ...responses.map(valueColumn),
  ];
  return (
    items.length > 0 &&
    html(
      "section.card.flush",
      { id: "neighbours" },
      html("h2", "Nearest measured samples"),
      listing({ id: "neighbours", noun: "sample", items, columns }),
      note(
        "The training samples whose features are most like this one's, nearest first, and their measured values.",
      ),
    )
  );
}

function explanationCards(sample) {
  const at = run.described.rows.indexOf(sample.row);
  if (at < 0)
    return note(
      `This file holds the features of ${counted(run.described.rows.length, "other sample")}. `,
      code("ssel-dask explain"),
      " gives any sample's, with their contributions.",
    );
  return [neighboursCard(at), html("div.pair.uneven.top", reasonsCard(at), featuresCard(at))];
}
