"""Every free number of the ranker's model. docs/ranking.md has the formulas that they stand in."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Parameters:
    # Fitted by `python -m benchmarks.fit`: the weight of each term in the log odds of a hypothesis.
    own: float = 2.36  # the suspect's evidence that nothing else explains
    victims: float = 1.26  # the evidence of others that it explains
    resource: float = 0.44  # its strongest unexplained move of CPU or memory; without a target, of errors too
    reach: float = 1.07  # how surely its trouble leads to the alert
    alert: float = 2.54  # how far the alert's own series moved at that onset
    change: float = 1.41  # a rollout or other change just before
    recency: float = 0.65  # how lately it began
    nothing_wrong: float = 3.67  # the log odds of that hypothesis
    unmeasured: float = -0.65  # and of a cause that no series measures
    least_odds: float = 2.1  # against "nothing is wrong", that a suspect needs where no series alerts

    # Set by hand, by the score with each source left out. First, what counts as evidence.
    least_move: float = 0.03  # share of its level by which even a constant series may move
    from_zero: float = 50.0  # leaving zero counts as this many least moves
    unseen_move: float = 10.0  # least moves in the one stretch that is added to every history
    noise: float = 1.2  # the surprise at which a series is as likely to have moved as not
    load: float = 0.4  # what more load counts as a fault of its own

    # How trouble travels.
    amplification: float = 0.1  # tail index of how much more an effect may move than its cause
    lag: float = 30.0  # seconds by which scrapes and the windows of rates may shift two series
    crossing: float = 0.25  # chance that a symptom turns into one of another kind
    hidden: float = 0.2  # chance of a fault that its entity's symptoms do not show, or show as explained
    unmapped: float = 0.8  # chance of a tie between two that move together, where the map knows nothing
    stray: float = 0.03  # the same where the map is complete and shows no way
    direction: float = 2.0  # log odds that the one is the callee, per log of how much more it moved
    vote: float = 1.75  # log odds from each further call, on which end of a bad call is at fault
    crowd: float = 100.0  # entities that one fault's prior is shared among before it thins


DEFAULTS = Parameters()
