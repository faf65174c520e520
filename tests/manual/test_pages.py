"""What the pages name exists, and each code block is either run by a test or marked."""

import re
import shlex
import subprocess
import sys
from importlib.util import find_spec
from typing import get_args

import pytest
import typer.main

from rca_agent.cli import app
from rca_agent.config.methods import METHODS
from rca_agent.report.model import FaultKind
from tests.manual.pages import PAGES, ROOT, blocks, read, tokens

COMMANDS = typer.main.get_command(app).commands


def inline_code(page):
    return [
        child.content
        for token in tokens(page)
        for child in token.children or ()
        if child.type == "code_inline"
    ]


@pytest.mark.parametrize("page", PAGES)
def test_every_block_is_run_or_marked(page):
    for block in blocks(page):
        if block.tested_by:
            test = read(block.tested_by)
            assert page in test or "MANUAL" in test or "pip install" in test, block
        elif block.title.startswith("Not tested"):
            assert re.fullmatch(r"Not tested( as written)?: .+", block.title), block
        elif block.title:
            users = [other for other in blocks(page) if other.runs and other is not block]
            assert any(block.title in other.code or "evaluate ." in other.code for other in users), block
        else:
            assert block.language in ("sh", "python", "yaml", "text"), block


@pytest.mark.parametrize("page", PAGES)
def test_commands_and_paths_in_sentences_exist(page):
    for code in inline_code(page):
        if code.startswith("rca-agent "):
            _, command, *words = shlex.split(code)
            options = {name for parameter in COMMANDS[command].params for name in parameter.opts}
            assert {word for word in words if word.startswith("--")} <= options, code
        elif target := re.match(r"make ([\w-]+)", code):
            assert f"\n{target[1]}:" in read("Makefile"), code
        elif module := re.match(r"python -m ([\w.]+)", code):
            assert find_spec(module[1]), code
        elif re.fullmatch(r"(rca_agent|connectors|tests|lab|benchmarks|deploy)/[\w./-]*", code):
            assert (ROOT / code).exists(), code


def test_pages_that_the_source_points_to_exist():
    for folder in ("rca_agent", "connectors", "deploy"):
        for file in (ROOT / folder).rglob("*"):
            if file.suffix in (".py", ".yaml", ".toml", ".html", ".txt"):
                assert set(re.findall(r"docs/[\w/-]+\.md", file.read_text("utf-8"))) <= set(PAGES), file


def test_every_method_and_kind_of_fault_is_described():
    assert set(METHODS) <= set(inline_code("docs/concepts/methods.md"))
    assert set(get_args(FaultKind)) <= set(inline_code("docs/reference/faults.md"))


def test_the_site_builds_with_its_generated_reference_and_no_broken_link(tmp_path):
    command = [sys.executable, "-m", "mkdocs", "build", "--site-dir", tmp_path]
    built = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)

    assert built.returncode == 0, built.stderr
    for page, generated in {
        "commands": "--draft-topology",
        "settings": "give_up_after",
        "api": "GET /-/ready",
        "mcp": "logs_and_traces",
        "profiles": "rabbitmq-queues",
        "faults": "rollout undo",
    }.items():
        assert generated in (tmp_path / f"reference/{page}.html").read_text("utf-8")
