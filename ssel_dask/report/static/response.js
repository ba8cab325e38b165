// One response: its picture, features, calibration, worst misses and predictions.
const LEAST_SHOWN_WEIGHT = 0.005;

function pointsOf(response, linked) {
  const { rows, observed, sides, predicted, outside } = response.fit.scores.points;
  const points = rows.map((row, at) => {
    const sample = linked ? run.byRow.get(row) : null;
    const values =
      linked &&
      `measured ${stated(observed[at], sides[at])}, predicted ${number(predicted[at], digitsOf(response))}`;
    return {
      x: predicted[at],
      y: observed[at],
      side: sides[at],
      kind: outside[at] ? "outside" : "inside",
      title: sample ? `${sample.name}: ${values}` : values,
      href: sample?.href,
    };
  });
  return points.reverse(); // The worst misses lie on top.
}

const withUnit = (title, { unit }) => (unit ? `${title}, ${unit}` : title);

function scatter(response, linked) {
  const axis = axisOf(response);
  return chart({
    label: `Observed against predicted ${response.name}`,
    x: axis,
    y: axis,
    xTitle: withUnit("predicted", response),
    yTitle: "observed",
    lines: [
      {
        kind: "guide",
        through: [
          [axis.low, axis.low],
          [axis.high, axis.high],
        ],
      },
    ],
    points: pointsOf(response, linked),
  });
}

function residuals(response) {
  const [x, { log }] = [axisOf(response), response.fit.scores];
  const points = pointsOf(response, true).map((point) => {
    // As in the scores, a prediction on the right side of a limit has no error.
    const observed = point.side * (point.x - point.y) > 0 ? point.x : point.y;
    return { ...point, y: log ? Math.max(observed, x.low) / Math.max(point.x, x.low) : observed - point.x };
  });
  const mirrored = points.flatMap(({ y }) => [y, log ? 1 / y : -y]);
  return chart({
    label: `Residuals of ${response.name}`,
    x,
    y: (log ? logAxis : linearAxis)(mirrored),
    xTitle: withUnit("predicted", response),
    yTitle: log ? "observed / predicted" : "observed − predicted",
    lines: [{ kind: "guide", through: [x.low, x.high].map((end) => [end, log ? 1 : 0]) }],
    points,
  });
}

function accuracyCard(response) {
  const { points } = response.fit.scores;
  const clipped = points.rows.filter(
    (_, at) => Math.min(points.observed[at], points.predicted[at]) < axisOf(response).low,
  ).length;
  return card(
    "Observed against predicted",
    html("div.pair", scatter(response, true), residuals(response)),
    legend([
      ["inside", "Inside its 90% interval"],
      ["outside", "Outside it"],
      points.sides.some(Boolean) && ["censored", "Past a limit"],
    ]),
    note(
      "Each point is a measured sample, predicted out of fold: click one to open it. A curve in the residuals means bias, and a funnel means that errors grow with the value.",
      points.rows.length < response.n &&
        ` Drawn are ${whole(points.rows.length)} of ${whole(response.n)} rows: the worst misses, and others at random.`,
      clipped > 0 && ` Too low for a log scale, and drawn on its edge: ${whole(clipped)}.`,
    ),
  );
}

function influenceCard(response) {
  const { influence, iteration } = response.fit;
  if (!response.skilled)
    return card(
      "Feature importance",
      note("Its predictions are no better than the mean, so no feature explains it."),
    );
  return card(
    "Feature importance",
    html("h3", "Features"),
    influence.features.length ? bars(influence.features) : note("Its predictions follow no feature."),
    influence.basis === "correlation" &&
      note("Its learners give no ranking, so these go by rank correlation with its predictions."),
    influence.companions.length > 0 &&
      html(
        "div.companions",
        html("h3", `Other responses' predictions, at iteration ${iteration}`),
        bars(influence.companions),
      ),
    note("Association, not cause. Columns that say the same thing split their share."),
  );
}

const plainTable = (titles, rows) =>
  html(
    "div.scroll",
    html(
      "table",
      html(
        "thead",
        html(
          "tr",
          titles.map((title) => html("th", title)),
        ),
      ),
      html(
        "tbody",
        rows.map(([first, ...rest]) =>
          html(
            "tr",
            html("th", first),
            rest.map((cell) => html("td", cell)),
          ),
        ),
      ),
    ),
  );

