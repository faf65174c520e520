"""The edges that the settings require or forbid hold for the walk, as they do for the learned graph."""

from itertools import compress, product

from rca_agent.config.analysis import AnalysisSettings
from rca_agent.ranking.arrows.arrow import Arrow
from rca_agent.ranking.evidence.kinds import APPEARED, DOWN, SYMPTOMS, VANISHED, role
from rca_agent.ranking.evidence.signals import Key
from rca_agent.window.window import Window


def obeying(settings: AnalysisSettings, arrows: list[Arrow], window: Window) -> list[Arrow]:
    """A learned tie is walked both ways, so forbidding one direction to the learner is not enough."""
    required = [
        Arrow(cause, effect, "known", 1.0, 1.0)
        for rule in settings.required
        for cause, effect in product(sorted(_named(rule.cause, window)), sorted(_named(rule.effect, window)))
        if cause != effect
    ]
    for rule in settings.forbidden:
        causes, effects = (_with_unmeasured(_named(end, window), window) for end in (rule.cause, rule.effect))
        arrows = [arrow for arrow in arrows if not (arrow.cause in causes and arrow.effect in effects)]
    return arrows + required


def _with_unmeasured(keys: set[Key], window: Window) -> set[Key]:
    """Also those entities' symptoms that no series measures, by which a path could go round the rule."""
    measured = {Key(one.entity, role(one)) for one in window.series}
    return keys | ({Key(key.entity, kind) for key in keys for kind in (*SYMPTOMS, DOWN)} - measured)


def _named(pattern: str, window: Window) -> set[Key]:
    from rca_agent.learning.knowledge import matches  # slow to import, and most settings have no rules

    series = [one for one in window.series if one.kind not in (VANISHED, APPEARED)]
    own, shared = [one.name for one in series], [one.shared_name for one in series]
    named = compress(series, matches(pattern, own) | matches(pattern, shared))
    return {Key(one.entity, role(one)) for one in named}
