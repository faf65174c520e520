"""Kernels compile once, wherever the package is installed."""

import os
import subprocess
import sys

SCRIPT = """
from rca_agent.discovery.jit import kernel

@kernel
def double(x):
    return 2 * x

assert double(2) == 4
print(sum(double.stats.cache_hits.values()))
"""


def cache_hits(folder, home):
    (folder / "kernels.py").write_text(SCRIPT)
    os.utime(folder / "kernels.py", (0, 0))
    (folder / "__pycache__").touch()  # a file in its place stops even root from writing there
    environment = {k: v for k, v in os.environ.items() if k not in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME")}
    return int(
        subprocess.check_output(
            [sys.executable, folder / "kernels.py"], env=environment | {"HOME": str(home)}
        )
    )


def test_a_read_only_install_caches_in_the_home_directory(tmp_path):
    assert [cache_hits(tmp_path, tmp_path / "home") for _ in range(2)] == [0, 1]


def test_kernels_run_with_nowhere_to_cache(tmp_path):
    assert cache_hits(tmp_path, os.devnull) == 0
