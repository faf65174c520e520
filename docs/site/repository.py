"""A MkDocs hook that brings the README, the changelog and linked source files into the site.

Pages link to each other by their paths in the repository, so the same links work when read there.
"""

import posixpath
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

ROOT = Path(__file__).parents[2]
ROOT_PAGES = {"README.md": "index.md", "CHANGELOG.md": "changelog.md"}
RELATIVE_LINK = re.compile(r"(?<=\]\()[^)#:\s]+(?=[)#])")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    pages = [*ROOT_PAGES, *(f"docs/{page.src_uri}" for page in files.documentation_pages())]
    linked = {
        _resolve(link, page)
        for page in pages
        for link in RELATIVE_LINK.findall((ROOT / page).read_text("utf-8"))
    }
    for path in sorted(linked | ROOT_PAGES.keys()):
        if not path.startswith("docs/") and (ROOT / path).is_file():
            files.append(File.generated(config, _in_site(path), abs_src_path=str(ROOT / path)))
    return files


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    source = Path(str(page.file.abs_src_path)).resolve().relative_to(ROOT.resolve()).as_posix()
    folder = posixpath.dirname(page.file.src_uri) or "."
    return RELATIVE_LINK.sub(
        lambda link: posixpath.relpath(_in_site(_resolve(link[0], source)), folder), markdown
    )


def _resolve(link: str, page: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(page), link))


def _in_site(path: str) -> str:
    if path.startswith("docs/"):
        return path.removeprefix("docs/")
    return ROOT_PAGES.get(path, f"source/{path}.txt")  # browsers show a .txt instead of downloading it
