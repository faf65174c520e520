"""What may be shown of text that others wrote: only what is known to be harmless.

Nothing here looks for secrets. A word is shown if it is in the vocabulary and does not stand where a value
or a name would, and everything else becomes `<*>`.
"""
