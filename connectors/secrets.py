"""Passwords and tokens that are kept in files."""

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
            f"cannot read {path}: {error.strerror}. Check the path and its permissions."
        ) from None
