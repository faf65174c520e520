"""Validates the cause and the kind of fault that a user confirms, and matches the cause to an entity."""

from difflib import get_close_matches

from connectors.entity_names import address_of
from connectors.errors import InputError
from connectors.pods import workload_of
from connectors.protocol import Batch
from rca_agent.daemon.incident import Incident, spelled_as
from rca_agent.report.faults import FAULT_KINDS, FaultKind
from rca_agent.window.entities import Entities
from rca_agent.window.series import catalogue

_MAX_COMPARED = 5000  # names compared with a misspelled cause; the comparison is slow


def checked_cause(text: str) -> str:
    name = text.strip()
    if not name or len(name) > 500 or not name.isprintable():
        raise InputError("a cause is the name of a service or machine: one line, of up to 500 characters.")
    return name


def checked_kind(text: str | None, cause: str | None) -> FaultKind | None:
    if not text:
        return None
    if not cause:
        raise InputError("a kind of fault belongs to a cause. Name the cause too.")
    for kind in FAULT_KINDS:
        if kind == text.strip().lower():
            return kind
    raise InputError(f"{text[:40]!r} is no kind of fault. Choose one of: {', '.join(FAULT_KINDS)}.")


class KnownNames:
    """The entities that have series now, and those in the incident's report, whose series may be gone."""

    def __init__(self, incident: Incident, batch: Batch) -> None:
        series, measured = catalogue(batch.frame.columns, batch.context.series)
        report = incident.report
        reported = {one.entity for one in report.causes} if report else set()
        reported |= {one.entity for one in report.affected} if report else set()
        self.names = sorted(reported) + sorted({one.entity for one in series} - reported)
        self._confirmed = incident.confirmed_cause or ""
        self._catalogues = measured, Entities(address_of(name) for name in reported if not measured.has(name))

    def resolve(self, name: str) -> str:
        """Maps `Ledger` and `shop/ledger` to `ledger`.

        An unknown name, such as an external API's, is kept.
        """
        name = spelled_as(spelled_as(name, {self._confirmed}), self.names)
        if name not in self.names:
            for entities in self._catalogues:
                for spelling in filter(entities.has, (name, name.lower())):
                    if (found := entities.find(spelling)) in self.names:
                        return found
        return name

    def suggestions(self, name: str) -> list[str]:
        """Returns the known names of which `name` may be a misspelling, a short form, or a pod."""
        folded = {one.casefold(): one for one in self.names[:_MAX_COMPARED]}
        longer = [one for one in folded if one.endswith(f"/{name.casefold()}")]
        bare = name.casefold().rpartition("/")[2]
        spellings = dict.fromkeys((name.casefold(), bare, workload_of(bare)))
        close = (get_close_matches(one, folded, cutoff=0.7) for one in spellings)
        return [folded[one] for one in longer[:3] or next(filter(None, close), [])]


def close_matches(incident: Incident, batch: Batch) -> list[str] | None:
    """Suggests names if the confirmed cause is no known entity. Returns None if it is, or none is known."""
    if not (cause := incident.confirmed_cause) or batch.frame.empty:
        return None
    known = KnownNames(incident, batch)
    return None if cause in known.names else known.suggestions(cause)
