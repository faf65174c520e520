"""A cache for what a daemon derives from the same fleet at alert after alert."""

from collections.abc import Callable
from functools import wraps
from typing import TypeVar, TypeVarTuple

Arguments = TypeVarTuple("Arguments")
Result = TypeVar("Result")


def remember_last(function: Callable[[*Arguments], Result]) -> Callable[[*Arguments], Result]:
    """Like `lru_cache(1)`, but it compares the arguments instead of hashing them, so nobody may change them.

    Python compares containers quickly where they hold the very same objects.
    """
    last: list[tuple[tuple[*Arguments], Result]] = []

    @wraps(function)
    def remembering(*arguments: *Arguments) -> Result:
        known = [result for earlier, result in last if earlier == arguments]
        result = known[0] if known else function(*arguments)
        last[:] = [(arguments, result)]  # the next ones are likelier to share objects with these
        return result

    return remembering
