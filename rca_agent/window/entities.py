"""The names of entities."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import product

from connectors.entity_names import Address, address_of


class Entities:
    """Gives each entity its shortest unambiguous name, and finds it again from any longer spelling."""

    def __init__(self, addresses: Iterable[Address]) -> None:
        self._by_name: dict[str, set[Address]] = defaultdict(set)
        for address in addresses:
            self._by_name[address[2]].add(address)
        self._names = {
            address: self._shortest(address) for same in self._by_name.values() for address in same
        }
        # The bare names that several addresses share.
        self.ambiguous = frozenset(name for name, same in self._by_name.items() if len(same) > 1)
        self._fitted: set[str] = set()  # every analysis asks about all the names in its context

    def name(self, address: Address) -> str:
        if address in self._names:
            return self._names[address]
        fitting = {self._names[known] for known in self._fitting(address)}
        if len(fitting) == 1:
            return fitting.pop()
        return "/".join(filter(None, address)) if address[2] in self._by_name else address[2]

    def find(self, written: str) -> str:
        """Return the name of the entity written as `name`, `namespace/name` or `cluster/namespace/name`."""
        address = self._address(written)
        return self.name(address) if address[2] in self._by_name else written

    def has(self, written: str) -> bool:
        """Return whether at least one entity fits the written name."""
        if written not in self._fitted and self._fitting(self._address(written)):
            self._fitted.add(written)
        return written in self._fitted

    def bare_names(self) -> list[str]:
        return list(self._by_name)

    def find_calls(self, caller: str, callee: str) -> set[tuple[str, str]]:
        """Resolve both ends of a call. Where a name fits several entities, it is made within each namespace
        or cluster.
        """
        callers, callees = self._fitting(self._address(caller)), self._fitting(self._address(callee))
        pairs = list(product(callers, callees))
        nearby = [(one, other) for one, other in pairs if _in_one_place(one, other)]
        if not nearby and min(len(callers), len(callees)) == 1:
            nearby = pairs  # all of them share the one
        calls = {(self._names[one], self._names[other]) for one, other in nearby}
        return calls or {(self.find(caller), self.find(callee))}

    def _address(self, written: str) -> Address:
        return ("", "", written) if written in self._by_name else address_of(written)

    def _fitting(self, address: Address) -> list[Address]:
        return [known for known in self._by_name.get(address[2], ()) if _in_one_place(known, address)]

    def _shortest(self, address: Address) -> str:
        same = self._by_name[address[2]]
        if len(same) == 1:
            return address[2]
        if len({cluster for cluster, _, _ in same} - {""}) > 1:
            return "/".join(filter(None, address))
        if len({namespace for _, namespace, _ in same} - {""}) > 1:
            return "/".join(filter(None, address[1:]))
        return address[2]


def _in_one_place(one: Address, other: Address) -> bool:
    """Return whether two addresses agree in cluster and namespace, as far as both name them."""
    return (one[0] == other[0] or not (one[0] and other[0])) and (
        one[1] == other[1] or not (one[1] and other[1])
    )
