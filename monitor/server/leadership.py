"""Which of its config's monitors this daemon works on."""

import logging
import time
from collections.abc import Collection

from monitor.pipeline.ownership import leader_lease
from monitor.store.leases import LIFETIME_SECONDS, Lease, Leases

log = logging.getLogger(__name__)

_ORPHAN_SECONDS = 2 * LIFETIME_SECONDS
"""Long enough for a failover or a rolling deploy to bring all of a config's monitors together."""


class Leadership:
    """A daemon takes all of its monitors or none, so that replicas do not share them out.

    Configs may overlap only in part, though, and no monitor may go unwatched for that. So a
    leader keeps what it has when a reload adds another's monitor, and a standby takes any monitor
    that nobody has led for a while.
    """

    def __init__(self, leases: Leases) -> None:
        self._leases = leases
        self._held: dict[str, Lease] = {}
        self._free_since: dict[str, float] = {}

    @property
    def monitors(self) -> frozenset[str]:
        return frozenset(self._held)

    def renew(self, wanted: Collection[str]) -> None:
        """Nothing else renews these leases, so a daemon that stops calling this is replaced."""
        if not self._leases.are_kept(list(self._held.values())):
            log.warning("Another instance has taken over; this one now only serves")
            self._give_up(self.monitors)
        was_leading = bool(self._held)
        self._give_up(self.monitors - set(wanted))
        missing = {leader_lease(name): name for name in wanted if name not in self._held}
        now, free = time.monotonic(), self._leases.free_among(missing)
        self._free_since = {name: self._free_since.get(name, now) for name in free}
        if not self._held and len(free) < len(missing):
            free = {name for name in free if now - self._free_since[name] >= _ORPHAN_SECONDS}
        taken = self._leases.acquire_all(free)
        self._held |= {missing[lease.name]: lease for lease in taken}
        if taken and not was_leading:
            log.info("This instance now evaluates and delivers")
        if taken and (others := sorted(set(wanted) - self.monitors)):
            log.warning("An instance with another config leads %s", ", ".join(others))

    def _give_up(self, monitors: Collection[str]) -> None:
        self._leases.release(*[self._held.pop(name) for name in monitors])