function calibrationCard(response) {
  const { coverage, bands } = response.fit.scores;
  const axis = percentAxis([0, 1]);
  const steps = run.levels.map((level, at) => ({
    x: level,
    y: coverage[at],
    title: `${percent(level)} intervals hold ${percent(coverage[at])}`,
  }));
  return card(
    "Calibration",
    chart({
      label: `Calibration of ${response.name}`,
      shape: "wide",
      x: axis,
      y: axis,
      xTitle: "interval",
      yTitle: "values inside",
      ...trend(steps, DIAGONAL),
    }),
    plainTable(
      ["Predicted", "Rows", "Bias", "Inside 90%"],
      bands.map((band) => [
        span(...band.span, digitsOf(response)),
        whole(band.rows),
        signed(band.bias),
        percent(band.coverage),
      ]),
    ),
    note(
      "A positive bias means that predictions are too high. The intervals were sized on these same rows, so ",
      code("ssel-dask check"),
      " on new measurements is the real test.",
    ),
  );
}

function worstMisses(response) {
  const { points, misses } = response.fit.scores;
  if (response.levels) return misses.map((miss) => ({ ...miss, spread: miss.probabilities }));
  return points.misses.map((spread, at) => ({
    row: points.rows[at],
    measured: points.observed[at],
    side: points.sides[at],
    predicted: points.predicted[at],
    spread,
  }));
}

function missesCard(response) {
  const items = worstMisses(response).map((miss) => ({ ...miss, response, sample: run.byRow.get(miss.row) }));
  const columns = [
    ...sampleColumns((miss) => miss.sample),
    { title: "Measured", cell: measuredOf, key: (miss) => miss.measured },
    { title: "Predicted", cell: predictedOf, key: (miss) => miss.predicted },
    { title: spreadTitle([response]), cell: spreadOf },
    items.some((miss) => suspectOf(miss.sample, response)) && {
      title: "Given its other values",
      kind: "text remark",
      cell: (miss) => doubt(suspectOf(miss.sample, response)),
    },
  ];
  return html(
    "section.card.flush",
    { id: "misses" },
    html("h2", "Worst misses"),
    listing({ id: "misses", noun: "sample", items, columns }),
    note(
      "The largest out-of-fold errors. One that the sample's other values contradict too gets a p-value here: check it for a typing error.",
    ),
  );
}

function membersCard(response) {
  const { influence, iteration, r2 } = response.fit;
  const dropped = run.dropped[response.index];
  const members = influence.members
    .filter(([, weight]) => weight >= LEAST_SHOWN_WEIGHT)
    .map(([name, weight, error, optimism]) => [name, percent(weight), number(error), percent(optimism)]);
  const rest = influence.members.reduce((left, [, weight]) => left - weight, 1);
  return card(
    "Its ensemble",
    plainTable(
      ["Learner", "Weight", "Held-out error", "Overfit"],
      rest >= LEAST_SHOWN_WEIGHT ? [...members, ["the mean", percent(rest), ABSENT, ABSENT]] : members,
    ),
    note(
      "Overfit is how much smaller a learner's error is on its own training rows, as a flexible one's is by design. ",
      `It uses iteration ${iteration}`,
      run.severalDatasets && `, and first the dataset ${influence.dataset}`,
      ". ",
      r2.length > 1 && `R² by iteration: ${r2.map((value) => value.toFixed(4)).join(", ")}. `,
      iteration > 0 && "Learners marked @0 are carried from iteration 0. ",
      dropped && `Other responses stopped reading it after iteration ${dropped.join(", ")}.`,
    ),
  );
}

function predictionsCard(response) {
  const held =
    response.cells.places?.map((place) => run.samples[place]) ?? run.samples.filter((sample) => sample.held);
  const cells = held.map((sample) => ({
    ...cellOf(sample, response),
    name: sample.name,
    aliases: sample.aliases,
  }));
  const flags = (cell) => [
    cellFlags(cell),
    cell.sample.reason && !cell.beyond && [" ", flag("extrapolating", cell.sample.reason)],
  ];
  return html(
    "section.card.flush",
    { id: "predictions" },
    html("h2", held.length < run.rows ? "Samples" : "Every sample"),
    listing({
      id: "predictions",
      noun: "sample",
      filters: CELL_FILTERS,
      printed: 10,
      items: sorted(cells, (cell) => Number(cell.measured != null), 1),
      columns: [
        ...sampleColumns((cell) => cell.sample),
        ...cellColumns([response]),
        { title: "Flags", kind: "text remark", cell: flags },
      ],
    }),
    cellNotes([response]),
    held.length < run.rows &&
      note(`This file holds ${whole(held.length)} of the ${whole(run.rows)} samples.`),
  );
}

