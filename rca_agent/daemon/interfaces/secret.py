"""The tokens that clients authenticate with, and the role that each grants."""

import hmac
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from connectors.errors import InputError
from connectors.hosts import is_loopback
from connectors.secrets import read_secret
from rca_agent.config.daemon import DaemonSettings

Role = Literal["full", "read", "send"]
Tokens = Mapping[Role, str]

VARIABLE = "RCA_AGENT_TOKEN"


def read_token(file: Path | None, variable: str = VARIABLE) -> str | None:
    token = read_secret(file) if file else os.environ.get(variable, "").strip()
    if (file and not token) or not (token.isascii() and token.isprintable()):
        raise InputError(
            f"{file or variable} must hold one line of ASCII, such as `openssl rand -hex 24` prints."
        )
    return token or None


def _token_sources(settings: DaemonSettings) -> dict[Role, tuple[Path | None, str]]:
    return {
        "full": (settings.token_file, VARIABLE),
        "read": (settings.read_token_file, "RCA_AGENT_READ_TOKEN"),
        "send": (settings.send_token_file, "RCA_AGENT_SEND_TOKEN"),
    }


def has_tokens(settings: DaemonSettings) -> bool:
    """Whether any token is configured. The files are not read, since only the daemon may be allowed to."""
    return any(file or read_token(None, variable) for file, variable in _token_sources(settings).values())


def required_tokens(settings: DaemonSettings) -> Tokens:
    """Reads the tokens. Refuses to expose the daemon without one, or to give two roles the same token."""
    tokens = {
        role: token for role, source in _token_sources(settings).items() if (token := read_token(*source))
    }
    if not tokens and not settings.allow_unauthenticated and not is_loopback(settings.address[0]):
        raise InputError(
            f"listening on {settings.listen} needs a token. Set {VARIABLE} or daemon.token_file, "
            "or set daemon.allow_unauthenticated if something else controls access."
        )
    if len(set(tokens.values())) < len(tokens):
        raise InputError("two of the daemon's tokens are the same. Make each with `openssl rand -hex 24`.")
    return tokens


def role_of(presented: str, tokens: Tokens) -> Role | None:
    text = presented.strip().encode()
    return next((role for role, token in tokens.items() if hmac.compare_digest(text, token.encode())), None)
