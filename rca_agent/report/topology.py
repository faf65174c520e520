"""A dependency map as a file that `--topology` reads."""

import math
from collections.abc import Iterable, Sequence

import yaml

from rca_agent.discovery.dependency import Dependency
from rca_agent.report.graph_text import basis_words

_HEAD = "# [caller, callee]. Whatever is listed here counts as certain, so check the learned calls first.\n"


def yaml_list(names: Iterable[str]) -> str:
    """Writes a one-line YAML list with quoted items, so that `no` and `007` are read back as names."""
    items = list(names)
    is_printable = "".join(items).isprintable()  # otherwise escapes keep a name from driving a terminal
    return yaml.safe_dump(
        items, default_flow_style=True, default_style='"', width=math.inf, allow_unicode=is_printable
    ).strip()


def topology_yaml(dependencies: Sequence[Dependency]) -> str:
    lines = []
    for one in dependencies:
        lines.append(f"  {'' if one.directed else '# '}- {yaml_list(one.pair)}  # {basis_words(one)}\n")
    return _HEAD + "calls:\n" + "".join(lines)
