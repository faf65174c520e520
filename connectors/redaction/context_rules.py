"""Hides known words that stand where a value or a name would, since a password may be an ordinary word."""

import re
from collections.abc import Sequence
from http import HTTPMethod, HTTPStatus
from itertools import dropwhile, groupby, pairwise

from connectors.redaction.tokens import Token
from connectors.redaction.vocabulary import is_a, parts

_ASSIGNS = ("=", "=>", ":")
_OPENS, _CLOSES = ("(", "[", "{", "<"), (")", "]", "}", ">")
_LINKING_WORDS = ("is", "was", "to", "as", "named", "called")
_REASON_PHRASES = {pair for status in HTTPStatus for pair in pairwise(status.phrase.split())}
_SECRET_SUBSTRING = re.compile("passw|secret", re.IGNORECASE)  # as in PGPASSWORD
_MAX_TERM_WORDS = 7  # words
_PADDING = Token("mark", "", "", "")


def hide_by_context(tokens: Sequence[Token]) -> None:
    """Applies every rule to the tokens in place. A rule can only hide a token, and never shows one again."""
    by_form = (
        _word_lists,
        _between_unknown_words,
        _names,
        _values,
        _xml_elements,
        _bracketed_items,
        _table_fields,
    )
    for rule in (*by_form, _after_private_words, _after_secret_words, _first_person, _secret_phrases):
        rule(tokens)


def _word_lists(tokens: Sequence[Token]) -> None:
    """Hides a run of words without grammar between them, which may be a passphrase or a spelled number."""
    for run in [list(run) for is_listed, run in groupby(tokens, _may_be_listed) if is_listed]:
        unknown, numerals = sum(one.is_unknown for one in run), sum(one.ends_with("numerals") for one in run)
        if unknown > 1 or numerals > 1 or len(run) > _MAX_TERM_WORDS:
            _hide(run)


def _may_be_listed(token: Token) -> bool:
    joins = len(token.text) < 5 and is_a("grammar", token.text)  # lists of words have the longer ones too
    return token.text.isalpha() and not (joins or token.ends_with("failure"))


def _between_unknown_words(tokens: Sequence[Token]) -> None:
    """Hides a known word between two unknown ones, since it is probably known only by chance."""
    triples = zip(tokens, tokens[1:], tokens[2:], strict=False)
    for token in [middle for first, middle, last in triples if first.is_unknown and last.is_unknown]:
        if token.kind == "word" and not token.ends_with("grammar", "failure"):
            token.hide()


def _names(tokens: Sequence[Token]) -> None:
    """Hides what may be a person's name: any capitalised word that nothing else explains."""
    padded, names = [_PADDING, *tokens, _PADDING], []
    for before, token, after in zip(padded, padded[1:], padded[2:], strict=False):
        word, neighbours = token.text, (before, after)
        if token.kind != "word" or token.is_hidden or word.lower() == "error":
            continue
        if word.istitle() and word.isalpha():
            in_phrase = (before.text, word) in _REASON_PHRASES or (word, after.text) in _REASON_PHRASES
            begins = before.kind == "mark" or before.text.isupper() or not before.text[:1].isalpha()
            is_alone = not after.text.istitle() or after.ends_with("failure", "products")
            opens_phrase = after.text.islower() and not after.is_hidden and not is_a("given_names", word)
            is_common = not is_a("names", word) or opens_phrase or after.ends_with("failure", "topic")
            is_term = in_phrase or token.ends_with("products", "failure", "grammar")
            is_name = not (is_term or (begins and is_alone and is_common))
        elif is_a("names", word):
            # `POST` and `OK` stand alone, and `ANN POST` and `will page` do not.
            alike = [one for one in neighbours if one.kind == "word" and one.text.isupper() == word.isupper()]
            is_name = any(
                (one.is_unknown and one.text.isalpha())
                or (is_a("names", one.text) and _has_given_name(one, token))
                for one in alike
            )
        else:
            is_name = False
        if is_name:
            names.append(token)
    _hide(names)


def _has_given_name(*pair: Token) -> bool:
    """Whether two words may be a given name and a surname, unlike `read lock`."""
    return any(is_a("given_names", token.text) for token in pair)


def _values(tokens: Sequence[Token]) -> None:
    """Hides what follows `key=` or `key:`, unless the key shows that a program wrote the value."""
    for index, (sign, first) in enumerate(pairwise(tokens)):
        if sign.text not in _ASSIGNS:
            continue
        key = next((one for one in reversed(tokens[max(index - 3, 0) : index]) if one.kind != "mark"), sign)
        if key.ends_with("program_keys", "failure") and not key.is_hidden:
            continue
        clause, is_private = _clause(tokens, index + 1), key.ends_with("secret", "private")
        is_prose = sign.text == ":" and bool(first.space)
        if first.text in _OPENS:
            _hide(_bracketed(tokens, index + 1) if is_private or not is_prose else [])
        elif not is_prose and not key.ends_with("secret") and _is_failure(first):
            continue
        elif not is_prose:
            _hide(clause[:1] if _is_reason(clause[1:]) else clause)
        elif is_private:
            _hide([] if _is_reason(clause) else clause)
        elif len(clause) == 1 and first.kind == "word" and not first.ends_with("failure"):
            is_prefix = [one.text for one in tokens[index + 2 : index + 3]] == [":"]  # `read: broken pipe`
            _hide([] if is_prefix else clause)


def _xml_elements(tokens: Sequence[Token]) -> None:
    """Hides the text between XML tags, unless the tag shows that a program wrote it."""
    start = 0
    for index, (token, after) in enumerate(pairwise(tokens)):
        if token.text == ">":
            start = index
        elif start and token.text == "<" and after.text.startswith("/"):
            _hide([] if tokens[start - 1].ends_with("program_keys", "failure") else tokens[start:index])


