"""A few names within a sentence."""

from collections.abc import Callable, Sequence

_SHOWN = 3


def listed(names: Sequence[str], spell: Callable[[str], str] = str) -> str:
    rest = f" and {len(names) - _SHOWN} more" if len(names) > _SHOWN else ""
    return ", ".join(map(spell, names[:_SHOWN])) + rest
