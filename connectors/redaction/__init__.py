"""Redacts text that others wrote, such as log lines, span names and SQL statements.

It works from an allowlist, and does not search for secrets. A word is shown only if it is in the vocabulary
and does not stand where a value or a name would. Everything else becomes `<*>`.

`text.redact` runs the steps: `decoding` undoes escapes, `tokens` judges each token alone, and `context_rules`
hides further tokens because of their neighbours.
"""
