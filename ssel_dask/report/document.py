"""The whole report, as one file."""

import base64
import hashlib
from collections.abc import Collection

import numpy as np
from markupsafe import Markup

from ssel_dask.errors import some
from ssel_dask.explain import with_skill
from ssel_dask.products.verdicts import verdict_table
from ssel_dask.report import accuracy, gaps, iterations, overview, reproduction, responses, suspects
from ssel_dask.report.embedding import embedded
from ssel_dask.report.explanations import Explanations
from ssel_dask.report.limits import limits
from ssel_dask.report.panel import panel
from ssel_dask.report.samples import ShownSamples
from ssel_dask.report.templating import render, static
from ssel_dask.store import Store

_PAGE_ROWS = 15
_SCRIPTS = "elements axes charts listing run levels explanations response sample home navigation"


def render_report(
    store: Store, *, files: Collection[str] | None = None, effects: bool = False, trust: bool = False
) -> str:
    """The same store always gives the same text.

    ``files`` are the products beside it, if not the usual ones. ``effects`` asks for every response's curves,
    beyond what a fit can afford. Without ``trust`` a run of users' estimators gets none.
    """
    inputs, verdicts = store.inputs, overview.ranked(verdict_table(store))
    first_screen, loop = overview.overview(store, verdicts), iterations.loop(store)
    training, most = inputs.rows - first_screen.to_predict, limits(inputs)
    doubted, routine = suspects.suspects(store), panel(store)
    suspect_rows = [suspect.row for suspect in doubted.listed]
    samples, skilled = ShownSamples(store, suspect_rows), with_skill(verdicts.sort_index())
    detailed = [response for response in verdicts.index.tolist() if response in store.stitch()][
        : most.detailed
    ]
    explanations = Explanations(store, [r for r in detailed if skilled[r]], effects, trust)
    described = explanations.described(samples.ranked[: len(samples.held)])
    pages = responses.responses(store, samples, set(detailed), skilled, explanations)
    details, cells = zip(*pages, strict=True)
    fits = {response: each.fit for response, each in enumerate(details) if each.fit}
    misses = [fit.scores.missed_rows for fit in fits.values()]
    mentioned = np.concatenate([suspect_rows, *misses, *described.neighbours]).astype(int)
    limited = any(each.pattern.limits for each in details)
    extrapolating = samples.extrapolating()
    data = {
        "responses": details,
        "verdicts": verdicts.sort_index().drop(columns=["response", "verdict"]).to_dict("list"),
        "grades": [(tally.verdict, tally.meaning) for tally in first_screen.tallies],
        "warnings": first_screen.warnings,
        "samples": samples.listed(mentioned),
        "suspects": doubted._asdict(),
        "panel": routine and {"steps": [step._asdict() for step in routine.steps], "size": routine.size},
        "progress": [(step.mean_r2, step.delta, len(step.active)) for step in loop.progress],
        "dropped": loop.dropped,
        "levels": accuracy.LEVELS,
        "keyName": "Sample" if inputs.schema.numbered else " | ".join(inputs.schema.key_names),
        "rows": inputs.rows,
        "trainingRows": training,
        "severalDatasets": len(inputs.schema.datasets) > 1,
        "filled": store.settings.fill,
        "estimatesLimits": store.settings.fill
        and inputs.manifest.estimates_limits
        and limited
        and not inputs.is_large,
        "numbered": inputs.schema.numbered,
        "large": inputs.is_large,
        "predictionsFile": not inputs.is_large if files is None else "predictions.csv" in files,
        "needsTrust": bool(inputs.manifest.estimators),
        "pageRows": _PAGE_ROWS,
    }
    script = Markup('"use strict";\n') + Markup().join(static(f"{name}.js") for name in _SCRIPTS.split())
    half_widths = {
        r: fit.scores.half_width for r, fit in fits.items() if isinstance(fit.scores, accuracy.NumberScores)
    }
    return render(
        "report.html",
        policy=_policy(script),
        script=script,
        data=embedded(data),
        cells=embedded({"cells": cells, "described": described}),
        overview=first_screen,
        rows=overview.verdict_rows(store, verdicts, half_widths),
        page_rows=_PAGE_ROWS,
        linked=True,
        patchy=limited or any(each.pattern.measured < training for each in details),
        settings=store.settings,
        large=inputs.is_large,
        fitted=len(store.fitted),
        detailed=len(fits),
        table_rows=inputs.rows,
        held=len(samples.held),
        most_keys=most.keys,
        most_points=responses.most_points(store),
        most_measured=inputs.label_counts.max(),
        most_drawn_rows=gaps.MOST_DRAWN_ROWS,
        extrapolating=extrapolating,
        flagged=extrapolating.in_words(first_screen.to_predict),
        suspects=doubted,
        listed_below=suspects.LISTED_BELOW,
        false_alarms=suspects.FALSE_ALARMS,
        panel=routine,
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
