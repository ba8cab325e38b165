// The embedded run, and the words and columns that several views share.
let run;
let unpackedCells;

async function loadRun() {
  run = await unpacked("data");
  run.responses.forEach((response, index) => {
    for (const name in run.verdicts) response[name] = run.verdicts[name][index];
    Object.assign(response, { index, href: `#response/${index}`, halfWidth: response.fit?.half_width });
  });
  const { held, rows, keys, lines, training, measured, reasons } = run.samples;
  run.samples = rows.map((row, place) => ({
    row,
    place,
    href: `#sample/${row}`,
    name: keys[place],
    line: lines?.[place],
    held: place < held,
    training: training[place] === 1,
    measured: measured[place],
    reason: reasons[place],
  }));
  // A file's first line is its header, so a table that counts from 1 had no lines.
  run.lineTitle = lines && (lines.includes(1) ? "Row" : "Line in file");
  run.byRow = new Map(run.samples.map((sample) => [sample.row, sample]));
  run.suspectAt = new Map();
  run.suspects.listed.forEach((suspect, rank) => {
    const [sample, response] = [run.byRow.get(suspect.row), run.responses[suspect.response]];
    Object.assign(suspect, {
      sample,
      response,
      name: `${sample.name} ${response.name}`,
      standsOut: rank < run.suspects.standing_out,
    });
    run.suspectAt.set(`${sample.row},${response.index}`, suspect);
    sample.suspect ||= suspect.standsOut;
  });
}

/** The larger part of the file, so it is unpacked only when a view needs it. */
async function loadCells() {
  (await (unpackedCells ??= unpacked("cells"))).forEach(
    (cells, index) => (run.responses[index].cells = cells),
  );
}

function cellOf(sample, response) {
  const { cells } = response;
  const [measured, side, predicted, lower, upper] = ["measured", "sides", "predicted", "lower", "upper"].map(
    (name) => cells[name][sample.place],
  );
  const outside = measured != null && !side && lower != null && (measured < lower || measured > upper);
  const beyond = (response.beyond ??= new Set(cells.beyond)).has(sample.place);
  return {
    sample,
    response,
    measured,
    side,
    predicted,
    lower,
    upper,
    outside,
    beyond,
    suspect: suspectOf(sample, response),
  };
}

const suspectOf = (sample, response) => run.suspectAt.get(`${sample.row},${response.index}`);
const link = ({ href, name }) => html("a", { href }, name);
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
  const { log, points } = response.fit;
  if (response.axis) return response.axis;
  // One prediction next to zero would stretch a log axis over many empty decades.
  const floor = log ? Math.min(...points.observed.filter((value) => value > 0)) / 10 : -Infinity;
  return (response.axis = (log ? logAxis : linearAxis)([
    ...points.observed,
    ...points.predicted.filter((value) => value >= floor),
  ]));
}

const sampleColumns = (of) => [
  { title: run.keyName, cell: (item) => link(of(item)), key: (item) => of(item).name },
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
const CELL_COLUMNS = [
  { title: "Measured", cell: (cell) => stated(cell.measured, cell.side), key: (cell) => cell.measured },
  {
    title: "Predicted",
    cell: (cell) =>
      html(cell.measured == null ? "b" : "span.quiet", number(cell.predicted, digitsOf(cell.response))),
    key: (cell) => cell.predicted,
  },
  {
    title: "90% interval",
    cell: (cell) => span(cell.lower, cell.upper, digitsOf(cell.response)),
    key: (cell) => cell.upper - cell.lower || null,
  },
  {
    title: "Within the response's range",
    kind: "picture",
    cell: (cell) => cell.response.fit && gauge(axisOf(cell.response), cell),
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

const cellNotes = () => [
  legend([
    ["predicted", "Predicted"],
    ["interval", "90% interval"],
    ["measured", "Measured"],
  ]),
  note(
    "Bold predictions, and those beside a limit, are as in ",
    code("predictions.csv"),
    run.filled && ", and read the sample's other measured values too",
    ". Beside a measured value is what its features alone predict, by models that did not train on it.",
  ),
];

const tile = (title, value, remark) =>
  html("div", html("span", title), html("b", value), remark && html("small", remark));
