"""Describes what changed between two versions of an object."""

from collections.abc import Iterator

from connectors.kubernetes.objects import Digest, Settings
from connectors.kubernetes.pod_templates import REST_OF_TEMPLATE

_MAX_SHOWN = 4
_TITLES = {"configmaps": "ConfigMap", "services": "Service"}


def differences(old: Digest, new: Digest) -> Iterator[tuple[str, str]]:
    """Yields (kind of change, detail) pairs."""
    before, after = dict(old.settings), dict(new.settings)
    if (was := before.pop("replicas", None)) != (now := after.pop("replicas", None)):
        yield "scaling", f"replicas from {was} to {now}"
    rest_changed = before.pop(REST_OF_TEMPLATE, None) != after.pop(REST_OF_TEMPLATE, None)
    details = list(_each_setting(before, after)) or [f"{REST_OF_TEMPLATE} changed"] * rest_changed
    if len({name.partition(": ")[0] for name in {**before, **after} if ": " in name}) == 1:
        details = [each.partition(": ")[2] or each for each in details]  # the only container needs no name
    if details:
        more = [f"and {len(details) - _MAX_SHOWN} more"] if len(details) > _MAX_SHOWN else []
        listed = ", ".join([*details[:_MAX_SHOWN], *more])
        yield ("config", f"{title(new)}: {listed}") if new.key[0] in _TITLES else ("rollout", listed)


def title(item: Digest) -> str:
    return f"{_TITLES[item.key[0]]} {item.key[2]}"


def _each_setting(before: Settings, after: Settings) -> Iterator[str]:
    for name in {**after, **before}:
        was, now = before.get(name), after.get(name)
        if was == now:
            continue
        if isinstance(was, int) or isinstance(now, int):
            yield f"{name} {'added' if was is None else 'removed' if now is None else 'changed'}"
        else:
            yield f"{name} from {was or 'none'} to {now or 'none'}"
