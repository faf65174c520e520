"""Structured logging, one line per event. Values are quoted, so that a label cannot forge a line."""

import json
import logging
import re
from collections import Counter
from collections.abc import Hashable, Mapping
from typing import TextIO

from rca_agent.daemon.incident import utc

_BYTES_PER_MINUTE = 16 * 1024
_MAX_VALUE_LENGTH = 8 * 1024

_logger = logging.getLogger("rca_agent")


def log(
    message: str, level: int = logging.INFO, failure: BaseException | None = None, **fields: object
) -> None:
    _logger.log(level, message, exc_info=failure, extra={"fields": fields})


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": utc(record.created).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "msg": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            line["trace"] = self.formatException(record.exc_info)
        line = {key: _truncate(value) for key, value in line.items()}
        return json.dumps(line, default=str) if self._as_json else _logfmt(line)


def _logfmt(line: Mapping[str, object]) -> str:
    texts = ((key, str(value)) for key, value in line.items() if value is not None)
    return " ".join(
        f"{key}={text if re.fullmatch(r'[-+./:A-Za-z0-9_]+', text) else json.dumps(text)}"
        for key, text in texts
    )


class _RateLimitedHandler(logging.StreamHandler[TextIO]):
    """Limits the bytes per minute of each kind of line. The next line written says how many were dropped."""

    def __init__(self) -> None:
        super().__init__()
        self._minute = 0.0
        self._written: Counter[Hashable] = Counter()
        self._dropped: Counter[Hashable] = Counter()

    def emit(self, record: logging.LogRecord) -> None:
        if record.created // 60 != self._minute:
            self._minute, self._written = record.created // 60, Counter()
        fields, kind = getattr(record, "fields", {}), _kind(record)
        if self._written[kind] >= _BYTES_PER_MINUTE:
            self._dropped[kind] += 1
            return
        record.fields = (
            {**fields, "dropped_before": dropped} if (dropped := self._dropped.pop(kind, 0)) else fields
        )
        self._written[kind] += len(self.format(record))
        super().emit(record)


def _kind(record: logging.LogRecord) -> Hashable:
    """The key for rate limiting: our own fixed message, or the line of code for a library's varying one."""
    if record.name == _logger.name:
        return record.msg, getattr(record, "fields", {}).get("job")
    return record.pathname, record.lineno


def _truncate(value: object) -> object:
    """Keeps both ends, since a traceback says most in its last lines."""
    if isinstance(value, str) and len(value) > _MAX_VALUE_LENGTH:
        return f"{value[: _MAX_VALUE_LENGTH // 2]} ... {value[-_MAX_VALUE_LENGTH // 2 :]}"
    return value


def log_to_stderr(log_format: str) -> None:
    handler = _RateLimitedHandler()
    handler.setFormatter(_Formatter(as_json=log_format == "json"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    _logger.setLevel(logging.INFO)
    logging.getLogger("apscheduler").setLevel(logging.ERROR)  # it warns of every run that overlaps a slow one
