"""Browser sessions. A session is a cookie signed with the token, so only sign-outs need to be stored."""

import hashlib
import logging
import time
from contextlib import suppress
from pathlib import Path

from itsdangerous import BadData, TimestampSigner

from rca_agent.daemon.health.logs import log
from rca_agent.daemon.interfaces.secret import Role, Tokens

COOKIE = "rca_agent_session"
SESSION_SECONDS = 7 * 86_400


class Sessions:
    """Sign-outs are kept in a file, so that users can still sign in when the database is broken.

    A session's id is the time at which it began, in nanoseconds.
    """

    def __init__(self, directory: Path) -> None:
        self._file = directory / "signed-out"
        self._ended: set[int] = set()
        with suppress(FileNotFoundError):
            self._ended.update(map(int, filter(bytes.isdigit, self._file.read_bytes().split())))

    def begin(self, token: str) -> str:
        """Returns the cookie's value. It does not reveal the token, and expires when the token changes."""
        return _signer(token).sign(str(time.time_ns())).decode()

    def role(self, cookie: str, tokens: Tokens) -> Role | None:
        """The role of the token that signed the cookie, or None if the session is not valid."""
        return next((role for role, token in tokens.items() if self._id(cookie, token) is not None), None)

    def end(self, cookie: str, token: str) -> None:
        if (id := self._id(cookie, token)) is None:
            return
        expired = (time.time() - SESSION_SECONDS - 1) * 1e9  # a signature's time is in whole seconds
        self._ended = {each for each in self._ended if each > expired} | {id}
        draft = self._file.with_suffix(".new")
        try:
            draft.write_text("\n".join(map(str, self._ended)))
            draft.replace(self._file)
        except OSError as error:
            log("a sign-out will last only until a restart", logging.WARNING, error=error.strerror)

    def _id(self, cookie: str, token: str) -> int | None:
        try:
            id = int(_signer(token).unsign(cookie, max_age=SESSION_SECONDS))
        except BadData:
            return None
        return None if id in self._ended else id


def _signer(token: str) -> TimestampSigner:
    return TimestampSigner(token, salt=COOKIE, key_derivation="hmac", digest_method=hashlib.sha256)
