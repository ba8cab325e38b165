"""The HTML report, and its short form for notebooks. Each module here prepares one part for its template."""

from ssel_dask.report.document import render_report
from ssel_dask.report.notebook import render_summary

__all__ = ["render_report", "render_summary"]
