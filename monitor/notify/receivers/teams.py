"""The Workflows webhooks of Microsoft Teams: one Adaptive Card."""

from typing import Any

from monitor.notify.bodies.chat import Entry, left_out, list_entries, tag_line
from monitor.notify.bodies.fitting import first_that_fit, monitor_url
from monitor.notify.messages import Bodies, MessageNotifier
from monitor.notify.notice import Notice

# Teams refuses a message of about 28 KB.
_MESSAGE_BYTES = 20_000


class Teams(MessageNotifier):
    def notice_bodies(self, notice: Notice, id: str) -> Bodies:
        return {"message": _message(notice, self.config.base_url)} if notice.has_news else {}


NOTIFIER = Teams


def _message(notice: Notice, base_url: str) -> dict[str, Any]:
    entries = first_that_fit(map(_entry, list_entries(notice, base_url)), _MESSAGE_BYTES)
    title = _run(notice.headline, weight="Bolder", size="Medium")
    lead = next(list_entries(notice, base_url))
    buttons = lead.links | {"Open the monitor": monitor_url(base_url, notice.monitor)}
    rest = left_out(notice, len(entries))
    tags = [_paragraph(_run(line, isSubtle=True))] if (line := tag_line(notice)) else []
    card = {
        "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
        "type": "AdaptiveCard",
        "version": "1.2",
        "msteams": {"width": "Full"},
        "body": [_paragraph(title), *tags, *entries, *([_paragraph(_run(rest))] if rest else [])],
        # Some clients do not follow a link inside text.
        "actions": [
            {"type": "Action.OpenUrl", "title": name, "url": url} for name, url in buttons.items()
        ],
    }
    kind = "application/vnd.microsoft.card.adaptive"
    return {
        "type": "message",
        "attachments": [{"contentType": kind, "contentUrl": None, "content": card}],
    }


def _entry(entry: Entry) -> dict[str, Any]:
    links = (run for name, url in entry.links.items() for run in (_run(" · "), _link(name, url)))
    paragraphs = [_paragraph(_run(entry.summary), *links)]
    if entry.heading:
        paragraphs.insert(0, _paragraph(_run(entry.heading, weight="Bolder")))
    if entry.detail:
        paragraphs.append(_paragraph(_run(entry.detail, isSubtle=True)))
    return {"type": "Container", "items": paragraphs}


def _paragraph(*runs: dict[str, Any]) -> dict[str, Any]:
    # A TextBlock would read users' text as Markdown; a TextRun does not.
    return {"type": "RichTextBlock", "inlines": list(runs)}


def _run(text: str, **style: Any) -> dict[str, Any]:
    return {"type": "TextRun", "text": text, **style}


def _link(text: str, url: str) -> dict[str, Any]:
    return _run(text, color="Accent", selectAction={"type": "Action.OpenUrl", "url": url})
