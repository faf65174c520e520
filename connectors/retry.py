"""Repeats a request that failed for a passing reason, such as a restart or a busy proxy."""

import math
import traceback
from collections.abc import Callable
from typing import TypeVar

from tenacity import RetryCallState, Retrying, retry_if_exception_type

from connectors.http.errors import Transient

T = TypeVar("T")

PAUSES = (0.2, 0.6)


def with_retries(attempt: Callable[[], T], seconds_left: Callable[[], float] | None = None) -> T:
    """Call `attempt`, and again after each of `PAUSES` while it raises `Transient`.

    Given `seconds_left`, wait as long as the server's Retry-After asks, but give up if that would use all the
    time.
    """

    def pause(state: RetryCallState) -> float:
        error = state.outcome and state.outcome.exception()
        asked = error.retry_after if seconds_left and isinstance(error, Transient) else 0.0
        return max(asked, PAUSES[min(state.attempt_number, len(PAUSES)) - 1])

    def give_up(state: RetryCallState) -> bool:
        left = seconds_left() if seconds_left else math.inf
        return state.attempt_number > len(PAUSES) or state.upcoming_sleep >= left

    retrying = Retrying(retry=retry_if_exception_type(Transient), wait=pause, stop=give_up, reraise=True)
    try:
        return retrying(attempt)
    except Exception as error:
        traceback.clear_frames(error.__traceback__)  # tenacity keeps them in a cycle, with the reply's body
        raise
