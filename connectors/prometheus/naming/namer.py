"""Names the series of query results, and remembers the names for as long as they stay valid."""

from collections import defaultdict
from collections.abc import Mapping

from connectors.prometheus.api.matrix import Matrix, labels_of
from connectors.prometheus.discovery.signals import Signal
from connectors.prometheus.naming.directory import Directory
from connectors.prometheus.naming.series import Column, Owner, attributes_of, name_column, owner_of
from connectors.prometheus.profiles.spelling import undotted


class Namer:
    """Naming a series costs thirty times as much as reading a new sample of it. Not thread-safe."""

    def __init__(self, directory: Directory, url: str) -> None:
        self.directory, self._url = directory, url
        self._columns: dict[str, dict[bytes, Column | None]] = {}  # by signal, then by raw labels
        self._version, self._step = directory.version, 0.0  # for which those are valid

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
        owners: dict[tuple[int, str | None], dict[bytes, Owner | None]] = defaultdict(dict)
        return {
            signal: self._name(signal, matrix.keys, owners[id(signal.profile), signal.meaning.role])
            for signal, matrix in results.items()
        }

    def _name(
        self, signal: Signal, keys: list[bytes], owners: dict[bytes, Owner | None]
    ) -> list[Column | None]:
        known, query = self._columns.get(signal.key, {}), signal.plain_query(self._step)

        def name(key: bytes) -> Column | None:
            if key not in owners:
                owners[key] = owner_of(self.directory, signal, undotted(labels_of(key)))
            owner = owners[key]
            return name_column(signal, owner, query, self._url) if owner else None

        columns = [known[key] if key in known else name(key) for key in keys]
        self._columns[signal.key] = dict(zip(keys, columns, strict=True))
        return columns

    def _drop_stale_names(self, step: float) -> None:
        if (self._version, self._step) != (self.directory.version, step):
            self._columns, self._version, self._step = {}, self.directory.version, step
