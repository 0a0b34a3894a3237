"""How a fitted estimator learned and how well it does, as Plotly figures and as one HTML page."""

from jax_ratab.report.report import Report

__all__ = ["Report"]
