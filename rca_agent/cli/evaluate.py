"""`rca-agent evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from rca_agent.cli.options import ConfigFile, Method, Output, check_output, choice, write


def evaluate(
    directory: Annotated[
        Path,
        typer.Argument(
            metavar="DIR", help="A folder of cases, as `export` or `incidents --export` writes it."
        ),
    ],
    method: Method = None,
    format: Annotated[
        str,
        typer.Option(
            metavar="text|json", help="The output format. JSON also lists each ranker's wrong answers."
        ),
    ] = "text",
    output: Output = None,
    config: ConfigFile = None,
) -> None:
    """Measure accuracy on past incidents whose causes are known, and compare it with simpler rankers."""
    import msgspec

    from rca_agent.cli.inputs import with_method
    from rca_agent.config import load_config
    from rca_agent.evaluation import run
    from rca_agent.evaluation.cases import case_files, read_cases
    from rca_agent.evaluation.text import as_text
    from rca_agent.executor import make_executor
    from rca_agent.report.progress import progress

    format = choice("--format", format, ("text", "json"))
    settings = with_method(load_config(config), method)
    cases = read_cases(directory)
    check_output(output, [config, *case_files(directory)])
    with progress("Evaluating", total=sum(case.labelled for case in cases)) as advance:
        executor, interval = make_executor(settings.cluster), settings.daemon.relearn_interval
        evaluation = run.evaluate(cases, settings.analysis, executor, advance, interval)
    if format == "json":
        write(msgspec.json.format(msgspec.json.encode(evaluation)).decode() + "\n", output)
    else:
        write(as_text(evaluation), output)
