"""Estimators of causal graphs and their diagnostics: arrays in, graph out."""
