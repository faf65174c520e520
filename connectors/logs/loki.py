"""Loki, through its HTTP API and LogQL."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any, Generic, TypeVar
from urllib.parse import urlencode

import msgspec

from connectors.errors import InputError
from connectors.http.client import Budget
from connectors.http.errors import one_line
from connectors.http.grafana import explore_url
from connectors.logs.filters import Filter, phrase_regex
from connectors.logs.model import LogEntry, Period, Subject
from connectors.logs.naming import NamePattern, name_patterns
from connectors.logs.settings import LogSettings
from connectors.logs.store import PAGE_BYTES, SHORT_LINE, Store, milliseconds

T = TypeVar("T")

# As Alloy, Promtail, the OpenTelemetry Collector, Fluent Bit, Vector and Docker's driver are usually set up.
# A pod's name comes first, since `app` and `service_name` may hold a whole application's name.
_SERVICE_LABELS = (
    "k8s_deployment_name", "k8s_statefulset_name", "k8s_daemonset_name", "pod", "k8s_pod_name", "pod_name",
    "service_name", "service", "compose_service", "app", "app_kubernetes_io_name", "container",
    "container_name", "k8s_container_name", "job", "unit",
)  # fmt: skip
_NODE_LABELS = ("host", "hostname", "host_name", "nodename", "instance", "node", "node_name", "k8s_node_name")
_NAMESPACE_LABELS = ("namespace", "k8s_namespace_name", "namespace_name")
_API = "/loki/api/v1"

# An OpenTelemetry record's attributes are structured metadata, which a reply lists among the labels.
_REASONS = ("exception_type", "error_type", "exception_message", "error_message", "error", "err")
_OTEL_LABELS = (*_REASONS, "severity_text", "severity_number", "scope_name")
# A line filter sees only the line, so this stage appends them to it.
_MARK = " ¦ "
_JOIN = '| line_format "{{__line__}}' + _MARK + " ".join(f"{{{{.{name}}}}}" for name in _REASONS) + '"'


class _Stream(msgspec.Struct):
    stream: dict[str, str]
    values: list[list[Any]]  # nanoseconds, the line, and at times its metadata


class _Sample(msgspec.Struct):
    value: tuple[float, str]


class _Result(msgspec.Struct, Generic[T]):
    result: list[T] | None


class _Answer(msgspec.Struct, Generic[T]):
    status: str
    data: T | None = None  # left out of an empty list
    warnings: list[str] | None = None


class Loki(Store):
    max_query_length = 3000  # once encoded, it must fit the 8 kB that proxies allow a URL

    def __init__(self, settings: LogSettings, budget: Budget) -> None:
        super().__init__(settings, "Loki", budget)
        self._may_have_reasons = False  # set once metadata is seen, since joining it slows a query

    def check(self, period: Period) -> str:
        labels = self._get("labels", list[str], _between(period)) or []
        known = [label for label in self.fields(Subject("")) if label in labels]
        if labels and (unknown := [label for label in self.settings.match if label not in labels]):
            raise InputError(f"no recent line has the label {unknown[0]}. Check match under logs.")
        if labels and not known:
            return "answers, but none of its labels is known to name a service; set entity_fields"
        return (
            f"answers, and names services by {', '.join(known)}" if known else "answers, with no recent lines"
        )

    def fields(self, subject: Subject) -> Sequence[str]:
        return self.settings.entity_fields or (_NODE_LABELS if subject.is_node else _SERVICE_LABELS)

    def selector(self, subject: Subject, period: Period) -> str | None:
        attempts = name_patterns(self.fields(subject), subject.name)
        return next(filter(None, (self._first_found(each, subject, period) for each in attempts)), None)

    def _first_found(
        self, patterns: Mapping[str, NamePattern], subject: Subject, period: Period
    ) -> str | None:
        fixed = [f"{label}={_quote(value)}" for label, value in self.settings.match.items()]
        matchers = {label: [_matcher(label, pattern), *fixed] for label, pattern in patterns.items()}
        asked = {"match[]": [_selector(each) for each in matchers.values()], **_between(period)}
        streams = self._get("series", list[dict[str, str]], asked) or []
        scope = [
            label for label in _NAMESPACE_LABELS if subject.namespace and any(label in s for s in streams)
        ]
        own = [
            s for s in streams if all(s.get(label, subject.namespace) == subject.namespace for label in scope)
        ]
        # The empty alternative keeps streams that lack the label.
        within = [f"{label}=~{_quote(_escape(subject.namespace or '') + '|')}" for label in scope]
        for label, pattern in patterns.items():
            if any(re.fullmatch(pattern.regex(_escape), stream.get(label, "")) for stream in own):
                return _selector([*matchers[label], *within])
        return None

    def query(self, selector: str, lines: Filter) -> str:
        stages = [
            f"|~ {_quote(phrase_regex(phrase))}" if phrase.isdigit() else f"|= {_quote(phrase)}"
            for phrase in lines.phrases
        ]
        if lines.any_word:
            stages.append(f"|~ {_quote('(?i)' + '|'.join(lines.any_word))}")
        stages += [f"!~ {_quote('(?s)' + '.*'.join(map(phrase_regex, each)))}" for each in lines.without]
        join = [_JOIN] if stages and self._may_have_reasons else []
        return " ".join([selector, *join, *stages])

    def count(self, query: str, period: Period) -> int:
        start, end = milliseconds(period)
        # A range holds its end but not its start, and a period the reverse.
        asked = {"query": f"sum(count_over_time({query} [{end - start}ms]))", "time": end * 10**6 - 1}
        data = self._get("query", _Result[_Sample], asked)
        try:
            return sum(int(float(sample.value[1])) for sample in (data and data.result) or ())
        except (ValueError, OverflowError) as error:
            raise self.client.unexpected_reply() from error

    def link(self, query: str, period: Period) -> str:
        if ui_url := self.settings.ui_url:
            return explore_url(
                ui_url, "loki", self.settings.datasource, {"expr": query}, period.start, period.end
            )
        return f"{self.settings.address}{_API}/query_range?{urlencode({'query': query, **_between(period)})}"

    def _read(self, query: str, period: Period, limit: int, shorten: bool) -> list[LogEntry]:
        is_joined = _JOIN in query
        if shorten:
            query += f' | line_format "{{{{ __line__ | trunc {SHORT_LINE} }}}}" | drop exception_stacktrace'
        asked = {"query": query, "limit": limit, "direction": "forward", **_between(period)}
        data = self._get("query_range", _Result[_Stream], asked)
        streams = (data and data.result) or ()
        self._may_have_reasons |= any(name in each.stream for each in streams for name in _OTEL_LABELS)
        try:
            return [
                _entry(int(time), str(text).partition(_MARK)[0] if is_joined else str(text), stream.stream)
                for stream in streams
                for time, text, *_ in stream.values
            ]
        except (ValueError, TypeError, OverflowError) as error:
            raise self.client.unexpected_reply() from error

    def _get(self, path: str, shape: type[T], params: dict[str, Any]) -> T | None:
        answer = self.client.get(f"{_API}/{path}", _Answer[shape], params, PAGE_BYTES)  # type: ignore[valid-type]
        if answer.status != "success":
            raise self.client.unexpected_reply()
        self.warnings.update(map(one_line, answer.warnings or ()))
        return answer.data


def _entry(nanoseconds: int, text: str, labels: Mapping[str, str]) -> LogEntry:
    reasons = (labels[name] for name in _REASONS if labels.get(name, "") not in ("", "null", "<nil>"))
    level = labels.get("severity_text") or labels.get("level", "")
    return LogEntry(nanoseconds / 10**9, text, level, ": ".join(dict.fromkeys(reasons)))


def _between(period: Period) -> dict[str, int]:
    start, end = milliseconds(period)
    return {"start": start * 10**6, "end": end * 10**6}


def _selector(matchers: Sequence[str]) -> str:
    return "{" + ", ".join(matchers) + "}"


def _matcher(label: str, pattern: NamePattern) -> str:
    if pattern.is_plain:
        return f"{label}={_quote(pattern.name)}"
    return f"{label}=~{_quote(pattern.regex(_escape))}"


def _quote(text: str) -> str:
    """Quotes a string for LogQL, which reads Go's strings and therefore also JSON's."""
    return json.dumps(text, ensure_ascii=False)


def _escape(text: str) -> str:
    return re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", text)
