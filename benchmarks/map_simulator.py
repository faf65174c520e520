"""Random call graphs, played request by request, and what a scraper would see of them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.signal import lfilter

STEP = 15
_KINDS = 4  # of visit, such as the endpoints of the front
_MOST_REACH = 8  # requests to a service for each visit, which bounds the time that playing takes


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
    padded: bool = False  # whether all latencies include a fixed time that hides their order, as in streaming
    percentile: int = 0  # that latency is given as, instead of the mean
    variety: float = 1.2  # of services' own times: the deviation of their logarithms
    overhead: float = 0.0  # what a call costs its caller, relative to a usual service's own time
    queueing: float = 0.0  # how much a service slows down with the load
    mix: float = 0.0  # how much the calls per request wander, as with a cache's hit ratio
    endpoints: float = 0.0  # how much the volume of each kind of visit wanders by itself
    miscount: float = 0.0  # the relative error of each count
    detached: float = 0.0  # the share of calls that the caller does not wait for
    background: float = 0.0  # the share of callees that also have clients of their own
    faults: int = 0  # short slowdowns that nobody cut out of the history
    gaps: int = 0  # stretches that were cut out
    lost: float = 0.0  # the share of each service's scrapes that fail
    sparse: bool = False  # whether a row without requests is empty, instead of 0

    @classmethod
    def drawn(cls, random):
        choices = {
            "rows": (30, 60, 90, 150, 300, 600),
            "visits": (10, 20, 50, 120),
            "smoothing": (1, 1, 2, 4, 4, 8),
            "offsets": (0.0, 0.3, 1.0),
            "tide": (0.03, 0.15, 0.3),
            "pace": (0.02, 0.1, 0.3),
            "crowding": (0.0, 0.05, 0.2),
            "held": (1, 1, 1, 3),
            "steady": (False, False, True),
            "scripted": (0.0, 0.7, 1.0),
            "skew": (0.3, 0.6, 1.2),
            "bias": (0.0, 0.0, 0.0, 0.2),
            "padded": (False,) * 11 + (True,),
            "percentile": (0, 0, 0, 90, 99),
            "variety": (0.7, 1.2, 1.8),
            "overhead": (0.0, 0.2, 1.0, 3.0),
            "queueing": (0.0, 0.3, 1.0),
            "mix": (0.0, 0.0, 0.05, 0.3),
            "endpoints": (0.0, 0.1, 0.5),
            "miscount": (0.0, 0.0, 0.02, 0.08),
            "detached": (0.0, 0.0, 0.0, 0.15),
            "background": (0.0, 0.0, 0.2),
            "faults": (0, 0, 1, 3),
            "gaps": (0, 0, 2, 5),
            "lost": (0.0, 0.0, 0.01, 0.05),
            "sparse": (False, False, True),
        }
        return cls(**{name: random.choice(values).item() for name, values in choices.items()})


def random_calls(random, services, prefix="s"):
    """{(caller, callee): calls per request}. The first service is the front."""
    names = [f"{prefix}{number}" for number in random.permutation(services)]
    calls, reach = {}, {names[0]: 1.0}
    flatness, shared = random.choice((0.0, 0.0, 1.0, 2.0)), random.choice((0.05, 0.2, 0.4))
    always = random.choice((0.1, 0.3, 0.6))  # the share of callees that every request of their callers needs
    for position, callee in enumerate(names[1:], 1):
        # Those that call many are the likeliest to call more.
        appeal = np.array([1.0 + sum(one == name for one, _ in calls) for name in names[:position]])
        appeal = appeal ** (flatness / 2) * (1.0 + np.arange(position)) ** (-flatness / 2)
        count = min(position, 3, random.geometric(1 - shared))
        needed, reach[callee] = random.random() < always, 0.0
        for caller in random.choice(names[:position], count, replace=False, p=appeal / appeal.sum()).tolist():
            earlier = [share for (one, _), share in calls.items() if one == caller]
            share = random.choice(earlier).item() if earlier and random.random() < 0.25 else _share(random)
            calls[caller, callee] = min(1.0 if needed else share, _MOST_REACH / reach[caller])
            reach[callee] += calls[caller, callee] * reach[caller]
    versioned, proxied = random.choice((0.0, 0.1, 0.25), 2)
    for name in names:
        if name != names[0] and random.random() < versioned:
            calls = _in_versions(calls, name, random)
        elif random.random() < proxied:
            calls = {(a, f"{b}-proxy" if b == name else b): share for (a, b), share in calls.items()}
            calls[f"{name}-proxy", name] = 1.0
    return calls


def _share(random):
    rare, some, several = random.uniform(0.02, 0.2), random.uniform(0.2, 1), random.uniform(1, 5)
    return random.choice((rare, some, several, 2.0), p=(0.17, 0.6, 0.15, 0.08)).item()


def _in_versions(calls, name, random):
    """The service as several versions or shards, which share its requests and make most of its calls."""
    versions = [f"{name}.{number}" for number in range(random.integers(2, 4))]
    result = {call: share for call, share in calls.items() if name not in call}
    for (caller, callee), share in calls.items():
        for version in versions:
            if callee == name:
                result[caller, version] = share / len(versions)
            elif caller == name and (version == versions[0] or random.random() < 0.7):
                result[version, callee] = share
    return result


def play(calls, conditions=Conditions(), seed=0, alone=()):
    """Load and latency of each service. Those that nobody calls get visitors, as do those `alone`."""
    random, rows = np.random.default_rng(seed), conditions.rows + conditions.smoothing + 1
    names = sorted({name for call in calls for name in call} | set(alone))

    def wandering(size, memory):
        return np.exp(size * lfilter([np.sqrt(1 - memory**2)], [1, -memory], random.normal(size=rows)))

    def stretch():
        return slice(start := random.integers(rows), start + 1 + random.integers(rows // 10))

    day = wandering(conditions.tide, 0.98)  # all visitors keep the same hours
    machine = wandering(conditions.crowding, 0.5) * day**conditions.queueing
    work = {
        name: 0.01 * random.lognormal(0, conditions.variety) * wandering(conditions.pace, 0.7) * machine
        for name in names
    }
    for name in random.choice(names, conditions.faults):
        work[name][stretch()] += random.lognormal(-2, 1)
    parallel = {name: random.random() < 0.3 for name in names}
    for name in names:
        work[name] *= 0.1 if name.endswith("-proxy") else 1
    # A caller's calls of the same frequency are made for the same kinds of visit.
    scripts = {(call[0], share): random.integers(3) / 3 for call, share in calls.items()}
    scripted = {call for call in calls if random.random() < conditions.scripted}
    in_turns = random.random() < 0.6  # whether versions get their requests by round robin
    detached = {call for call in calls if random.random() < conditions.detached}
    shares = {call: share * wandering(conditions.mix * (share % 1 > 0), 0.8) for call, share in calls.items()}
    served = {name: [] for name in names}

    def serve(name, times, kinds):
        waits, row = np.zeros(len(times)), times.astype(int)
        for call in (call for call in calls if call[0] == name):
            dice = (kinds + scripts[name, calls[call]]) % 1 if call in scripted else random.random(len(times))
            if in_turns and "." in call[1]:
                dice = (times.argsort().argsort() + int(call[1][-1])) * calls[call] % 1
            chosen = np.repeat(np.arange(len(times)), np.ceil(shares[call][row] - dice).astype(int))
            onward = dice[chosen] / np.minimum(shares[call][row[chosen]], 1)
            took = serve(call[1], times[chosen], onward) * (call not in detached)
            took += 0.01 * conditions.overhead * machine[row[chosen]]
            (np.maximum if parallel[name] else np.add).at(waits, chosen, took)
        took = waits + work[name][row] * random.lognormal(0, conditions.skew, len(times))
        served[name].append((times, took))
        return took

    called = {callee for _, callee in calls}
    for name in names:
        if name not in called or random.random() < conditions.background:
            size = random.uniform(0.02, 0.3) if name in called else random.lognormal(0, 0.5)
            volume = conditions.visits * size * day * wandering(conditions.tide / 2, 0.8)
            widths = random.dirichlet(np.ones(_KINDS))
            own = [wandering(min(conditions.endpoints * random.lognormal(0, 0.8), 1), 0.8) for _ in widths]
            expected = (volume * widths[:, None] * own).ravel()
            regular = np.diff(expected.cumsum().astype(int), prepend=0)
            cells = np.repeat(
                np.arange(len(expected)), regular if conditions.steady else random.poisson(expected)
            )
            kinds = widths.cumsum()[cells // rows] - widths[cells // rows] * random.random(len(cells))
            serve(name, cells % rows + random.random(len(cells)), kinds)

    columns, longest = {}, max(took.max(initial=0) for some in served.values() for _, took in some)
    for name in names:
        times, took = map(np.concatenate, zip(*served[name], strict=True))
        scrapes = (times + conditions.offsets * random.random()).astype(int)
        load, latency = _scraped(scrapes, took, rows, conditions)
        load *= random.lognormal(0, conditions.miscount, len(load))
        latency *= random.lognormal(0, conditions.bias)
        if conditions.padded and len(took):
            latency += longest - np.nanmean(latency)
        lost = random.random(len(load)) < conditions.lost * random.exponential()
        load[lost | (conditions.sparse & (load == 0))] = latency[lost] = np.nan
        phase, held = random.integers(conditions.held) if conditions.offsets else 0, conditions.held
        shown = np.maximum((np.arange(conditions.rows) - phase) // held * held + phase, 0)
        statistic = f"_p{conditions.percentile}" if conditions.percentile else ""
        columns[f'requests_per_second{{service="{name}"}}'] = load[shown]
        columns[f'latency{statistic}_seconds{{service="{name}"}}'] = latency[shown]
    frame = pd.DataFrame(columns, index=1_700_000_000.0 + STEP * np.arange(conditions.rows))
    for _ in range(conditions.gaps):
        frame.iloc[stretch()] = np.nan
    return frame


def _scraped(scrapes, took, rows, conditions):
    def summed(cells):
        total = np.cumsum(cells[:rows], axis=0)
        return (total[conditions.smoothing :] - total[: -conditions.smoothing])[1:]

    count = summed(np.bincount(scrapes, minlength=rows))
    if conditions.percentile:  # as Prometheus reads one from a histogram
        buckets = np.clip(np.log(took / 1e-5) // np.log(1.5), 0, 47).astype(int)
        within = summed(np.bincount(scrapes * 48 + buckets, minlength=(rows + 1) * 48).reshape(-1, 48))
        beyond = within.cumsum(axis=1) - conditions.percentile / 100 * count[:, None]
        found = np.arange(len(count)), (beyond >= 0).argmax(axis=1)
        latency = 1e-5 * 1.5 ** found[1] * (1.5 - 0.5 * beyond[found] / np.maximum(within[found], 1))
    else:
        latency = summed(np.bincount(scrapes, took, rows)) / np.maximum(count, 1)
    return count / (STEP * conditions.smoothing), np.where(count, latency, np.nan)


def random_system(seed):
    """A frame and its true calls. Some have unrelated services, or a second application beside the first."""
    random = np.random.default_rng(seed)
    calls = random_calls(random, random.integers(2, random.choice((6, 12, 16, 32))))
    if random.random() < 0.25:
        calls |= random_calls(random, random.integers(2, 10), prefix="t")
    alone = [f"u{number}" for number in range(random.choice((0, 0, 0, 1, 1, 2, 6, 12)))]
    frame = play(calls, Conditions.drawn(random), seed, alone)
    loads = frame.filter(like="requests")
    if random.random() < 0.3:  # such as a log shipper, which works harder with the load but serves nobody
        loads = loads.assign(**{'requests_per_second{service="agent"}': loads.sum(axis=1, min_count=1)})
    idle = loads.mean() * random.lognormal(random.choice((-1, -1, 4)), 1.5, loads.shape[1])
    noise = random.lognormal(0, random.choice((0.03, 0.1, 0.3)), loads.shape)
    cpu = ((loads + idle) * noise).rename(columns=lambda name: name.replace("requests_per_second", "cpu"))
    # Not every service is instrumented alike.
    shares = [(1, 1), (0.85, 0.85), (0.6, 0.6), (0, 1), (1, 0), (0, 0)]  # with requests, and with latency
    kept = np.tile(random.choice(shares, p=(0.62, 0.14, 0.05, 0.12, 0.03, 0.04)), frame.shape[1] // 2)
    return frame.loc[:, random.random(len(kept)) < kept].join(cpu), set(calls)


def lookalike_system(seed):
    """Many services that are unrelated, though they get as many requests, as from the same health checks."""
    random = np.random.default_rng(seed)
    calls = dict.fromkeys(random_calls(random, random.choice((1, 1, 3, 5, 7))), 1.0)
    alone = [f"u{number}" for number in range(random.integers(1, random.choice((4, 4, 25))))]
    rows = random.choice((60, 150, 300, 600)).item()
    frame = play(calls, Conditions(rows, visits=10, smoothing=1, offsets=0, tide=0), seed, alone)
    loads = list(frame.filter(like="requests"))
    levels = random.lognormal(0, random.choice((0, 0, 1)), len(loads))
    frame[loads] = levels * random.lognormal(0, random.choice((0.02, 0.06, 0.2)), (rows, len(loads)))
    return frame, set(calls)
