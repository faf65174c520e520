"""What a command loads and sets in its process."""

import subprocess
import sys

from rca_agent.demo import RECORDING

SCRIPT = """
import atexit, gc, sys
from rca_agent.cli import main

atexit.register(lambda: print(gc.get_threshold()[0], *sys.modules, file=sys.stderr))
main()
"""


def run(*arguments):
    """The collector's threshold, and the modules that were loaded."""
    done = subprocess.run([sys.executable, "-c", SCRIPT, *arguments], capture_output=True, check=True)
    threshold, *modules = done.stderr.decode().splitlines()[-1].split()
    return int(threshold), set(modules)


def test_analyze_loads_no_slow_library_that_it_can_do_without():
    _, modules = run("analyze", RECORDING / "shop.csv.gz")
    assert "numba" in modules
    assert not modules & {"fastapi", "jinja2", "networkx", "requests", "rich", "scipy.stats", "statsmodels"}


def test_only_short_commands_put_off_garbage_collection():
    (short, modules), (daemon, _) = run("analyze", "--help"), run("serve", "--help")
    assert short > 100 * daemon
    assert "numpy" not in modules
