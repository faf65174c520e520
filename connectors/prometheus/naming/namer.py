"""Names the series of query results, and remembers the names for as long as they stay valid."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

import msgspec

from connectors.context import Context, Origin, SeriesInfo
from connectors.prometheus.api.matrix import Matrix, labels_of
from connectors.prometheus.discovery.signals import Signal
from connectors.prometheus.naming.directory import Directory
from connectors.prometheus.naming.series import Column, Identity, Owner, attributes_of, identify, name_column
from connectors.prometheus.profiles.spelling import undotted


class _Entry(msgspec.Struct, array_like=True, gc=False):
    """A series in a snapshot."""

    key: bytes
    name: str | None = None  # None if it is not to be read
    owner: int = 0  # its position among the snapshot's owners
    description: tuple[SeriesInfo, Origin] | None = None  # None if the context has it under that name


@dataclass(frozen=True)
class NamerSnapshot:
    directory: Directory
    step: float
    owners: list[Owner]
    entries: dict[str, list[_Entry]]  # by signal
    queries: dict[str, str]


class Namer:
    """Naming a series costs thirty times as much as reading a new sample of it. Not thread-safe."""

    def __init__(self, directory: Directory, url: str) -> None:
        self.directory, self._url = directory, url
        self._columns: dict[str, dict[bytes, Column | None]] = {}  # by signal, then by raw labels
        self._version, self._step = directory.version, 0.0  # for which those are valid
        self._queries: dict[str, str] = {}  # by signal, from which their origins were made

    def learn(self, results: Mapping[Signal, Matrix]) -> None:
        """Show the directory each series that has no name yet."""
        self._drop_stale_names(self._step)
        learned = set()
        for signal, matrix in results.items():
            known, profile = self._columns.get(signal.key, {}), id(signal.profile)
            if list(known) == matrix.keys:
                continue
            for key in matrix.keys:
                if key not in known and (profile, key) not in learned:
                    learned.add((profile, key))
                    self.directory.learn(attributes_of(self.directory, signal, undotted(labels_of(key))))

    def columns(self, results: Mapping[Signal, Matrix], step: float) -> dict[Signal, list[Column | None]]:
        """Return the column of each series of each result, or None for a series that is not to be read."""
        self._drop_stale_names(step)
        # The signals of one profile mostly have the same label sets, and so the same owners.
        identities: dict[tuple[int, str | None], dict[bytes, Identity | None]] = defaultdict(dict)
        return {
            signal: self._name(signal, matrix.keys, identities[id(signal.profile), signal.meaning.role])
            for signal, matrix in results.items()
        }

    def snapshot(self, context: Context) -> NamerSnapshot:
        """Leave out the descriptions that `context` has, so that they are stored and loaded only once."""
        self._drop_stale_names(self._step)
        owners: dict[Owner, int] = {}

        def entry(key: bytes, column: Column | None) -> _Entry:
            if column is None:
                return _Entry(key)
            name, description = column.name, (column.info, column.origin)
            is_known = description == (context.series.get(name), context.origins.get(name))
            return _Entry(
                key, name, owners.setdefault(column.owner, len(owners)), None if is_known else description
            )

        entries = {signal: list(map(entry, known, known.values())) for signal, known in self._columns.items()}
        return NamerSnapshot(self.directory, self._step, list(owners), entries, self._queries)

    def restore(self, snapshot: NamerSnapshot, context: Context) -> None:
        """A series that `context` no longer describes is named again if it returns."""
        self.directory, self._columns, self._queries = snapshot.directory, {}, snapshot.queries
        self._version, self._step = self.directory.version, snapshot.step
        infos, origins, owners = context.series, context.origins, snapshot.owners
        names = {name: name for name in origins if name in infos}  # to share the context's strings
        for signal, entries in snapshot.entries.items():
            known = self._columns[signal] = {}
            for entry in entries:
                if entry.name is None:
                    known[entry.key] = None
                elif entry.description:
                    known[entry.key] = Column(entry.name, owners[entry.owner], *entry.description)
                elif name := names.get(entry.name):
                    known[entry.key] = Column(name, owners[entry.owner], infos[name], origins[name])

    def _name(
        self, signal: Signal, keys: list[bytes], identities: dict[bytes, Identity | None]
    ) -> list[Column | None]:
        query = signal.plain_query(self._step)
        known = self._columns.get(signal.key, {}) if self._queries.get(signal.key) == query else {}

        def name(key: bytes) -> Column | None:
            if key not in identities:
                identities[key] = identify(self.directory, signal, undotted(labels_of(key)))
            identity = identities[key]
            return name_column(signal, identity, query, self._url) if identity else None

        columns = [known[key] if key in known else name(key) for key in keys]
        self._columns[signal.key], self._queries[signal.key] = dict(zip(keys, columns, strict=True)), query
        return columns

    def _drop_stale_names(self, step: float) -> None:
        if (self._version, self._step) != (self.directory.version, step):
            self._columns, self._version, self._step = {}, self.directory.version, step
