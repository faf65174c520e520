"""Every package that is imported is declared, so that none is there only because another needs it."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]
OURS = {"rca_agent", "connectors", "lab", "benchmarks", "tests"}
NOT_FOR_USERS = {"dev", "lab", "bench"}
# The extra `bench` is not installed for the tests, so its modules cannot be looked up.
DISTRIBUTIONS = {"andrey": ["andrey-core"], "baro": ["fse-baro"], **packages_distributions()}


def package_name(requirement):
    return re.sub(r"[_.]", "-", re.match(r"[\w.-]+", requirement)[0]).lower()


def imported_modules(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


@pytest.mark.parametrize("folder", sorted(OURS))
def test_every_imported_package_is_declared(folder):
    shipped = folder in ("rca_agent", "connectors")
    extras = [one for name in EXTRAS if not (shipped and name in NOT_FOR_USERS) for one in EXTRAS[name]]
    declared = set(map(package_name, PROJECT["dependencies"] + extras))
    undeclared = {
        module: str(file.relative_to(ROOT))
        for file in (ROOT / folder).rglob("*.py")
        for module in set(imported_modules(file)) - sys.stdlib_module_names - OURS
        if declared.isdisjoint(map(package_name, DISTRIBUTIONS.get(module, [module])))
    }
    assert undeclared == {}


def test_every_declared_package_is_pinned():
    declared = set(map(package_name, sum(EXTRAS.values(), PROJECT["dependencies"]))) - {PROJECT["name"]}
    assert declared <= set(map(package_name, (ROOT / "constraints.txt").read_text().splitlines()))
