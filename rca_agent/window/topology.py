"""Match the names that someone wrote in a topology with the entities that have series."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property
from itertools import chain
from operator import attrgetter

from connectors.context import Context
from connectors.entity_names import ADDRESS, name_stem, plain_name
from rca_agent.window.entities import Entities
from rca_agent.window.listing import listed
from rca_agent.window.series import Series

_SHORTEST_WITH_TYPO = 4
_COMPARED = 5000  # entities searched for the nearest, which is slow


@dataclass(frozen=True)
class Matched:
    context: Context  # with the entities' own names
    renamed: dict[str, str]
    unmatched: list[str]  # kept, since trouble may pass through something that has no series
    entities: set[str]

    def notes(self) -> Iterator[str]:
        if self.renamed:
            taken = [f"{written!r} as {name!r}" for written, name in self.renamed.items()]
            yield f"Read {listed(taken)}."
        if self.unmatched:
            yield f"In the topology, no entity matches {listed(self.unmatched, self.with_nearest)}."

    def with_nearest(self, name: str) -> str:
        spelled = {entity.casefold(): entity for entity in sorted(self.entities)[:_COMPARED]}
        nearest = [repr(spelled[one]) for one in get_close_matches(name.casefold(), spelled, 2, cutoff=0)]
        return f"{name!r} (nearest: {', '.join(nearest)})" if nearest else repr(name)


def match_topology(context: Context, series: Sequence[Series], entities: Entities) -> Matched:
    """Read `DB`, `db-svc` and `db.shop.svc:5432` as `db`, unless they fit another entity as well."""
    known = {*map(attrgetter("entity"), series), *filter(None, map(attrgetter("client"), series))}

    def strange(names: Iterable[str]) -> list[str]:
        return sorted(
            name for name in set(names) - known if not entities.has(name) and entities.find(name) not in known
        )

    declared = strange(
        chain(*context.calls, *((one.entity, one.node) for one in context.placement if not one.pod))
    )
    # What was observed may rightly have no series, so only its case and punctuation are put right.
    observed = strange({one.entity for one in context.placement} | {one.entity for one in context.changes})
    spellings, renamed = _Spellings(entities.bare_names()), {}
    for names, find in ((observed, spellings.same), (declared, spellings.find)):
        for name in names:
            place, slash, bare = ("", "", name) if "://" in name else name.rpartition("/")
            if (found := find(bare)) and entities.has(place + slash + found):
                renamed[name] = place + slash + found
    unmatched = [name for name in declared if name not in renamed]
    return Matched(_with_names(context, renamed) if renamed else context, renamed, unmatched, known)


def _with_names(context: Context, renamed: dict[str, str]) -> Context:
    def own(name: str) -> str:
        return renamed.get(name, name)

    return replace(
        context,
        calls=tuple((own(caller), own(callee)) for caller, callee in context.calls),
        placement=tuple(
            replace(one, entity=own(one.entity), node=own(one.node)) for one in context.placement
        ),
        changes=tuple(replace(one, entity=own(one.entity)) for one in context.changes),
        zones={own(node): zone for node, zone in context.zones.items()},
    )


class _Spellings:
    """Finds a name in spite of case, punctuation, a usual affix, and a letter added, lost or swapped."""

    def __init__(self, names: list[str]) -> None:
        self._names = names  # indexed only when asked, as nearly always every name is right

    @cached_property
    def _plain(self) -> dict[str, set[str]]:
        return self._index(lambda name: [plain_name(name)])

    @cached_property
    def _stems(self) -> dict[str, set[str]]:
        return self._index(lambda name: [name_stem(name)])

    @cached_property
    def _shortened(self) -> dict[str, set[str]]:
        return self._index(lambda name: _without_a_letter(name_stem(name)))

    def _index(self, keys: Callable[[str], Iterable[str]]) -> dict[str, set[str]]:
        index = defaultdict(set)
        for name in self._names:
            for key in keys(name):
                index[key].add(name)
        return index

    def same(self, written: str) -> str | None:
        fitting = self._plain.get(plain_name(written), ())
        return min(fitting) if len(fitting) == 1 else None

    def find(self, written: str) -> str | None:
        fitting = (
            self._plain.get(plain_name(written))
            or self._stems.get(name_stem(written))
            or self._typos(written)
        )
        return min(fitting) if len(fitting) == 1 else None

    def _typos(self, written: str) -> set[str]:
        """Find names one typo away. A changed letter does not count, as it makes `cards` of `carts`."""
        stem = name_stem(written)
        if len(stem) < _SHORTEST_WITH_TYPO:
            return set()
        swapped = (stem[:i] + stem[i + 1] + stem[i] + stem[i + 2 :] for i in range(len(stem) - 1))
        near = (self._stems.get(other, set()) for other in (*_without_a_letter(stem), *swapped))
        found = self._shortened.get(stem, set()).union(*near)
        return {name for name in found if _marks(name) == _marks(written)}


def _without_a_letter(stem: str) -> Iterator[str]:
    if len(stem) > _SHORTEST_WITH_TYPO:
        yield from (stem[:i] + stem[i + 1 :] for i in range(len(stem)))


def _marks(name: str) -> list[str]:
    """Return the parts that tell siblings apart, as in `shard-a` and `db2`."""
    return re.findall(r"\d+|(?<![^\W_])[a-z]{1,2}(?![^\W_])", ADDRESS.sub("", name.casefold()))
