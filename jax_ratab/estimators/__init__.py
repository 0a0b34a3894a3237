"""The scikit-learn estimators: their settings, the steps of a fit, and their saved files."""