def _bracketed_items(tokens: Sequence[Token]) -> None:
    """Hides values in brackets, alone or in a list, and the user field of an access log."""
    depth = 0
    for index, (before, token) in enumerate(pairwise(tokens), start=1):
        depth = max(depth + (before.text in "([{") - (before.text in ")]}"), 0)
        if not (before.text == "-" or (depth and before.text in "([{,")):
            continue
        item = _clause(tokens, index)
        after = "".join(one.text for one in tokens[index + len(item) :][:2])
        is_listed = depth and (after.startswith(",") or (before.text == "," and after[:1] in ")]}"))
        is_user = before.text == "-" != token.text and len(item) == 1 and after.startswith("[")
        is_alone = before.text + after[:1] in ("()", "[]") and not _is_tag(tokens[max(index - 2, 0)], item)
        if (is_listed or is_user or is_alone) and not token.ends_with("failure") and not _is_reason(item):
            _hide([one for one in item if one.kind == "word"])


def _is_tag(lead: Token, item: Sequence[Token]) -> bool:
    """Whether a bracketed item is a tag, as in `index [orders]`, `[info]`, `[POST]` or `(circuit open)`."""
    is_word = len(item) == 1 and (item[0].text in HTTPMethod.__members__ or item[0].ends_with("program_keys"))
    return is_word or lead.ends_with("program_keys") or any(one.ends_with("failure") for one in item)


def _table_fields(tokens: Sequence[Token]) -> None:
    """Hides words around a comma or bar without spaces, which are probably the fields of a data row."""
    for first, separator, second in zip(tokens, tokens[1:], tokens[2:], strict=False):
        if separator.text in ",|" and not separator.space and not second.space:
            _hide([one for one in (first, second) if one.kind == "word" and not one.ends_with("failure")])


def _after_private_words(tokens: Sequence[Token]) -> None:
    """Hides the value in `user root`, `the token is open` or `-p server`."""
    expects_value = False
    for token in tokens:
        if expects_value and token.text in _LINKING_WORDS:
            continue
        is_option = token.kind == "word" and token.text.startswith("-") and token.text[-1].isalpha()
        fits = any(
            is_a(kind, token.text) for kind in ("non_values", "topic", "grammar", "failure", "private")
        )
        is_value: bool = expects_value and token.kind == "word" and not (fits or token.text.isdigit())
        continues = is_value and not token.is_hidden
        if is_value:
            token.hide()
        expects_value = is_option or continues or token.ends_with("private")


def _after_secret_words(tokens: Sequence[Token]) -> None:
    """Hides the rest of the text after a word like `password`, since a passphrase has no clear end.

    Only a later clause that gives the reason for a failure stays visible.
    """
    start = next((index for index, token in enumerate(tokens) if _names_a_secret(token)), len(tokens))
    clauses = [list(run) for is_mark, run in groupby(tokens[start:], _is_mark) if not is_mark]
    holds_value = True
    for clause in clauses:
        if holds_value or not _is_reason(clause) or any(map(_names_a_secret, clause)):
            _hide([one for one in clause if one is not tokens[start] and not is_a("non_values", one.text)])
        holds_value = _names_a_secret(clause[-1])


def _first_person(tokens: Sequence[Token]) -> None:
    """Hides everything from a word like `I` or `my` on, since a person wrote it."""
    _hide(list(dropwhile(lambda token: not is_a("first_person", token.text), tokens)))


def _secret_phrases(tokens: Sequence[Token]) -> None:
    """Hides a compound like `top_secret_key`, which may itself be the secret unless a value follows it."""
    for token, after in pairwise([*tokens, _PADDING]):
        is_compound = token.kind == "word" and token.text.isascii() and len(parts(token.text)) > 1
        if (
            is_compound
            and _names_a_secret(token)
            and not (after.text in _ASSIGNS or token.ends_with("failure"))
        ):
            token.hide()


def _names_a_secret(token: Token) -> bool:
    is_redacted_separately = token.kind == "quoted" and not token.is_hidden and " " in token.text
    if token.kind not in ("word", "quoted") or is_redacted_separately:
        return False
    return bool(_SECRET_SUBSTRING.search(token.text)) or any(
        is_a("secret", part) for part in parts(token.text)
    )


def _is_failure(token: Token) -> bool:
    """Whether the token is the name of an error, as in `code = DeadlineExceeded`."""
    return token.kind == "word" and token.text[:1].isupper() and token.ends_with("failure")


def _is_reason(clause: Sequence[Token]) -> bool:
    shown = [token for token in clause if not token.is_hidden]
    return len(shown) > 1 and not clause[0].is_unknown and any(token.ends_with("failure") for token in shown)


def _clause(tokens: Sequence[Token], start: int) -> Sequence[Token]:
    """Returns the tokens from `start` to the next punctuation mark, or to the key of the next value."""
    end = next((index for index in range(start, len(tokens)) if _is_mark(tokens[index])), len(tokens))
    is_key = end - start > 1 and end < len(tokens) and tokens[end].text in _ASSIGNS
    return tokens[start : end - (is_key and not tokens[end - 1].ends_with("failure"))]


def _bracketed(tokens: Sequence[Token], start: int) -> Sequence[Token]:
    depth = 0
    for index in range(start, len(tokens)):
        depth += (tokens[index].text in _OPENS) - (tokens[index].text in _CLOSES)
        if not depth:
            return tokens[start:index]
    return tokens[start:]


def _is_mark(token: Token) -> bool:
    return token.kind == "mark"


def _hide(tokens: Sequence[Token]) -> None:
    for token in tokens:
        token.hide()
