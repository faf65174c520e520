"""What replicas show of the node or zone that they run in, and nodes of their zone."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from connectors.arrays import Floats
from rca_agent.ranking.evidence.statistics import means
from rca_agent.ranking.model.inferred.votes import Inference, Lookup, voted
from rca_agent.ranking.model.propagation import SYMPTOMS
from rca_agent.ranking.parameters import DIGITS, NOTABLE, TINY, Parameters


def by_replicas(known: Lookup, p: Parameters) -> Iterator[Inference]:
    """Each workload votes by whether its replicas there suffer more than the others."""
    for kind in SYMPTOMS:
        bad: dict[str, dict[int, Floats]] = defaultdict(dict)
        good: Counter[str] = Counter()
        for signal in known.of_kind(kind).values():
            for host, contrast in _contrasts(signal, known):
                bad[host][signal] = contrast * known.signals.abnormal[:, signal]
                good[host] += int(contrast < NOTABLE)
        for host, votes in bad.items():
            yield Inference(
                host, kind, *voted(votes, good[host], p.hidden_callee * p.hidden_fault, known.signals, p)
            )


def _contrasts(signal: int, known: Lookup) -> Iterator[tuple[str, float]]:
    """Yield each host with the share of its replicas' deviation that the other replicas lack."""
    signals, deviations, replicas = (
        known.signals,
        known.observations.deviations,
        known.observations.window.replicas,
    )
    span = int(signals.score[:, signal].round(DIGITS).argmax())
    if (row := deviations.rows[signals.positions[span, signal]]) not in replicas:
        return
    (members, each), (start, end, *_) = replicas[row], deviations.spans[span]
    before = means(each[:, :start])
    before = np.where(np.isnan(before), means(before[None]), before)  # a new pod has no past
    moved = np.maximum((means(each[:, start:end]) - before) * signals.sign[span, signal], 0)
    present = np.flatnonzero(np.isfinite(moved)).tolist()
    hosts = defaultdict(list)
    for replica in present:
        for host in known.structure.hosts_of_pods.get(members[replica].instance or "", ()):
            hosts[host].append(replica)
    total = moved[present].sum()
    for host, here in sorted(hosts.items()):
        if others := len(present) - len(here):
            least = np.sort(moved[here])[int(NOTABLE * (len(here) - 1))]  # one bad replica is no bad host
            yield host, max(1 - float((total - moved[here].sum()) / others / (least + TINY)), 0)


def by_nodes(known: Lookup, p: Parameters) -> Iterator[Inference]:
    """Each node votes by whether it shows more than the nodes of other zones."""
    signals, structure = known.signals, known.structure
    every_node = structure.machines - structure.zones.keys()
    for zone, nodes in sorted(structure.zones.items()):
        for kind in dict.fromkeys(name for entity, name in known.index if entity in nodes):
            shown = known.of_kind(kind)
            elsewhere = [one for entity, one in shown.items() if entity in every_node and entity not in nodes]
            in_other_zones = signals.relative[:, elsewhere].sum(axis=1) / max(len(every_node) - len(nodes), 1)
            bad = {
                one: signals.abnormal[:, one]
                * np.clip(2 - 2 * in_other_zones / signals.relative[:, one], 0, 1)
                for entity, one in shown.items()
                if entity in nodes
            }
            good = sum(
                1 - known.moved(one, kind)
                for one in sorted(nodes)
                if (one, kind) in known.observations.measured
            )
            yield Inference(zone, kind, *voted(bad, good, p.hidden_callee, signals, p))
