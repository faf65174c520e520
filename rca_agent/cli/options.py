"""Options that several commands share."""

import inspect
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from connectors.errors import InputError

Word = TypeVar("Word", bound=str)

ConfigFile = Annotated[
    Path | None, typer.Option("--config", metavar="FILE", help="Settings file; see config.yaml.")
]
PrometheusUrl = Annotated[str | None, typer.Option("--prometheus", metavar="URL", help="Prometheus to read.")]
Kubeconfig = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Also read calls and changes from this Kubernetes.")
]
DaemonUrl = Annotated[
    str | None, typer.Option("--url", envvar="RCA_AGENT_URL", help="The daemon; by default daemon.listen.")
]
Method = Annotated[
    str | None, typer.Option(metavar="NAME", help="How to learn the graph: var-lingam, pc, ...")
]
Kind = Annotated[
    str | None,
    typer.Option("--kind", metavar="KIND", help="What went wrong at that cause, such as cpu or lock."),
]
Output = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Write the result here instead of to standard output.")
]

Target = Annotated[
    str | None,
    typer.Option(
        metavar="WHAT", help="A series, service, alert name or PromQL to explain. Without one: what broke?"
    ),
]
At = Annotated[
    str | None,
    typer.Option(
        metavar="TIME", help="Use data up to this date, Unix time or '10m ago'. By default the newest."
    ),
]
Window = Annotated[
    str | None, typer.Option(metavar="DURATION", help="How much history to read from Prometheus, such as 6h.")
]
Timezone = Annotated[
    str, typer.Option(metavar="ZONE", help="Zone of times that name none, such as Europe/Berlin.")
]

Topology = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Who calls whom, or what runs where: CSV or YAML.")
]

_PANEL = "Reading files"


@dataclass(frozen=True, kw_only=True)
class Request:
    """What `analyze` and `graph` are to read, and where the result goes. Each field is an option of both."""

    files: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="FILE",
            show_default=False,
            help="CSV, TSV, query_range JSON or Parquet files, or an exported folder; else Prometheus.",
        ),
    ] = None
    at: At = None
    topology: Topology = None
    method: Method = None
    output: Output = None
    prometheus: PrometheusUrl = None
    kubeconfig: Kubeconfig = None
    window: Window = None
    config: ConfigFile = None
    timezone: Timezone = "UTC"
    context: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="JSON of placement and changes.", rich_help_panel=_PANEL),
    ] = None
    case: Annotated[
        str | None,
        typer.Option(metavar="ID", help="Which case of a folder with several.", rich_help_panel=_PANEL),
    ] = None
    dates: Annotated[
        str | None,
        typer.Option(metavar="day-first|month-first", help="How to read 01/02/2027.", rich_help_panel=_PANEL),
    ] = None
    decimal: Annotated[
        str | None,
        typer.Option(
            metavar="point|comma", help="The decimal mark, for 1,234 and 1.234.", rich_help_panel=_PANEL
        ),
    ] = None
    encoding: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Of files that are not Unicode, such as windows-1252 or cp932.",
            rich_help_panel=_PANEL,
        ),
    ] = None
    rates: Annotated[bool, typer.Option(help="Turn raw counters into rates.", rich_help_panel=_PANEL)] = True


def with_request(command: Callable[..., None]) -> Callable[..., None]:
    """Typer has no groups of options, so this shows it the fields of the command's first argument."""
    shared = inspect.signature(Request).parameters
    _, *own = inspect.signature(command).parameters.values()

    @wraps(command)
    def run(**given: Any) -> None:
        command(Request(**{name: given.pop(name) for name in shared}), **given)

    run.__signature__ = inspect.Signature([*own, *shared.values()])  # type: ignore[attr-defined]
    return run


def choice(option: str, value: str, choices: Sequence[Word]) -> Word:
    for known in choices:
        if known == value.lower():
            return known
    raise InputError(f"{option} {value!r} is unknown. Choose one of: {', '.join(choices)}.")


def check_output(output: Path | None, inputs: Iterable[Path | None]) -> None:
    """Before long work, rather than after it."""
    if output is None:
        return
    if output.is_dir() or not output.parent.is_dir():
        raise InputError(f"cannot write {output}. Give --output a file in a folder that exists.")
    if output.is_file() and any(path and path.exists() and output.samefile(path) for path in inputs):
        raise InputError(f"writing {output} would destroy an input. Choose another --output.")


def write(text: str, output: Path | None) -> None:
    if output is None:
        sys.stdout.flush()
        sys.stdout.buffer.write(text.encode())  # UTF-8 whatever the locale, as JSON and HTML promise
        sys.stdout.buffer.flush()
        return
    try:
        output.write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"cannot write {output}: {error.strerror}. Choose another --output.") from error
