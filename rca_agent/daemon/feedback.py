"""The cause that a person names, the entity that they mean by it, and its kind of fault."""

from difflib import get_close_matches

from connectors.entity_names import address_of
from connectors.errors import InputError
from connectors.protocol import Batch
from rca_agent.daemon.incident import Incident, spelled_as
from rca_agent.report.model import FAULT_KINDS, FaultKind
from rca_agent.window.entities import Entities
from rca_agent.window.series import catalogue

_COMPARED = 5000  # names searched for one like a mistyped cause, which is slow


def checked_cause(typed: str) -> str:
    name = typed.strip()
    if not name or len(name) > 500 or not name.isprintable():
        raise InputError("a cause is the name of a service or machine: one line, of up to 500 characters.")
    return name


def checked_kind(typed: str | None, cause: str | None) -> FaultKind | None:
    if not typed:
        return None
    if not cause:
        raise InputError("a kind of fault belongs to a cause. Name the cause too.")
    for kind in FAULT_KINDS:
        if kind == typed.strip().lower():
            return kind
    raise InputError(f"{typed[:40]!r} is no kind of fault. Choose one of: {', '.join(FAULT_KINDS)}.")


class KnownNames:
    """The entities that have series now, and those of an incident's answer, whose series may be gone."""

    def __init__(self, incident: Incident, batch: Batch) -> None:
        series, measured = catalogue(batch.frame.columns, batch.context.series)
        report = incident.report
        told = {one.entity for one in report.causes} if report else set()
        told |= {one.entity for one in report.affected} if report else set()
        self.names = sorted(told) + sorted({one.entity for one in series} - told)
        self._confirmed = incident.confirmed_cause or ""
        self._catalogues = measured, Entities(address_of(name) for name in told if not measured.has(name))

    def resolve(self, name: str) -> str:
        """`Ledger` and `shop/ledger` are `ledger`. A name that nothing has stays, as for an outside API."""
        name = spelled_as(spelled_as(name, {self._confirmed}), self.names)
        if name not in self.names:
            for entities in self._catalogues:
                for spelling in filter(entities.has, (name, name.lower())):
                    if (found := entities.find(spelling)) in self.names:
                        return found
        return name

    def suggestions(self, name: str) -> list[str]:
        """What an unknown name may be a slip for, or short for."""
        folded = {one.casefold(): one for one in self.names[:_COMPARED]}
        longer = [one for one in folded if one.endswith(f"/{name.casefold()}")]
        return [folded[one] for one in longer[:3] or get_close_matches(name.casefold(), folded, cutoff=0.7)]
