"""The HTML report."""

from ssel_dask.store import Store


def render_report(store: Store) -> str:
    return "<!doctype html>"
