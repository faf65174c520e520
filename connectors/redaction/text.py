"""What may be shown of a line of text."""

import re
from collections.abc import Sequence
from functools import lru_cache

from connectors.redaction.context_rules import hide_by_place
from connectors.redaction.decoding import decoded
from connectors.redaction.policy import STRICT, Policy
from connectors.redaction.tokens import Token, tokens_of
from connectors.redaction.vocabulary import HIDDEN

_LONGEST = 1500  # characters
_MOST_PASSES = 5
_REQUEST = re.compile(r"[A-Z]{3,7} /\S*(?: HTTP/\S+)?")
_URL = re.compile(r"https?://\S+")
# An exception's message, perhaps after its code, as in `OperationalError: (1205, 'Lock wait timeout')`.
_BEFORE_MESSAGE = re.compile(r"(?:Error|Exception):?\((?:<\*>,|\d+,)?\Z")
_PYTHON_PREFIX = re.compile(r"\A(DEBUG|INFO|WARNING|ERROR|CRITICAL):([\w.]+):(?=\S)")
# With the marks between them, which may be a part of a password.
_HIDDEN_RUN = re.compile(r"<\*>(?:(?: |[^\w\s/]{0,8}?)<\*>)+")


@lru_cache(maxsize=4096)  # stored findings are judged again at each reading
def redact(text: str, policy: Policy = STRICT) -> str:
    """The known words of a text, with `<*>` for all else. Judging the result again leaves it as it is."""
    text = _PYTHON_PREFIX.sub(r"\1 \2: ", decoded(text[: 8 * _LONGEST]))
    for _ in range(_MOST_PASSES):
        if len(text) > _LONGEST:  # half a word may be another word
            text = f"{text[: _LONGEST - 4].rpartition(' ')[0]} ...".lstrip()
        if (shown := _judged(text, policy, within_quotes=False)) == text:
            return shown
        text = shown
    return HIDDEN


def _judged(text: str, policy: Policy, within_quotes: bool) -> str:
    tokens = tokens_of(text, policy)
    for place, token in enumerate(tokens):
        if token.kind == "quoted" and not within_quotes and _is_no_value(tokens, place):
            quote = token.text[0]
            token.shown = quote + _judged(token.text[1:-1].strip(), policy, within_quotes=True) + quote
            if token.shown[1:-1] == HIDDEN:
                token.hide()
    hide_by_place(tokens)
    return _HIDDEN_RUN.sub(HIDDEN, "".join(token.space + token.shown for token in tokens))


def _is_no_value(tokens: Sequence[Token], place: int) -> bool:
    """Quotes hold a value, unless it is a request, a key, a message or what a telling word names."""
    text = tokens[place].text
    if len(text) < 3 or text[0] != text[-1]:
        return False
    before = [token for token in tokens[max(place - 2, 0) : place] if token.text not in ("=", ":")]
    around = [token.text for token in (*tokens[place - 1 : place], *tokens[place + 1 : place + 2])]
    lead = "".join(token.text for token in tokens[max(place - 5, 0) : place])
    return (
        any(form.fullmatch(text[1:-1]) for form in (_REQUEST, _URL))
        or (text.count(" ") > 1 and _BEFORE_MESSAGE.search(lead) is not None)
        or around in (["{", ":"], [",", ":"])
        or any(key.ends_with("telling") for key in before[-1:])
        or lead.lower().endswith(("err=", "error=", 'error":'))
    )
