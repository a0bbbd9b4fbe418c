"""Slack's incoming webhooks: one message of blocks."""

import html
import json
from itertools import chain
from typing import Any

from monitor.notify.bodies.chat import Entry, left_out, list_entries, tag_line
from monitor.notify.bodies.fitting import first_that_fit, monitor_url, shorten
from monitor.notify.messages import Bodies, MessageNotifier
from monitor.notify.notice import Notice

_TEXT_CHARACTERS = 3_000
_HEADER_CHARACTERS = 150
_PREVIEW_BYTES = 1_000
# Slack refuses blocks of more than about 12,000 characters in all.
_MESSAGE_BYTES = 11_500


class Slack(MessageNotifier):
    explains_refusals = True

    def notice_bodies(self, notice: Notice, id: str) -> Bodies:
        return {"message": _message(notice, self.config.base_url)} if notice.has_news else {}


NOTIFIER = Slack


def _message(notice: Notice, base_url: str) -> dict[str, Any]:
    entries = list(list_entries(notice, base_url))
    link = _link("Open the monitor", monitor_url(base_url, notice.monitor))
    title = {"type": "header", "text": _plain(notice.headline, _HEADER_CHARACTERS)}
    tags = [_section(_plain(line, _TEXT_CHARACTERS))] if (line := tag_line(notice)) else []
    frame = {
        # This is what a phone shows.
        "text": _escaped(f"{notice.headline}. {entries[0].summary}", _PREVIEW_BYTES),
        "mrkdwn": False,
        "unfurl_links": False,
    }
    room = _MESSAGE_BYTES - len(json.dumps([frame, title, *tags, link]))
    listed = first_that_fit(map(_entry, entries), room)
    end = _section(_markup(left_out(notice, len(listed)) + link))
    return frame | {"blocks": [title, *tags, *chain.from_iterable(listed), end]}


def _entry(entry: Entry) -> list[dict[str, Any]]:
    links = " · ".join(_link(name, url) for name, url in entry.links.items())
    text = _plain(f"{entry.summary}\n{entry.detail}".rstrip(), _TEXT_CHARACTERS)
    heading = [_section(_markup(f"*{entry.heading}*"))] if entry.heading else []
    return [*heading, _section(text) | {"fields": [_markup(links)]}]


def _section(text: dict[str, Any]) -> dict[str, Any]:
    return {"type": "section", "text": text}


def _plain(text: str, size: int) -> dict[str, Any]:
    """For users' text. Slack's markup has no escape that would keep `_web_` from being italic."""
    return {"type": "plain_text", "text": _escaped(text, size), "emoji": False}


def _markup(text: str) -> dict[str, Any]:
    return {"type": "mrkdwn", "text": text, "verbatim": True}


def _link(name: str, url: str) -> str:
    address = html.escape(url.replace("|", "%7C"), quote=False)
    return f"<{address}|{name}>"


def _escaped(text: str, size: int) -> str:
    """Within that size however Slack counts. Unescaped, `<!channel>` could ping everyone."""
    while len(json.dumps(escaped := html.escape(text, quote=False))) > size:
        text = shorten(text, len(text) * 9 // 10)
    return escaped
