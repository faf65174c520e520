"""What a label stands for, such as a route or a version, and how to put labels into words."""

import re
from collections.abc import Mapping

from rca_agent.report import words

_NAMES = {
    "route": r"(.*_)?(route|handler|path|uri|url|endpoint|operation|span_name)|g?rpc_method",
    "method": r"(http_(request_)?)?(method|verb)",
    "version": r"(?!.*(protocol|http)).*(version|revision|release)",
    "database": r"datname|db|db_name(space)?|database|schema",
    "pod": r"(.*_)?pod(_name)?",
    "instance": r"(.*_)?instance(_id)?",
    "other": None,
    "status": r"(.*_)?(code|status(_class)?|outcome|exception|error(_type)?|result|classification|flags)",
}
ROLES = list(_NAMES)  # the most informative first


def role_of(label: str) -> str:
    name = label.lower().replace(".", "_")
    return next(
        (role for role, pattern in _NAMES.items() if pattern and re.fullmatch(pattern, name)), "other"
    )


def labels_in_words(labels: Mapping[str, str]) -> str:
    """Such as `POST /checkout on version 1.5.0`."""
    by_role = sorted(labels, key=lambda label: (role_of(label) != "method", ROLES.index(role_of(label))))
    phrases: list[str] = []
    for label in by_role:
        role, value = role_of(label), words.name(labels[label])
        if role in ("method", "route"):
            phrases.append(value)
        elif role == "other":
            phrases.append(f"{'with ' * bool(phrases)}{words.name(label)}={value}")
        else:
            joint = {"status": "with ", "database": "in "}.get(role, "on ")
            phrases.append(f"{joint * bool(phrases)}{role} {value}")
    return " ".join(phrases)
