"""Loads the data that a command analyses: files, an exported case, or live data."""

import math
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal, cast

from connectors.context import Context
from connectors.errors import InputError
from connectors.files import Spelling, read_context, read_files
from connectors.files.spelling import DateOrder, DecimalMark
from connectors.files.times import read_time
from connectors.protocol import Batch
from connectors.replay import between
from rca_agent.cli.options import Request, check_output, choice
from rca_agent.config import Config, load_config
from rca_agent.config.analysis import METHOD_NAMES, analysis_settings
from rca_agent.config.daemon import UNIT_SECONDS
from rca_agent.evaluation.cases import INDEX, Case, case_files, load_case, load_setup, read_cases
from rca_agent.evaluation.daemon_setup import Setup
from rca_agent.report import words
from rca_agent.report.progress import progress
from rca_agent.targets import resolve

if TYPE_CHECKING:
    from rca_agent.cli.live import Live

_AGO = re.compile(rf"(\d+(?:\.\d+)?) ?({'|'.join(UNIT_SECONDS)}) ago")


@dataclass(frozen=True)
class Question:
    batch: Batch
    source: Literal["files", "case", "live"]
    at: float | None = None
    target: str | None = None
    setup: Setup | None = None  # of a case that comes from a daemon
    live: "Live | None" = None


def with_method(config: Config, method: str | None) -> Config:
    if method is None:
        return config
    analysis = analysis_settings(config.analysis, choice("--method", method, METHOD_NAMES))
    return config.model_copy(update={"analysis": analysis})


def configure(request: Request) -> Config:
    """Loads the settings, and refuses an output that would overwrite an input or a case beside it."""
    config = with_method(
        load_config(request.config, request.prometheus, kubeconfig=request.kubeconfig, window=request.window),
        request.method,
    )
    files, cases = request.files or [], _cases_of(request.files or [])
    read = [*files, *(case_files(cases) if cases else ()), *config.topology.files]
    check_output(
        request.output, [*read, request.config, request.kubeconfig, request.topology, request.context]
    )
    return config


def load(request: Request, config: Config, target: str | None = None, need_time: bool = True) -> Question:
    dates, decimal = cast(DateOrder, request.dates), cast(DecimalMark, request.decimal)
    spelling = Spelling(dates, decimal, request.timezone, request.encoding)
    at = None if request.at is None else read_moment("--at", request.at, spelling)
    declared = config.topology.loaded(request.topology).declared
    known = declared.over(read_context(request.context)) if request.context else declared
    with progress("Reading metrics"):
        if not request.files:
            return _from_prometheus(config, known, target, at)
        question = _from_files(request, spelling, at, need_time)
    frame = question.batch.frame
    batch = Batch(frame, known.over(question.batch.context))
    if question.at is not None:
        batch = between(batch, -math.inf, question.at)
        if batch.frame.empty:
            span = f"{words.stamp(frame.index[0])} to {words.stamp(frame.index[-1])}"
            raise InputError(f"there is no data up to --at {request.at}. Choose a time from {span}.")
    if not batch.frame.notna().to_numpy().any():
        raise InputError("every series is empty. Choose a time range that has samples.")
    if target is None:
        return replace(question, batch=batch)
    found = resolve(target, batch)
    return replace(question, batch=found.batch, target=found.name)


def _from_prometheus(config: Config, known: Context, target: str | None, at: float | None) -> Question:
    from rca_agent.cli.live import Live  # files are analysed without importing an HTTP client

    live = Live.read(config, known, target, at)
    found = live.ask_in(live.window)
    return Question(found.batch, "live", live.at, found.name, live=live)


def _from_files(request: Request, spelling: Spelling, at: float | None, need_time: bool) -> Question:
    assert request.files
    if request.prometheus or request.window:
        raise InputError(
            "--prometheus and --window are for live data. Leave them out, or leave out the files."
        )
    if case := _case(request.files, request.case):
        return Question(
            load_case(case), "case", case.at if at is None else at, case.target, setup=load_setup(case)
        )
    need_time = need_time or at is not None
    return Question(
        read_files(request.files, spelling, rates=request.rates, need_time=need_time), "files", at
    )


def _cases_of(files: Sequence[Path]) -> Path | None:
    """The folder or list of cases, if `files` is one of those, or a metrics file that `export` wrote."""
    if len(files) != 1:
        return None
    [path] = files
    if path.is_dir() or path.suffix == ".jsonl":
        return path
    context = path.with_name(path.name.removesuffix(".csv.gz") + ".context.json")
    return path.parent if context.exists() and path.with_name(INDEX).exists() else None


def _case(files: Sequence[Path], wanted: str | None) -> Case | None:
    path, folder = files[0], _cases_of(files)
    if wanted and folder != path:
        raise InputError("--case picks from a folder of cases. Give that folder as the only FILE.")
    if folder is None:
        return None
    cases = read_cases(folder)
    if folder != path:
        return next((case for case in cases if case.metrics == (path,)), None)
    matching = [case for case in cases if wanted in (None, case.id)]
    if len(matching) != 1:
        problem = f"has no single case {wanted!r}" if wanted else f"has {len(cases)} cases"
        ids = ", ".join(repr(case.id) for case in cases[-3:])
        raise InputError(f"{path} {problem}. Pick one with --case, such as {ids}.")
    return matching[0]


def read_moment(option: str, text: str, spelling: Spelling) -> float:
    text = text.strip()
    if text == "now":
        return time.time()
    ago = _AGO.fullmatch(text)
    seconds = time.time() - float(ago[1]) * UNIT_SECONDS[ago[2]] if ago else read_time(text, spelling)
    if not seconds >= 0:
        raise InputError(
            f"{option} {text!r} is not a time. Write 2027-01-31T04:05:00Z, Unix seconds or '10m ago'."
        )
    return seconds
