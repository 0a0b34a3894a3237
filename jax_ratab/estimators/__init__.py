"""Estimators in the style of scikit-learn, built from the package's public parts."""
