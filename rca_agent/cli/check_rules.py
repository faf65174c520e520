"""What `rca-agent check` says of alert rules."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from connectors.survey import Outlook, RuleCheck, RuleSurvey
from rca_agent.report.words import count, listing

_HEADINGS: dict[Outlook, str] = {
    "not_found": "Its series will not be found, so the alert's labels alone will say where to look",
    "unchecked": "Not checked",
    "no_series_now": "No series to try now, which is normal if they exist only during a fault",
    "found": "Its series will be found",
    "ignored": "Ignored",
}


def rule_failures(survey: RuleSurvey) -> Iterator[str]:
    """Yields a sentence for each reason why rules failed, naming the rules."""
    yield from survey.problems
    for outlook, verdict in (("not_found", "No series will be found for"), ("unchecked", "Not checked:")):
        names = defaultdict(list)
        for rule in survey.rules:
            if rule.outlook == outlook:
                names[_reason_and_remedy(rule)].append(rule.name)
        for reason, same in names.items():
            alerts = "the alert" if len(set(same)) == 1 else "the alerts"
            yield f"{verdict} {alerts} {listing(list(dict.fromkeys(same)), 4)}. {reason}"


def rule_counts(surveys: Sequence[RuleSurvey]) -> str:
    rules = [rule for survey in surveys for rule in survey.rules]
    if not rules:
        return "no rules are listed, so none was checked"
    counts = Counter(rule.outlook for rule in rules)
    unknown = sum(bool(rule.unknown_metrics) for rule in rules if rule.outlook == "no_series_now")
    without_metric = f" ({unknown:,} with no such metric)" if unknown else ""
    failing = list(dict.fromkeys(rule.name for rule in rules if rule.outlook == "not_found"))
    words: dict[Outlook, str] = {
        "not_found": f"will not ({listing(failing, 4)})",
        "no_series_now": f"without series now{without_metric}, as is normal if those exist only in a fault",
        "unchecked": "not checked",
        "ignored": "ignored",
    }
    others = [f"{counts[outlook]:,} {text}" for outlook, text in words.items() if counts[outlook]]
    return "; ".join([f"{counts['found']:,} of {count(len(rules), 'rule')} will find their series", *others])


def every_rule(survey: RuleSurvey) -> Iterator[tuple[str, list[str]]]:
    """Groups the rules by outcome. Yields each group's heading, and a line for each of its rules."""
    for outlook, heading in _HEADINGS.items():
        rules = [rule for rule in survey.rules if rule.outlook == outlook]
        if rules:
            yield heading, [f"{rule.name}: {rule.series or _reason_and_remedy(rule)}" for rule in rules]


def _reason_and_remedy(rule: RuleCheck) -> str:
    return f"{rule.reason} {rule.remedy}".strip()
