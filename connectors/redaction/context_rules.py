"""Hides known words that stand where a value or a name does, since a password may be an ordinary word."""

import re
from collections.abc import Sequence
from http import HTTPMethod, HTTPStatus
from itertools import dropwhile, groupby, pairwise

from connectors.redaction.tokens import Token
from connectors.redaction.vocabulary import is_a, parts

_ASSIGNS = ("=", "=>", ":")
_OPENS, _CLOSES = ("(", "[", "{", "<"), (")", "]", "}", ">")
_LEADS_ON = ("is", "was", "to", "as", "named", "called")
_REASON_PHRASES = {pair for status in HTTPStatus for pair in pairwise(status.phrase.split())}
_FUSED_SECRET = re.compile("passw|secret", re.IGNORECASE)  # as in PGPASSWORD
_LONGEST_TERM = 7  # words
_EDGE = Token("mark", "", "", "")


def hide_by_place(tokens: Sequence[Token]) -> None:
    by_form = _word_lists, _stranded, _names, _values, _elements, _items, _fields
    for rule in (*by_form, _after_private_words, _after_secret_words, _first_person, _secret_phrases):
        rule(tokens)


def _word_lists(tokens: Sequence[Token]) -> None:
    """Words that no grammar joins are a passphrase, a number or a private matter, unless they are a term."""
    for run in [list(run) for is_listed, run in groupby(tokens, _may_be_listed) if is_listed]:
        unknown, numerals = sum(one.is_unknown for one in run), sum(one.ends_with("numerals") for one in run)
        if unknown > 1 or numerals > 1 or len(run) > _LONGEST_TERM:
            _hide(run)


def _may_be_listed(token: Token) -> bool:
    joins = len(token.text) < 5 and is_a("grammar", token.text)  # lists of words have the longer ones too
    return token.text.isalpha() and not (joins or token.ends_with("trouble"))


def _stranded(tokens: Sequence[Token]) -> None:
    """A known word between unknown ones is there by chance."""
    triples = zip(tokens, tokens[1:], tokens[2:], strict=False)
    for token in [middle for first, middle, last in triples if first.is_unknown and last.is_unknown]:
        if token.kind == "word" and not token.ends_with("grammar", "trouble"):
            token.hide()


def _names(tokens: Sequence[Token]) -> None:
    """Any word may be a surname, so a capital needs another explanation."""
    padded, names = [_EDGE, *tokens, _EDGE], []
    for before, token, after in zip(padded, padded[1:], padded[2:], strict=False):
        word, neighbours = token.text, (before, after)
        if token.kind != "word" or token.is_hidden or word.lower() == "error":
            continue
        if word.istitle() and word.isalpha():
            in_phrase = (before.text, word) in _REASON_PHRASES or (word, after.text) in _REASON_PHRASES
            begins = before.kind == "mark" or before.text.isupper() or not before.text[:1].isalpha()
            is_alone = not after.text.istitle() or after.ends_with("trouble", "products")
            opens_phrase = after.text.islower() and not after.is_hidden and not is_a("given_names", word)
            is_common = not is_a("names", word) or opens_phrase or after.ends_with("trouble", "topic")
            is_term = in_phrase or token.ends_with("products", "trouble", "grammar")
            is_name = not (is_term or (begins and is_alone and is_common))
        elif is_a("names", word):
            # `POST` and `OK` stand alone, and `ANN POST` and `will page` do not.
            alike = [one for one in neighbours if one.kind == "word" and one.text.isupper() == word.isupper()]
            is_name = any(
                (one.is_unknown and one.text.isalpha()) or (is_a("names", one.text) and _is_first(one, token))
                for one in alike
            )
        else:
            is_name = False
        if is_name:
            names.append(token)
    _hide(names)


def _is_first(*pair: Token) -> bool:
    """Whether two words that are also names may be a given name and a surname, unlike `read lock`."""
    return any(is_a("given_names", token.text) for token in pair)


def _values(tokens: Sequence[Token]) -> None:
    """What follows `key=` or `key:`, unless the key says that a program wrote it."""
    for place, (sign, first) in enumerate(pairwise(tokens)):
        if sign.text not in _ASSIGNS:
            continue
        key = next((one for one in reversed(tokens[max(place - 3, 0) : place]) if one.kind != "mark"), sign)
        if key.ends_with("telling", "trouble") and not key.is_hidden:
            continue
        clause, is_private = _clause(tokens, place + 1), key.ends_with("secret", "private")
        is_prose = sign.text == ":" and bool(first.space)
        if first.text in _OPENS:
            _hide(_bracketed(tokens, place + 1) if is_private or not is_prose else [])
        elif not is_prose and not key.ends_with("secret") and _is_failure(first):
            continue
        elif not is_prose:
            _hide(clause[:1] if _is_reason(clause[1:]) else clause)
        elif is_private:
            _hide([] if _is_reason(clause) else clause)
        elif len(clause) == 1 and first.kind == "word" and not first.ends_with("trouble"):
            leads_on = [one.text for one in tokens[place + 2 : place + 3]] == [":"]  # `read: broken pipe`
            _hide([] if leads_on else clause)


def _elements(tokens: Sequence[Token]) -> None:
    """What stands between XML tags, unless they say that a program wrote it."""
    start = 0
    for place, (token, after) in enumerate(pairwise(tokens)):
        if token.text == ">":
            start = place
        elif start and token.text == "<" and after.text.startswith("/"):
            _hide([] if tokens[start - 1].ends_with("telling", "trouble") else tokens[start:place])