function limitsOf({ pattern, unit }) {
  return pattern.limits.map(({ side, rows, span: [low, high] }) => {
    const limits = low === high ? `limit of ${stated(low)}` : `limits of ${stated(low)} to ${stated(high)}`;
    return ` · ${whole(rows)} ${side < 0 ? "below the detection" : "above the upper"} ${limits} ${unit}`.trimEnd();
  });
}

function scoreTiles(response) {
  const { fit, levels, rmse, rmse_new: expected, margin, rrmse_fill: withFill } = response;
  const amount = (value, sign = "") => [sign + number(value), unitOf(response)];
  return html(
    "div.tiles",
    levels
      ? [
          tile("AUC", response.auc?.toFixed(2) ?? ABSENT, "Out of fold; guessing gives 0.5"),
          tile("Log loss", number(response.log_loss), "Out of fold"),
        ]
      : expected == null
        ? tile("Error (RMSE)", amount(rmse), "Out of fold")
        : tile("Expected error", amount(expected), `${number(rmse)} out of fold`),
    tile(
      "Error against guessing",
      percent(response.relative),
      margin != null && `Give or take ${Math.round(100 * margin)} points`,
    ),
    withFill != null &&
      tile(
        "With the other results (fill)",
        percent(withFill),
        `Out of fold; ${percent(response.rrmse)} without`,
      ),
    !levels && [
      fit &&
        tile(
          "Typical 90% interval",
          amount(fit.scores.half_width, "± "),
          `${percent(fit.scores.coverage[run.levels.indexOf(0.9)])} of values are inside`,
        ),
      tile("Rank correlation", response.spearman?.toFixed(2) ?? ABSENT, "Spearman's, out of fold"),
    ],
  );
}

/** The warnings that name it. A sentence's first word is no name, so "No" is not nobelium. */
function warningsAbout({ name }) {
  const literal = name.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  const named = new RegExp(`(?:[^.] |[('"])${literal}(?:[,;:)'" ]|\\.(?: |$)|$)`);
  return run.warnings.filter((warning) => named.test(warning));
}

const fitCards = (response) =>
  response.levels
    ? [
        html("div.pair.trio", reliabilityCard(response), gainsCard(response), influenceCard(response)),
        effectsCard(response),
        missesCard(response),
        membersCard(response),
      ]
    : [
        html("div.pair.uneven", accuracyCard(response), influenceCard(response)),
        effectsCard(response),
        missesCard(response),
        html("div.pair", calibrationCard(response), membersCard(response)),
      ];

function responseView(response) {
  const { fit, fitted, skilled, pattern, rrmse_fill: withFill, margin } = response;
  return [
    html(
      "p.facts",
      `Response · measured on ${whole(pattern.measured)} of ${counted(run.trainingRows, "training row")}`,
      limitsOf(response),
      response.levels && ` · levels, lowest first: ${response.levels.names.join(", ")}`,
    ),
    html("h1", { tabindex: -1 }, response.name, unitOf(response)),
    html(
      "p.lead",
      verdictOf(response),
      ` ${run.grades[response.rank][1]} `,
      html("strong", response.caveat),
      !skilled &&
        withFill != null &&
        withFill + margin < 1 &&
        " Use only the predictions that read a sample's other results (fill).",
      response.causes.map((cause) => ` It is ${cause}.`),
    ),
    response.extrapolated &&
      html(
        "p.alert",
        `Out of fold, as pictured below, its error is ${percent(response.rrmse)} of that of guessing. The verdict goes by the rows to predict, `,
        `where ${response.growth.toFixed(2)} times that is expected: they are less like the measured rows than those are like each other.`,
      ),
    warningsAbout(response).map((warning) => html("p.alert", `⚠ ${warning}`)),
    fitted && scoreTiles(response),
    fit
      ? fitCards(response)
      : fitted &&
        note(
          "To keep its size down, this file has pictures and predictions of only the most trusted responses.",
        ),
    predictionsCard(response),
  ];
}
