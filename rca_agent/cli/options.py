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
    Path | None, typer.Option("--config", metavar="FILE", help="The YAML settings file. Options override it.")
]
PrometheusUrl = Annotated[
    str | None,
    typer.Option(
        "--prometheus", metavar="URL", help="The Prometheus to read, such as http://localhost:9090."
    ),
]
Kubeconfig = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Also read calls and changes from the cluster in this kubeconfig."),
]
DaemonUrl = Annotated[
    str | None,
    typer.Option(
        "--url",
        metavar="URL",
        envvar="RCA_AGENT_URL",
        help="The daemon's address. By default the setting daemon.listen, which is 127.0.0.1:8790.",
    ),
]
Method = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="How to learn the causal graph, such as var-lingam, direct-lingam or pc. "
        "By default the setting analysis.method, which is var-lingam.",
    ),
]
Kind = Annotated[
    str | None,
    typer.Option(
        "--kind", metavar="KIND", help="The kind of fault at that cause, such as cpu, memory or lock."
    ),
]
Output = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Write the result here instead of to standard output.")
]

Target = Annotated[
    str | None,
    typer.Option(
        metavar="WHAT",
        help="The symptom to explain: a series, a service, an alert's name, a few words or PromQL. "
        "Without it, the question is what broke anywhere.",
    ),
]
At = Annotated[
    str | None,
    typer.Option(
        metavar="TIME",
        help="Use only data up to this time: a date and time, Unix seconds or '10m ago'. "
        "By default all data is used.",
    ),
]
Window = Annotated[
    str | None, typer.Option(metavar="DURATION", help="How much history to read from Prometheus, such as 6h.")
]
Timezone = Annotated[
    str, typer.Option(metavar="ZONE", help="The time zone of times that state none, such as Europe/Berlin.")
]

Topology = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE", help="A CSV or YAML file of which service calls which, or runs on which machine."
    ),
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
            help="Metrics as CSV, TSV, Excel, Parquet or Prometheus query_range JSON, or a folder from "
            "`rca-agent export`. Without files, Prometheus is read.",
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
        typer.Option(
            metavar="FILE",
            help="A JSON file of what else is known, such as deploys and where pods run.",
            rich_help_panel=_PANEL,
        ),
    ] = None
    case: Annotated[
        str | None,
        typer.Option(
            metavar="ID", help="The case to read, if the exported folder has several.", rich_help_panel=_PANEL
        ),
    ] = None
    dates: Annotated[
        str | None,
        typer.Option(
            metavar="day-first|month-first",
            help="How to read a date such as 01/02/2027.",
            rich_help_panel=_PANEL,
        ),
    ] = None
    decimal: Annotated[
        str | None,
        typer.Option(
            metavar="point|comma",
            help="The decimal mark, which decides how 1,234 and 1.234 are read.",
            rich_help_panel=_PANEL,
        ),
    ] = None
    encoding: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="The text encoding of files that are not Unicode, such as windows-1252 or cp932.",
            rich_help_panel=_PANEL,
        ),
    ] = None
    rates: Annotated[
        bool,
        typer.Option(
            help="Turn counters, which only ever grow, into rates per second.", rich_help_panel=_PANEL
        ),
    ] = True


def with_request(command: Callable[..., None]) -> Callable[..., None]:
    """Turns the fields of `Request` into options of the command, since Typer has no option groups."""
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
    """Refuses an output that cannot be written or is an input. Call it before any long work."""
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
