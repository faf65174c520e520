"""The manual's pages and their code blocks."""

import re
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [
    "README.md",
    "CHANGELOG.md",
    *sorted(page.relative_to(ROOT).as_posix() for page in ROOT.glob("docs/**/*.md")),
]
FIRST_INCIDENT, CAUSAL_GRAPH = "docs/tutorials/first-incident.md", "docs/tutorials/causal-graph.md"


@dataclass
class Block:
    language: str
    title: str  # the name of a file to save it in, or "Not tested: REASON"
    code: str
    tested_by: str  # the path in a comment `<!-- tested by PATH -->` just above it
    output: str = ""  # the `text` block that follows it directly

    @property
    def runs(self):
        return self.language != "text" and not self.tested_by and not self.title.startswith("Not tested")

    def missing_from(self, printed, figures_vary=False):
        """The pieces of `output` that were not printed. `...` stands for any text."""

        def plain(text):
            return " ".join((re.sub(r"\d+", "0", text) if figures_vary else text).split())

        return [piece for piece in self.output.split("...") if plain(piece) not in plain(printed)]


def read(page):
    return (ROOT / page).read_text("utf-8")


def tokens(page):
    return MarkdownIt().enable("table").parse(read(page))


def blocks(page):
    found, parsed = [], tokens(page)
    for before, token in zip([parsed[0], *parsed], parsed, strict=False):
        if token.type not in ("fence", "code_block"):
            continue
        language, title = re.fullmatch(r'(\w*)(?: title="(.*)")?', token.info).groups("")
        if language == "text" and before.type == "fence":
            found[-1].output = token.content
        else:
            comment = re.fullmatch(r"<!-- tested by (\S+) -->\s*", before.content)
            found.append(Block(language, title, token.content, comment[1] if comment else ""))
    return found
