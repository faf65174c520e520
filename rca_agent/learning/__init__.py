"""From a frame to a causal graph."""

import numpy as np

from rca_agent.config.analysis import AnalysisSettings
from rca_agent.discovery.graph import Edge, Graph
from rca_agent.discovery.lingam_fit import fit_lingam
from rca_agent.discovery.priors import Prior
from rca_agent.discovery.sample import Sample
from rca_agent.window.prepare import prepare


def discover(
    frame,
    method=None,
    *,
    settings=None,
    topology=None,
    bootstrap=0,
    diagnose=False,
    executor=None,
    previous=None,
):
    settings = settings or AnalysisSettings()
    p = prepare(frame)
    edges = []
    step = max(2, int(p.present.sum()) // 8)
    for start in range(0, len(p.names), step):
        names = p.names[start : start + step]
        sample = Sample.of(p.series[start : start + step].T.astype(float), 1, p.present)
        if len(sample.rows) < 8:
            continue
        keep = np.flatnonzero(~sample.determined(1e-6))
        if not len(keep):
            continue
        sample = Sample(sample.values[:, keep], sample.rows, 1)
        m = fit_lingam(sample, Prior.of(None, keep, 1)).matrices
        edges += [
            Edge(names[keep[c]], names[keep[e]], int(l), float(m[l, e, c])) for l, e, c in np.argwhere(m)
        ]
    return Graph(
        method or settings.method,
        tuple(p.names),
        tuple(edges),
        int(p.present.sum()),
        p.set_aside,
        p.duplicates,
    )


def annotate(graph, frame, edges):
    return list(edges)
