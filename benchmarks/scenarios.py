"""Top-1 on each simulator scenario, with and without topology, and what each kind of graph adds."""

import json
from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean
from typing import Any

from benchmarks.measure import Row, markdown, parser
from benchmarks.simulator import SCENARIOS, Simulation, simulate
from rca_agent import analyze
from rca_agent.evaluation.rankers import ABLATIONS, answer_of
from rca_agent.report.progress import progress

SEEDS = range(1000, 1020)  # lower seeds are for development
# Seeds take turns at these, so that a scenario's figure covers small and large fleets, and several steps.
SERVICES = (10, 20, 50, 150, 500)
STEPS = (15, 60, 5, 30)

# Whether the topology is given, and the further arguments of `analyze`.
RANKERS: dict[str, tuple[bool, dict[str, Any]]] = {
    "with topology": (True, {}),
    "topology only": (True, ABLATIONS["topology-only"]),
    "no topology": (False, {}),
    "no graph": (False, ABLATIONS["no-graph"]),
}
GOALS = {"with topology": 0.85, "no topology": 0.70}
HEALTHY_GOAL = 0.9


def named(case: Simulation, ranker: str) -> tuple[str, ...]:
    """The entities that a ranker blames, best first."""
    with_topology, options = RANKERS[ranker]
    topology = case.topology if with_topology else None
    return answer_of(
        analyze(case.frame, case.target, topology=topology, context=case.context, **options)
    ).entities


def is_right(case: Simulation, entities: Sequence[str]) -> bool:
    """The first entity is a true cause; in a healthy window, there is none."""
    return entities[0] in case.causes if entities else not case.causes


def missed_seeds(
    scenarios: Sequence[str], seeds: Sequence[int], services: Sequence[int], rankers: Iterable[str] = RANKERS
) -> dict[str, dict[str, list[int]]]:
    """By scenario and ranker. Where there are two causes, a further line asks for both in the first two."""
    missed: dict[str, dict[str, list[int]]] = {}
    with progress("Simulating and ranking", total=len(scenarios) * len(seeds)) as advance:
        for scenario in scenarios:
            for seed in seeds:
                size, step = services[seed % len(services)], STEPS[seed % len(STEPS)]
                case = simulate(scenario, services=size, step=step, seed=seed)
                for ranker in rankers:
                    entities = named(case, ranker)
                    verdicts = {scenario: is_right(case, entities)}
                    if len(case.causes) > 1:
                        verdicts[f"{scenario}, both named"] = set(entities[:2]) == set(case.causes)
                    for line, right in verdicts.items():
                        missed.setdefault(line, {}).setdefault(ranker, []).extend([] if right else [seed])
                advance()
    return missed


def run(quick: bool) -> Iterator[Row]:
    seeds, services = (SEEDS[:2], SERVICES[:2]) if quick else (SEEDS, SERVICES)
    for scenario, missed in missed_seeds(list(SCENARIOS), seeds, services).items():
        right = {ranker: 1 - len(misses) / len(seeds) for ranker, misses in missed.items()}
        for ranker, goal in GOALS.items():
            goal = HEALTHY_GOAL if scenario == "healthy" else goal
            yield Row(
                f"{scenario}, {ranker}",
                right[ranker],
                "silent" if scenario == "healthy" else "top-1",
                peer="no graph",
                peer_value=right["no graph"],
                goal=f"at least {goal}" if scenario in SCENARIOS else "",
                met=round(right[ranker], 6) >= goal if scenario in SCENARIOS else None,
                note=f"topology only {right['topology only']:.2f}" if ranker == "with topology" else "",
            )


def seed_range(text: str) -> range:
    first, _, last = text.partition("-")
    if not (seeds := range(int(first), int(last or first) + 1)):
        raise ValueError(text)
    return seeds


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--seeds", type=seed_range, metavar="FIRST-LAST", help="default: 1000-1019")
    options.add_argument("--services", type=int, nargs="+", help=f"fleet sizes; default: {SERVICES}")
    options.add_argument("--scenarios", nargs="+", choices=SCENARIOS, default=list(SCENARIOS), metavar="NAME")
    options.add_argument("--rankers", nargs="+", choices=RANKERS, default=list(RANKERS), metavar="COLUMN")
    arguments = options.parse_args()
    seeds = arguments.seeds or (SEEDS[:2] if arguments.quick else SEEDS)
    services = arguments.services or (SERVICES[:2] if arguments.quick else SERVICES)
    missed = missed_seeds(arguments.scenarios, seeds, services, arguments.rankers)
    if arguments.json:
        print(json.dumps({"seeds": list(seeds), "missed": missed}))
        return
    right = {line: [1 - len(misses) / len(seeds) for misses in its.values()] for line, its in missed.items()}
    if faults := [shares for line, shares in right.items() if line in SCENARIOS and line != "healthy"]:
        right["mean of the faults"] = [fmean(column) for column in zip(*faults, strict=True)]
    lines = [(line, *(f"{share:.2f}" for share in shares)) for line, shares in right.items()]
    print(markdown([("Scenario", *arguments.rankers), *lines]))


if __name__ == "__main__":
    main()
