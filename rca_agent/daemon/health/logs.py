"""One line for each event. Values are quoted, so that no label can forge a line or drive a terminal."""

import json
import logging
import re
from collections.abc import Mapping

from rca_agent.daemon.incident import utc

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
        return json.dumps(line, default=str) if self._as_json else _logfmt(line)


def _logfmt(line: Mapping[str, object]) -> str:
    texts = ((key, str(value)) for key, value in line.items() if value is not None)
    return " ".join(
        f"{key}={text if re.fullmatch(r'[-+./:A-Za-z0-9_]+', text) else json.dumps(text)}"
        for key, text in texts
    )


def log_to_stderr(log_format: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(as_json=log_format == "json"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    _logger.setLevel(logging.INFO)
    logging.getLogger("apscheduler").setLevel(logging.ERROR)  # it warns of every run that overlaps a slow one
