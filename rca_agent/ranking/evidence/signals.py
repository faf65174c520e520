"""Collapse series to entity and kind of signal, so that twenty memory series count once."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from rca_agent.ranking.evidence import kinds
from rca_agent.ranking.evidence.onset import Anomalies
from rca_agent.ranking.evidence.shifts import CLEAR, FAINT
from rca_agent.window.window import Window


class Key(NamedTuple):
    entity: str
    kind: str


@dataclass(frozen=True)
class Signal:
    row: int  # the series that shows it best
    strength: float  # as evidence that its entity is at fault
    force: float  # as an explanation of other signals: more traffic is no fault, yet explains a lot
    rose: bool

    @property
    def credibility(self) -> float:
        """How sure it is, from 0 to 1, that this is more than noise."""
        return ramp(self.force, FAINT, CLEAR)


Signals = dict[Key, Signal]
_Calls = dict[tuple[str, str], Signal]  # by (client, server)


def ramp(value: float, low: float, high: float) -> float:
    """0 up to `low`, 1 from `high`."""
    return min(max((value - low) / (high - low), 0.0), 1.0)


def strongest(signals: Signals, entity: str, among: tuple[str, ...]) -> float:
    return max(
        (signals[key].strength for kind in among if (key := Key(entity, kind)) in signals), default=0.0
    )


def collapse(window: Window, anomalies: Anomalies, follow_calls: bool) -> Signals:
    # Rounding keeps the last bits, which depend on units, from breaking ties.
    strength, surprise = anomalies.strength.round(4), anomalies.surprise.round(4)
    signals: Signals = {}
    calls: dict[str, _Calls] = defaultdict(dict)
    for row in np.argsort(-strength, kind="stable").tolist():
        one = window.series[row]
        kind = kinds.role(one)
        force = surprise[row] if kind == kinds.TRAFFIC else strength[row]
        signal = Signal(row, float(strength[row]), float(force), bool(anomalies.shifts.sign[row] > 0))
        if follow_calls and one.client and one.client != one.entity and kind in kinds.SYMPTOMS:
            calls[kind].setdefault((one.client, one.entity), signal)
        else:
            signals.setdefault(Key(one.entity, kind), signal)
    for kind, of_kind in calls.items():
        for key, signal in list(_assign_calls(kind, of_kind, signals)):
            if key not in signals or signal.strength > signals[key].strength:
                signals[key] = signal
    for key, signal in signals.items():
        # Waiting requests hold connections and threads, so a slow service always has a few more.
        if (
            key.kind == "saturation"
            and signal.strength < strongest(signals, key.entity, (kinds.LATENCY,)) / 2
        ):
            signals[key] = replace(
                signal, strength=min(signal.strength, FAINT), force=min(signal.force, FAINT)
            )
    return dict(sorted(signals.items()))


def _assign_calls(kind: str, calls: _Calls, own: Signals) -> Iterator[tuple[Key, Signal]]:
    """A bad call is the server's, unless the server looks well and the trouble follows the client."""
    made, served = defaultdict(list), defaultdict(list)
    for (client, server), call in calls.items():
        made[client].append(call)
        served[server].append(call)

    def share_as_bad(others: list[Signal], call: Signal) -> float:
        bad = [other.strength > call.strength / 2 for other in others if other is not call]
        return sum(bad) / len(bad) if bad else 0.5

    for (client, server), call in calls.items():
        as_bad = max(call.strength / 2, FAINT)
        if call.strength <= FAINT or strongest(own, server, (kind,)) > as_bad:
            yield Key(server, kind), call
            continue
        felt = [signal.strength for signal in (*served[client], own.get(Key(client, kind))) if signal]
        strained = strongest(own, client, kinds.RESOURCES) > max(as_bad, CLEAR)
        spreads = share_as_bad(made[client], call) > share_as_bad(served[server], call)
        clients_fault = (strained or spreads) and max(felt, default=np.inf) > as_bad
        yield Key(client if clients_fault else server, kind), call
