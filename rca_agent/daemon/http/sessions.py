"""A browser's session: a signed cookie that names its own end. Only sign-outs need remembering."""

import hmac
import logging
import time
from contextlib import suppress
from pathlib import Path

from rca_agent.daemon.health.logs import log

COOKIE = "rca_agent_session"
SESSION_SECONDS = 7 * 86_400


def is_token(text: str, token: str) -> bool:
    return hmac.compare_digest(text.strip().encode(), token.encode())


def session(token: str, expires: str) -> str:
    """The cookie's value. It does not reveal the token, and ends when the token changes."""
    return f"{expires}.{hmac.new(token.encode(), f'session {expires}'.encode(), 'sha256').hexdigest()}"


class Sessions:
    """They stay out of the database, so that people can sign in to read what is wrong with it."""

    def __init__(self, directory: Path) -> None:
        self._file = directory / "signed-out"
        self._ended: set[str] = set()  # by their expiry, which is exact enough to tell them apart
        with suppress(FileNotFoundError):
            self._ended.update(self._file.read_text(errors="replace").split())

    def begin(self, token: str) -> str:
        return session(token, str(time.time() + SESSION_SECONDS))

    def is_valid(self, cookie: str, token: str) -> bool:
        expires = _expiry(cookie)
        return is_token(cookie, session(token, expires)) and _is_ahead(expires) and expires not in self._ended

    def end(self, cookie: str) -> None:
        self._ended = set(filter(_is_ahead, {*self._ended, _expiry(cookie)}))
        draft = self._file.with_suffix(".new")
        try:
            draft.write_text("\n".join(self._ended))
            draft.replace(self._file)
        except OSError as error:
            log("a sign-out will last only until a restart", logging.WARNING, error=error.strerror)


def _expiry(cookie: str) -> str:
    return cookie.rpartition(".")[0]


def _is_ahead(expires: str) -> bool:
    with suppress(ValueError):
        return float(expires) > time.time()
    return False