def _items(tokens: Sequence[Token]) -> None:
    """Brackets hold values, alone or in a row, as does the user's place in an access log."""
    depth = 0
    for place, (before, token) in enumerate(pairwise(tokens), start=1):
        depth = max(depth + (before.text in "([{") - (before.text in ")]}"), 0)
        if not (before.text == "-" or (depth and before.text in "([{,")):
            continue
        item = _clause(tokens, place)
        after = "".join(one.text for one in tokens[place + len(item) :][:2])
        is_listed = depth and (after.startswith(",") or (before.text == "," and after[:1] in ")]}"))
        is_user = before.text == "-" != token.text and len(item) == 1 and after.startswith("[")
        is_alone = before.text + after[:1] in ("()", "[]") and not _is_tag(tokens[max(place - 2, 0)], item)
        if (is_listed or is_user or is_alone) and not token.ends_with("trouble") and not _is_reason(item):
            _hide([one for one in item if one.kind == "word"])


def _is_tag(lead: Token, item: Sequence[Token]) -> bool:
    """As in `index [orders]`, `[info]`, `[POST]` and `(circuit open)`."""
    is_word = len(item) == 1 and (item[0].text in HTTPMethod.__members__ or item[0].ends_with("telling"))
    return is_word or lead.ends_with("telling") or any(one.ends_with("trouble") for one in item)


def _fields(tokens: Sequence[Token]) -> None:
    """Separators without a space after them are those of a table's row."""
    for first, separator, second in zip(tokens, tokens[1:], tokens[2:], strict=False):
        if separator.text in ",|" and not separator.space and not second.space:
            _hide([one for one in (first, second) if one.kind == "word" and not one.ends_with("trouble")])


def _after_private_words(tokens: Sequence[Token]) -> None:
    """As in `user root`, `the token is open` and `-p server`."""
    expects_value = False
    for token in tokens:
        if expects_value and token.text in _LEADS_ON:
            continue
        is_option = token.kind == "word" and token.text.startswith("-") and token.text[-1].isalpha()
        fits = any(is_a(kind, token.text) for kind in ("sequel", "topic", "grammar", "trouble", "private"))
        is_value: bool = expects_value and token.kind == "word" and not (fits or token.text.isdigit())
        goes_on = is_value and not token.is_hidden
        if is_value:
            token.hide()
        expects_value = is_option or goes_on or token.ends_with("private")


def _after_secret_words(tokens: Sequence[Token]) -> None:
    """Nothing says where a passphrase ends, so only a later clause that gives a reason is shown again."""
    start = next((place for place, token in enumerate(tokens) if _names_a_secret(token)), len(tokens))
    clauses = [list(run) for is_mark, run in groupby(tokens[start:], _is_mark) if not is_mark]
    holds_value = True
    for clause in clauses:
        if holds_value or not _is_reason(clause) or any(map(_names_a_secret, clause)):
            _hide([one for one in clause if one is not tokens[start] and not is_a("sequel", one.text)])
        holds_value = _names_a_secret(clause[-1])


def _first_person(tokens: Sequence[Token]) -> None:
    """The rest was written by a person, whose complaint would pass for a program's."""
    _hide(list(dropwhile(lambda token: not is_a("first_person", token.text), tokens)))


def _secret_phrases(tokens: Sequence[Token]) -> None:
    """Unless a value follows it, `top_secret_key` may itself be the secret."""
    for token, after in pairwise([*tokens, _EDGE]):
        is_compound = token.kind == "word" and token.text.isascii() and len(parts(token.text)) > 1
        if (
            is_compound
            and _names_a_secret(token)
            and not (after.text in _ASSIGNS or token.ends_with("trouble"))
        ):
            token.hide()


def _names_a_secret(token: Token) -> bool:
    is_judged_apart = token.kind == "quoted" and not token.is_hidden and " " in token.text
    if token.kind not in ("word", "quoted") or is_judged_apart:
        return False
    return bool(_FUSED_SECRET.search(token.text)) or any(is_a("secret", part) for part in parts(token.text))


def _is_failure(token: Token) -> bool:
    """As in `code = DeadlineExceeded`."""
    return token.kind == "word" and token.text[:1].isupper() and token.ends_with("trouble")


def _is_reason(clause: Sequence[Token]) -> bool:
    shown = [token for token in clause if not token.is_hidden]
    return len(shown) > 1 and not clause[0].is_unknown and any(token.ends_with("trouble") for token in shown)


def _clause(tokens: Sequence[Token], start: int) -> Sequence[Token]:
    """Up to the next mark, or to the key of the next value."""
    end = next((place for place in range(start, len(tokens)) if _is_mark(tokens[place])), len(tokens))
    is_key = end - start > 1 and end < len(tokens) and tokens[end].text in _ASSIGNS
    return tokens[start : end - (is_key and not tokens[end - 1].ends_with("trouble"))]


def _bracketed(tokens: Sequence[Token], start: int) -> Sequence[Token]:
    depth = 0
    for place in range(start, len(tokens)):
        depth += (tokens[place].text in _OPENS) - (tokens[place].text in _CLOSES)
        if not depth:
            return tokens[start:place]
    return tokens[start:]


def _is_mark(token: Token) -> bool:
    return token.kind == "mark"


def _hide(tokens: Sequence[Token]) -> None:
    for token in tokens:
        token.hide()
