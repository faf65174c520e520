"""From an alert to the series that moved: `conditions` reads the rule, `finder` asks, `meaning` names it."""
