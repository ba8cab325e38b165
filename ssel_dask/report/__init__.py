"""The HTML report, and its short form for notebooks.

The modules here prepare words for the templates, and data for the scripts, which draw every picture.
"""

from ssel_dask.report.document import render_report
from ssel_dask.report.notebook import render_summary

__all__ = ["render_report", "render_summary"]
