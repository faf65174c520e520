"""Fits each part on the executor, and merges the parts' edges into one graph."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from connectors.arrays import Floats, Indices, Mask
from connectors.errors import InputError
from rca_agent.config.methods import METHODS
from rca_agent.discovery.bootstrap import draw
from rca_agent.discovery.graph import Edge
from rca_agent.discovery.neighbourhoods import Part
from rca_agent.discovery.priors import Prior
from rca_agent.discovery.result import MethodResult
from rca_agent.discovery.sample import Sample
from rca_agent.executor import Executor
from rca_agent.learning.methods import run_method

HIDDEN_CAUSE = "has a hidden common cause"
DETERMINED_TOLERANCE = 1e-7  # the unexplained share of variance that rounding in a file can leave
_BATCH = 256  # parts whose results are held at once
_DRAWS_PER_TASK = 10

Pair = tuple[int, int]  # the lower number first


@dataclass(frozen=True)
class Job:
    """The picklable input for the fit of one part."""

    series: Floats  # (members, time)
    rows: Indices
    lags: int
    prior: Prior
    method: str
    alpha: float
    among: int  # the number of series that the members were picked from

    def sample(self) -> Sample:
        return Sample(self.series.astype(np.float64).T, self.rows, self.lags)

    def of_columns(self, columns: Indices) -> "Job":
        return replace(self, series=self.series[columns], prior=self.prior.of_columns(columns))

    def learn(self, sample: Sample) -> MethodResult:
        if sample.width < 1 + bool(METHODS[self.method].library):
            return MethodResult(np.zeros((self.lags + 1, sample.width, sample.width)))
        return run_method(self.method, sample, self.prior, self.alpha, self.among)


@dataclass(frozen=True)
class PartGraph:
    members: set[int]  # without those that are linear functions of the others
    core: frozenset[int]
    edges: dict[Pair, list[Edge]]  # those that touch the core


def learn_parts(
    parts: Iterable[Part],
    job_of: Callable[[Indices], Job],
    names: Sequence[str],
    bootstrap: int,
    seed: int,
    executor: Executor,
) -> Iterator[PartGraph]:
    """Fit each part, with that many `bootstrap` resamples drawn from `seed`."""
    pending = iter(parts)
    while batch := list(islice(pending, _BATCH)):
        fits = list(zip(batch, executor.map(_fit, (job_of(part.members) for part in batch)), strict=True))
        jobs = [job_of(part.members).of_columns(kept) for part, (kept, _) in fits if bootstrap]
        shares = supports(jobs, bootstrap, seed, executor) if bootstrap else [None] * len(batch)
        for (part, (kept, found)), support in zip(fits, shares, strict=True):
            members = part.members[kept].tolist()
            yield PartGraph(set(members), part.core, _edges(found, support, members, part.core, names))


def supports(jobs: Sequence[Job], count: int, seed: int, executor: Executor) -> list[Floats | None]:
    """For each job, return the share of `count` resamples that have each edge.

    The shape is that of `_count_edges`. A job whose rows vary too little to be resampled gets None.
    """
    draws = [range(count)[start : start + _DRAWS_PER_TASK] for start in range(0, count, _DRAWS_PER_TASK)]
    counts = executor.map(_count_edges, [(job, seed, numbers) for job in jobs for numbers in draws])
    shares: list[Floats | None] = []
    for _ in jobs:
        found = [one for one in islice(counts, len(draws)) if one is not None]
        shares.append(np.sum(found, axis=0) / count if len(found) == len(draws) else None)
    return shares


def support_of(shares: Floats, lag: int, effect: int, cause: int, directed: bool) -> float:
    """Look up an edge in a result of `supports`. An undirected edge counts in either direction."""
    return float(shares[lag if directed else -1, effect, cause])


def merge(parts: Iterable[PartGraph]) -> tuple[list[Edge], set[int]]:
    """Keep a link if it was found by every part that has one end in its core and the other as a member.

    Also returns the series that their own part left out. Only one part is held at a time.
    """
    links: dict[Pair, list[Edge]] = {}
    seen_with: dict[int, set[int]] = {}  # for the core of each earlier part, the members of that part
    determined: set[int] = set()
    for part in parts:
        earlier = seen_with.keys() & part.members
        judged = {
            (min(own, other), max(own, other))
            for other in earlier
            if other in seen_with[other]
            for own in seen_with[other] & part.core & part.members
        }
        for pair in judged | part.edges.keys():
            edges = part.edges.get(pair, [])
            if pair in judged:
                both = links.pop(pair, []), edges
                edges = _reconcile(*(both if pair[1] in part.core else both[::-1]))
            if edges:
                links[pair] = edges
        seen_with |= dict.fromkeys(part.core, part.members)
        determined |= part.core - part.members
    return [edge for pair in sorted(links) for edge in links[pair]], determined


def _reconcile(one: list[Edge], other: list[Edge]) -> list[Edge]:
    """Return the edges between one pair of series on which two parts agree."""
    if not one or not other:
        return []
    directions = {(edge.cause, edge.effect) for edge in other}
    agreed = [e for e in one if (e.cause, e.effect) in directions or not all(o.directed for o in other)]
    if agreed or not all(edge.directed for edge in one):
        return agreed or other
    strongest = max(one + other, key=lambda edge: abs(edge.weight))
    return [replace(strongest, directed=False) if strongest.lag == 0 else strongest]


def _fit(job: Job) -> tuple[Indices, MethodResult]:
    """Return the positions of the members that could be fitted, and the result for those."""
    sample = job.sample()
    kept = np.flatnonzero(~sample.determined(DETERMINED_TOLERANCE))
    if len(kept) < sample.width:
        job = job.of_columns(kept)
        sample = job.sample()
    return kept, job.learn(sample)


def _count_edges(task: tuple[Job, int, range]) -> Floats | None:
    """Count the edges in some resamples, or return None if they cannot be drawn.

    The shape is (lags + 2, effect, cause). The last layer counts same-time links in either direction.
    """
    job, seed, numbers = task
    sample = job.sample()
    counts = np.zeros((job.lags + 2, sample.width, sample.width))
    for number in numbers if sample.width else ():
        try:
            resample = draw(sample, seed, number, blocks=True)
        except InputError:
            return None
        edges: Mask = job.learn(resample).matrices != 0
        counts += np.concatenate([edges, [edges[0] | edges[0].T]])
    return counts


def _edges(
    found: MethodResult, shares: Floats | None, members: list[int], core: frozenset[int], names: Sequence[str]
) -> dict[Pair, list[Edge]]:
    """Turn a part's matrices into the edges that touch its core, grouped by their pair of series."""
    edges = defaultdict(list)
    matrices = found.matrices
    places = lags, effects, causes = np.nonzero(matrices)
    one_way = (lags > 0) | (matrices[0, causes, effects] == 0)
    columns = (*places, one_way, matrices[places].round(9))
    for lag, effect, cause, directed, weight in zip(*(column.tolist() for column in columns), strict=True):
        start, end = members[cause], members[effect]
        if (directed or cause < effect) and (start in core or end in core):
            hidden = found.confounded is not None and found.confounded[effect, cause]
            edges[(start, end) if start < end else (end, start)].append(
                Edge(
                    names[start],
                    names[end],
                    lag,
                    weight,
                    directed,
                    None if shares is None else support_of(shares, lag, effect, cause, directed),
                    (HIDDEN_CAUSE,) if hidden else (),
                )
            )
    return dict(edges)
