"""The Jinja environment, and the content security policy that fits what it writes."""

import base64
import hashlib
from functools import cache
from importlib.resources import files

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from rca_agent.report import checks, detail_words, graph_text, periods, record, sentences, series_rows, words
from rca_agent.report.html import charts

_STATIC = files(__package__) / "static"
_STYLE = "".join((_STATIC / name).read_text("utf-8") for name in ("base.css", "report.css", "graph.css"))
_SCRIPT = (_STATIC / "page.js").read_text("utf-8")


def _digest(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


# Every page carries its one style sheet and its one script, so it loads nothing and nothing else may run.
POLICY = (
    f"default-src 'none'; style-src {_digest(_STYLE)}; script-src {_digest(_SCRIPT)}; "
    "img-src data:; connect-src 'self'; base-uri 'none'; form-action 'self'"
)


@cache
def environment(*packages: str) -> Environment:
    """Finds templates in `packages` and in this one. Whatever they print is escaped."""
    jinja = Environment(
        loader=ChoiceLoader([PackageLoader(package) for package in (*packages, "rca_agent.report.html")]),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_visible,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    jinja.globals.update(
        sentences=sentences,
        detail_words=detail_words,
        series_rows=series_rows,
        words=words,
        charts=charts,
        checks=checks,
        graph_text=graph_text,
        records=record,
        periods=periods,
    )
    jinja.globals.update(STYLE=Markup(_STYLE), SCRIPT=Markup(_SCRIPT), POLICY=POLICY)
    jinja.filters["prose"] = _prose
    return jinja


def _prose(text: str) -> Markup:
    """A sentence, with what it has in backticks as code."""
    parts = words.sentence(str(_visible(text))).split("`")
    if len(parts) % 2 == 0:
        return escape("`".join(parts))
    return Markup("").join(
        Markup("<code>{}</code>").format(part) if index % 2 else part for index, part in enumerate(parts)
    )


def _visible(value: object) -> object:
    if type(value) is not str or value.isprintable():
        return value
    return "\n".join(map(words.printable, value.expandtabs(2).split("\n")))
