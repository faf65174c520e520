"""A dependency map as a file that `--topology` reads."""

import math
from collections.abc import Sequence

import yaml

from rca_agent.discovery.dependency import Dependency
from rca_agent.report.graph_text import basis_words

_HEAD = "# [caller, callee]. Whatever is listed here counts as certain, so check the learned calls first.\n"


def topology_yaml(dependencies: Sequence[Dependency]) -> str:
    lines = []
    for one in dependencies:
        pair = yaml.safe_dump(
            list(one.pair), default_flow_style=True, default_style='"', width=math.inf
        ).strip()
        lines.append(f"  {'' if one.directed else '# '}- {pair}  # {basis_words(one)}\n")
    return _HEAD + "calls:\n" + "".join(lines)
