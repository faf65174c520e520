"""Splits decoded text into tokens, and redacts each one without regard to its neighbours."""

import re
from dataclasses import dataclass
from http import HTTPStatus

from connectors.redaction.policy import Policy
from connectors.redaction.vocabulary import HIDDEN, is_a, known_terms, parts

_PLACEHOLDER = r"\{[\w*:.]{1,40}\}|<[\w:]{1,40}>"
_TOKEN = re.compile(
    rf"""(?P<space>\ ?)(?:
      (?P<quoted>(?:(?<!\w)[bu])?(?<![\w>]{{2}})(?P<quote>["'`]).*?(?:(?P=quote)(?!\w)|$)
        |[\u201c\u201e\u2018\u00ab\u300c].*?(?:[\u201d\u201c\u2019\u00bb\u300d]|$))
    | (?P<address>[^\s"'=@]{{0,200}}@[^\s"']*?(?=[,;:)\]]?(?:[\s"']|$)))
    | (?P<path>(?:[a-zA-Z][a-z0-9+]{{1,20}}:/)?/(?:<\*>|{_PLACEHOLDER}|[^\s"'<>])*?
        (?=[,;:)\]]{{0,3}}(?:[\s"'>]|<(?![*\w])|$)))
    | (?P<word>(?:<\*>|::|'(?<=\w')(?=\w)|\.++(?=[\w<])|[^\s"'`()\[\]{{}}<>,;|=:.\u3001\u3002])++)
    | (?P<mark>=>|\.\.\.|.)
    )""",
    re.VERBOSE,
)
_SIGNS = ("-", "--", "->", "*", "?", "&", "+")
_STATUSES = {*(str(status.value) for status in HTTPStatus), "499"}
# An HTTP status follows the protocol, the word "status", a method with its path, or a hidden number.
_BEFORE_STATUS = re.compile(
    r"""(?:HTTP(?:/\S{1,4})?|(?i:status(?:[ _]?code)?)|[A-Z]{3} /\S*|<\*>)["=:| ]{1,3}\Z"""
)
_HAPROXY_STATE = re.compile(r"[CSPRLDUKIcs-][RQCHDLT-]--")  # how a session ended
_BEFORE_VALUE = ("secret", "private", "links")
_HOME_FOLDERS = ("home", "Users")  # everything below them is personal
_CLASS = re.compile(r"(?:[A-Z]+[a-z]+){2,}")


@dataclass
class Token:
    kind: str  # quoted, address, path, word or mark
    text: str
    shown: str  # the redacted text
    space: str  # the white space before it

    @property
    def is_hidden(self) -> bool:
        return self.shown == HIDDEN

    @property
    def is_unknown(self) -> bool:
        """Whether it is a hidden word other than a number."""
        return self.kind == "word" and self.is_hidden and any(map(str.isalpha, self.text))

    def ends_with(self, *kinds: str) -> bool:
        """Whether it or its last part is in one of these lists, as `api_token` is in `private`."""
        last = parts(self.text)[-1:] if self.kind in ("word", "quoted") else []
        return any(is_a(kind, word) for kind in kinds for word in (self.text, *last))

    def hide(self) -> None:
        if self.kind != "mark":
            self.shown = HIDDEN


def tokenize(text: str, policy: Policy) -> list[Token]:
    tokens = []
    for found in _TOKEN.finditer(text):
        kind = found.lastgroup or "mark"
        if kind == "mark":
            shown = found[kind] if found[kind].isascii() else ","
        elif kind == "path":
            shown = _path(found[kind], policy)
        elif kind != "word":
            shown = HIDDEN
        elif found[kind] in _STATUSES:
            start = found.start(kind)
            shown = found[kind] if _BEFORE_STATUS.search(text, max(start - 300, 0), start) else HIDDEN
        else:
            shown = _word(found[kind], policy)
        tokens.append(Token(kind, found[kind], shown, found["space"]))
    return tokens


def _word(text: str, policy: Policy) -> str:
    bare = text.removeprefix("--")
    if bare.islower() or is_a("failure", bare.rstrip("!?")):  # `Gallery!` is more like a password
        bare = bare.rstrip("!?")
    if text in _SIGNS or _HAPROXY_STATE.fullmatch(text) or policy.knows(bare):
        return text
    if text.startswith("HTTP/"):
        return f"HTTP/{HIDDEN}"
    return _known_class(text, policy) or known_terms(text)


def _known_class(text: str, policy: Policy) -> str:
    """Keeps a known class name at the end of an unknown package, and returns "" if there is none."""
    last = re.split(r"[./]", text)[-1]
    return HIDDEN + text[-len(last) - 1 :] if _CLASS.fullmatch(last) and policy.knows(last) else ""


def _path(text: str, policy: Policy) -> str:
    """Keeps the known segments of a path or URL. A segment after `/users/` or `/token/` is a value."""
    scheme, slashes, rest = text.partition("://") if not text.startswith("/") else ("", "", text)
    path, *query = re.split(r"[?#;]", rest, maxsplit=1)
    shown, previous = [], ""
    for segment in path.split("/"):
        if previous in _HOME_FOLDERS:
            shown.append(HIDDEN)
            break
        is_value = any(is_a(kind, word) for kind in _BEFORE_VALUE for word in parts(previous)[-1:])
        if segment in ("", "*", "**") or _is_placeholder(segment, policy):
            shown.append(segment)
            previous = ""
            continue
        name = re.sub(r":(?:\d+|<\*>)$", "", segment)  # a port, or a line of a file
        fits = not is_value or is_a("topic", name) or is_a("non_values", name)
        is_name = is_a("names", name) and not name.islower()
        known = name if policy.knows(name) else _known_class(name, policy)
        shown.append(known if known and fits and not is_name else HIDDEN)
        previous = segment
    start = scheme if not scheme or policy.knows(scheme) else HIDDEN
    return start + slashes + "/".join(shown) + (f"?{HIDDEN}" if query else "")


def _is_placeholder(segment: str, policy: Policy) -> bool:
    has_form = re.fullmatch(rf"{_PLACEHOLDER}|:\w+", segment)
    return bool(has_form) and all(map(policy.knows, re.findall(r"\w+", segment)))
