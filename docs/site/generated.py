"""A MkDocs hook that replaces each `<!-- generated: NAME -->` with what the function NAME returns."""

import asyncio
import html
import inspect
import re
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any
from unittest.mock import MagicMock

import typer.main

from connectors.prometheus.profiles.loading import load_profiles
from rca_agent.cli import app
from rca_agent.config import Config
from rca_agent.config.methods import METHODS
from rca_agent.config.reference import reference
from rca_agent.daemon.interfaces.http import create_app
from rca_agent.daemon.interfaces.mcp.server import Server
from rca_agent.report.faults import FAULTS


def on_page_markdown(markdown: str, **_: object) -> str:
    return re.sub(r"<!-- generated: (\w+) -->", lambda marker: globals()[marker[1]](), markdown)


def settings() -> str:
    sections = reference().strip().split("\n\n")[1:]
    names = Config.model_fields
    return "\n".join(
        f"## {name}\n\n```yaml\n{text}\n```\n" for name, text in zip(names, sections, strict=True)
    )


def commands() -> str:
    sections = []
    for name, command in typer.main.get_command(app).commands.items():
        rows = [
            (_code(each.opts), _default(each.default), _text(each.help))
            for each in command.params
            if not each.hidden
        ]
        table = _table(["Argument or option", "Default", "Meaning"], rows)
        sections.append(f"## rca-agent {name}\n\n{inspect.cleandoc(command.help)}\n\n{table}")
    return "\n".join(sections)


def routes() -> str:
    with tempfile.TemporaryDirectory() as folder:
        service = MagicMock(config=Config(daemon={"data_dir": Path(folder)}))
        paths = create_app(service).openapi()["paths"]
    sections = ["## Every route\n"]
    for path, operations in paths.items():
        for method, operation in operations.items():
            rows = [
                (_parameter(each["name"], each["schema"]), _text(each.get("description")))
                for each in operation.get("parameters", [])
                if each["in"] == "query"
            ]
            table = _table(["Query parameter", "Meaning"], rows) if rows else ""
            sections.append(f"### `{method.upper()} {path}`\n\n{operation['description']}\n\n{table}")
    return "\n".join(sections)


def tools() -> str:
    sections = []
    for tool in asyncio.run(Server(MagicMock())._sdk.list_tools()):
        arguments = tool.input_schema["properties"].items()
        rows = [(_parameter(name, schema), _text(schema.get("description"))) for name, schema in arguments]
        sections.append(f"### {tool.name}\n\n{tool.description}\n\n{_table(['Argument', 'Meaning'], rows)}")
    return "\n".join(sections)


def profiles() -> str:
    rows = [
        (
            f"`{name}`",
            _text(profile.title),
            ("request rate, errors and latency " if profile.requests else "") + _code(profile.signals),
            _code(sorted({change.kind for change in profile.changes.values()})),
        )
        for name, profile in load_profiles([]).items()
    ]
    return "## Built-in profiles\n\n" + _table(["Profile", "Reads", "Signals", "Changes"], rows)


def faults() -> str:
    sections = [
        f"### {fault.kind}: {fault.summary}\n\n"
        f"Signs for it: {_code(fault.shows) or 'none'}. Signs against it: {_code(fault.still) or 'none'}.\n\n"
        + "".join(f"1. {check}\n" for check in fault.checks)
        for fault in FAULTS
    ]
    return "\n".join(["## All entries, with their checks\n", *sections])


def methods() -> str:
    rows = [
        (
            f"`{name}`",
            "yes" if method.lagged else "no",
            str(method.max_part_series),
            f"{method.max_series:,}" if method.max_series < 10**9 else "any",
            method.library or "rca-agent",
        )
        for name, method in METHODS.items()
    ]
    return _table(["Method", "Lags", "Series in one fit", "Most series", "Implemented by"], rows)


def _parameter(name: str, schema: Mapping[str, Any]) -> str:
    choices = [choice for form in schema.get("anyOf", [schema]) for choice in form.get("enum", [])]
    default = _default(schema.get("default"))
    return (
        f"`{name}`"
        + (f": {_code(choices)}" if choices else "")
        + (f" (default {default})" if default else "")
    )


def _default(value: object) -> str:
    return "" if value is None or value is False or value == "" else f"`{value}`"


def _code(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _text(text: str | None) -> str:
    return html.escape(" ".join((text or "").split()), quote=False).replace("|", "&#124;")


def _table(header: list[str], rows: Iterable[Iterable[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *rows])
