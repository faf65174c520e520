"""Reads a saved response of Prometheus's /api/v1/query_range, or only its `data` or `result`."""

import logging

import msgspec
import numpy as np

from connectors.arrays import Floats
from connectors.errors import InputError
from connectors.files.frames import Samples, from_samples
from connectors.names import format_series
from connectors.prometheus.api.matrix import numbers_in

log = logging.getLogger(__name__)
_REMEDY = "Save the answer of /api/v1/query_range as it is."


class _Series(msgspec.Struct):
    metric: dict[str, str]
    values: msgspec.Raw = msgspec.Raw(b"[]")  # raw, as a list for each sample costs ten times the memory


class _Answer(msgspec.Struct):
    data: "_Answer | None" = None
    result: list[_Series] | None = None
    error: str | None = None
    warnings: list[str] | None = None


def query_range_frame(text: str) -> Samples:
    try:
        answer = msgspec.json.decode(text, type=_Answer | list[_Series])
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"it is not a query_range answer ({error}). {_REMEDY}") from error
    result = answer if isinstance(answer, list) else _result(answer)
    samples = [_samples(series) for series in result]
    if not any(map(len, samples)):
        raise InputError(
            f"it has no samples over time: the query was an instant one, or matched nothing. {_REMEDY}"
        )
    positions = np.repeat(np.arange(len(samples)), [len(pairs) for pairs in samples])
    names = [format_series(series.metric.pop("__name__", ""), series.metric) for series in result]
    times, values = np.concatenate(samples).T
    return from_samples(times, positions, values, names)


def _result(answer: _Answer) -> list[_Series]:
    if answer.error:
        raise InputError(f"it holds an error instead of data: {answer.error[:200]!r}. Correct the query.")
    for warning in answer.warnings or ():
        log.warning("Prometheus warned that this answer may be partial: %r", warning)
    result = (answer.data or answer).result
    if result is None:
        raise InputError(f"this JSON has no data.result. {_REMEDY}")
    return result


def _samples(series: _Series) -> Floats:
    """Returns an array of shape (samples, 2), with the time and the value."""
    raw = bytes(series.values)
    try:
        pairs = numbers_in(raw).reshape(raw.count(b"[") - 1, 2)
    except ValueError as error:
        raise InputError(f"the values of {series.metric} are not [time, number] pairs. {_REMEDY}") from error
    pairs[pairs[:, 0] >= 1e11, 0] /= 1000  # Grafana's copy of an answer counts milliseconds
    return np.compress(np.isfinite(pairs[:, 0]), pairs, axis=0)
