"""The Kubernetes objects that a command about an entity would name."""

import re
from collections import defaultdict
from collections.abc import Collection

import numpy as np

from connectors.pods import workload_of
from rca_agent.ranking.model.observations import Observations
from rca_agent.ranking.model.structure import Structure

# Only what Kubernetes accepts as a name goes into a command, so none needs quoting or passes for an option.
_OBJECT_NAME = re.compile(r"[a-z0-9][a-z0-9.-]*")


class KubernetesNames:
    def __init__(self, observations: Observations, entities: Collection[str]) -> None:
        self._replicas, self._structure = observations.window.replicas, observations.structure or Structure()
        self._columns: dict[str, list[int]] = defaultdict(list)  # of each entity's own pods
        wanted = {one for entity in entities for one in (entity, *self._structure.hosted.get(entity, ()))}
        for column, one in enumerate(self._replicas.columns):
            if one.entity in wanted and one.instance and "namespace" in one.labels and "pod" in one.labels:
                self._columns[one.entity] += [column] * (not one.client and not one.probe)

    def of(self, entity: str, standing_out: Collection[str | None]) -> dict[str, str]:
        """Return the entity's objects by the placeholders of faults.toml. The evidence names the replicas
        `standing_out`.
        """
        hosted = self._structure.hosted.get(entity, ())
        if entity not in self._structure.zones and any(self._columns[one] for one in hosted):
            names = {"kubernetes_node": entity.rpartition("/")[2]}
        else:
            names = self._of_workload(entity, standing_out) if self._columns[entity] else {}
        return {key: name for key, name in names.items() if _OBJECT_NAME.fullmatch(name)}

    def cluster_of(self, entity: str) -> str | None:
        own = (self._columns[one] for one in (entity, *sorted(self._structure.hosted.get(entity, ()))))
        return next((self._replicas.columns[some[0]].labels.get("cluster") for some in own if some), None)

    def _of_workload(self, entity: str, standing_out: Collection[str | None]) -> dict[str, str]:
        """Name a pod that still exists, preferring one that stands out."""
        series, samples = self._replicas.columns, self._replicas.samples

        def merit(column: int) -> tuple[bool, bool, str]:
            return (
                bool(np.isfinite(samples[column, -1])),
                series[column].instance in standing_out,
                series[column].name,
            )

        labels = series[max(self._columns[entity], key=merit)].labels
        names = {"namespace": labels["namespace"], "pod": labels["pod"]}
        # The pods of a CronJob look the same, but have the minute of their start for a hash.
        suffix = labels["pod"].removeprefix(workload := workload_of(labels["pod"])).split("-")[1:]
        return names | ({"deployment": workload} if len(suffix) == 2 and not suffix[0].isdigit() else {})
