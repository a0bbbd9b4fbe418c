"""docs/runbook.md as HTML: whole for its page, and an entry at a time for alerts."""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from markdown_it import MarkdownIt
from markupsafe import Markup

from monitor.domain.metrics import DATA_ALERTS, METRICS, family, title

_PACKAGE = Path(__file__).parent.parent
_OTHERS = "Other figures"


@dataclass(frozen=True)
class Entry:
    title: str
    """Empty for the introduction."""
    anchors: list[str]
    html: Markup


@cache
def entries() -> list[Entry]:
    packaged = _PACKAGE / "_runbook.md"
    path = packaged if packaged.exists() else _PACKAGE.parent / "docs" / "runbook.md"
    introduction, *parts = re.split(r"^## +(.*)\n", path.read_text("utf-8"), flags=re.MULTILINE)
    sections = {name.strip("` "): body for name, body in zip(parts[::2], parts[1::2], strict=True)}
    found = [Entry("", [], _html(re.sub(r"\A# .*", "", introduction)))]
    for name, body in sections.items():
        anchors = [name.lower().replace(" ", "-")]
        if name == _OTHERS:
            anchors += [metric for metric in METRICS if metric not in sections]
        heading = title(name) if name in METRICS | DATA_ALERTS else name
        found.append(Entry(heading, anchors, _html(body)))
    return found


def advice_for(metric: str) -> Markup:
    return next((entry.html for entry in entries() if family(metric) in entry.anchors), Markup())


def _html(markdown: str) -> Markup:
    # The other pages of the manual are not served, so a link to one becomes its file's name.
    markdown = re.sub(r"\[([^\]]+)\]\(([\w-]+\.md)[^)]*\)", r"\1 (`docs/\2`)", markdown)
    return Markup(MarkdownIt("js-default").render(markdown))
