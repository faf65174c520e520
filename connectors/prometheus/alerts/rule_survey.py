"""Does a dry run of each alert rule of a source, within limits on queries and time."""

import re
import time
from fnmatch import fnmatchcase
from typing import Any

from connectors.errors import SourceError
from connectors.http.errors import Refused
from connectors.prometheus.alerts.description import FindOwner
from connectors.prometheus.alerts.dry_run import DryRun
from connectors.prometheus.api.client import Client, Rule
from connectors.prometheus.api.matrix import Grid
from connectors.prometheus.discovery.planner import QueryPlan
from connectors.prometheus.settings import PrometheusSettings, ServerSettings
from connectors.survey import RuleCheck, RuleRequest, RuleSurvey

MAX_QUERIES = 1500
MAX_SECONDS = 30.0
_QUERY_SECONDS = 10.0  # so that one slow rule leaves time for the others
_RECENT_ROWS = 4
_DEFAULT_ROWS = 720  # of the daemon's window
_ADVICE = re.compile(r"(?<=\)\.) [^()]*$")  # the advice after a server's message applies only to signals


class _BudgetError(Exception):
    """The limits are reached. This is no SourceError, because some callers ignore those."""


class _BudgetedClient(Client):
    def __init__(self, settings: ServerSettings) -> None:
        super().__init__(settings)
        self._deadline = time.monotonic() + MAX_SECONDS

    def _query(self, path: str, shape: Any, form: dict[str, str], timeout: float | None = None) -> Any:
        left = self._deadline - time.monotonic()
        if left <= 0 or self.session.requests >= MAX_QUERIES:
            raise _BudgetError
        longest = min(timeout or self._settings.timeout, _QUERY_SECONDS, max(left, 1))
        return super()._query(path, shape, form, longest)


def survey_rules(
    settings: PrometheusSettings, plan: QueryPlan, find_owner: FindOwner, now: float, request: RuleRequest
) -> RuleSurvey:
    listed, problems = _listed(settings)
    client, end = _BudgetedClient(settings), now - plan.delay
    dry_run = DryRun(
        client,
        find_owner,
        plan.metrics,
        [rule for rule, _ in listed if rule.type == "recording"],
        Grid.within(end - _RECENT_ROWS * plan.step, end, plan.step),
        Grid.within(end - max(request.window or _DEFAULT_ROWS * plan.step, plan.step), end, plan.step),
    )
    # Replicas of a server, and a proxy beside the server behind it, list the same rules.
    distinct = {
        (rule.name, rule.query, *sorted((rule.labels or {}).items())): (rule, linked)
        for rule, linked in listed
        if rule.type == "alerting" and any(fnmatchcase(rule.name, each) for each in request.only or "*")
    }
    checks = tuple(
        RuleCheck(rule.name, "ignored", reason="It is listed under daemon.incidents.ignore_alerts.")
        if rule.name in request.ignored
        else _check(dry_run, rule, linked)
        for rule, linked in distinct.values()
    )
    return RuleSurvey(settings.address, checks, tuple(problems), client.session.requests)


def _listed(settings: PrometheusSettings) -> tuple[list[tuple[Rule, bool]], list[str]]:
    """Return all rules and the errors in listing them.

    Each rule comes with whether its alerts link to its query. Those of vmalert and Grafana do not.
    """
    listed, problems = [], []
    for server in (settings, *settings.rule_servers):
        client = Client(server)
        try:
            rules = client.rules()
            linked = bool(rules) and server is settings and not client.is_victoria_metrics()
        except SourceError as error:
            problems.append(f"Alert rules cannot be listed: {error}")
        else:
            listed += [(rule, linked) for rule in rules]
    return listed, problems


def _check(dry_run: DryRun, rule: Rule, linked: bool) -> RuleCheck:
    try:
        return dry_run.of(rule, linked)
    except _BudgetError:
        reason = f"The check of rules ends after {MAX_QUERIES:,} queries or {MAX_SECONDS:g} s."
        return RuleCheck(rule.name, "unchecked", reason=reason, remedy="Choose rules with --rule.")
    except Refused as error:
        reason = f"Without its threshold, {_ADVICE.sub('', str(error))}"
        return RuleCheck(rule.name, "not_found", reason=reason, remedy="Alert on a recording rule instead.")
    except SourceError as error:
        return RuleCheck(rule.name, "unchecked", reason=str(error))
