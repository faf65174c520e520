"""Fill a fault's summary and checks with real names."""

from string import Template

from rca_agent.ranking.explanation.diagnosis import Diagnosed
from rca_agent.ranking.parameters import MAX_CHECKS
from rca_agent.ranking.reporting.kubernetes_names import KubernetesNames
from rca_agent.report import words
from rca_agent.report.faults import RESOURCES
from rca_agent.report.model import Diagnosis, Evidence
from rca_agent.window.vocabulary import words as words_of


def diagnosis_of(
    entity: str, found: Diagnosed, evidence: list[Evidence], objects: KubernetesNames
) -> Diagnosis:
    """The first of `evidence` is the measurement that shows the fault."""
    shown, cluster = evidence[0], objects.cluster_of(entity)
    metric = words_of(shown.series.partition("{")[0])
    names = objects.of(entity, {one.instance for one in evidence}) | {
        "name": words.name(entity),
        "resource": next((what for word, what in RESOURCES.items() if word in metric), "capacity"),
        "ran_out": "is running out" if found.nearly else "ran out",
        # A command runs in whichever cluster its reader is signed in to.
        "where": f", in the cluster {words.name(cluster)}" if cluster else "",
    }
    if shown.entity != entity:
        names["callee"] = words.name(shown.entity)
    checks = [one for one in map(Template, found.fault.checks) if names.keys() >= {*one.get_identifiers()}]
    return Diagnosis(
        found.fault.kind,
        round(found.confidence, 2),
        Template(found.fault.summary).substitute(names),
        shown.series,
        [one.substitute(names) for one in checks[:MAX_CHECKS]],
    )
