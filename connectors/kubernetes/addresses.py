"""Finds the Services that configuration text names. It prefers missing a call to inventing one."""

import re
from typing import NamedTuple

_MAX_TEXT_LENGTH = 100_000  # characters; a larger text is data rather than configuration
_LABEL = r"[a-z0-9][-a-z0-9]{0,62}"
_HOST = rf"(?P<host>{_LABEL}(?:\.{_LABEL}){{0,6}})\.?"
_PORT = r"(?::(?P<port>\d{1,5}))"
_START, _END = r"(?<![-\w./])(?<![a-z0-9]:)", r"(?![-\w.:@])"
_ADDRESS_WORD = r"(?:host(?:name)?|addr(?:ess)?|server|url|endpoint|broker|upstream)(?:e?s)?"
_FORMS = [
    re.compile(rf"(?:://|(?<=dns):///)(?:[^\s/@]{{0,256}}@)?{_HOST}{_PORT}?{_END}"),
    re.compile(rf"{_START}{_HOST}{_PORT}{_END}"),
    # Only as a value. Amid other words it is a name that is served or matched, as in a Corefile.
    re.compile(rf"(?:[=,\[]|[-:] ) {{0,20}}[\"']?(?=[-a-z0-9.]{{1,200}}\.svc\b){_HOST}{_PORT}?{_END}"),
    # A bare word may as well be a user or a database, so its key must say that it is an address.
    re.compile(
        rf"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z])|(?<=PG))(?i:{_ADDRESS_WORD})[\"']? ?[=:] {{0,20}}[\"']?"
        rf"{_HOST}{_PORT}?{_END}"
    ),
]
_NO_CALL = re.compile(
    r"(?:^|\s)(?:#|//).*|<!--.{0,500}?-->"  # comments
    r"|\b(?:s3a?|gs|file|unix|oci|docker)://\S*"
    r"|\binstance[=!]~?\\?\"[^\"]{0,200}"  # a query's matcher
    # These give a workload's own address, or those of its callers.
    r"|(?i:allowed|trusted|cors|advertised|no_?proxy|redirect|callback)[-\w.]{0,60}[\"']? ?[=:] ?\S*",
    re.MULTILINE,
)
_ORDINAL = re.compile(r"(.+)-\d+")


class Address(NamedTuple):
    name: str
    namespace: str  # empty for the reader's own
    port: int | None
    workload: str = ""  # where one pod of a StatefulSet is named


def addresses_in(key: str, value: str) -> frozenset[Address]:
    text = _NO_CALL.sub(" ", f"{key}={value[:_MAX_TEXT_LENGTH]}")
    found = (_address(match["host"], match["port"]) for form in _FORMS for match in form.finditer(text))
    return frozenset(filter(None, found))


def _address(host: str, port: str | None) -> Address | None:
    parts = host.split(".")
    is_whole = "svc" in parts[2:]
    parts = parts[: parts.index("svc", 2)] if is_whole else parts
    pod = _ORDINAL.fullmatch(parts[0]) if len(parts) > 1 + is_whole else None
    name, *rest = parts[bool(pod) :]
    return (
        Address(name, "".join(rest), int(port) if port else None, pod[1] if pod else "")
        if len(rest) < 2
        else None
    )
