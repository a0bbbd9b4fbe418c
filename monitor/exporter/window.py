"""The gauges of one stored window: its figures and verdicts."""

from collections.abc import Callable, Container, Iterator, Mapping
from functools import cache
from itertools import chain

from pydantic_core import to_json

from monitor.config.model import Monitor
from monitor.domain.label_names import slice_labels
from monitor.domain.metrics import METRICS
from monitor.domain.results import Result
from monitor.domain.revisions import Revision
from monitor.domain.slices import Slice
from monitor.domain.verdicts import Verdict, Verdicts
from monitor.drift.comparing import early_metrics
from monitor.exporter.gauges import Gauge, Sample, joined, label, spelt

WINDOW_START = Gauge("window_start_timestamp_seconds", "Start of the latest stored window.")
WINDOW_END = Gauge("window_end_timestamp_seconds", "End of the latest stored window.")
PREVIEW_START = Gauge(
    "preview_start_timestamp_seconds", "Start of the newer window that label-free figures are of."
)
PREVIEW_END = Gauge("preview_end_timestamp_seconds", "End of that window.")
REVISION = Gauge("window_revision", "Revision of the window; late labels raise it.")
SLICE = Gauge("slice_info", "Always 1. Gives the PromQL matchers that pick each slice, for menus.")
ROWS = Gauge("rows", "Rows in the window.")
LABELLED = Gauge("labelled", "Rows that have a label and a finite score.")
POSITIVES = Gauge("positives", "Labelled rows that are positive.")
COVERAGE = Gauge("label_coverage", "Share of rows that are labelled.")
EXCLUDED = Gauge("excluded_rows", "Rows left out of the figures, by reason.")
DIAGNOSIS = Gauge("diagnosis", "1 for each diagnosis that applies to the slice.")
VERDICT = Gauge("verdict", "1 for the state that each bounded metric is in.")
JUDGED = Gauge("judged_value", "The estimate that the verdict compares with the bounds.")
BASELINE = Gauge("baseline", "The metric's value in the baseline.")
BOUND = Gauge("bound", "The lower or upper bound of the metric.")
DETECTABLE = Gauge(
    "detectable_change", "Smallest lasting move that four windows catch four times in five."
)

Stored = tuple[Revision, Mapping[Slice, Result], Verdicts]
_LOWER, _UPPER = label("side", "lower"), label("side", "upper")


def labels_of(monitor: str, slice: Slice) -> list[str]:
    return [label("monitor", monitor), *spelt(slice_labels(slice))]


def window_samples(monitor: Monitor, stored: Stored, less: Container[str] = ()) -> Iterator[Sample]:
    """`less` are metrics to leave out."""
    (revision, results, verdicts), own = stored, label("monitor", monitor.name)
    yield WINDOW_START, own, revision.window.start.timestamp()
    yield WINDOW_END, own, revision.window.end.timestamp()
    yield REVISION, own, revision.number
    is_kept = cache(lambda metric: metric not in less)
    for slice, result in results.items():
        named = slice_labels(slice)
        labels = [own, *spelt(named)]
        yield SLICE, joined(*labels, label("slice_selector", _selector(named))), 1
        yield from _counts(labels, result, bool(monitor.columns.label))
        yield from _figures(labels, result, is_kept)
        yield from _judgements(labels, verdicts.get(slice, {}), is_kept)


def latest_samples(
    monitor: Monitor, due: Stored | None, preview: Stored | None
) -> Iterator[Sample]:
    """The newest due window's, with the label-free figures of a newer one in place of its own."""
    early = set(early_metrics(monitor) if preview else ())
    return chain(
        window_samples(monitor, due, less=early) if due else (),
        _preview_samples(monitor, preview, early.__contains__) if preview else (),
    )


def _preview_samples(
    monitor: Monitor, preview: Stored, is_kept: Callable[[str], bool]
) -> Iterator[Sample]:
    (revision, results, verdicts), own = preview, label("monitor", monitor.name)
    yield PREVIEW_START, own, revision.window.start.timestamp()
    yield PREVIEW_END, own, revision.window.end.timestamp()
    for slice, result in results.items():
        labels = labels_of(monitor.name, slice)
        yield from _figures(labels, result, is_kept)
        yield from _judgements(labels, verdicts.get(slice, {}), is_kept)


@cache
def figure_gauges(family: str) -> tuple[Gauge, Gauge, Gauge, Gauge]:
    """The gauges of a figure's value, its interval and its binning error."""
    metric = METRICS[family]
    return (
        Gauge(family, f"{metric.title}. {metric.help}"),
        Gauge(f"{family}_low", f"{metric.title}: lower end of the 95% interval."),
        Gauge(f"{family}_high", f"{metric.title}: upper end of the 95% interval."),
        Gauge(f"{family}_error", f"{metric.title}: how far binning can have moved the value."),
    )


def _selector(labels: Mapping[str, str]) -> str:
    # A JSON string is also a PromQL string.
    return ", ".join([f"{name}={to_json(value).decode()}" for name, value in labels.items()])


def _counts(labels: list[str], result: Result, has_labels: bool) -> list[Sample]:
    own = joined(*labels)
    samples: list[Sample] = [(ROWS, own, result.rows)]
    for reason, rows in result.excluded.items():
        samples.append((EXCLUDED, joined(*labels, label("reason", reason)), rows))
    for diagnosis in result.diagnoses:
        samples.append((DIAGNOSIS, joined(*labels, label("diagnosis", diagnosis)), 1))
    if has_labels:
        samples += (
            (LABELLED, own, result.labelled),
            (POSITIVES, own, result.positives),
            (COVERAGE, own, result.coverage),
        )
    return samples


def _figures(labels: list[str], result: Result, is_kept: Callable[[str], bool]) -> list[Sample]:
    plain, samples = joined(*labels), list[Sample]()
    for name, figure in result.figures.items() if result.rows else ():
        if figure.value is None or not is_kept(name):
            continue
        family, _, argument = name.partition(":")
        parameter = METRICS[family].parameter
        own = joined(*labels, label(parameter, argument)) if parameter else plain
        value, low, high, error = figure_gauges(family)
        samples.append((value, own, figure.value))
        if figure.low is not None or figure.high is not None:
            samples += (low, own, figure.low), (high, own, figure.high)
        if figure.error:
            samples.append((error, own, figure.error))
    return samples


def _judgements(
    labels: list[str], verdicts: Mapping[str, Verdict], is_kept: Callable[[str], bool]
) -> list[Sample]:
    samples: list[Sample] = []
    for metric, verdict in verdicts.items():
        if not is_kept(metric):
            continue
        own = [*labels, label("metric", metric)]
        reason, plain = [label("reason", verdict.reason)] if verdict.reason else [], joined(*own)
        samples += (
            (VERDICT, joined(*own, label("state", verdict.state), *reason), 1),
            (JUDGED, plain, verdict.value),
            (BASELINE, plain, verdict.baseline),
            (DETECTABLE, plain, verdict.detectable),
        )
        for side, bound in (_LOWER, verdict.lower_bound), (_UPPER, verdict.upper_bound):
            if bound is not None:
                samples.append((BOUND, joined(*own, side), bound))
    return samples
