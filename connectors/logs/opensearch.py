"""OpenSearch and Elasticsearch. Queries are in Lucene's syntax, which their web interfaces also take."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from functools import cached_property
from itertools import chain
from typing import Any
from urllib.parse import quote, urlencode

import msgspec

from connectors.errors import InputError
from connectors.http.client import Budget
from connectors.logs import parsing
from connectors.logs.filters import Filter
from connectors.logs.model import LogEntry, Period, Subject
from connectors.logs.naming import name_patterns
from connectors.logs.settings import LogSettings
from connectors.logs.store import PAGE_BYTES, SHORT_LINE, Store, milliseconds


def _resource(*attributes: str) -> Iterator[str]:
    """Yields the field names that the Collector's exporters and Data Prepper give to resource attributes."""
    for name in attributes:
        yield from (name, f"resource.{name}", f"resource.attributes.{name}")
        yield f"resource.attributes.{name.replace('.', '@')}"


# As Filebeat, Elastic Agent, Fluent Bit, Fluentd, Vector, Data Prepper and the OpenTelemetry Collector write.
_SERVICE_FIELDS = (
    "kubernetes.deployment.name", "kubernetes.statefulset.name", "kubernetes.daemonset.name",
    *_resource("k8s.deployment.name", "k8s.statefulset.name", "k8s.daemonset.name"),
    "kubernetes.pod.name", "kubernetes.pod_name", *_resource("k8s.pod.name"),
    *_resource("service.name"), "serviceName", "service_name", "service", "app", "kubernetes.labels.app",
    "kubernetes.container.name", "kubernetes.container_name", *_resource("k8s.container.name"),
    "container.labels.com_docker_compose_service", *_resource("container.name"), "container_name",
    "systemd.unit", "_SYSTEMD_UNIT", "SYSTEMD_UNIT",
)  # fmt: skip
_NODE_FIELDS = (
    *_resource("host.name"), "host.hostname", "hostname", "host", "_HOSTNAME",
    "kubernetes.node.name", "kubernetes.host", *_resource("k8s.node.name"),
)  # fmt: skip
_NAMESPACE_FIELDS = (
    "kubernetes.namespace", "kubernetes.namespace_name", "kubernetes.pod_namespace",
    *_resource("k8s.namespace.name"),
)  # fmt: skip
_CONTENT_FIELDS = (
    *parsing.MESSAGE_FIELDS, *parsing.LEVEL_FIELDS, *parsing.STATUS_FIELDS, *chain(*parsing.DETAIL_FIELDS),
)  # fmt: skip
_KEYWORDS = {"keyword", "constant_keyword", "wildcard"}
_SEARCHABLE = {*_KEYWORDS, "text", "match_only_text", "long", "integer", "short"}
_LENIENT = {"ignore_unavailable": "true", "allow_no_indices": "true"}
# A Painless script that copies a document and truncates its long strings.
_SHORTEN = """
def cut(def value, int most) {
  if (value instanceof String && value.length() > most) return value.substring(0, most);
  if (value instanceof List) return value.isEmpty() ? null : cut(value[0], most);
  if (!(value instanceof Map)) return value;
  Map copy = new HashMap();
  for (def entry : value.entrySet()) copy.put(entry.getKey(), cut(entry.getValue(), most));
  return copy;
}
return cut(params._source, params.most);
"""


class _Capabilities(msgspec.Struct):
    fields: dict[str, dict[str, Any]]


class _Hit(msgspec.Struct):
    sort: tuple[float]
    source: dict[str, Any] = msgspec.field(name="_source", default_factory=dict)
    fields: dict[str, Any] = {}


class _Total(msgspec.Struct):
    value: int


class _Hits(msgspec.Struct):
    hits: list[_Hit]
    total: _Total | None = None


class _Shards(msgspec.Struct):
    failed: int = 0


class _Found(msgspec.Struct):
    hits: _Hits
    timed_out: bool = False
    shards: _Shards = msgspec.field(name="_shards", default_factory=_Shards)


