// The embedded run, and the words and columns that several views share.
let run;
let unpackedCells;

async function loadRun() {
  run = await unpacked("data");
  run.responses.forEach((response, index) => {
    for (const name in run.verdicts) response[name] = run.verdicts[name][index];
    Object.assign(response, {
      index,
      href: `#response/${index}`,
      halfWidth: response.fit?.scores.half_width,
    });
  });
  const { held, rows, keys, aliases, lines, training, measured, reasons } = run.samples;
  run.samples = rows.map((row, place) => ({
    row,
    place,
    href: `#sample/${row}`,
    name: keys[place],
    aliases: Object.values(aliases).map((texts) => texts[place]),
    line: lines?.[place],
    held: place < held,
    training: training[place] === 1,
    measured: measured[place],
    reason: reasons[place],
  }));
  // A file's first line is its header, so a table that counts from 1 had no lines.
  run.lineTitle = lines && (lines.includes(1) ? "Row" : "Line in file");
  run.aliasNames = Object.keys(aliases);
  run.byRow = new Map(run.samples.map((sample) => [sample.row, sample]));
  run.suspectAt = new Map();
  run.suspects.listed.forEach((suspect, rank) => {
    const [sample, response] = [run.byRow.get(suspect.row), run.responses[suspect.response]];
    Object.assign(suspect, {
      sample,
      response,
      name: `${sample.name} ${response.name}`,
      aliases: sample.aliases,
      standsOut: rank < run.suspects.standing_out,
    });
    run.suspectAt.set(`${sample.row},${response.index}`, suspect);
    sample.suspect ||= suspect.standsOut;
  });
}

/** The larger part of the file, so it is unpacked only when a view needs it. */
async function loadCells() {
  const { cells, described } = await (unpackedCells ??= unpacked("cells"));
  cells.forEach((own, index) => (run.responses[index].cells = own));
  run.described = described;
}

/** `spread` is the ends of the interval, or each level's probability. */
function cellOf(sample, response) {
  const { cells } = response;
  const at = cells.places
    ? (cells.at ??= new Map(cells.places.map((place, index) => [place, index]))).get(sample.place)
    : sample.place;
  const [measured, side, predicted] = [cells.measured, cells.sides, cells.predicted].map(
    (line) => line?.[at],
  );
  const spread = cells.spread?.map((line) => line[at]) ?? [];
  const [lower, upper] = response.levels ? [] : spread;
  return {
    sample,
    response,
    measured,
    side,
    predicted,
    spread,
    lower,
    upper,
    outside: measured != null && !side && lower != null && (measured < lower || measured > upper),
    beyond: (response.beyond ??= new Set(cells.beyond)).has(at),
    suspect: suspectOf(sample, response),
  };
}

function measuredOf({ response: { levels }, measured, side }) {
  const name = levels?.names[levels.numbers.indexOf(measured)];
  return name && !side ? name : stated(measured, side);
}

const predictedOf = ({ response, predicted, spread }) =>
  response.levels && spread[0] != null ? likeliest(response, spread) : number(predicted, digitsOf(response));
const spreadOf = ({ response, spread }) =>
  response.levels ? probabilitiesOf(response, spread) : span(spread[0], spread[1], digitsOf(response));

/** For a table of these responses. */
function spreadTitle(responses) {
  if (responses.every(({ levels }) => levels)) return "Probabilities";
  return responses.some(({ levels }) => levels) ? "90% interval, or probabilities" : "90% interval";
}

