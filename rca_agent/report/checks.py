"""Splits the checks that a diagnosis recommends into prose and shell commands."""

import re
from dataclasses import dataclass

from rca_agent.report import sentences, words
from rca_agent.report.model import FaultKind, Report

HEADING = "What to check"
# A backtick within a shell's quotes belongs to a name, and does not end the command.
_COMMAND = r"""`((?:[^`'"]|'[^']*'|"[^"]*")+)`"""


@dataclass(frozen=True)
class Piece:
    text: str
    is_command: bool = False


def checks(report: Report, confirmed: str | None = None, kind: FaultKind | None = None) -> list[list[Piece]]:
    """The top cause's checks, each as a list of pieces. There are none if a user has overruled it."""
    cause = report.top_cause
    if not cause or not cause.diagnosis or sentences.overruled(report, confirmed, kind):
        return []
    names = {one.entity for one in report.causes} | {one.entity for one in report.evidence}
    names |= {one.instance for one in report.evidence if one.instance}
    names |= set(map(words.name, names))
    # A name with backticks in it must not pass for a command.
    marked = sorted((name for name in names if "`" in name), key=len, reverse=True)
    pattern = re.compile("|".join([*map(re.escape, marked), _COMMAND]))
    return [_pieces(check, pattern) for check in cause.diagnosis.checks]


def lines(check: list[Piece]) -> list[Piece]:
    """Trims the pieces, for formats that put each command on its own line so that it can be copied alone."""
    trimmed = (one if one.is_command else Piece(one.text.lstrip(" .,;").rstrip()) for one in check)
    return [one for one in trimmed if one.text]


def _pieces(check: str, pattern: re.Pattern[str]) -> list[Piece]:
    pieces, start = [], 0
    for found in pattern.finditer(check):
        if command := found[1]:
            pieces += [(check[start : found.start()], False), (command, True)]
            start = found.end()
    pieces.append((check[start:], False))
    return [Piece(words.printable(text), is_command) for text, is_command in pieces if text]
