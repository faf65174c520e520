"""Passwords and tokens that are kept in files."""

import os
from pathlib import Path

from pydantic import SecretStr

from connectors.errors import InputError


def current_secret(given: SecretStr | None, file: Path | None) -> str:
    """Of a setting and its `_file` twin; empty if neither is set."""
    return read_secret(file) if file else given.get_secret_value() if given else ""


def read_secret(path: Path) -> str:
    """Without the byte-order mark and the line end that editors add. No error quotes the content."""
    try:
        return path.read_text(encoding="utf-8-sig", errors="replace").strip()
    except OSError as error:
        raise InputError(
            f"cannot read {_shown(path)}: {error.strerror}. Check the path and its permissions."
        ) from None


def _shown(path: Path) -> str:
    """People put the secret itself where its file belongs, so a path is quoted only if it leads somewhere."""
    folder = next((parent for parent in path.parents[:-1] if os.path.isdir(parent)), None)
    if folder == path.parent or os.path.lexists(path):
        return str(path)
    return f"the file{f' under {folder}' if folder else ''} that a secret's `_file` setting names"
