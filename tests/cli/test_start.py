"""What a command loads and sets in its process."""

import subprocess
import sys
import tomllib
from pathlib import Path

from rca_agent.demo import RECORDING

SCRIPT = """
import atexit, gc, sys
from rca_agent.cli import main

atexit.register(lambda: print(gc.get_threshold()[0], *sys.modules, file=sys.stderr))
main()
"""


def run(*arguments):
    """The collector's threshold, and the modules that were loaded."""
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT, *arguments], input=b"", capture_output=True, check=True
    )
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


def test_the_version_is_that_of_the_package():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    printed = subprocess.check_output([sys.executable, "-m", "rca_agent", "--version"], text=True)
    assert printed == f"rca-agent {project['version']}\n"


def test_a_client_of_the_daemon_loads_no_numerical_library():
    _, modules = run("mcp")
    assert {"mcp", "rca_agent.daemon.interfaces.client"} <= modules and not modules & {"numpy", "pandas"}
