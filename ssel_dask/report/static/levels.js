// Yes/no and graded responses: their probabilities, reliability and cumulative gains.

/** Near certainty, one more digit tells 1 in 100 from 1 in 1,000. */
function probability(p) {
  if (p == null) return ABSENT;
  if (p < 0.001 || p > 0.999) return p < 0.5 ? "<0.1%" : ">99.9%";
  return p < 0.01 || p > 0.99 ? `${(100 * p).toFixed(1)}%` : percent(p);
}

/** From orange for the lowest level to blue for the highest. */
const levelColour = ({ levels }, at) =>
  `--accent:color-mix(in oklch, var(--high) ${(100 * at) / (levels.names.length - 1)}%, var(--low))`;

function likeliest({ levels }, probabilities) {
  const at = probabilities.indexOf(Math.max(...probabilities));
  return at < 0 ? ABSENT : levels.names[at];
}

const nearestLevel = (response, value) =>
  likeliest(
    response,
    response.levels.numbers.map((number) => -Math.abs(number - value)),
  );

const probabilitiesOf = ({ levels }, probabilities) =>
  probabilities[0] == null
    ? ABSENT
    : html(
        "span.probabilities",
        levels.names.map((name, at) => [
          at > 0 && " ",
          html("span", `${name}: ${probability(probabilities[at])}`),
        ]),
      );

const probabilityBar = (response, probabilities) =>
  probabilities[0] != null &&
  html(
    "div.stack",
    { "aria-hidden": true },
    probabilities.map((p, at) => html("i", { style: `${levelColour(response, at)};width:${100 * p}%` })),
  );

const seenLevels = (response) =>
  response.fit.scores.levels
    .map((level, at) => ({ ...level, name: response.levels.names[at], style: levelColour(response, at) }))
    .filter(({ rows }) => rows > 0);

const levelLegend = (levels, guide) =>
  legend([...levels.map(({ name, style }) => ["trend", name, style]), ["guide", guide]]);

function reliabilityChart(response, levels) {
  const axis = percentAxis([0, 1]);
  return chart({
    label: `Reliability of ${response.name}`,
    x: axis,
    y: axis,
    xTitle: "predicted probability",
    yTitle: "observed frequency",
    lines: [
      { kind: "guide", through: DIAGONAL },
      ...levels.map(({ reliability, style }) => ({ kind: "trend", through: reliability, style })),
    ],
    points: levels.flatMap(({ name, reliability, style }) =>
      reliability.map(([x, y, rows]) => ({
        kind: "step",
        x,
        y,
        style,
        title: `Of ${counted(rows, "sample")} given ${probability(x)} for ${name}, ${percent(y)} had it`,
      })),
    ),
  });
}

function gainsChart(response) {
  const { rows } = response.fit.scores;
  const levels = seenLevels(response);
  return chart({
    label: `Hits found against samples tested for ${response.name}`,
    x: linearAxis([0, rows], 1),
    y: percentAxis([0, 1]),
    xTitle: "samples tested, likeliest first",
    yTitle: "hits found",
    lines: [
      { kind: "guide", through: DIAGONAL.map(([x, y]) => [x * rows, y]) },
      ...levels.map(({ gains, rows: hits, style }) => ({
        kind: "trend",
        through: gains.map(([tested, found]) => [tested, found / hits]),
        style,
      })),
    ],
  });
}

/** The two levels of a yes/no response would mirror each other. */
const unmirroredLevels = (response) =>
  seenLevels(response).slice(response.levels.names.length === 2 ? -1 : 0);

function reliabilityCard(response) {
  const levels = unmirroredLevels(response);
  return card(
    "Reliability",
    reliabilityChart(response, levels),
    levelLegend(levels, "Perfectly calibrated"),
    note(
      "Measured samples, predicted out of fold and grouped by their probability. The probabilities were calibrated on these same rows, so ",
      code("ssel-dask check"),
      " on new results is the real test.",
    ),
  );
}

function gainsCard(response) {
  const [{ rows }, levels] = [response.fit.scores, seenLevels(response)];
  const foundIn = ({ gains }, share) => gains.find(([tested]) => tested >= share * rows);
  const shares = [0.1, 0.25];
  return card(
    "Hits found against samples tested",
    gainsChart(response),
    levelLegend(levels, "Testing at random"),
    levels.length > 0 &&
      plainTable(
        [
          "Level",
          ...shares.map((share) => `In the top ${whole(foundIn(levels[0], share)[0])}`),
          `In all ${whole(rows)}`,
        ],
        levels.map((level) => [
          level.name,
          ...shares.map((share) => whole(foundIn(level, share)[1])),
          whole(level.rows),
        ]),
      ),
    note(
      "A hit is a sample that has the level.",
      rows < response.n && ` Drawn from ${whole(rows)} of the ${counted(response.n, "measured row")}.`,
    ),
  );
}
