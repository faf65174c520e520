"""A few series that stand for all of a window's, wherever only the entities and their names matter."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from connectors.context import SeriesInfo
from connectors.protocol import Batch

# Beside its stated entity, only these labels bear on where a series belongs.
_PLACE_LABELS = re.compile(r'(?:cluster|namespace)="[^"]*"')


def representatives(names: Iterable[str], infos: Mapping[str, SeriesInfo]) -> list[str]:
    """For each series, the first that states the same entity and place, or itself if it states no entity."""
    first: dict[object, str] = {}
    return [
        first.setdefault((info.entity, *_PLACE_LABELS.findall(name)), name)
        if (info := infos.get(name)) and info.entity
        else name
        for name in names
    ]


class Representatives:
    """Describing every series of a large fleet would take longer than the rest of an alert's preparation."""

    def __init__(self) -> None:
        self._last: tuple[list[str], dict[str, SeriesInfo], list[str]] = [], {}, []

    def update(self, window: Batch) -> tuple[list[str], list[str]]:
        """Returns all names and the chosen ones. It chooses again only if the series have changed."""
        names, infos = window.frame.columns.tolist(), window.context.series
        last_names, last_infos, chosen = self._last
        if (names, infos) != (last_names, last_infos):
            chosen = list(dict.fromkeys(representatives(names, infos)))
        self._last = names, infos, chosen
        return names, chosen

    def outline(self, batch: Batch, window: Batch, keep: Iterable[str] = ()) -> Batch:
        """A batch with the same entities as `batch`, no samples, and few series beside those to `keep`.

        That works if `batch` is `window` with series appended. Any other is returned as it is.
        """
        (names, chosen), given = self.update(window), batch.frame.columns.tolist()
        if given[: len(names)] != names:
            return batch
        wanted, infos = list(dict.fromkeys([*chosen, *given[len(names) :], *keep])), batch.context.series
        if not all(name in infos for name in wanted):  # such a series takes its description from others
            return batch
        context = replace(batch.context, series={name: infos[name] for name in wanted})
        return Batch(pd.DataFrame(np.empty((0, len(wanted))), columns=wanted), context)
