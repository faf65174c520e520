"""Fill a fault's summary and checks with real names."""

import re
from string import Template

from connectors.pods import workload_of
from rca_agent.ranking.model.faults import RESOURCES
from rca_agent.ranking.model.observed import Observed
from rca_agent.ranking.parameters import MOST_CHECKS
from rca_agent.ranking.reading.diagnosis import Diagnosed
from rca_agent.report import words
from rca_agent.report.model import Diagnosis, Evidence
from rca_agent.window.vocabulary import words as words_of

# Only what Kubernetes accepts as a name goes into a command, so none needs quoting or passes for an option.
_OBJECT_NAME = re.compile(r"[a-z0-9][a-z0-9.-]*")


def diagnosis_of(entity: str, found: Diagnosed, evidence: list[Evidence], observed: Observed) -> Diagnosis:
    """The first of `evidence` is the measurement that shows the fault."""
    names = {"name": words.name(entity)}
    if evidence[0].entity != entity:
        names["callee"] = words.name(evidence[0].entity)
    named = words_of(observed.window.series[found.row].metric) if found.row is not None else ()
    names["resource"] = next((what for word, what in RESOURCES.items() if word in named), "capacity")
    objects = _kubernetes_objects(entity, evidence, observed)
    names |= {key: name for key, name in objects.items() if _OBJECT_NAME.fullmatch(name)}
    checks = (Template(check) for check in found.fault.checks)
    return Diagnosis(
        found.fault.kind,
        round(found.confidence, 2),
        Template(found.fault.summary).substitute(names),
        evidence[0].series,
        [one.substitute(names) for one in checks if names.keys() >= {*one.get_identifiers()}][:MOST_CHECKS],
    )


def _kubernetes_objects(entity: str, evidence: list[Evidence], observed: Observed) -> dict[str, str]:
    window, structure = observed.window, observed.structure
    columns = window.replicas.columns
    pods = [
        (position, one)
        for position, one in enumerate(columns)
        if one.instance
        and "namespace" in one.labels
        and "pod" in one.labels
        and not one.client
        and not one.probe
    ]
    if structure and entity in structure.hosted:
        hosts_pods = entity not in structure.zones and any(
            one.entity in structure.hosted[entity] for _, one in pods
        )
        return {"kubernetes_node": entity.rpartition("/")[2]} if hosts_pods else {}
    if not (own := [(position, one) for position, one in pods if one.entity == entity]):
        return {}
    named = {one.instance for one in evidence}
    latest = window.replicas.samples[:, -1]
    # A pod that still exists, and of those the one that stands out.
    _, best = max(
        own, key=lambda one: (latest[one[0]] == latest[one[0]], one[1].instance in named, one[1].name)
    )
    pod = best.labels["pod"]
    objects = {"namespace": best.labels["namespace"], "pod": pod}
    if pod.removeprefix(workload := workload_of(pod)).count("-") == 2:
        objects["deployment"] = workload
    return objects
