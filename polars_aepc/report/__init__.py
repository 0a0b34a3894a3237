"""What a model does to a table, as Plotly figures and as one HTML page."""

from polars_aepc.report.report import Report

__all__ = ["Report"]
