"""Measures the accuracy of the analysis on labelled cases."""
