"""Finds the series behind an alert.

`rules` gets the rule's text, `conditions` removes its thresholds, and `finder` queries the series. `meaning`,
`quantity` and `scope` say what it measures and whose it is, and `description` builds its batch. `dry_run` and
`rule_survey` try all this before a rule fires. `firings` reads the history of alerts.
"""
