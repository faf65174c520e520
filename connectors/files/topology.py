"""Reads a table of calls (columns `caller` and `callee`) or of placement (`entity` and `node`)."""

import logging
from pathlib import Path

from connectors.context import Context, Placement
from connectors.errors import InputError
from connectors.files.content import about, as_text, read_tables
from connectors.files.delimited import Row, detect_separator, split_line
from connectors.files.vocabulary import COLUMNS, normalize_name

log = logging.getLogger(__name__)

Pairs = tuple[tuple[str, str], ...]
_Header = tuple[int, int, int]  # the number of lines before the pairs, and the positions of their two ends


def read_topology(path: Path | str) -> Pairs:
    """Returns the distinct (caller, callee) pairs in the file's order."""
    declared = read_declared(Path(path))
    if declared.placement and not declared.calls:
        raise InputError(
            f"{path}: it says what runs where, not who calls whom. Give a table of caller,callee."
        )
    return declared.calls


def read_declared(path: Path) -> Context:
    """Reads calls or placement, depending on the header. A workbook may have a sheet of each."""
    context = Context()
    with about(path):
        for data in read_tables(path).values():
            context = _declared(data).over(context)
    if not context.calls and not context.placement:
        log.warning("%s declares no call and no placement.", path)
    return context


def _declared(data: bytes) -> Context:
    separator, _ = detect_separator(data)
    rows = [split_line(line.replace("\xa0", " "), separator) for line in as_text(data)]
    if not _find_header(rows, ["caller"], ["callee"]) and (
        header := _find_header(rows, COLUMNS["guest"], COLUMNS["node"])
    ):
        pairs = _pairs(rows, header, "an entity with its node")
        return Context(placement=tuple(Placement(entity, "", node) for entity, node in pairs))
    return Context(_calls(rows))


def _calls(rows: list[Row]) -> Pairs:
    return _pairs(
        rows, _find_header(rows, ["caller"], ["callee"]) or _other_header(rows), "a caller with its callee"
    )


def _pairs(rows: list[Row], header: _Header, meaning: str) -> Pairs:
    above, left, right = header
    pairs: dict[tuple[str, str], None] = {}
    for number, row in enumerate(rows[above:], above + 1):
        if not any(row) or row[0].startswith(("#", "```")) or (above and row == rows[above - 1]):
            continue
        if len(row) <= max(left, right) or not row[left]:
            raise InputError(f"line {number} is not {meaning}. Complete it, or remove it.")
        if row[right]:  # a service that calls nothing may be listed alone
            pairs[row[left], row[right]] = None
    return tuple(pairs)


def _find_header(rows: list[Row], left: list[str], right: list[str]) -> _Header | None:
    """Finds the first row that has a name from each of the two lists."""
    for number, row in enumerate(rows):
        names = [normalize_name(cell) for cell in row]
        ends = [next((names.index(name) for name in end if name in names), None) for end in (left, right)]
        if ends[0] is not None and ends[1] is not None:
            return number + 1, ends[0], ends[1]
    return None


def _other_header(rows: list[Row]) -> _Header:
    first = next((number for number, row in enumerate(rows) if sum(map(bool, row)) > 1), 0)
    # Without a header, the first row is a call like any other, and its services turn up again.
    if len(rows[first]) == 2 and any(
        cell in rows[first] for row in rows[first + 1 :] if row != rows[first] for cell in row
    ):
        return first, 0, 1
    if header := _find_header(rows[first : first + 1], COLUMNS["caller"], COLUMNS["callee"]):
        return first + 1, header[1], header[2]
    raise InputError("it does not say who calls whom. Start it with the line: caller,callee")
