"""The gauges of one stored window: its figures and verdicts."""

import json
from collections.abc import Iterator, Mapping
from functools import cache

from monitor.domain.label_names import slice_labels
from monitor.domain.metrics import METRICS
from monitor.domain.results import Result
from monitor.domain.revisions import Revision
from monitor.domain.slices import Slice
from monitor.domain.verdicts import Verdict, Verdicts
from monitor.exporter.gauges import Gauge, LabelSet, Sample

WINDOW_START = Gauge("window_start_timestamp_seconds", "Start of the latest stored window.")
WINDOW_END = Gauge("window_end_timestamp_seconds", "End of the latest stored window.")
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


def labels_of(monitor: str, slice: Slice) -> LabelSet:
    return {"monitor": monitor} | slice_labels(slice)


def window_samples(
    monitor: str, revision: Revision, results: Mapping[Slice, Result], verdicts: Verdicts
) -> Iterator[Sample]:
    yield WINDOW_START, {"monitor": monitor}, revision.window.start.timestamp()
    yield WINDOW_END, {"monitor": monitor}, revision.window.end.timestamp()
    yield REVISION, {"monitor": monitor}, revision.number
    for slice, result in results.items():
        labels = labels_of(monitor, slice)
        yield SLICE, labels | {"slice_selector": _selector(labels)}, 1
        yield from _counts(labels, result)
        if result.rows:
            yield from _figures(labels, result)
        for metric, verdict in verdicts.get(slice, {}).items():
            yield from _judgement(labels | {"metric": metric}, verdict)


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


def _selector(labels: LabelSet) -> str:
    # A JSON string is also a PromQL string.
    return ", ".join(
        f"{name}={json.dumps(value, ensure_ascii=False)}"
        for name, value in labels.items()
        if name != "monitor"
    )


def _counts(labels: LabelSet, result: Result) -> Iterator[Sample]:
    yield ROWS, labels, result.rows
    yield LABELLED, labels, result.labelled
    yield POSITIVES, labels, result.positives
    yield COVERAGE, labels, result.coverage
    for reason, rows in result.excluded.items():
        yield EXCLUDED, labels | {"reason": reason}, rows
    for diagnosis in result.diagnoses:
        yield DIAGNOSIS, labels | {"diagnosis": diagnosis}, 1


def _figures(labels: LabelSet, result: Result) -> Iterator[Sample]:
    for name, figure in result.figures.items():
        if figure.value is None:
            continue
        family, _, argument = name.partition(":")
        parameter = METRICS[family].parameter
        own = labels | {parameter: argument} if parameter else labels
        values = figure.value, figure.low, figure.high, figure.error or None
        for gauge, value in zip(figure_gauges(family), values, strict=True):
            yield gauge, own, value


def _judgement(labels: LabelSet, verdict: Verdict) -> Iterator[Sample]:
    reason = {"reason": verdict.reason} if verdict.reason else {}
    yield VERDICT, labels | {"state": verdict.state} | reason, 1
    yield JUDGED, labels, verdict.value
    yield BASELINE, labels, verdict.baseline
    yield BOUND, labels | {"side": "lower"}, verdict.lower_bound
    yield BOUND, labels | {"side": "upper"}, verdict.upper_bound
    yield DETECTABLE, labels, verdict.detectable
