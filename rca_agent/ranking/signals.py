"""Collapse series to entity and kind of signal, so that twenty memory series count once."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rca_agent.ranking import kinds
from rca_agent.ranking.onset import Anomalies
from rca_agent.window.window import Window

# Strengths are about log(sigmas). Noise rarely passes the first, and next to never the second.
FAINT, CLEAR = 0.5, 1.5


class Key(NamedTuple):
    entity: str
    kind: str


@dataclass(frozen=True)
class Signal:
    row: int  # the series that shows it best
    strength: float
    rose: bool

    @property
    def credibility(self) -> float:
        """How sure it is, from 0 to 1, that this is more than noise."""
        return min(max((self.strength - FAINT) / (CLEAR - FAINT), 0.0), 1.0)


Signals = dict[Key, Signal]


def collapse(window: Window, anomalies: Anomalies, follow_calls: bool) -> Signals:
    rows = np.argsort(-anomalies.strength.round(5), kind="stable").tolist()
    strength, rose = anomalies.strength.round(5).tolist(), (anomalies.shifts.sign > 0).tolist()
    signals: Signals = {}
    calls: dict[str, dict[tuple[str, str], Signal]] = defaultdict(dict)
    for row in rows:
        one = window.series[row]
        kind, signal = kinds.role(one), Signal(row, strength[row], rose[row])
        if follow_calls and one.client not in (None, one.entity) and kind in kinds.SYMPTOMS:
            calls[kind].setdefault((str(one.client), one.entity), signal)
        else:
            signals.setdefault(Key(one.entity, kind), signal)
    for kind, of_kind in calls.items():
        for key, signal in _assign_calls(kind, of_kind, signals):
            if key not in signals or signal.strength > signals[key].strength:
                signals[key] = signal
    return dict(sorted(signals.items()))


def _assign_calls(kind: str, calls: dict[tuple[str, str], Signal], own: Signals) -> list[tuple[Key, Signal]]:
    """A bad call is the server's, unless the server looks well and the client's other calls are bad too."""
    made, served = defaultdict(list), defaultdict(list)
    for (client, server), signal in calls.items():
        made[client].append(signal)
        served[server].append(signal)

    def share_as_bad(others: list[Signal], call: Signal) -> float:
        bad = [other.strength > call.strength / 2 for other in others if other is not call]
        return sum(bad) / len(bad) if bad else 0.5

    assigned = []
    for (client, server), call in calls.items():
        inside = own.get(Key(server, kind))
        server_is_well = inside is None or inside.strength < call.strength / 2
        clients_fault = server_is_well and share_as_bad(made[client], call) > share_as_bad(served[server], call)
        # A client that looks well itself just has one bad call among many.
        felt = max((signal.strength for signal in [*served[client], own.get(Key(client, kind))] if signal), default=None)
        clients_fault &= felt is None or felt > call.strength / 2
        assigned.append((Key(client if clients_fault else server, kind), call))
    return assigned
