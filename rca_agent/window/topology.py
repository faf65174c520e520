"""Match the names that someone wrote in a topology with the entities that have series."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches

from connectors.context import Context
from rca_agent.window.entities import Entities
from rca_agent.window.listing import listed
from rca_agent.window.series import Series

_ADDRESS = re.compile(r"^\w+://|(?:\.[\w-]+)?\.svc(?:\.[\w.]+)?(?::\d+)?/?$|:\d+/?$")
_AFFIX = re.compile(r"^(?:svc|service|srv)[\W_]+|[\W_]*(?:svc|service)$|[\W_]+(?:srv|deployment|deploy|app)$")
_SHORTEST_WITH_TYPO = 4
_COMPARED = 5000  # entities searched for the nearest, which is slow


@dataclass(frozen=True)
class Matched:
    context: Context  # with the entities' own names
    renamed: dict[str, str]
    unmatched: list[str]  # kept, since trouble may pass through something that has no series
    entities: list[str]

    def notes(self) -> Iterator[str]:
        if self.renamed:
            taken = [f"{written!r} as {name!r}" for written, name in self.renamed.items()]
            yield f"In the topology, read {listed(taken)}."
        if self.unmatched:
            yield f"In the topology, no entity matches {listed(self.unmatched, self._with_nearest)}."

    def _with_nearest(self, name: str) -> str:
        spelled = {entity.casefold(): entity for entity in self.entities[:_COMPARED]}
        nearest = [repr(spelled[one]) for one in get_close_matches(name.casefold(), spelled, 2, cutoff=0)]
        return f"{name!r} (nearest: {', '.join(nearest)})" if nearest else repr(name)


def match_topology(context: Context, series: Sequence[Series], entities: Entities) -> Matched:
    """`DB`, `db-svc` and `db.shop.svc:5432` are `db`, unless they fit another entity as well."""
    # A placement with a pod was observed, not written, so its names are right even if they have no series.
    declared = [one for one in context.placement if not one.pod]
    written = {name for call in context.calls for name in call}
    written |= {name for one in declared for name in (one.entity, one.node)}
    known = {one.entity for one in series} | {one.client for one in series if one.client}
    strange = sorted(
        name for name in written - known if not entities.has(name) and entities.find(name) not in known
    )
    if not strange:
        return Matched(context, {}, [], [])
    spellings = _Spellings(entities.bare_names())
    renamed = {}
    for name in strange:
        place, slash, bare = ("", "", name) if "://" in name else name.rpartition("/")
        if (found := spellings.find(bare)) and entities.has(place + slash + found):
            renamed[name] = place + slash + found

    def own(name: str) -> str:
        return renamed.get(name, name)

    context = replace(
        context,
        calls=tuple((own(caller), own(callee)) for caller, callee in context.calls),
        placement=tuple(
            one if one.pod else replace(one, entity=own(one.entity), node=own(one.node))
            for one in context.placement
        ),
    )
    return Matched(context, renamed, [name for name in strange if name not in renamed], sorted(known))


class _Spellings:
    """Finds a name in spite of case, punctuation, a usual affix, and a letter added, lost or swapped."""

    def __init__(self, names: Iterable[str]) -> None:
        self._plain: dict[str, set[str]] = defaultdict(set)
        self._stems: dict[str, set[str]] = defaultdict(set)
        self._shortened: dict[str, set[str]] = defaultdict(set)
        for name in names:
            self._plain[_plain(name)].add(name)
            self._stems[stem := _stem(name)].add(name)
            for shorter in _without_a_letter(stem):
                self._shortened[shorter].add(name)

    def find(self, written: str) -> str | None:
        fitting = self._plain.get(_plain(written)) or self._stems.get(_stem(written)) or self._typos(written)
        return min(fitting) if len(fitting) == 1 else None

    def _typos(self, written: str) -> set[str]:
        """A changed letter is none: it too often makes another name, as of `carts` and `cards`."""
        stem = _stem(written)
        if len(stem) < _SHORTEST_WITH_TYPO:
            return set()
        swapped = (stem[:i] + stem[i + 1] + stem[i] + stem[i + 2 :] for i in range(len(stem) - 1))
        near = (self._stems.get(other, set()) for other in (*_without_a_letter(stem), *swapped))
        found = self._shortened.get(stem, set()).union(*near)
        return {name for name in found if _marks(name) == _marks(written)}


def _plain(name: str) -> str:
    """Separators between digits stay, since 10.1.11.1 is not 10.11.1.1."""
    return re.sub(r"(?<!\d)[\W_]+|[\W_]+(?!\d)", "", name.casefold())


def _stem(name: str) -> str:
    return _plain(_AFFIX.sub("", _ADDRESS.sub("", name.casefold()))) or name


def _without_a_letter(stem: str) -> Iterator[str]:
    if len(stem) > _SHORTEST_WITH_TYPO:
        yield from (stem[:i] + stem[i + 1 :] for i in range(len(stem)))


def _marks(name: str) -> list[str]:
    """What tells siblings apart, as in `shard-a` and `db2`."""
    return re.findall(r"\d+|(?<![^\W_])[a-z]{1,2}(?![^\W_])", _ADDRESS.sub("", name.casefold()))
