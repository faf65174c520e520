"""The dependency map as it is now, and people's corrections of it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import cast, get_args

from connectors.context import Context
from connectors.errors import InputError
from connectors.protocol import Batch
from rca_agent.daemon.errors import Conflict
from rca_agent.daemon.incident import utc
from rca_agent.daemon.store import Store
from rca_agent.daemon.store.corrections import Action, Concerns, Correction
from rca_agent.dependencies import join
from rca_agent.discovery.dependency import DependencyMap, Memory
from rca_agent.window.entities import Entities
from rca_agent.window.series import Series, catalogue
from rca_agent.window.topology import match_topology

_ACTIONS = (*get_args(Action), "reset", "undo")


@dataclass(frozen=True)
class ListedCorrection:
    """A correction as the graph page lists it."""

    step: Correction
    entities: frozenset[str]  # the present names of the entities that it is about
    unmeasured: list[str]  # those of them that have no series
    is_last: bool  # no later correction is about the same entities, so this one can be undone


@dataclass(frozen=True)
class LiveMap:
    """`window` gives the rolling window with all the context that the daemon knows."""

    store: Store
    window: Callable[[], Batch]
    clock: Callable[[], float]

    def context(self) -> Context:
        return self.window().context

    def current(self) -> DependencyMap:
        scheduled, context = self.store.graphs.newest(), self.context()
        series, entities = catalogue(self._names(), context.series)
        memory = scheduled.map_only.memory if scheduled else Memory()
        return join(memory, match_topology(context, series, entities).context, series, entities)

    def corrections(self) -> list[ListedCorrection]:
        """All corrections, the newest first."""
        if not (steps := self.store.corrections.all()):
            return []
        entities, listed, later = self._catalogue()[1], [], set[frozenset[str]]()
        for step in reversed(steps):
            links = _links(entities, step.caller, step.callee)
            ends = frozenset[str]().union(*links)
            unmeasured = sorted(name for name in ends if not entities.has(name))
            listed.append(ListedCorrection(step, ends, unmeasured, later.isdisjoint(links)))
            later |= links
        return listed

    def edit(
        self, caller: str, callee: str, action: str, by: str | None = None, seen: int | None = None
    ) -> None:
        """Confirming a dependency that is not on the map adds it. All actions but `undo` are idempotent.

        `seen` is the id of the newest correction that the person was shown. A later one between the same
        entities raises Conflict.
        """
        if action not in _ACTIONS:
            raise InputError(f"{action!r} is no action. Choose among: {', '.join(_ACTIONS)}.")
        series, entities = self._catalogue()
        written = caller.strip(), callee.strip()
        if not all(name and name.isprintable() and len(name) <= 500 for name in written):
            raise InputError("name a caller and a callee, each in one line of up to 500 characters.")
        matched = match_topology(Context((written,)), series, entities)
        caller, callee = map(entities.find, matched.context.calls[0])
        if action in ("reset", "undo"):
            # The names also count as written, since their series may be gone.
            concerns = _concerns(entities, written, (caller, callee))
            return self.store.corrections.undo(concerns, seen, every=action == "reset")
        # A call to something without series, such as an outside API, is added. Two such names are a mistake.
        if len(unknown := self._unmapped(matched.unmatched)) > (action == "confirm"):
            raise InputError(
                f"no entity is called {matched.with_nearest(unknown[0])}. Use its name on the graph page."
            )
        if caller == callee:
            raise InputError("an entity cannot depend on itself. Name two different ones.")
        step = Correction(caller, callee, cast(Action, action), utc(self.clock()), by)
        return self.store.corrections.add(step, _concerns(entities, (caller, callee)), seen)

    def undo(self, id: int) -> None:
        """Undoes the correction with this id, so that two people who press one button do not undo two."""
        step = next((one for one in self.store.corrections.all() if one.id == id), None)
        if step is None:
            raise Conflict("nothing was changed, because that correction has already been undone.")
        concerns = _concerns(self._catalogue()[1], (step.caller, step.callee))
        self.store.corrections.undo(lambda other: other.id >= id and concerns(other), seen=id)

    def _unmapped(self, names: list[str]) -> list[str]:
        if not names:
            return []
        found = self.current()
        mapped = {end for one in (*found.dependencies, *found.possible) for end in one.pair}
        return [name for name in names if name not in mapped]

    def _catalogue(self) -> tuple[list[Series], Entities]:
        return catalogue(self._names(), self.window().context.series)

    def _names(self) -> list[str]:
        """The window's series, or while it is empty those that the last graph was learned on."""
        if names := self.window().frame.columns.tolist():
            return list(names)
        scheduled = self.store.graphs.newest()
        return (
            [*scheduled.graph.series, *scheduled.graph.set_aside, *scheduled.graph.duplicates]
            if scheduled
            else []
        )


def _links(entities: Entities, caller: str, callee: str) -> set[frozenset[str]]:
    """The undirected links that a call stands for: one in each namespace that has these names."""
    return set(map(frozenset, entities.find_calls(caller, callee)))


def _concerns(entities: Entities, *spellings: tuple[str, str]) -> Concerns:
    links = {link for pair in spellings for link in _links(entities, *pair)}
    return lambda step: not links.isdisjoint(_links(entities, step.caller, step.callee))
