"""Lets MkDocs show the pages of docs/ as a git host does, but with no help from the internet."""

import re
from pathlib import Path
from typing import Any

from latex2mathml.converter import convert
from mkdocs.structure.files import File

ROOT = Path(__file__).resolve().parents[1]
# A link from a page at the top of docs/ to a file elsewhere in the repository.
LINK_OUT = re.compile(r"\]\(\.\./((?![^)]*\.md)[^)]+)\)")
# An equation on lines of its own, or one within a sentence.
EQUATION = re.compile(r"(?ms)^```math\n(.*?)\n```$|\$`(.*?)`\$")


def on_files(files: Any, config: Any) -> None:
    """Adds each file that is linked to, under a name that a browser shows as text."""
    pages = (ROOT / "docs").glob("*.md")
    for path in {path for page in pages for path in LINK_OUT.findall(page.read_text(encoding="utf-8"))}:
        files.append(File.generated(config, f"source/{path}.txt", content=(ROOT / path).read_bytes()))


def on_page_markdown(markdown: str, **_: Any) -> str:
    def as_mathml(equation: re.Match[str]) -> str:
        alone, within = equation.groups()
        if alone:
            return f'<p style="font-size: 120%">{convert(alone, display="block")}</p>'
        # Markdown takes <math> for a block, unless it is inside something that is not.
        return f"<span>{convert(within)}</span>"

    return EQUATION.sub(as_mathml, LINK_OUT.sub(r"](source/\1.txt)", markdown))
