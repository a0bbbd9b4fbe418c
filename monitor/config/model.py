"""A whole config, and one monitor in it."""

import socket
from pathlib import Path
from typing import Annotated

from pydantic import Field, PrivateAttr, SecretStr

from monitor import limits
from monitor.config.data import ROWS_DELAY, Columns, Labels, Source, Windows
from monitor.config.includes import Included
from monitor.config.judging import (
    DEFAULT_BASELINE,
    Alerting,
    BaselineRule,
    Bounds,
    Expectation,
    Override,
)
from monitor.config.measures import Measures
from monitor.config.receivers import Receiver
from monitor.config.section import Section
from monitor.config.tags import Tags
from monitor.config.values import (
    Address,
    Duration,
    HttpUrl,
    Link,
    LinkBase,
    OneOrMore,
    PathPattern,
    Secret,
    StoreUrl,
    split_address,
)
from monitor.domain.slices import crosses_of

Cross = Annotated[tuple[str, ...], OneOrMore]


class Monitor(Section):
    name: Annotated[str, Field(min_length=1, max_length=100)]
    """Names the monitor in the store, gauges and alerts."""
    tags: Tags = Field(default_factory=dict)
    """Labels on its alerts, such as `team: payments`. Receivers and silences can match them."""
    runbook_url: Link | None = None
    """Your own instructions for this monitor. Its pages and notifications link to them."""
    source: Source
    """Where the rows are."""
    columns: Columns
    """What each column holds."""
    slice_by: Annotated[tuple[str, ...], OneOrMore, Field(max_length=limits.SLICE_COLUMNS)] = ()
    """Gives overall, each of these columns, and their cross."""
    crosses: Annotated[tuple[Cross, ...], OneOrMore] | None = None
    """The crosses to measure, such as `[[segment, channel]]`. By default, all of `slice_by`."""
    window: Windows = Field(default_factory=Windows)
    """How time is cut."""
    labels: Labels = Field(default_factory=Labels)
    """What labels mean, and when they arrive."""
    measures: Measures = Field(default_factory=Measures)
    """What to compute beyond ROC-AUC, PR-AUC and prevalence."""
    baseline: BaselineRule = Field(
        default_factory=lambda: BaselineRule.model_validate(DEFAULT_BASELINE)
    )
    """What normal looks like."""
    bounds: Bounds = Field(default_factory=dict)
    """For each metric, a written bound, `learnt` or `off`."""
    overrides: Annotated[tuple[Override, ...], OneOrMore] = ()
    """Bounds and thresholds for some slices. The most specific wins, then the last."""
    expect: Annotated[tuple[Expectation, ...], OneOrMore] = ()
    """Periods in which some metrics may move. They page for none of those, and join no baseline."""
    alerting: Alerting = Field(default_factory=Alerting)
    """How much evidence a page needs."""

    @property
    def slice_columns(self) -> list[str]:
        return self.columns.with_class(self.slice_by)

    @property
    def crossed(self) -> tuple[tuple[str, ...], ...]:
        """The columns of each cross."""
        return crosses_of(self.slice_by, self.crosses)

    @property
    def has_previews(self) -> bool:
        """Whether a window gets its label-free figures while it waits for its labels."""
        is_measured = self.measures.score_drift or self.measures.estimate
        return is_measured and bool(self.columns.label) and self.labels.delay > ROWS_DELAY


class Retention(Section):
    snapshots: Duration | None = None
    """Delete curves and binned rows of older windows, except the baseline's and the newest."""
    notifications: Duration | None = None
    """Delete delivered notifications older than this."""


class IncludedFile(Section):
    """All that a file named by `include` may hold."""

    monitors: Annotated[tuple[Monitor, ...], OneOrMore] = ()
    """One for each model. A config needs at least one, here or in an included file."""
    receivers: Annotated[tuple[Receiver, ...], OneOrMore] = ()
    """Who is told."""


class Config(IncludedFile):
    include: Annotated[tuple[PathPattern, ...], OneOrMore] = ()
    """Files or globs, such as `teams/*.yaml`, that add monitors and receivers."""
    store: StoreUrl = SecretStr("sqlite:///rocwatch.db")
    """Where results are kept: a SQLite or PostgreSQL URL."""
    listen: Address = "127.0.0.1:9762"
    """The address of the pages, API and gauges."""
    external_url: LinkBase | None = None
    """The address at which people reach the pages, with any path prefix. Used in links."""
    token: Secret | None = None
    """Guards the pages, API and gauges. Needed off loopback, unless `public` is set."""
    operator_token: Secret | None = None
    """Allows silences and notes over HTTP, which otherwise only reads. It must not be `token`."""
    public: bool = False
    """Serve without a token on any address."""
    heartbeat_url: HttpUrl | None = None
    """Posted to every minute while the daemon works, so that something notices if it dies."""
    retention: Retention = Field(default_factory=Retention)
    """What to delete. By default, nothing."""
    _path: Path | None = PrivateAttr(None)
    _included: Included = PrivateAttr(default_factory=Included)
    _warnings: tuple[str, ...] = PrivateAttr(())

    @property
    def path(self) -> Path | None:
        """The file that it was loaded from, as an absolute path."""
        return self._path

    @property
    def included(self) -> Included:
        return self._included

    @property
    def warnings(self) -> tuple[str, ...]:
        """About text in its files that is valid, but probably not what was meant."""
        return self._warnings

    @property
    def tags_by_monitor(self) -> dict[str, dict[str, str]]:
        return {monitor.name: monitor.tags for monitor in self.monitors}

    def loaded_from(self, path: Path, included: Included, warnings: tuple[str, ...]) -> "Config":
        config = self.model_copy()
        config._path, config._included, config._warnings = path.absolute(), included, warnings
        return config

    @property
    def address(self) -> tuple[str, int]:
        """The host and port of `listen`."""
        return split_address(self.listen)

    @property
    def base_url(self) -> str:
        """What links start with. It has no trailing slash."""
        if self.external_url:
            return self.external_url.rstrip("/")
        host, port = self.address
        if _is_wildcard(host):
            return f"http://{socket.gethostname()}:{port}"
        return f"http://{self.listen}"


def _is_wildcard(host: str) -> bool:
    """Whether it means every address. The socket's own parsers know each spelling, such as `0`."""
    try:
        packed = socket.inet_pton(socket.AF_INET6, host) if ":" in host else socket.inet_aton(host)
    except OSError:
        return False
    return not any(packed)
