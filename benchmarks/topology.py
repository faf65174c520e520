"""Top-1 on the simulator when the declared calls are partly missing, misspelt, reversed or invented."""

import random
from collections.abc import Callable
from statistics import fmean

from benchmarks.measure import markdown, parser
from benchmarks.scenarios import SEEDS, STEPS, is_right, seed_range
from benchmarks.simulator import SCENARIOS, simulate
from rca_agent import analyze
from rca_agent.report.progress import progress

SERVICES = (10, 20, 50)
SURE = 0.9

Calls = list[tuple[str, str]]
Spoiler = Callable[[Calls, random.Random], Calls]


def dropped(share: float) -> Spoiler:
    return lambda calls, chance: [call for call in calls if chance.random() >= share]


def reversed_calls(share: float) -> Spoiler:
    return lambda calls, chance: [(b, a) if chance.random() < share else (a, b) for a, b in calls]


def renamed(share: float, *spellings: Callable[[str], str]) -> Spoiler:
    def spoil(calls: Calls, chance: random.Random) -> Calls:
        new = {name: chance.choice(spellings)(name) for name in _names(calls) if chance.random() < share}
        return [(new.get(caller, caller), new.get(callee, callee)) for caller, callee in calls]

    return spoil


def invented(share: float) -> Spoiler:
    def spoil(calls: Calls, chance: random.Random) -> Calls:
        pairs = (chance.sample(_names(calls), 2) for _ in range(round(share * len(calls))))
        return [*calls, *((caller, callee) for caller, callee in pairs)]

    return spoil


def _names(calls: Calls) -> list[str]:
    return sorted({name for call in calls for name in call})


TOPOLOGIES: dict[str, Spoiler] = {
    "none": dropped(1),
    "true": dropped(0),
    "20% dropped": dropped(0.2),
    "50% dropped": dropped(0.5),
    "80% dropped": dropped(0.8),
    "30% misspelt": renamed(0.3, str.upper, lambda name: f"{name}-svc", lambda name: name[0] + name[2:]),
    "30% unrecognisable": renamed(0.3, lambda name: name.encode().hex()),
    "20% reversed": reversed_calls(0.2),
    "50% reversed": reversed_calls(0.5),
    "all reversed": reversed_calls(1),
    "30% invented": invented(0.3),
}


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--seeds", type=seed_range, metavar="FIRST-LAST", default=SEEDS)
    arguments = options.parse_args()
    seeds = arguments.seeds[:1] if arguments.quick else arguments.seeds
    results: dict[str, list[tuple[bool, bool, bool]]] = {name: [] for name in TOPOLOGIES}
    with progress("Simulating and ranking", total=len(SCENARIOS) * len(seeds)) as advance:
        for scenario in SCENARIOS:
            for seed in seeds:
                size, step = SERVICES[seed % len(SERVICES)], STEPS[seed % len(STEPS)]
                case = simulate(scenario, services=size, step=step, seed=seed)
                for name, spoil in TOPOLOGIES.items():
                    calls = spoil(list(case.topology), random.Random(f"{scenario} {seed}"))
                    causes = analyze(case.frame, case.target, topology=calls, context=case.context).causes
                    right = is_right(case, [cause.entity for cause in causes])
                    sure = bool(causes) and causes[0].confidence >= SURE
                    results[name].append((right, sure and not right, bool(case.causes) and not causes))
                advance()
    lines = [
        (name, *(f"{fmean(one):.3f}" for one in zip(*its, strict=True))) for name, its in results.items()
    ]
    print(markdown([("Topology", "Right", "Sure and wrong", "Fault not seen"), *lines]))


if __name__ == "__main__":
    main()