class OpenSearch(Store):
    max_query_length = 15_000  # keeps it under Lucene's 1,024 clauses

    def __init__(self, settings: LogSettings, budget: Budget) -> None:
        super().__init__(settings, "OpenSearch" if settings.type == "opensearch" else "Elasticsearch", budget)
        self._index = "/" + quote(settings.index, safe="*,:")
        self._content = (*filter(None, [settings.message_field]), *_CONTENT_FIELDS)

    def check(self, period: Period) -> str:
        if not (known := [field for field in self.fields(Subject("")) if self._is_keyword(field)]):
            return "answers, but none of its keyword fields is known to name a service; set entity_fields"
        lines = self.count(" AND ".join(self._match_clauses() or ["*"]), period)
        return f"answers with {lines:,} recent lines, and names services by {', '.join(known)}"

    def fields(self, subject: Subject) -> Sequence[str]:
        return self.settings.entity_fields or (_NODE_FIELDS if subject.is_node else _SERVICE_FIELDS)

    def selector(self, subject: Subject, period: Period) -> str | None:
        scope = self._match_clauses()
        for field in filter(self._is_keyword, _NAMESPACE_FIELDS if subject.namespace else ()):
            own = self._equals(field, _phrase(subject.namespace or ""))
            scope.append(f"NOT (_exists_:{_escape(field)} AND NOT {own})")
        for attempt in name_patterns(list(filter(self._is_keyword, self.fields(subject))), subject.name):
            for field, pattern in attempt.items():
                name = _phrase(subject.name) if pattern.is_plain else _regex(pattern.regex(_escape_regex))
                selector = " AND ".join([self._equals(field, name), *scope])
                if self.count(selector, period):
                    return selector
        return None

    def query(self, selector: str, lines: Filter) -> str:
        def has_all(phrases: Iterable[str]) -> list[str]:
            return [_in_any(self._searched, _phrase(phrase)) for phrase in phrases]

        clauses = [selector, *has_all(lines.phrases)]
        if words := lines.any_word:
            # A level is often a keyword, whose case counts.
            variants = [*words, *(word.upper() for word in words if word in ("error", "fatal", "critical"))]
            clauses.append(_in_any(self._searched, f"({' OR '.join(map(_phrase, variants))})"))
        clauses += [f"NOT ({' AND '.join(has_all(phrases))})" for phrases in lines.without]
        return " AND ".join(clauses)

    def count(self, query: str, period: Period) -> int:
        total = self._search(query, period, size=0, track_total_hits=True).total
        return total.value if total else 0

    def link(self, query: str, period: Period) -> str:
        if not self.settings.ui_url:
            body = json.dumps({"query": self._within(query, period), "size": 100})
            asked = urlencode({"source": body, "source_content_type": "application/json"})
            return f"{self.settings.address}{self._index}/_search?{asked}"
        start, end = (
            _rison(
                datetime.fromtimestamp(time, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
            )
            for time in (period.start, period.end)
        )
        state = f"_g=(time:(from:{start},to:{end}))&_a=(query:(language:lucene,query:{_rison(query)}))"
        return f"{self.settings.ui_url}/app/discover#/?{state}"

    def _match_clauses(self) -> list[str]:
        return [self._equals(field, _phrase(value)) for field, value in self.settings.match.items()]

    def _read(self, query: str, period: Period, limit: int, shorten: bool) -> list[LogEntry]:
        # Without `numeric_type`, a field in nanoseconds would sort, and so be returned, in those.
        order = {self.settings.time_field: {"order": "asc", "numeric_type": "date", "unmapped_type": "date"}}
        script = {"script": {"source": _SHORTEN, "params": {"most": SHORT_LINE}}}
        content = {"script_fields": {"short": script}} if shorten else {"_source": self._searched}
        found = self._search(query, period, size=limit, sort=[order], track_total_hits=False, **content)
        return [LogEntry(hit.sort[0] / 1000, self._text(hit)) for hit in found.hits]

    def _text(self, hit: _Hit) -> str:
        """Returns the message, or a JSON line if other fields add to it."""
        record = {
            key.removeprefix("short."): value for key, value in parsing.flattened(hit.source or hit.fields)
        }
        if self.settings.message_field in record:
            record["message"] = record.pop(self.settings.message_field)
        kept = {field: record[field] for field in _CONTENT_FIELDS if field in record}
        is_blank = "" in hit.source.values()
        if not (is_blank or kept.keys() - {*parsing.LEVEL_FIELDS}):
            self.warnings.add("some lines have no message in a known field; set message_field under logs")
        if len(kept) == 1 and kept.keys() & parsing.MESSAGE_FIELDS:
            return kept.popitem()[1]
        return json.dumps(kept, ensure_ascii=False)

    def _search(self, query: str, period: Period, **options: Any) -> _Hits:
        seconds = f"{int(self.client.budget.seconds_left) + 1}s"  # so that the server, too, gives up
        body = {"query": self._within(query, period), "timeout": seconds, **options}
        found = self.client.post(f"{self._index}/_search", _Found, body, _LENIENT, PAGE_BYTES)
        if found.timed_out or found.shards.failed:
            self.warnings.add("some shards failed or did not answer in time")
        return found.hits

    def _within(self, query: str, period: Period) -> dict[str, Any]:
        start, end = milliseconds(period)
        between = {self.settings.time_field: {"gte": start, "lt": end, "format": "epoch_millis"}}
        # Lenient, since a word is also looked for in fields that hold numbers.
        return {"bool": {"filter": [{"range": between}, {"query_string": {"query": query, "lenient": True}}]}}

    @cached_property
    def _types(self) -> dict[str, set[str]]:
        """The types of the relevant fields. A field may have a different type in each index."""
        settings = self.settings
        names = (
            *(settings.entity_fields or (*_SERVICE_FIELDS, *_NODE_FIELDS)),
            *_NAMESPACE_FIELDS,
            *settings.match,
        )
        # A `*` also finds the keyword under a text field, and keeps the request line short.
        patterns = (re.sub(r"^resource\..*name$", "resource.*name", name) + "*" for name in names)
        asked = ",".join(dict.fromkeys([settings.time_field, *self._content, *patterns]))
        found = self.client.get(f"{self._index}/_field_caps", _Capabilities, {"fields": asked, **_LENIENT})
        needed = {settings.time_field: "time_field", settings.message_field: "message_field"}
        for field, setting in (needed | dict.fromkeys(settings.match, "match")).items():
            if field and field not in found.fields:
                raise InputError(
                    f"{settings.address} has no index {settings.index} with the field {field}. "
                    f"Check index and {setting} under logs."
                )
        if not found.fields[settings.time_field].keys() & {"date", "date_nanos", "long"}:
            raise InputError(f"the field {settings.time_field} is not a date. Check time_field under logs.")
        return {field: set(types) for field, types in found.fields.items()}

    @cached_property
    def _searched(self) -> list[str]:
        fields = [
            field for field in dict.fromkeys(self._content) if self._types.get(field, set()) & _SEARCHABLE
        ]
        if not set(fields) - {*parsing.LEVEL_FIELDS, *parsing.STATUS_FIELDS}:
            raise InputError(
                f"no known field of {self.settings.index} holds the line. Set message_field under logs."
            )
        return fields

    def _is_keyword(self, field: str) -> bool:
        """Whether the field can be matched exactly. In a text field, `cart` would also find `cart-db`."""
        return any(self._types.get(name, set()) & _KEYWORDS for name in (field, f"{field}.keyword"))

    def _equals(self, field: str, value: str) -> str:
        """Returns a clause that matches the field exactly. `value` must be in Lucene's syntax already."""
        name = _escape(field)
        if f"{field}.keyword" not in self._types:
            return f"{name}:{value}"
        if not self._types.get(field, set()) & _KEYWORDS:
            return f"{name}.keyword:{value}"
        # It is a keyword in some indices, and text with a keyword under it in others.
        return f"({name}.keyword:{value} OR ({name}:{value} AND NOT _exists_:{name}.keyword))"


def _in_any(fields: Sequence[str], value: str) -> str:
    clauses = " OR ".join(f"{_escape(field)}:{value}" for field in fields)
    return f"({clauses})" if len(fields) > 1 else clauses


def _phrase(text: str) -> str:
    return '"' + re.sub(r'["\\]', r"\\\g<0>", text) + '"'


def _escape(field: str) -> str:
    return re.sub(r"[/-]", r"\\\g<0>", field)


def _regex(expression: str) -> str:
    return "/" + expression.replace("/", r"\/") + "/"


def _escape_regex(text: str) -> str:
    """Escapes with brackets, since a backslash before the closing slash would escape that slash."""
    return re.sub(r"[^\w/-]", lambda special: f"[\\{special[0]}]", text)


def _rison(text: str) -> str:
    """Quotes a string in Rison, the notation of Discover's URLs."""
    return quote("'" + re.sub(r"[!']", r"!\g<0>", text) + "'", safe="':!")
