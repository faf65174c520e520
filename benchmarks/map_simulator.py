"""Random call graphs, played request by request, and what a scraper would see of them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.signal import lfilter

STEP = 15


@dataclass(frozen=True)
class Conditions:
    rows: int = 300
    visits: float = 60  # to the front, in each row
    smoothing: int = 4  # rows that a rate covers
    offsets: float = 1.0  # rows by which the scrapes of two services may differ
    tide: float = 0.2  # how much the load wanders
    pace: float = 0.1  # how much each service's speed wanders
    crowding: float = 0.0  # how much the speed of all wanders together, as on one machine
    held: int = 1  # rows from one scrape to the next
    steady: bool = False  # whether visitors come like clockwork, as from a load generator
    scripted: float = 0.0  # the share of calls that the kind of visit decides, which ties siblings together
    skew: float = 0.5  # of the time that a request takes: the deviation of its logarithm
    bias: float = 0.0  # by which services' measures of the same latency differ
    percentile: bool = False  # whether latency is the 90th percentile instead of the mean

    @classmethod
    def drawn(cls, random):
        choices = {
            "rows": (30, 80, 150, 300, 600),
            "visits": (15, 40, 100),
            "smoothing": (1, 2, 4, 4),
            "offsets": (0.0, 0.3, 1.0),
            "tide": (0.03, 0.15, 0.3),
            "pace": (0.03, 0.1, 0.3),
            "crowding": (0.0, 0.05, 0.2),
            "held": (1, 1, 1, 3),
            "steady": (False, False, False, True),
            "scripted": (0.0, 0.0, 0.7, 1.0),
            "skew": (0.3, 0.6, 1.2),
            "bias": (0.0, 0.0, 0.2),
            "percentile": (False, False, True),
        }
        return cls(**{name: random.choice(values).item() for name, values in choices.items()})


def random_calls(random, services, prefix="s"):
    """{(caller, callee): calls per request}. The first service is the front."""
    names = [f"{prefix}{number}" for number in random.permutation(services)]
    calls, flatness = {}, random.choice((0.0, 0.0, 1.0, 2.0, 3.0))
    always = random.choice((0.1, 0.3, 0.6))  # the share of callees that every request of their callers needs
    for position, callee in enumerate(names[1:], 1):
        appeal = (1.0 + np.arange(position)) ** -flatness
        count = min(position, 1 + (random.random() < 0.3))
        shares = (1.0,) if random.random() < always else (0.05, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 2.0, 4.0)
        for caller in random.choice(position, count, replace=False, p=appeal / appeal.sum()):
            calls[names[caller], callee] = random.choice(shares).item()
    for caller in names:  # some spread their requests over several versions or shards
        callees = [callee for one, callee in calls if one == caller][: random.integers(2, 4)]
        if len(callees) > 1 and random.random() < 0.25:
            calls |= {(caller, callee): 1 / len(callees) for callee in callees}
    return calls


def play(calls, conditions=Conditions(), seed=0, alone=()):
    """Load and latency of each service. Those that nobody calls get visitors, as do those `alone`."""
    random, rows = np.random.default_rng(seed), conditions.rows + conditions.smoothing + 1
    names = sorted({name for call in calls for name in call} | set(alone))

    def wandering(size, memory):
        return np.exp(size * lfilter([np.sqrt(1 - memory**2)], [1, -memory], random.normal(size=rows)))

    machine = wandering(conditions.crowding, 0.5)
    work = {
        name: 0.01 * random.lognormal(0, 1.2) * wandering(conditions.pace, 0.7) * machine for name in names
    }
    parallel = {name: random.random() < 0.3 for name in names}
    served = {name: [] for name in names}

    scripts = {call: random.integers(3) / 3 for call in calls if random.random() < conditions.scripted}

    def serve(name, times, kinds):
        waits = np.zeros(len(times))
        for (caller, callee), share in calls.items():
            for chance in np.minimum(share - np.arange(np.ceil(share)), 1) if caller == name else ():
                script = scripts.get((caller, callee))
                dice = random.random(len(times)) if script is None else (kinds + script) % 1
                chosen = np.flatnonzero(dice < chance)
                onward = dice[chosen] / chance
                waits[chosen] = (np.maximum if parallel[name] else np.add)(
                    waits[chosen], serve(callee, times[chosen], onward)
                )
        took = waits + work[name][times.astype(int)] * random.lognormal(0, conditions.skew, len(times))
        served[name].append((times, took))
        return took

    day = wandering(conditions.tide, 0.98)  # all visitors keep the same hours
    for front in sorted(set(names) - {callee for _, callee in calls}):
        expected = conditions.visits * day * wandering(conditions.tide / 2, 0.8)
        visits = expected.round().astype(int) if conditions.steady else random.poisson(expected)
        serve(
            front,
            np.repeat(np.arange(rows), visits) + random.random(visits.sum()),
            random.random(visits.sum()),
        )

    columns = {}
    for name in names:
        times, took = map(np.concatenate, zip(*served[name], strict=True))
        scrapes = (times + conditions.offsets * random.random()).astype(int)
        load, latency = _scraped(scrapes, took, rows, conditions)
        phase = random.integers(conditions.held) if conditions.offsets else 0
        shown = np.maximum(
            (np.arange(conditions.rows) - phase) // conditions.held * conditions.held + phase, 0
        )
        columns[f'requests_per_second{{service="{name}"}}'] = load[shown]
        columns[f'latency{"_p90" * conditions.percentile}_seconds{{service="{name}"}}'] = latency[
            shown
        ] * random.lognormal(0, conditions.bias)
    return pd.DataFrame(columns, index=1_700_000_000.0 + STEP * np.arange(conditions.rows))


def _scraped(scrapes, took, rows, conditions):
    def summed(cells):
        total = np.cumsum(cells[:rows], axis=0)
        return (total[conditions.smoothing :] - total[: -conditions.smoothing])[1:]

    count = summed(np.bincount(scrapes, minlength=rows))
    if conditions.percentile:
        bounds = 1e-4 * 1.5 ** np.arange(36)
        buckets = np.zeros((rows + 1, len(bounds) + 1))
        np.add.at(buckets, (scrapes, np.searchsorted(bounds, took)), 1)
        below = summed(buckets).cumsum(axis=1)[:, :-1]
        latency = np.array(
            [np.interp(0.9 * all_, row, bounds) for all_, row in zip(count, below, strict=True)]
        )
    else:
        latency = summed(np.bincount(scrapes, took, rows)) / np.maximum(count, 1)
    return count / (STEP * conditions.smoothing), np.where(count, latency, np.nan)


def random_system(seed):
    """A frame and its true calls. Some have unrelated services, or a second application beside the first."""
    random = np.random.default_rng(seed)
    calls = random_calls(random, random.integers(3, 20))
    if random.random() < 0.25:
        calls |= random_calls(random, random.integers(2, 10), prefix="t")
    alone = [f"u{number}" for number in range(random.choice((0, 0, 1, 2, 6)))]
    frame = play(calls, Conditions.drawn(random), seed, alone)
    loads = frame.filter(like="requests")
    noisy = loads * random.lognormal(size=loads.shape[1]) * random.lognormal(0, 0.1, loads.shape)
    cpu = noisy.rename(columns=lambda name: name.replace("requests_per_second", "cpu_cores"))
    # Not every service is instrumented alike.
    kept = random.choice((1.0, 0.7, 0.0), p=(0.8, 0.1, 0.1))
    return frame.loc[:, random.random(frame.shape[1]) < kept].join(cpu), set(calls)
