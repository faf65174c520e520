"""No container engine is needed to check the two scripts that the image runs."""

import os
import subprocess
import sys
from pathlib import Path

DOCKER = Path(__file__).parents[2] / "deploy/docker"


def test_a_container_starts_with_every_kernel_that_the_demo_needs(tmp_path):
    built, running = tmp_path / "built", tmp_path / "running"
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}"}
    subprocess.run(
        [sys.executable, DOCKER / "precompile.py"],
        env=environment | {"NUMBA_CACHE_DIR": str(built)},
        check=True,
    )
    environment |= {"KERNELS": str(built), "NUMBA_CACHE_DIR": str(running), "NUMBA_DEBUG_CACHE": "1"}
    for method in ("var-lingam", "pc"):
        (tmp_path / "config.yaml").write_text(f"analysis: {{method: {method}}}")
        command = [DOCKER / "entrypoint", "rca-agent", "demo", "--config", "config.yaml"]
        log = subprocess.check_output(command, env=environment, cwd=tmp_path, text=True)
        assert "[cache] data loaded" in log
        assert "[cache] data saved" not in log
