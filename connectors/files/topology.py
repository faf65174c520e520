"""A call graph: a table with the columns `caller` and `callee`."""

from pathlib import Path

from connectors.errors import InputError
from connectors.files.content import about, as_text, read_bytes
from connectors.files.delimited import Row, split_head, split_line
from connectors.files.vocabulary import COLUMNS, plain


def read_topology(path: Path | str) -> tuple[tuple[str, str], ...]:
    """(caller, callee) pairs, each once, in the file's order."""
    with about(Path(path)):
        data = read_bytes(Path(path))
        separator, _ = split_head(data)
        rows = [split_line(line.replace("\xa0", " "), separator) for line in as_text(data)]
        above, caller, callee = _header(rows)
        calls: dict[tuple[str, str], None] = {}
        for number, row in enumerate(rows[above:], above + 1):
            if not any(row) or row[0].startswith(("#", "```")) or (above and row == rows[above - 1]):
                continue
            if len(row) <= max(caller, callee) or not row[caller]:
                raise InputError(f"line {number} is not a caller with its callee. Complete it, or remove it.")
            if row[callee]:  # a service that calls nothing may be listed alone
                calls[row[caller], row[callee]] = None
    return tuple(calls)


def _header(rows: list[Row]) -> tuple[int, int, int]:
    """The number of lines before the calls, and the positions of caller and callee."""
    first = next((number for number, row in enumerate(rows) if sum(map(bool, row)) > 1), 0)
    for number, row in enumerate(rows):
        names = [plain(cell) for cell in row]
        if "caller" in names and "callee" in names:
            return number + 1, names.index("caller"), names.index("callee")
    # Without a header, the first row is a call like any other, and its services turn up again.
    if len(rows[first]) == 2 and any(
        cell in rows[first] for row in rows[first + 1 :] if row != rows[first] for cell in row
    ):
        return first, 0, 1
    names = [plain(cell) for cell in rows[first]]
    caller, callee = (
        [i for i, name in enumerate(names) if name in COLUMNS[role]] for role in ("caller", "callee")
    )
    if caller and callee:
        return first + 1, caller[0], callee[0]
    raise InputError("it does not say who calls whom. Start it with the line: caller,callee")
