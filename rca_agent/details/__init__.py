"""Findings that follow the first answer: the look-back, the affected part, log patterns and traces.

`focus` picks the suspects and time ranges, `finders` has a function for each source, and `gather` runs them
in parallel. `reanalysis` repeats the analysis if `second_look` or `look_back` changes its evidence.
"""
