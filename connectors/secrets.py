"""Passwords and tokens that are kept in files."""

from pathlib import Path

from connectors.errors import InputError


def read_secret(path: Path) -> str:
    """Without the byte-order mark and the line end that editors add. No error quotes the content."""
    try:
        return path.read_text(encoding="utf-8-sig", errors="replace").strip()
    except OSError as error:
        raise InputError(
            f"cannot read {path}: {error.strerror}. Check the path and its permissions."
        ) from None
