"""The whole report, as one file."""

import base64
import hashlib

from markupsafe import Markup

from ssel_dask.errors import some
from ssel_dask.products.verdicts import verdict_table
from ssel_dask.report import accuracy, gaps, iterations, overview, reproduction, responses, suspects
from ssel_dask.report.embedding import embedded
from ssel_dask.report.panel import panel_curve
from ssel_dask.report.samples import MOST_KEYS, Samples
from ssel_dask.report.templating import render, static
from ssel_dask.store import Store

_PAGE_ROWS = 15
_SCRIPTS = ("elements", "axes", "charts", "listing", "run", "response", "sample", "home", "navigation")


def render_report(store: Store) -> str:
    """The same store always gives the same text. No learner's model is loaded."""
    inputs, verdicts = store.inputs, overview.ranked(verdict_table(store))
    first_screen, loop = overview.overview(store, verdicts), iterations.loop(store)
    training = inputs.rows - first_screen.to_predict
    doubted, curve = suspects.suspects(store), panel_curve(store, verdicts)
    samples = Samples(store, [suspect.row for suspect in doubted.listed])
    details, cells = zip(*responses.responses(store, samples), strict=True)
    fits = {response: each.fit for response, each in enumerate(details) if each.fit}
    misses = [row for fit in fits.values() for row in fit.points.rows[: len(fit.points.misses)].tolist()]
    data = {
        "responses": details,
        "verdicts": verdicts.sort_index().drop(columns=["response", "verdict"]).to_dict("list"),
        "grades": [(tally.verdict, tally.meaning) for tally in first_screen.tallies],
        "samples": samples.listed([*misses, *(suspect.row for suspect in doubted.listed)]),
        "suspects": doubted._asdict(),
        "panel": curve and curve._asdict(),
        "progress": [(step.mean_r2, step.delta, len(step.active)) for step in loop.progress],
        "dropped": loop.dropped,
        "levels": accuracy.LEVELS,
        "keyName": "Sample" if inputs.schema.numbered else " | ".join(inputs.schema.key_names),
        "rows": inputs.rows,
        "trainingRows": training,
        "severalDatasets": len(inputs.schema.datasets) > 1,
        "filled": store.settings.fill,
        "pageRows": _PAGE_ROWS,
    }
    script = Markup('"use strict";\n') + Markup().join(static(f"{name}.js") for name in _SCRIPTS)
    return render(
        "report.html",
        policy=_policy(script),
        script=script,
        data=embedded(data),
        cells=embedded(cells),
        overview=first_screen,
        rows=overview.verdict_rows(store, verdicts, {r: fit.half_width for r, fit in fits.items()}),
        page_rows=_PAGE_ROWS,
        linked=True,
        patchy=any(each.pattern.limits or each.pattern.measured < training for each in details),
        settings=store.settings,
        fitted=len(fits),
        table_rows=inputs.rows,
        held=len(samples.held),
        most_keys=MOST_KEYS,
        most_points=responses.most_points(store),
        most_measured=inputs.label_counts.max(),
        most_drawn_rows=gaps.MOST_DRAWN_ROWS,
        extrapolating=samples.extrapolating(),
        suspects=doubted,
        listed_below=suspects.LISTED_BELOW,
        false_alarms=suspects.FALSE_ALARMS,
        curve=curve,
        course=loop,
        dropped=some([inputs.responses[response] for response in loop.dropped]),
        learners=iterations.learners(fit.influence.members for fit in fits.values()),
        recipe=reproduction.recipe(store),
    )


def _policy(script: str) -> str:
    """The browser fetches nothing, and runs this one script alone."""
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return (
        f"default-src 'none'; script-src 'sha256-{digest}'; style-src 'unsafe-inline'; img-src data:; "
        "base-uri 'none'; form-action 'none'"
    )
