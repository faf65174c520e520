"""`python -m lab.demo`: record the incident of `rca-agent demo` anew. It takes about seven minutes."""

import shutil
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from connectors.context import Origin
from connectors.prometheus.settings import PrometheusSettings
from connectors.protocol import Batch
from connectors.sources import connect
from lab.demo.shop import open_shop
from lab.process import wait_for
from rca_agent.demo import ALERT, FIRING_SECONDS, RECORDING
from rca_agent.evaluation.cases import write_case

FAULT, SERVICE = "cpu", "ledger"
WARM_UP_SECONDS, QUIET_SECONDS = 15, 360


def record() -> None:
    with tempfile.TemporaryDirectory() as scratch, open_shop(Path(scratch)) as shop:
        source = connect([PrometheusSettings(url=shop.prometheus.url)])
        time.sleep(WARM_UP_SECONDS + QUIET_SECONDS)
        onset = round(time.time())
        with shop.fault(FAULT, SERVICE):
            [alert] = wait_for(source.firing_alerts, "the alert", seconds=120)
            time.sleep(FIRING_SECONDS)
            stretch = onset - QUIET_SECONDS, time.time(), source.step()
            batch, alerting = source.fetch(*stretch), source.alerting_series(alert.labels, None, *stretch)
    assert alerting and ALERT.items() <= alert.labels.items()
    [target] = alerting.frame.columns
    frame = batch.frame.assign(**{target: alerting.frame[target]})
    short = frame.map(lambda value: float(f"{value:.5g}"))  # keeps the package small
    origins = batch.context.origins | alerting.context.origins
    context = replace(batch.context, origins={name: Origin(each.query) for name, each in origins.items()})
    shutil.rmtree(RECORDING, ignore_errors=True)
    write_case(
        RECORDING, Batch(short, context), id="shop", target=target, cause=SERVICE, onset=onset, fault=FAULT
    )


if __name__ == "__main__":
    record()
