"""Estimators that methods, recipes and the analysis share."""
