"""A progress bar on stderr, when that is a terminal."""

import sys
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from monitor.domain.slices import printable

T = TypeVar("T")


def progress(name: str) -> Callable[[Sequence[T]], Iterable[T]]:
    def track(items: Sequence[T]) -> Iterable[T]:
        if len(items) < 2 or not sys.stderr.isatty():
            return items
        import rich.progress
        from rich.console import Console
        from rich.markup import escape

        return rich.progress.track(
            items, escape(printable(name)), console=Console(stderr=True), transient=True
        )

    return track