const suspectOf = (sample, response) => run.suspectAt.get(`${sample.row},${response.index}`);
const link = ({ href, name }) => html("a", { href }, name);
const aliasLine = ({ aliases: [first] }) => first && html("small.line", { title: first }, first);
/** A row's number says little, so the identifier in its file stands beneath it. */
const aliasOf = (sample) => run.numbered && aliasLine(sample);
const unitOf = ({ unit }) => unit && [" ", html("small", unit)];
const digitsOf = (response) => response.fit?.digits ?? 3;
const verdictOf = ({ rank }) => html(`b.verdict.v${rank}`, run.grades[rank][0]);
const roleOf = (sample) => (sample.training ? "training" : "to predict");
const flag = (text, title) => html("span.flag", { title }, text);
const pValue = (p) => (p < 1e-12 ? "<1e-12" : number(p, 2));
const doubt = (suspect) =>
  suspect && [
    suspect.standsOut && flag("suspect"),
    ` p = ${pValue(suspect.p)}`.replace("= <", "< "),
    suspect.hint && `, ${suspect.hint}`,
  ];

/** An axis over a response's measured values and their predictions. */
function axisOf(response) {
  const { log, points } = response.fit.scores;
  if (response.axis) return response.axis;
  // One prediction next to zero would stretch a log axis over many empty decades.
  const floor = log ? Math.min(...points.observed.filter((value) => value > 0)) / 10 : -Infinity;
  return (response.axis = (log ? logAxis : linearAxis)([
    ...points.observed,
    ...points.predicted.filter((value) => value >= floor),
  ]));
}

const sampleColumns = (of) => [
  { title: run.keyName, cell: (item) => [link(of(item)), aliasOf(of(item))], key: (item) => of(item).name },
  run.lineTitle && {
    title: run.lineTitle,
    cell: (item) => String(of(item).line),
    key: (item) => of(item).line,
  },
];
const responseColumn = (of) => ({
  title: "Response",
  kind: "text",
  cell: (item) => [link(of(item)), unitOf(of(item))],
  key: (item) => of(item).name,
});

/** For a table of cells, whether of one sample or of one response. */
const cellColumns = (responses) => [
  { title: "Measured", kind: "named", cell: measuredOf, key: (cell) => cell.measured },
  {
    title: "Predicted",
    kind: "named",
    cell: (cell) => html(cell.measured == null ? "b" : "span.quiet", predictedOf(cell)),
    key: (cell) => cell.predicted,
  },
  {
    title: spreadTitle(responses),
    cell: spreadOf,
    key: (cell) => (cell.response.levels ? cell.spread.at(-1) : cell.upper - cell.lower || null),
  },
  {
    title: responses.every(({ levels }) => levels)
      ? "From lowest level to highest"
      : "Within the response's range",
    kind: "picture",
    cell: ({ response, ...cell }) =>
      response.levels ? probabilityBar(response, cell.spread) : response.fit && gauge(axisOf(response), cell),
  },
];

function cellFlags(cell) {
  if (cell.suspect) return doubt(cell.suspect);
  return cell.beyond ? flag("not measured near here") : cell.outside && "outside its interval";
}

const CELL_FILTERS = {
  "Not measured": (cell) => cell.measured == null,
  Measured: (cell) => cell.measured != null,
  "Past a limit": (cell) => cell.side,
  "Outside its interval": (cell) => cell.outside,
  Suspect: (cell) => cell.suspect?.standsOut,
};

const cellNotes = (responses) => [
  !responses.every(({ levels }) => levels) &&
    legend([
      ["predicted", "Predicted"],
      ["interval", "90% interval"],
      ["measured", "Measured"],
    ]),
  note(
    run.large
      ? [
          "This run is large, so only measured values are listed. ",
          code("ssel-dask predict"),
          " gives any other. ",
        ]
      : [
          "Bold predictions are for empty cells",
          run.predictionsFile && [", as in ", code("predictions.csv")],
          run.filled && ", and read the sample's other results too (fill)",
          ". ",
        ],
    "Beside a measured value is what the features alone predict, by models that did not train on it.",
    run.estimatesLimits && " Beside a detection limit is the estimate of the value behind it.",
  ),
];

const tile = (title, value, remark) =>
  html("div", html("span", title), html("b", value), remark && html("small", remark));
