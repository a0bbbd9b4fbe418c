"""Settings that say where a monitor's rows are and how to read them."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Annotated, Any, Literal

from pydantic import ByteSize, Field, ValidationInfo, field_validator, model_validator

from monitor import limits
from monitor.config.section import Section
from monitor.config.values import (
    PAIRS,
    S3_SCHEME,
    TEXT,
    ByShape,
    DatabaseUrl,
    Duration,
    FilesPath,
    LinkBase,
    OneOrMore,
    Secret,
    Zone,
)
from monitor.domain.slices import CLASS_COLUMN
from monitor.domain.windows import Calendar, Period, Weekday

ROWS_DELAY = timedelta(hours=6)
"""The longest wait, after a period closes, before it is read. Labels may need far longer."""

ClassColumns = Annotated[dict[str, str], Field(min_length=2, max_length=limits.CLASSES)]


class S3(Section):
    endpoint: LinkBase | None = None
    """The address of S3-compatible storage. By default, `AWS_ENDPOINT_URL`, or else Amazon's."""
    region: str | None = None
    """By default, `AWS_REGION`, or else `us-east-1`."""
    access_key: Secret | None = None
    """With no keys, they are looked for where AWS's own tools look."""
    secret_key: Secret | None = None
    """Goes with `access_key`."""
    session_token: Secret | None = None
    """For keys that are temporary."""

    @model_validator(mode="after")
    def _both_keys(self) -> "S3":
        if (self.access_key is None) != (self.secret_key is None):
            raise ValueError("give both access_key and secret_key, or neither")
        return self


class Source(Section):
    url: DatabaseUrl | None = None
    """A SQLAlchemy URL. rocwatch only selects from it."""
    path: FilesPath | None = None
    """In place of `url`: a Parquet, CSV or JSON lines file, folder or glob, on disk or at `s3://...`."""
    s3: S3 = Field(default_factory=S3)
    """How to reach an `s3://` path."""
    table: str | None = None
    """A table or view, as `name` or `schema.name`."""
    query: str | None = None
    """A SELECT to read in place of a table. The window's time filter is added around it."""
    timezone: Zone = "UTC"
    """The zone of times that are stored without one."""
    timeout: Duration = timedelta(minutes=10)
    """The longest that reading one window may take."""
    probe_every: Duration | None = None
    """How often to check, between reads, that the source answers. By default, at every pass."""
    mode: Literal["exact", "pushdown"] = "exact"
    """`pushdown` has the database count rows into score bins, for windows too large to pull."""
    memory_limit: ByteSize = ByteSize(2_000_000_000)
    """A window that would need more memory than this is refused."""

    @model_validator(mode="after")
    def _one_place(self) -> "Source":
        if (self.url is None) == (self.path is None):
            raise ValueError("give either url, for a database, or path, for files")
        if self.url and (self.table is None) == (self.query is None):
            raise ValueError("give either table or query")
        if self.path and (self.table or self.query):
            raise ValueError(
                "path takes no table or query. To filter or join files, give url: duckdb:// and "
                "a query such as SELECT * FROM 'lake/**/*.parquet'"
            )
        if self.s3.model_fields_set and not (self.path or "").startswith(S3_SCHEME):
            raise ValueError(f"s3 is only for a path that starts with {S3_SCHEME}")
        return self

    @property
    def location(self) -> str:
        """The URL, secrets and all, or else the path."""
        return self.url.get_secret_value() if self.url else self.path or ""


class Columns(Section):
    time: str
    """When the prediction was made."""
    score: Annotated[Annotated[str, TEXT] | Annotated[ClassColumns, PAIRS], ByShape]
    """The score; higher means more likely positive. For multiclass, a column for each class."""
    label: str = ""
    """The outcome. NULL means that it is not known yet. Leave it out if there are no labels."""
    id: str | None = None
    """Names rows. It exposes a join that repeats them, and allows `missed_cases`."""
    weight: str | None = None
    """How much each row counts, for sampled negatives or amounts."""
    version: str | None = None
    """The model version. Ranks are judged within one, and a good one becomes the baseline."""
    challengers: Annotated[tuple[str, ...], OneOrMore, Field(max_length=limits.CHALLENGERS)] = ()
    """Score columns of other models, compared on the same rows."""
    features: Annotated[tuple[str, ...], OneOrMore, Field(max_length=limits.FEATURES)] = ()
    """The model's inputs. They are checked daily, and searched for the cause of a drop."""

    @classmethod
    def as_meant(cls, written: dict[str, Any]) -> dict[str, Any]:
        # An empty key is otherwise an absent one, which here would turn off every labelled figure.
        return ({"label": ""} if "label" in written else {}) | super().as_meant(written)

    @field_validator("label")
    @classmethod
    def _is_named(cls, name: str, info: ValidationInfo) -> str:
        if info.context and not name:
            raise ValueError("is empty; name the column, or remove the key if there are no labels")
        return name

    def with_class(self, slice_by: Sequence[str]) -> list[str]:
        """The columns that slices can have, in order: a multiclass monitor adds its own."""
        return [*slice_by, CLASS_COLUMN] if isinstance(self.score, dict) else list(slice_by)


class Labels(Section):
    delay: Duration = timedelta(hours=6)
    """The wait after a window closes before it is evaluated."""
    revise_for: Duration = timedelta(days=28)
    """How long after that the window is read again, daily, for late labels."""
    missing: Literal["pending", "negative"] = "pending"
    """What a NULL label means. `negative` needs a written `delay` that covers the labels' lag."""
    positive: Annotated[tuple[str, ...], OneOrMore] = ()
    """The label values of the positive class. Not needed for 1, true or yes."""
    negative: Annotated[tuple[str, ...], OneOrMore] = ()
    """The label values of the negative class. Any value in neither class is excluded."""
    min_coverage: Annotated[float, Field(ge=0, le=1)] | None = None
    """The share of rows that must be labelled to judge. By default, 90% of the baseline's share."""

    @model_validator(mode="after")
    def _delay_covers_lag(self) -> "Labels":
        if self.missing == "negative" and "delay" not in self.model_fields_set:
            raise ValueError(
                "missing: negative needs a written delay that covers the labels' lag, such as 30d"
            )
        return self


class Windows(Section):
    period: Period = "week"
    """The length of a window."""
    starts: Weekday = "monday"
    """The first day of a week."""
    timezone: Zone = "UTC"
    """The zone whose midnights cut the windows."""
    history: Annotated[int, Field(ge=1, le=limits.HISTORY_WINDOWS)] = 52
    """The number of windows to fill at first start."""

    @property
    def calendar(self) -> Calendar:
        return Calendar(self.period, self.starts, self.timezone)

    @property
    def days(self) -> Calendar:
        return Calendar("day", timezone=self.timezone)
