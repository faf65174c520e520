"""Every free number of the ranker's model. docs/ranking.md has the formulas that they stand in."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Parameters:
    # Fitted by `python -m benchmarks.fit`: the weight of each term in the log odds of a hypothesis.
    own: float = 2.35  # the suspect's evidence that nothing else explains
    victims: float = 1.23  # the evidence of others that it explains
    resource: float = 0.33  # its strongest unexplained move of CPU or memory, or with no target of a symptom
    reach: float = 1.2  # how surely its trouble leads to the alert
    alert: float = 1.98  # how far the alert's own series moved at that onset
    change: float = 1.4  # a rollout or other change just before
    nothing_wrong: float = 3.57  # the log odds of that hypothesis
    unmeasured: float = -0.36  # and of a cause that no series measures
    least_odds: float = 2.6  # against "nothing is wrong", that a suspect needs where no series alerts

    # Set by hand, by the score with each source left out. First, what counts as evidence.
    least_move: float = 0.03  # share of its level by which even a constant series may move
    from_zero: float = 50.0  # leaving zero counts as this many least moves
    unseen_move: float = 10.0  # in least moves: the one move that every history is taken to have held
    tail: float = 2.0  # index of the Pareto tail by which a move may exceed a past one
    noise: float = 1.4  # the surprise at which a series is as likely to have moved as not
    load: float = 0.4  # weight of a rise in load as evidence, where other signals have 1

    # How trouble travels.
    amplification: float = 0.1  # tail index of how much more a symptom may move than its cause
    lag: float = 30.0  # seconds by which scrapes and the windows of rates may shift two series
    reverse: float = 0.8  # what a correlation counts if the cause lags
    crossing: float = 0.25  # chance that a symptom turns into one of another kind
    hidden: float = 0.35  # chance of a fault that its entity's symptoms do not show, or show as explained
    unmapped: float = 0.8  # chance of a call between two that move together, where the map knows nothing
    stray: float = 0.03  # the same where the map is complete and shows no way
    coincidence: float = 0.05  # chance that two with no call between them move at once
    vote: float = 1.75  # log odds from each further call, on which end of a bad call is at fault
    fleet: float = 100.0  # the number of entities at which each one's prior odds are halved


DEFAULTS = Parameters()
