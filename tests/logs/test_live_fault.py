"""From a fault in real software, through OpenSearch and the daemon, to the stored incident."""

import json
import subprocess
import sys
from pathlib import Path

from lab.programs import find
from lab.rig.sandbox import require_root


def test_the_real_error_comes_first_and_the_chatty_lines_do_not_appear(tmp_path):
    require_root()
    for program in ("haproxy", "postgres", "pgbouncer-exporter", "opensearch"):
        find(program)
    command = [sys.executable, "-m", "tests.logs.live_stack", tmp_path]
    subprocess.run(command, cwd=Path(__file__).parents[2], check=True, timeout=900)

    live = json.loads((tmp_path / "live.json").read_text())
    [shop] = (logs["comparison"] for logs in live["report"]["details"]["logs"] if logs["entity"] == "shop")
    first = shop["patterns"][0]
    assert first["example"] == "psycopg_pool.PoolTimeout: couldn't get a connection after 2.00 sec"
    assert (first["is_new"], first["exact"]) == (True, True)
    assert first["first_time"] > live["began"]
    assert 0 < first["count"] <= live["log"].count(first["example"])
    assert live["log"].count(" 200\n") > 300
    assert not [pattern for pattern in shop["patterns"] if pattern["template"].endswith(" 200")]
