"""The settings and learned graph that a daemon analysed a case with, and the file that stores them."""

import gzip
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from connectors.errors import InputError
from connectors.files.content import about, read_bytes
from rca_agent.config.analysis import AnalysisSettings, analysis_settings
from rca_agent.scheduled import Learned


@dataclass(frozen=True)
class Setup:
    """The inputs of a daemon's analysis, other than the metrics and their context."""

    settings: AnalysisSettings
    learned: Learned | None  # None if no scheduled graph was fit for use


class _SetupFile(msgspec.Struct):
    settings: dict[str, Any]
    learned: Learned | None


def write_setup(path: Path, setup: Setup) -> None:
    settings = setup.settings.model_dump(mode="json", exclude_defaults=True)
    content = _SetupFile(settings, setup.learned)
    path.write_bytes(gzip.compress(msgspec.json.encode(content), compresslevel=1))


def read_setup(path: Path) -> Setup:
    with about(path):
        try:
            content = msgspec.json.decode(read_bytes(path), type=_SetupFile)
        except (msgspec.DecodeError, RecursionError) as error:
            raise InputError(f"{error}. Export the case again, or remove its `setup`.") from error
        return Setup(analysis_settings(content.settings), content.learned)
