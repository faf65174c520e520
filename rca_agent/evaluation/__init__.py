"""Accuracy on labelled cases."""
