"""The dependency map as it is now, and people's edits of it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, get_args

from connectors.context import Context, Edit
from connectors.errors import InputError
from connectors.protocol import Batch
from rca_agent.daemon.store import Store
from rca_agent.dependencies import join
from rca_agent.discovery.dependency import DependencyMap, Memory
from rca_agent.window.series import catalogue
from rca_agent.window.topology import match_topology

Action = Literal["confirm", "reverse", "remove", "reset"]


@dataclass(frozen=True)
class LiveMap:
    """`held` gives the window with the declared topology."""

    store: Store
    held: Callable[[], Batch]

    def context(self) -> Context:
        batch, told = self.held(), self.store.dependencies
        changes = self.store.changes.between(float(batch.frame.index[0]), 9e99) if len(batch.frame) else ()
        return Context(changes=changes, edits=told.edits(), interventions=told.interventions()).over(
            batch.context
        )

    def current(self) -> DependencyMap:
        scheduled, context = self.store.graphs.newest(), self.context()
        series, entities = catalogue(self._names(), context.series)
        memory = scheduled.map_only.memory if scheduled else Memory()
        return join(memory, match_topology(context, series, entities).context, series, entities)

    def edit(self, caller: str, callee: str, action: str) -> None:
        """Safe to repeat. To confirm a dependency that is not on the map adds it."""
        if action not in get_args(Action):
            raise InputError(f"{action!r} is no action. Choose among: {', '.join(get_args(Action))}.")
        told = self.store.dependencies
        if action == "reset":
            told.reset(caller, callee)  # as the edit has them, for their series may be gone
            with suppress(InputError):
                told.reset(*self._spelled(caller.strip(), callee.strip()))
            return None
        caller, callee = self._spelled(caller.strip(), callee.strip())
        reversal = [Edit(callee, caller, True)] if action == "reverse" else []
        return told.edit([Edit(caller, callee, action == "confirm"), *reversal])

    def _spelled(self, caller: str, callee: str) -> tuple[str, str]:
        series, entities = catalogue(self._names(), self.held().context.series)
        matched = match_topology(Context(((caller, callee),)), series, entities)
        if matched.unmatched:
            found = self.current()
            mapped = {end for one in (*found.dependencies, *found.possible) for end in one.pair}
            if strange := [name for name in matched.unmatched if name not in mapped]:
                raise InputError(
                    f"no entity is called {matched.with_nearest(strange[0])}. Use its name on the graph page."
                )
        caller, callee = map(entities.find, matched.context.calls[0])
        if caller == callee:
            raise InputError("an entity cannot depend on itself. Name two different ones.")
        return caller, callee

    def _names(self) -> list[str]:
        """While the source is down after a restart, the series that were last learned on."""
        if names := self.held().frame.columns.tolist():
            return list(names)
        scheduled = self.store.graphs.newest()
        return (
            [*scheduled.graph.series, *scheduled.graph.set_aside, *scheduled.graph.duplicates]
            if scheduled
            else []
        )
