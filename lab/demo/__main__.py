"""`python -m lab.demo`: record the incident of `rca-agent demo` anew. It takes about seven minutes."""

import re
import shutil
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import pandas as pd

from connectors.context import Origin
from connectors.names import format_series, parse_series
from connectors.prometheus.api.client import Client
from connectors.prometheus.api.matrix import Grid, labels_of
from connectors.prometheus.settings import PrometheusSettings
from connectors.protocol import Batch
from connectors.sources import connect
from lab.demo.shop import Shop, open_shop
from lab.process import wait_for
from rca_agent.demo import ALERT, FIRING_SECONDS
from rca_agent.demo.recorded_sources import LOGS, RECORDING, TERMS
from rca_agent.details.terms import terms_of
from rca_agent.evaluation.cases import write_case

FAULT, KIND, SERVICE = "rescan", "cpu", "ledger"
WARM_UP_SECONDS, QUIET_SECONDS = 15, 360


def record() -> None:
    with tempfile.TemporaryDirectory() as scratch, open_shop(Path(scratch)) as shop:
        settings = PrometheusSettings(url=shop.prometheus.url)
        source = connect([settings])
        time.sleep(WARM_UP_SECONDS + QUIET_SECONDS)
        onset = round(time.time())
        with shop.fault(FAULT, SERVICE):
            [alert] = wait_for(source.firing_alerts, "the alert", seconds=120)
            time.sleep(FIRING_SECONDS)
            stretch = onset - QUIET_SECONDS, time.time(), source.step()
            batch, alerting = source.fetch(*stretch), source.alerting_series(alert.labels, None, *stretch)
        terms = _terms(Client(settings), batch, Grid.within(*stretch))
        logs = _logs(shop, stretch[0])
    assert alerting and ALERT.items() <= alert.labels.items()
    [target] = alerting.frame.columns
    frame = batch.frame.assign(**{target: alerting.frame[target]})
    origins = batch.context.origins | alerting.context.origins
    context = replace(batch.context, origins={name: Origin(each.query) for name, each in origins.items()})
    shutil.rmtree(RECORDING, ignore_errors=True)
    write_case(
        RECORDING,
        Batch(_short(frame), context),
        id="shop",
        target=target,
        cause=SERVICE,
        onset=onset,
        fault=KIND,
    )
    _short(terms).to_csv(TERMS)
    logs.to_csv(LOGS, index=False)


def _short(frame: pd.DataFrame) -> pd.DataFrame:
    """Five digits keep the package small."""
    return frame.map(lambda value: float(f"{value:.5g}"))


def _terms(client: Client, batch: Batch, grid: Grid) -> pd.DataFrame:
    """What each series of a service adds up, with all its labels."""
    columns = {}
    for series, origin in batch.context.origins.items():
        for terms in terms_of(origin.query)[:1] if "service" in parse_series(series)[1] else ():
            for term, query in (("numerator", terms.numerator), ("denominator", terms.denominator)):
                if query:
                    matrix = client.range(query, grid)
                    for key, values in zip(matrix.keys, matrix.values, strict=True):
                        columns[series, term, format_series("", labels_of(key))] = values
    return pd.DataFrame(columns, grid.times())


def _logs(shop: Shop, start: float) -> pd.DataFrame:
    lines = [
        (float(match[1]), name, match[2])
        for name, server in shop.services.items()
        for match in re.finditer(r"^(\d+\.\d+) (.*)", server.log.read_text(), re.MULTILINE)
    ]
    return pd.DataFrame(
        sorted(line for line in lines if line[0] >= start), columns=["time", "service", "text"]
    )


if __name__ == "__main__":
    record()
