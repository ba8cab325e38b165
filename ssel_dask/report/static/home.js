// The parts of the first page that are drawn from the data.
const MOST_INLINE_RESPONSES = 6;
const LEAST_R2_RANGE = 0.02;

/** The rows are already in the page, for readers without scripts, and only get moved. */
function showVerdicts() {
  const table = $("table.verdicts");
  run.ranked = [...table.querySelectorAll("tbody tr")].map((tr) =>
    Object.assign(run.responses[tr.querySelector("a").hash.split("/")[1]], { tr }),
  );
  const columns = [...table.tHead.rows[0].cells].map(({ textContent, dataset }) => ({
    title: textContent,
    key: (response) => response[dataset.sort],
  }));
  const filters = Object.fromEntries(
    run.grades.map(([verdict], rank) => [verdict, (response) => response.rank === rank]),
  );
  const thumbnail = (response) =>
    html(
      "a.card",
      { href: response.href },
      html("h3", response.name),
      html("p", verdictOf(response)),
      response.levels ? gainsChart(response) : scatter(response, false),
    );
  const onPage = (page) =>
    $("#accuracy .gallery").replaceChildren(...page.filter(({ fit }) => fit).map(thumbnail));
  $("#responses").replaceChildren(
    ...listing({
      id: "responses",
      noun: "response",
      items: run.ranked,
      columns,
      filters,
      rows: run.pageRows,
      printed: MOST_PRINTED,
      row: ({ tr }) => tr,
      onPage,
    }),
  );
  $("#responses table").classList.add("verdicts");
}

async function showSamples() {
  const inline =
    run.responses.length <= MOST_INLINE_RESPONSES && !run.large && run.samples.every((sample) => sample.held);
  if (inline) await loadCells();
  const valueColumn = (response) => ({
    title: response.name,
    kind: "named",
    key: ({ place }) => response.cells.measured[place] ?? response.cells.predicted?.[place],
    cell: (sample) => {
      const cell = cellOf(sample, response);
      if (cell.measured != null || cell.predicted == null) return measuredOf(cell);
      const beneath =
        response.levels && cell.spread.length ? probability(Math.max(...cell.spread)) : spreadOf(cell);
      return [html("b.estimate", predictedOf(cell)), html("small", beneath)];
    },
  });
  const flags = ({ suspect, reason }) => [
    suspect && [flag("suspect value"), " "],
    reason && [flag("extrapolating", reason), !inline && ` ${reason}`],
  ];
  const columns = [
    ...sampleColumns((sample) => sample),
    { title: "Role", kind: "text brief", cell: roleOf, key: roleOf },
    ...(inline
      ? run.responses.map(valueColumn)
      : [
          {
            title: "Responses measured",
            cell: ({ measured }) => whole(measured),
            key: ({ measured }) => measured,
          },
        ]),
    {
      title: "Flags",
      kind: "text remark",
      cell: flags,
      key: ({ suspect, reason }) => (suspect ? "" : reason || null),
    },
  ];
  const filters = {
    "To predict": (sample) => !sample.training,
    Training: (sample) => sample.training,
    "Training, with gaps": (sample) => sample.training && sample.measured < run.responses.length,
    Extrapolating: (sample) => sample.reason,
    "With a suspect value": (sample) => sample.suspect,
  };
  const items = [...run.samples].sort((a, b) => b.held - a.held || a.training - b.training || a.row - b.row);
  filled($("#samples .listing"), [
    listing({ id: "samples", noun: "sample", items, columns, filters, rows: 8 }),
    inline &&
      note(
        html("b.estimate", "Bold values"),
        " are predicted, with their 90% interval",
        run.responses.some(({ levels }) => levels) && " or probability",
        " beneath. The others are measured.",
      ),
  ]);
}

function showPanel() {
  const items = run.panel.steps.map((step, at) => {
    const response = run.responses[step.response];
    return { ...step, response, name: response.name, order: at + 1 };
  });
  const steps = items.map(({ response, order, error }) => ({
    x: order,
    y: error,
    href: response.href,
    title: `${response.name}: ${percent(error)}`,
  }));
  filled($("#panel figure"), [
    chart({
      label: "The other responses' error as more are measured",
      shape: "wide",
      x: linearAxis([0, items.length], 1),
      y: percentAxis([0, ...items.flatMap(({ error, unaided }) => [error, unaided])]),
      xTitle: "responses measured",
      yTitle: "error of the others",
      ...trend(
        steps,
        items.map(({ order, unaided }) => [order, unaided]),
      ),
    }),
    legend([
      ["trend", "With the measured results (fill)"],
      ["guide", "From features alone"],
    ]),
  ]);
  const columns = [
    responseColumn((item) => item.response),
    { title: "Order", cell: (item) => whole(item.order) },
    { title: "Error of the others", cell: (item) => percent(item.error) },
    { title: "From features alone", cell: (item) => percent(item.unaided) },
    { title: "Recommended", cell: (item) => (item.order <= run.panel.size ? "yes" : "no") },
  ];
  filled($("#panel .listing"), listing({ id: "panel", noun: "response", items, columns, rows: 8 }));
}

function showGaps() {
  const limited = ({ pattern }) => pattern.limits.reduce((sum, { rows }) => sum + rows, 0);
  const columns = [
    responseColumn((response) => response),
    { title: "Training rows", kind: "picture strips", cell: ({ pattern }) => strip(pattern.strip) },
    {
      title: "Measured",
      cell: ({ pattern }) => percent(pattern.measured / run.trainingRows),
      key: ({ pattern }) => pattern.measured,
    },
    run.responses.some(limited) && {
      title: "Past a limit",
      cell: (response) => whole(limited(response)),
      key: limited,
    },
  ];
  const items = sorted(run.responses, ({ pattern }) => pattern.measured, -1);
  filled($("#gaps .listing"), listing({ id: "gaps", noun: "response", items, columns }));
}

function showConvergence() {
  const [r2, change, active] = [0, 1, 2].map((column) =>
    run.progress.map((step, x) => ({ x, y: step[column] })).filter(({ y }) => y != null),
  );
  const heights = (steps) => steps.map(({ y }) => y);
  const picture = (label, steps, y) =>
    html(
      "figure.card",
      html("h3", label + y.note),
      chart({
        label,
        shape: "wide",
        x: linearAxis([0, run.progress.length - 1], 1),
        y,
        xTitle: "iteration",
        ...trend(steps),
      }),
    );
  // A range fitted to the scores would make a change in the fifth decimal look like a leap.
  const lowest = Math.max(...heights(r2)) - LEAST_R2_RANGE;
  $("#method .gallery").append(
    picture("Mean R²", r2, linearAxis([lowest, ...heights(r2)])),
    picture("Change in the predictions (δ)", change, linearAxis([0, ...heights(change)])),
    picture("Responses that others may read", active, linearAxis([0, ...heights(active)], 1)),
  );
}

async function copyCommand({ target }) {
  await navigator.clipboard.writeText($("#reproduce pre").textContent);
  target.textContent = "Copied";
}

async function showHome() {
  showVerdicts();
  if ($("#suspects .listing"))
    filled($("#suspects .listing"), suspectListing("suspects", run.suspects.listed));
  if (run.panel) showPanel();
  if ($("#gaps .listing")) showGaps();
  if (run.progress.length > 2) showConvergence();
  $("#copy")?.addEventListener("click", copyCommand);
  await showSamples();
}
