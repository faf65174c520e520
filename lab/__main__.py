"""Run the lab by hand: a quiet stretch, then a fault if one is named. It stops by itself."""

import argparse
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from lab.programs import MissingProgram
from lab.shop import CALLS, FAULTS, open_shop


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m lab", description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--fault", choices=FAULTS, help="what goes wrong")
    parser.add_argument("--service", choices=CALLS, default="ledger", help="where it goes wrong")
    parser.add_argument("--quiet", type=int, default=180, metavar="SECONDS", help="time before the fault")
    parser.add_argument("--lasting", type=int, default=120, metavar="SECONDS", help="length of the fault")
    parser.add_argument("--webhook", default=None, metavar="URL", help="where Alertmanager sends alerts")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder, open_shop(Path(folder), options.webhook) as shop:
        print(f"Prometheus    {shop.prometheus.url}\nAlertmanager  {shop.alertmanager.url}", flush=True)
        time.sleep(options.quiet)
        if options.fault:
            print(f"Fault         {options.fault} in {options.service}", flush=True)
            with shop.fault(options.fault, options.service):
                time.sleep(options.lasting)


if __name__ == "__main__":
    try:
        with suppress(KeyboardInterrupt):
            main()
    except MissingProgram as missing:
        sys.exit(f"{missing}, or run `python -m lab.unpack`.")
