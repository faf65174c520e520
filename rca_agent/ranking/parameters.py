"""Every number that shapes an answer, except those in faults.toml. docs/concepts/ranking.md explains them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Parameters:
    # Fitted by `python -m benchmarks.fit`. First, the weights in the log odds of a suspect.
    own_evidence: float = 0.99  # its evidence that nothing else explains
    peer_evidence: float = 1.06  # with no target, its evidence from the largest moves of each metric
    novelty: float = 0.3  # how far it went beyond its past
    victims: float = 1.23  # the evidence of others that it explains
    reach: float = 0.61  # how surely its trouble leads to the alerts
    change: float = 0.61  # a rollout or other change just before
    fault_fit: float = 0.98  # how well a kind of fault fits what it shows, and what it does not
    inferred: float = 0.8  # against an entity that is known only through those that it affects
    late_onset: float = 0.81  # against a span that begins when the target had long moved
    recency: float = 0.8  # how few samples ago it began
    unmeasured: float = -0.25  # the log odds of a cause that no series measures

    # In the log odds that anything is wrong with a target.
    target_bias: float = -4.71
    target_score: float = 2.92  # how far it moved
    total_evidence: float = 3.46  # the evidence of all series

    # In the log odds that anything is wrong, where there is no target.
    untargeted_bias: float = -2.68
    best_suspect: float = 0.56  # the log odds of the best suspect
    margin: float = 1.79  # its share of the odds of all suspects
    propagated: float = 4.6  # the series that one disturbed equation has shifted
    negligible_symptoms: float = 5.51  # against it, the part of the symptoms too small to notice
    lost_capacity: float = 1.58  # how far traffic fell, or something ran out, beyond its past
    planned_change: float = 3.74  # against it, a rollout or restart at that time which harmed nothing
    no_harm: float = 0.11  # symptoms are measured, and none has moved enough to notice

    # In the log odds that the equations hold, but for one.
    linear_bias: float = -10.98
    residual_score: float = 3.67  # how far its residual moved
    target_share: float = 0.25  # how much of the target's move that accounts for
    target_shift: float = 1.6  # how far the target moved
    best_rival: float = 0.66  # the log odds of the best other suspect, by propagation
    shifted_effects: float = 1.62  # the series downstream of it that shifted
    is_victim: float = 3.42  # the chance that its symptoms are another's doing, which queues amplify

    # Set by hand. First, when a cause is named.
    min_trouble: float = 0.88  # the chance of trouble needed to name one, with no target
    min_untargeted_confidence: float = 0.3  # the confidence needed, with no target
    min_target_trouble: float = 0.65  # the chance of trouble needed, for a target that is not alerting
    min_naming_odds: float = 0.15  # odds of the best suspect against there being no measured cause

    # What counts as evidence.
    noise_floor: float = 0.03  # share of its level by which even a constant series may move
    exact_noise_floor: float = 0.001  # the same for one that lives next to a ceiling
    target_noise_floor: float = 0.0001  # and for a target, unless its kind is coarse
    trivial: float = 0.003  # share of a metric's largest level, or of its whole, that harms nothing
    from_zero: float = 50.0  # leaving zero counts as this many noise floors
    max_deviation: float = 1000.0  # no other deviation counts as more noise floors than this
    unseen_deviation: float = 10.0  # in noise floors: the one deviation that every history is assumed to hold
    tail_index: float = 2.0  # index of the Pareto tail by which a move may exceed a past one
    max_hurst: float = 0.7  # the largest Hurst exponent, by which normal deviations grow with their length
    noise: float = 1.4  # the anomaly score at which a series is as likely to have moved as not
    steepness: float = 4.0  # log odds that it has moved, per `noise` of anomaly score
    screening_contrast: float = 1.5  # the contrast from which a series of a large window is measured
    ceiling: float = 0.95  # share of 1 or 100 that a nameless rate of success is usually above
    alike_correlation: float = 0.6  # correlation from which a nameless metric is like the one asked about
    load_weight: float = 0.4  # weight of a rise in load as evidence, where other signals have 1
    headroom: float = 0.03  # share of a limit within which it is as good as reached
    noticed_share: float = 0.03  # of all requests, that must fail for users to notice in full
    noticed_rise: float = 0.3  # and the rise of another symptom, over its level
    noticed_seconds: float = 0.02  # and of a delay
    recurrences: int = 4  # runs of a scheduled job that are looked for
    jitter: int = 4  # and points by which each may be off
    change_seconds: float = 120.0  # the lead at which a change counts half
    change_rows: int = 4  # or this many rows, if that is longer

    # The shape of an anomaly. Samples are rows, unless the grid is finer than the scrape.
    max_span_share: float = 0.9  # share of the window that a span of the grid may fill
    span_growth: float = 1.5  # of each such span over the one before
    same_span: float = 0.1  # share of their length by which two spans may differ and count as one
    min_intervals: int = 3  # the fewest past intervals that a deviation is compared with
    last_part: int = 3  # what is left of a move is measured over this fraction of its span
    baseline_samples: int = 24  # the fewest that give the baseline level and range
    level_samples: int = 5  # the number that gives the latest level
    step_samples: int = 5  # the number that shows a step
    persistence: float = 0.3  # weight of the lesser of a step's two scores: its jump, and its lasting
    calm_samples: int = 3  # the fewest that end a fault
    abnormal_sigmas: float = 3.0
    residue_share: float = 0.05  # share of a fault's size up to which a past spike counts as normal
    stray_sample: float = 0.02  # the least share of abnormal samples that a healthy series has
    recovery: float = 3.0  # log likelihood ratio that an end needs
    ramp: float = 3.0  # and that a ramp needs over a step

    # The equations.
    shift_sigmas: float = 4.0  # standard errors at which a mean is as likely to have shifted as not
    slope_error: float = 0.1  # share of a slope by which it may be off during an incident
    broken: float = 3.0  # log odds against the equations, if all of them fail
    min_share: float = 0.1  # of the target's move, that makes a disturbance a further cause
    unmoved: float = 0.01  # the worth of a series that stayed put among them, against one that moved
    directed: float = 0.75  # chance that the shifts direct the origin's edges rightly, where noise cannot
    prior_call_confidence: float = 0.5  # from which a call is a prior for the edges of its series

    # How faults propagate.
    amplification: float = 0.1  # tail index of how much more a symptom may move than its cause
    max_gain: float = 300.0  # seconds of delay that one second of a cause's can add
    failure_power: float = 4.0  # on the ratio of two shares of failures, which no queue amplifies
    lag_seconds: float = 30.0  # seconds by which scrapes and the windows of rates may shift two series
    reverse_weight: float = 0.8  # what a correlation counts if the cause lags
    cause_begun: float = 0.25  # share of its move at which a cause has begun
    effect_begun: float = 0.45  # the same for an effect
    crossing: float = 0.25  # chance that a symptom turns into one of another kind
    hidden_fault: float = 0.35  # chance of a fault that its entity's symptoms do not reveal
    unmapped: float = 0.8  # chance of a call between two that move together, where the map knows nothing
    stray_call: float = 0.03  # the same where the map is complete and shows no way
    coincidence: float = 0.05  # chance that two with no call between them move at once
    on_the_path: float = 4.0  # odds that of two, the one known to lead to the alert is the caller
    typical_callees: float = 4.0  # how many an entity usually has
    sharpening: float = 16.0  # a power that leaves only the chances which are near 1
    worse_end: float = 1.25  # times another machine's rise in lost packets, from which one explains it
    max_inferred: int = 16  # signals that only others' series show
    vote: float = 1.75  # log odds from each further call, on which end of a bad call is at fault

    # Kinds of fault.
    unforeseen: float = 1.0  # log odds against one, for a plain sign that it does not predict
    contrary: float = 2.0  # and for one that it rules out
    memory_rise: float = 0.7  # the rise of memory, over its level, that is a sign in full
    min_kind_confidence: float = 0.3  # the chance from which a kind is named

    # Priors, and what is not known.
    alert: float = 0.7  # weight of the alert's own move in a span; labels name no span, so it is not fitted
    fleet_half: float = 100.0  # the number of entities at which each one's prior odds are halved
    ended_seconds: float = 120.0  # seconds since the end of a fault at which its odds are halved
    ended_rows: int = 2  # or this many rows, if that is longer
    spike: float = 0.25  # odds of a fault of two rows, where nothing alerts
    known_fault: float = 3.0  # odds for an entity that is known to be at fault
    hidden_callee: float = 0.3  # chance that a callee out of sight is behind symptoms that have no other sign
    unscraped: float = 0.6  # the same for a callee whose scrapes fail
    independent_fault: float = 3.57  # log odds that its own evidence must outweigh, to be a further fault
    min_explained: float = 0.15  # the reach from which a cause explains a further alert
    own_delay: float = 0.45  # chance that what a caller adds to a delay is its own fault, and not a queue


DEFAULTS = Parameters()

SURE = 0.8
EVEN_ODDS = 0.5
MAX_CONFIDENCE = 0.99  # confidence that is ever stated

# The least data that an analysis needs.
MIN_BASELINE, MIN_INCIDENT = 10, 2  # rows
MIN_LEARNED = 30  # quiet samples to learn a graph from
MIN_SAMPLES = 20  # that a window is taken to hold, however seldom its values change
PACE_QUANTILE = 0.9  # the quantile of series whose pace tells that of the scrape
MISSED_ROWS = 2  # at the end, after which a series has stopped
RARELY_ABSENT = 0.02  # share of rows that a series which can be missed may lack
STALE_SECONDS, STALE_ROWS = 300, 3  # data older than both cannot say that all is well now

ONSET_MARGIN = 0.03  # share of the quiet rows, before the onset, that no call is learned from
NEW_NORMAL = 1 / 3  # share of the window after which a move is learned from

# Robust statistics.
QUARTILES = 0.25, 0.5, 0.75
QUARTILE_SIGMAS = 1.349  # between the quartiles of a normal distribution
BASELINE_RANGE = 0.05, 0.95

# Bounds on the work.
MIN_MEASURED, MAX_MEASURED = 128, 400  # series
MAX_SIGNALS = 64  # since each is compared with each
MAX_EQUATIONS, MAX_WALKS = 40, 4  # at once, and the times that they are learned anew
MAX_LEARNED_ROWS, ROWS_PER_EQUATION = 1000, 9
RESPONSE_ROWS = 32  # for which a disturbance is followed through the equations
MAPPED = 32  # the most anomalous entities, among which the calls of a large system are learned
LONGEST_PATH = 5  # mechanisms in a row; one spans any number of calls
MAX_EPISODES, MAX_FITTED_SPANS = 3, 4
LEVEL_POINTS, INTERVAL_POINTS, MAX_INTERVALS = 48, 16, 200
COURSE_POINTS, MIN_COURSE_POINTS, MAX_LAG = 8, 10, 2  # points that timing is judged on
PACE_SERIES, PACE_ROWS = 2000, 200

# Finite arithmetic, and ties that rounding errors do not break.
TINY, NEGLIGIBLE, ROUNDING = 1e-12, 1e-6, 1e-5
DIGITS = 3

# What a report shows.
MAX_CAUSES, MAX_EVIDENCE, MAX_UNRELATED, MAX_CHECKS = 5, 4, 5, 3
CHART_POINTS, MIN_CHARTED = 180, 40
STANDS_OUT = 2  # times as far as any other, that a replica must have moved to be named
CHARTED_SPANS = 3  # a chart is this many times as long as its incident
FIGURE_DIGITS = 6
SAME_MOMENT = 2  # samples: targets are scraped in turn, and a louder series shows its onset sooner
GROWING = 1.25  # times the typical move, from which the latest is the news
NOTABLE = 0.25  # the chance of an effect, or the share of a delay, from which it is reported
VIA_VICTIM, VIA_OTHER = 0.99, 0.9  # of two equally sure paths, the one through victims is reported
