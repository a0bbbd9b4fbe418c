"""What a message for people lists, whichever chat shows it."""

from collections.abc import Iterator
from dataclasses import dataclass

from monitor.notify.bodies.fitting import shorten
from monitor.notify.notice import Notice

_UNDER_A_HEADING = 10
_DESCRIBED = 3


@dataclass(frozen=True)
class Entry:
    heading: str | None
    """Set on the first entry under each heading."""
    summary: str
    detail: str
    links: dict[str, str]


def list_entries(notice: Notice, base_url: str) -> Iterator[Entry]:
    new = set(notice.new)
    for heading, items in notice.groups.items():
        for index, item in enumerate(items[:_UNDER_A_HEADING]):
            detail = ""
            if resolution := item.annotations.get("resolution"):
                detail = f"Ended: {resolution}."
            elif item.fingerprint in new and index < (1 if item.is_echo else _DESCRIBED):
                detail = item.annotations.get("description", "")
            yield Entry(
                None if index else heading,
                shorten(" ".join(f"[{item.severity}] {item.summary}".split()), 300),
                shorten(" ".join(detail.split()), 800),
                item.links(base_url),
            )


def tag_line(notice: Notice) -> str:
    """Those of the first alert listed. An older one may have been sent under earlier tags."""
    lead = next(iter(notice.groups.values()))[0]
    return shorten(", ".join(f"{name}={value}" for name, value in lead.tags.items()), 500)


def left_out(notice: Notice, listed: int) -> str:
    count = len(notice.firing) + len(notice.resolved) - listed
    return f"{count:,} more left out. " if count else ""
