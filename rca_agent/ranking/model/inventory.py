"""Which kinds of signal are measured of each entity, whether they moved or not."""

from rca_agent.ranking.evidence.kinds import role
from rca_agent.window.window import Window


class Inventory:
    """A set of (entity, kind) that looks at an entity's series only when it is asked about."""

    def __init__(self, window: Window) -> None:
        self._window, self._kinds = window, dict[str, set[str]]()
        self.entities = window.by_entity.keys()
        self.kinds = {role(window.series[rows[0]]) for rows in window.by_metric.values()}

    def __contains__(self, key: tuple[str, str]) -> bool:
        entity, kind = key
        if entity not in self._kinds:
            self._kinds[entity] = set(map(role, self._window.series_of(entity)))
        return kind in self._kinds[entity]
