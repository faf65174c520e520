"""Tells the `cluster` label of a site from an exporter's own label of that name, such as Elasticsearch's."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from connectors.http.errors import Refused, TooSlow
from connectors.prometheus.api.client import Client
from connectors.prometheus.discovery.sampling import LOOK_BACK

# No exporter sets a `cluster` of its own on these. `up` is not enough, since relabelling may skip it.
_OF_PLACES = ("kube_pod_info", "container_memory_working_set_bytes", "node_memory_MemTotal_bytes")


@dataclass(frozen=True)
class Clusters:
    real: frozenset[str] = frozenset()
    by_job: Mapping[str, str] = field(default_factory=dict)  # for the jobs that scrape only one cluster

    def corrected(self, labels: Mapping[str, str]) -> Mapping[str, str]:
        """Replace an exporter's own `cluster` label with the cluster of its job."""
        if "cluster" not in labels or labels["cluster"] in self.real or labels.get("job") not in self.by_job:
            return labels
        if not self.by_job[labels["job"]] and "pod" not in labels:  # an application may state its own cluster
            return labels
        return {**labels, "cluster": self.by_job[labels["job"]]}


def read_clusters(client: Client, at: float) -> Clusters | None:
    """Return None if the server refuses the query or is too slow."""
    targets = f"count by(job, cluster)(last_over_time(up[{LOOK_BACK}s]))"
    try:
        answer = client.instant(" or ".join([targets, *map("count by(cluster)({})".format, _OF_PLACES)]), at)
    except (Refused, TooSlow):
        return None
    pairs = [(each.metric.get("job", ""), each.metric.get("cluster", "")) for each in answer]
    counts = Counter(job for job, _ in pairs)
    return Clusters(
        frozenset(cluster for _, cluster in pairs),
        {job: cluster for job, cluster in pairs if job and counts[job] == 1},
    )
