"""Redacts one line of text."""

import re
from collections.abc import Sequence
from functools import lru_cache

from connectors.redaction.context_rules import hide_by_context
from connectors.redaction.decoding import decoded
from connectors.redaction.policy import STRICT, Policy
from connectors.redaction.tokens import Token, tokenize
from connectors.redaction.vocabulary import HIDDEN

_MAX_LENGTH = 1500  # characters
_MAX_PASSES = 5
_REQUEST = re.compile(r"[A-Z]{3,7} /\S*(?: HTTP/\S+)?")
_URL = re.compile(r"https?://\S+")
# An exception's message, perhaps after its code, as in `OperationalError: (1205, 'Lock wait timeout')`.
_BEFORE_MESSAGE = re.compile(r"(?:Error|Exception):?\((?:<\*>,|\d+,)?\Z")
_PYTHON_PREFIX = re.compile(r"\A(DEBUG|INFO|WARNING|ERROR|CRITICAL):([\w.]+):(?=\S)")
# Several hidden tokens and the punctuation between them, which may be part of a password.
_HIDDEN_RUN = re.compile(r"<\*>(?:(?: |[^\w\s/]{0,8}?)<\*>)+")


@lru_cache(maxsize=4096)  # stored details are redacted again each time they are read
def redact(text: str, policy: Policy = STRICT) -> str:
    """Keeps the known words of a text, and writes `<*>` for the rest. It is idempotent."""
    text = _PYTHON_PREFIX.sub(r"\1 \2: ", decoded(text[: 8 * _MAX_LENGTH]))
    for _ in range(_MAX_PASSES):
        if len(text) > _MAX_LENGTH:  # half a word may be another word
            text = f"{text[: _MAX_LENGTH - 4].rpartition(' ')[0]} ...".lstrip()
        if (shown := _redact_once(text, policy, within_quotes=False)) == text:
            return shown
        text = shown
    return HIDDEN


def _redact_once(text: str, policy: Policy, within_quotes: bool) -> str:
    tokens = tokenize(text, policy)
    for index, token in enumerate(tokens):
        if token.kind == "quoted" and not within_quotes and _may_show_quoted(tokens, index):
            quote = token.text[0]
            token.shown = quote + _redact_once(token.text[1:-1].strip(), policy, within_quotes=True) + quote
            if token.shown[1:-1] == HIDDEN:
                token.hide()
    hide_by_context(tokens)
    return _HIDDEN_RUN.sub(HIDDEN, "".join(token.space + token.shown for token in tokens))


def _may_show_quoted(tokens: Sequence[Token], index: int) -> bool:
    """Whether quoted text is a request, a URL, a key or a program's message, rather than a value."""
    text = tokens[index].text
    if len(text) < 3 or text[0] != text[-1]:
        return False
    before = [token for token in tokens[max(index - 2, 0) : index] if token.text not in ("=", ":")]
    around = [token.text for token in (*tokens[index - 1 : index], *tokens[index + 1 : index + 2])]
    lead = "".join(token.text for token in tokens[max(index - 5, 0) : index])
    return (
        any(form.fullmatch(text[1:-1]) for form in (_REQUEST, _URL))
        or (text.count(" ") > 1 and _BEFORE_MESSAGE.search(lead) is not None)
        or around in (["{", ":"], [",", ":"])
        or any(key.ends_with("program_keys") for key in before[-1:])
        or lead.lower().endswith(("err=", "error=", 'error":'))
    )
