"""Passwords and tokens that are kept in files."""

import os
from pathlib import Path

from pydantic import SecretStr

from connectors.errors import InputError


def current_secret(given: SecretStr | None, file: Path | None) -> str:
    """Return the secret from its file if one is set, else from the setting, else an empty string."""
    return read_secret(file) if file else given.get_secret_value() if given else ""


def read_secret(path: Path) -> str:
    """Read a secret without the byte-order mark and line end that editors add. No error quotes it."""
    try:
        return path.read_text(encoding="utf-8-sig", errors="replace").strip()
    except OSError as error:
        raise InputError(
            f"cannot read {_shown(path)}: {error.strerror}. Check the path and its permissions."
        ) from None


def _shown(path: Path) -> str:
    """Describe a path for an error message.

    People paste the secret itself where its file belongs, so the path is quoted only if it or its folder
    exists.
    """
    folder = next((parent for parent in path.parents[:-1] if os.path.isdir(parent)), None)
    if folder == path.parent or os.path.lexists(path):
        return str(path)
    return f"the file{f' under {folder}' if folder else ''} that a secret's `_file` setting names"
