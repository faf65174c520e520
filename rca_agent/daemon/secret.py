"""The secret that clients must show."""

import os
from pathlib import Path

from connectors.errors import InputError
from connectors.hosts import is_loopback
from connectors.secrets import read_secret
from rca_agent.config.daemon import DaemonSettings

VARIABLE = "RCA_AGENT_TOKEN"


def read_token(file: Path | None) -> str | None:
    token = read_secret(file) if file else os.environ.get(VARIABLE, "").strip()
    if (file and not token) or not (token.isascii() and token.isprintable()):
        raise InputError(
            f"{file or VARIABLE} must hold one line of ASCII, such as `openssl rand -hex 24` prints."
        )
    return token or None


def required_token(settings: DaemonSettings) -> str | None:
    """Raises if the daemon would be open to the network by accident."""
    token = read_token(settings.token_file)
    if token is None and not settings.allow_unauthenticated and not is_loopback(settings.address[0]):
        raise InputError(
            f"listening on {settings.listen} needs a token. Set {VARIABLE} or daemon.token_file, "
            "or set daemon.allow_unauthenticated if something else guards the daemon."
        )
    return token
