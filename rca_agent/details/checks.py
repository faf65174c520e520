"""Checks that the stores of logs and traces respond, for `rca-agent check` and the status page."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

from connectors.errors import RcaError
from connectors.logs.search import check_logs
from connectors.traces.store import check_traces
from rca_agent.config import Config


@dataclass(frozen=True)
class StoreCheck:
    holds: str  # "logs" or "traces"
    address: str
    answers: bool
    remark: str  # what it holds, or why it cannot be read


def check_stores(config: Config) -> list[StoreCheck]:
    checks = [("logs", config.logs.address, partial(check_logs, config.logs))] if config.logs else []
    if config.traces:
        checks.append(("traces", config.traces.address, partial(check_traces, config.traces)))
    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(lambda check: _checked(*check), checks))


def _checked(holds: str, address: str, check: Callable[[], str]) -> StoreCheck:
    try:
        return StoreCheck(holds, address, True, check())
    except RcaError as error:
        return StoreCheck(holds, address, False, str(error))
