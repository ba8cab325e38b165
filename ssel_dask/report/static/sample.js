// One sample: every response's value, prediction, interval and flags.
function sampleView(sample) {
  const count = run.responses.length;
  const facts = [
    sample.training ? "Training sample" : "Sample to predict",
    run.lineTitle && `${run.lineTitle.toLowerCase()}: ${sample.line}`,
    `${whole(sample.measured)} of ${counted(count, "response")} measured`,
  ];
  return [
    html("p.facts", facts.filter(Boolean).join(" · ")),
    html("h1", { tabindex: -1 }, sample.name),
    sample.aliases.some(Boolean) &&
      html(
        "p.lead",
        run.aliasNames
          .map((name, at) => sample.aliases[at] && `${name}: ${sample.aliases[at]}`)
          .filter(Boolean)
          .join(" · "),
      ),
    sample.reason &&
      html(
        "p.alert",
        html("strong", "Extrapolating: "),
        `${sample.reason}. Its predictions may be further off than their intervals say.`,
      ),
    sample.held ? [cellsCard(sample), explanationCards(sample)] : leftOut(sample),
  ];
}

function cellsCard(sample) {
  const cells = run.ranked
    .map((response) => Object.assign(cellOf(sample, response), { name: response.name }))
    .filter((cell) => !run.large || cell.measured != null);
  const columns = [
    responseColumn((cell) => cell.response),
    {
      title: "Verdict",
      kind: "text grade",
      cell: (cell) => verdictOf(cell.response),
      key: (cell) => cell.response.rank,
    },
    ...cellColumns(run.responses),
    { title: "Flags", kind: "text remark", cell: cellFlags, key: (cell) => cell.suspect?.p },
  ];
  const items = sorted(cells, (cell) => (cell.suspect?.standsOut ? cell.suspect.p : null), 1);
  return html(
    "section.card.flush",
    { id: "values" },
    listing({
      id: "cells",
      noun: "response",
      items,
      columns,
      filters: CELL_FILTERS,
      rows: 25,
      printed: MOST_PRINTED,
    }),
    cellNotes(run.responses),
  );
}

function leftOut(sample) {
  const suspects = run.suspects.listed.filter((suspect) => suspect.sample === sample);
  return [
    html(
      "p.alert",
      "This sample's values are left out of the report, to keep its size down. ",
      code("ssel-dask predict"),
      " gives any sample's predictions.",
    ),
    suspects.length > 0 && html("section.card.flush", suspectListing("doubts", suspects)),
  ];
}

function suspectListing(id, items) {
  const columns = [
    ...sampleColumns((suspect) => suspect.sample),
    responseColumn((suspect) => suspect.response),
    {
      title: "Measured",
      cell: (suspect) => measuredOf({ ...suspect, measured: Number(suspect.measured.toPrecision(7)) }),
      key: (suspect) => suspect.measured,
    },
    {
      title: "Expected",
      cell: ({ expected, response }) =>
        response.levels ? nearestLevel(response, expected) : number(expected, digitsOf(response)),
      key: (suspect) => suspect.expected,
    },
    { title: "p-value", cell: (suspect) => pValue(suspect.p), key: (suspect) => suspect.p },
    {
      title: "Hint",
      kind: "text remark",
      cell: ({ standsOut, hint }) => [standsOut && [flag("suspect"), " "], hint],
    },
  ];
  const filters = { Suspect: (suspect) => suspect.standsOut, "With a hint": (suspect) => suspect.hint };
  return listing({ id, noun: "value", items, columns, filters, rows: 8 });
}
