"""The whole report, as one file."""

import base64
import hashlib

from ssel_dask.products.stitched import stitched_responses
from ssel_dask.products.verdicts import verdict_table
from ssel_dask.report import accuracy, gaps, influence, iterations, overfit, overview, reproduction
from ssel_dask.report.selection import pictured_responses
from ssel_dask.report.templating import render, static
from ssel_dask.store import Store

_PAGE_ROWS = 15


def render_report(store: Store) -> str:
    """The same store always gives the same text. No model is loaded."""
    verdicts = overview.ranked(verdict_table(store))
    rows = overview.verdict_rows(store, verdicts)
    by_response = {row.response: row for row in rows}
    pictured = list(stitched_responses(store, pictured_responses(verdicts)))
    script = static("verdicts.js")
    return render(
        "report.html",
        policy=_policy(script),
        script=script,
        overview=overview.overview(store, verdicts),
        rows=rows,
        page_rows=_PAGE_ROWS,
        settings=store.settings,
        fitted=len(store.fitted),
        plots=[accuracy.plots(chosen, by_response[chosen.response]) for chosen in pictured],
        convergence=iterations.convergence(store),
        stitch=iterations.stitch(store, pictured),
        gate=iterations.gate(store),
        influences=[influence.influence(chosen) for chosen in pictured],
        overfit=overfit.overfit(pictured),
        gaps=gaps.gaps(store),
        recipe=reproduction.recipe(store),
    )


def _policy(script: str) -> str:
    """The browser fetches nothing, and runs this one script alone."""
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return (
        f"default-src 'none'; script-src 'sha256-{digest}'; style-src 'unsafe-inline'; img-src data:; "
        "base-uri 'none'; form-action 'none'"
    )
