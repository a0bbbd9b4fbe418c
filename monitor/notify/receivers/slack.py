"""Slack's incoming webhooks: one message of blocks."""

import html
from typing import Any

from monitor.notify.bodies.chat import Entry, left_out, list_entries
from monitor.notify.bodies.fitting import first_that_fit, monitor_url, shorten
from monitor.notify.messages import Bodies, MessageNotifier
from monitor.notify.notice import Notice

_TEXT_CHARACTERS = 3_000
_MESSAGE_BYTES = 30_000


class Slack(MessageNotifier):
    explains_refusals = True

    def notice_bodies(self, notice: Notice, id: str) -> Bodies:
        return {"message": _message(notice, self.config.base_url)} if notice.has_news else {}


NOTIFIER = Slack


def _message(notice: Notice, base_url: str) -> dict[str, Any]:
    blocks = first_that_fit(map(_entry, list_entries(notice, base_url)), _MESSAGE_BYTES)
    link = f"<{_escape(monitor_url(base_url, notice.monitor))}|Open the monitor>"
    lead = next(list_entries(notice, base_url))
    return {
        # This is what a phone shows.
        "text": _escape(f"{notice.headline}. {lead.summary}"),
        "mrkdwn": False,
        "unfurl_links": False,
        "blocks": [
            _section(f"*{_escape(notice.headline)}*"),
            *blocks,
            _section(left_out(notice, len(blocks)) + link),
        ],
    }


def _escape(text: str) -> str:
    """Without this, a slice value such as `<!channel>` would ping everyone."""
    return html.escape(text, quote=False)


def _entry(entry: Entry) -> dict[str, Any]:
    links = " · ".join(f"<{_escape(url)}|{name}>" for name, url in entry.links.items())
    heading = f"*{entry.heading}*\n" if entry.heading else ""
    text = f"{heading}{_escape(entry.summary)}  {links}\n{_escape(entry.detail)}"
    return _section(text.rstrip())


def _section(text: str) -> dict[str, Any]:
    text = shorten(text, _TEXT_CHARACTERS)
    # `verbatim` stops Slack from turning @here and #names into mentions.
    return {"type": "section", "text": {"type": "mrkdwn", "text": text, "verbatim": True}}
