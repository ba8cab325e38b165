"""A run as a notebook displays it."""

from ssel_dask.report.page.overview import overview, ranked, verdict_rows
from ssel_dask.report.page.templating import render
from ssel_dask.report.status import run_status
from ssel_dask.report.verdicts import verdict_table
from ssel_dask.store import Store

_MOST_ROWS = 12


def render_summary(store: Store) -> str:
    """A fragment with no script, whose styles reach nothing outside it."""
    if store.header.finish is None:
        return render("unfinished.html", status=run_status(store.folder))
    verdicts = ranked(verdict_table(store))
    return render(
        "summary.html",
        overview=overview(store, verdicts),
        rows=verdict_rows(store, verdicts.head(_MOST_ROWS)),
        page_rows=_MOST_ROWS,
    )
