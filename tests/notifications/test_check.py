import subprocess
import sys

from lab.process import free_address


def test_check_refuses_a_channel_with_which_the_daemon_would_not_start(tmp_path):
    config = tmp_path / "config.yaml"
    config.write_text("notifications: {slack: {token_file: no-such-token, channel: ops}}")
    command = [sys.executable, "-m", "rca_agent", "check", "--config", config, "--prometheus", free_address()]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 2
    assert "No such file" in result.stderr
