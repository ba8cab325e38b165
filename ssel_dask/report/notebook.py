"""A run as a notebook displays it."""

from ssel_dask.products.status import run_status
from ssel_dask.products.verdicts import verdict_table
from ssel_dask.report.accuracy import Accuracy
from ssel_dask.report.embedding import evenly
from ssel_dask.report.held_out import HeldOut
from ssel_dask.report.limits import limits
from ssel_dask.report.overview import overview, ranked, verdict_rows
from ssel_dask.report.templating import render
from ssel_dask.store import Store

_MOST_ROWS = 12


def render_summary(store: Store) -> str:
    """A fragment with no script, whose styles reach nothing outside it."""
    if store.header.finish is None:
        return render("unfinished.html", status=run_status(store.folder))
    verdicts = ranked(verdict_table(store))
    best = verdicts.head(_MOST_ROWS)
    inputs = store.inputs
    shown = evenly(inputs.rows, limits(inputs).scored_rows)
    half_widths = {
        response: Accuracy(HeldOut(store, response, shown)).half_width
        for response in best.index
        if response in store.stitch() and inputs.responses[response] not in inputs.schema.levels
    }
    return render(
        "summary.html",
        overview=overview(store, verdicts),
        rows=verdict_rows(store, best, half_widths),
        linked=False,
        page_rows=_MOST_ROWS,
    )
