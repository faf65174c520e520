"""A topology file with every service and the known calls, for a person to complete."""

from collections import defaultdict
from pathlib import Path

from connectors.errors import InputError
from connectors.prometheus.profiles.systems import category_of, system_named
from connectors.redaction.policy import Policy
from rca_agent.cli.check_calls import Coverage
from rca_agent.report.label_redaction import redact_alert_label
from rca_agent.report.topology import yaml_list
from rca_agent.report.words import count

_HEAD = """\
# A draft. Each line is a service and what it calls, such as  web: [cart, search]
# The known calls are filled in. Whatever is listed counts as certain, so add only real calls.
# A callee needs no metrics: name a database, a resolver or an outside API too.
# To use it, pass --topology FILE, or list the file under topology.files.
"""
_BACKENDS = ("database", "cache", "broker", "pooler")


def draft(found: Coverage, policy: Policy) -> str:
    """Writes the draft. Guesses go in comments, since a wrong call does more harm than a missing one."""
    names = {*found.services, *(name for call in found.known for name in call)}
    hidden = {name for name in names if redact_alert_label("service", name, policy) != name}
    callees: dict[str, list[str]] = {name: [] for name in found.services if name not in hidden}
    for caller, callee in found.known:
        if hidden.isdisjoint((caller, callee)):
            callees.setdefault(caller, []).append(callee)
    called = {callee for _, callee in found.known}
    uncalled = {name: kind for name in callees if name not in called and (kind := _backend_category(name))}
    perhaps = defaultdict(list)
    for name in uncalled:  # as `carts-db` is named after `carts`
        perhaps[name.replace("_", "-").rpartition("-")[0]].append(name)
    lines = []
    for name in sorted(callees, key=lambda name: (bool(_backend_category(name)), name)):
        if name in uncalled:
            hint = f"  # a {uncalled[name]} with no known caller: add it to the services that use it"
        elif guessed := perhaps.get(name.replace("_", "-")):
            hint = f"  # by the name, perhaps {yaml_list(guessed)}"
        else:
            hint = "  # no call to or from it is known" if not callees[name] and name not in called else ""
        lines.append(f"  {yaml_list([name])[1:-1]}: {yaml_list(callees[name])}{hint}\n")
    note = f"# Left out, as they may hold private values: {count(len(hidden), 'name')}.\n" if hidden else ""
    return f"{_HEAD}{note}calls:\n{''.join(lines)}"


def check_draft_file(path: Path, output: Path | None) -> None:
    """Refuses a path that cannot take the draft. Call it before any long work."""
    if path.suffix.lower() not in (".yaml", ".yml"):
        raise InputError(
            f"{path} would not be read as YAML. Give --draft-topology a name that ends in .yaml."
        )
    if path.exists() or path.is_symlink() or (output and output.resolve() == path.resolve()):
        raise InputError(f"{path} is taken, and is never overwritten. Give --draft-topology a new name.")
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}. Give --draft-topology a file in a folder that exists.")


def write_draft(text: str, path: Path) -> None:
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise InputError(
            f"cannot write {path}: {error.strerror}. Choose another --draft-topology."
        ) from error


def _backend_category(name: str) -> str:
    category = category_of(system_named(name))
    return category if category in _BACKENDS else ""
